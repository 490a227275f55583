//! Every other check, made on each kind of node. A fault that only some nodes have names them.

use super::{View, ids, shown};
use crate::diagnosis::{Diagnosis, Finding, Severity};
use crate::facts::job::Variant;
use crate::rules::judge_program;

pub fn judge(view: &View, out: &mut Diagnosis) {
    let job = view.job;
    let hosts_with = |fingerprint| -> Vec<&str> {
        let nodes = job
            .nodes
            .iter()
            .filter(|node| node.fingerprint == fingerprint);
        nodes.map(|node| node.host.as_str()).collect()
    };
    let findings_of = |variant: &Variant| {
        let mut own = Diagnosis::default();
        judge_program(&variant.facts, &mut own);
        own.findings
    };
    if let Some((usual, others)) = job.variants.split_first() {
        let predicted = findings_of(usual);
        let is_of_node =
            |finding: &mut Finding| predicted.iter().any(|own| own.is_same_fault(finding));
        let usual = out.findings.extract_if(.., is_of_node);
        let mut faults: Vec<_> = usual
            .map(|finding| (finding, hosts_with(job.usual)))
            .collect();
        for variant in others {
            let hosts = hosts_with(variant.fingerprint);
            for finding in findings_of(variant) {
                let is_same = |known: &Finding| {
                    known.is_same_fault(&finding) && known.severity == finding.severity
                };
                match faults.iter_mut().find(|(known, _)| is_same(known)) {
                    Some((_, known_hosts)) => known_hosts.extend(&hosts),
                    // The live test has overruled it, or has taken it over.
                    None if predicted.iter().any(is_same) => {}
                    None => faults.push((finding, hosts.clone())),
                }
            }
        }
        for (finding, hosts) in faults {
            out.add(place(view, finding, hosts));
        }
    }

    let is_judged = |fingerprint| {
        fingerprint == job.usual
            || job
                .variants
                .iter()
                .any(|variant| variant.fingerprint == fingerprint)
    };
    let readable = job.nodes.iter().filter(|node| node.problem.is_none());
    let unjudged: Vec<_> = readable
        .filter(|node| !is_judged(node.fingerprint))
        .map(|node| &node.host)
        .collect();
    if !unjudged.is_empty() {
        let why =
            "they differ from the other nodes, but their facts were lost or are of too many kinds";
        out.skip(
            format!("the libraries and settings of {}", shown(unjudged)),
            why,
        );
    }
    unreadable_program(view, out);
}

/// A fault of all the nodes that run a program is the job's, and leaving nodes out does not cure it.
fn place(view: &View, mut finding: Finding, mut hosts: Vec<&str>) -> Finding {
    hosts.sort_unstable();
    hosts.dedup();
    let program = hosts
        .first()
        .and_then(|host| view.nodes.get(host))
        .map(|node| &node.program);
    let mut alike = view
        .job
        .nodes
        .iter()
        .filter(|node| Some(&node.program) == program && node.problem.is_none());
    if alike.all(|node| hosts.binary_search(&node.host.as_str()).is_ok()) {
        return finding;
    }
    finding.hosts.clear();
    finding.title = format!("{}, on {}", finding.title, shown(&hosts));
    match finding.severity {
        Severity::Note => finding.hosts(hosts),
        _ => view.blame(finding, &hosts),
    }
}

fn unreadable_program(view: &View, out: &mut Diagnosis) {
    let failed: Vec<_> = view
        .job
        .nodes
        .iter()
        .filter_map(|node| Some((node, node.problem.as_ref()?)))
        .collect();
    let Some((first, problem)) = failed.first() else {
        return;
    };
    let hosts: Vec<_> = failed.iter().map(|(node, _)| node.host.as_str()).collect();
    let finding = Finding::new(ids::PROGRAM_MISSING_ON_NODE)
        .title(format!(
            "{} cannot be read on {}",
            first.program,
            shown(&hosts)
        ))
        .evidence(format!("{}: {problem}", first.host));
    out.add(match failed.len() < view.job.nodes.len() {
        true => view.blame(finding, &hosts),
        false => finding.hosts(hosts),
    });
}
