//! What differs or fails across a job: the odd node, links, transports and placement.

mod differences;
mod links;
mod map;
mod placement;
mod seating;
mod silence;
#[cfg(test)]
mod tests;
mod transport;
mod variants;
mod waiting;

use std::collections::{BTreeSet, HashMap};

use super::ids;
use crate::diagnosis::{Diagnosis, Finding, Fix, FixKind, Severity};
use crate::facts::Facts;
use crate::facts::job::{Job, Node, Record};
use crate::facts::launch::LauncherKind;
use crate::facts::live::{Rank, Run, Stage};
use crate::hostlist;
use crate::hostlist::fold;
use crate::text::{count, shell_word};

/// The field of a finding, and of the report, that lists the nodes to leave out.
const EXCLUDE: &str = "exclude";
/// Lines of one kind in one finding, so that a thousand nodes still fit a screen.
const MOST_LINES: usize = 4;

/// A job's facts, with the look-ups that its rules share.
struct View<'a> {
    facts: &'a Facts,
    job: &'a Job,
    run: &'a Run,
    /// By their numbers in MPI_COMM_WORLD, or else the launcher's.
    ranks: HashMap<usize, &'a Rank>,
    nodes: HashMap<&'a str, &'a Node>,
}

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    // A node's facts exist because a rank started there. Under an mpirun, its Slurm variables count daemons.
    if facts.job.is_some() && facts.live.run().is_none_or(|run| !run.ranks.is_empty()) {
        let refusals = [
            ids::TOO_FEW_SLOTS,
            ids::LAUNCHER_NOT_FOUND,
            ids::SLURM_PLUGIN_MISSING,
        ];
        out.findings
            .retain(|finding| !refusals.contains(&finding.id));
    }
    let Some((job, run)) = facts.job.as_ref().zip(facts.live.run()) else {
        return;
    };
    let view = View {
        facts,
        job,
        run,
        ranks: run
            .ranks
            .iter()
            .filter_map(|rank| Some((number(rank)?, rank)))
            .collect(),
        nodes: job
            .nodes
            .iter()
            .rev()
            .map(|node| (node.host.as_str(), node))
            .collect(),
    };
    variants::judge(&view, out);
    differences::judge(&view, out);
    silence::judge(&view, out);
    waiting::judge(&view, out);
    links::judge(&view, out);
    transport::judge(&view, out);
    placement::judge(&view, out);
    weigh_launch(&view, out);
    out.field("nodes", view.nodes.len());
}

/// The top-level `exclude` of the report, once the findings are final.
pub fn list_nodes_to_exclude(out: &mut Diagnosis) {
    let alarms = out
        .findings
        .iter()
        .filter(|finding| finding.severity > Severity::Note);
    let lists = alarms.filter_map(|finding| finding.fields.get(EXCLUDE)?.as_str());
    let hosts: BTreeSet<_> = lists.filter_map(hostlist::expand).flatten().collect();
    out.field(EXCLUDE, (!hosts.is_empty()).then(|| fold(hosts)));
}

/// What the launch itself showed overrules predictions, and bounds what may be said.
fn weigh_launch(view: &View, out: &mut Diagnosis) {
    let View { job, run, .. } = view;
    let is_one_world = |rank: &Rank| {
        rank.world
            .is_some_and(|world| world.size > 1 && Some(world.size) == run.launched)
    };
    if !run.ranks.is_empty() && run.ranks.iter().all(is_one_world) {
        out.findings
            .retain(|finding| finding.id != ids::LAUNCHER_PMI_MISMATCH);
    }
    if out.findings.iter().any(|finding| {
        finding.id == ids::LAUNCHER_PMI_MISMATCH && finding.severity == Severity::Error
    }) {
        let is_symptom = |finding: &&mut Finding| {
            [ids::MPI_FAILED, ids::MPI_CRASH, ids::MPI_HANG].contains(&finding.id)
        };
        for finding in out.findings.iter_mut().filter(is_symptom) {
            finding.caused_by = Some(ids::LAUNCHER_PMI_MISMATCH);
        }
    }
    if job.is_partial {
        out.findings
            .retain(|finding| finding.id != ids::RANKS_NEVER_REPORTED);
        for hang in out
            .findings
            .iter_mut()
            .filter(|finding| finding.id == ids::MPI_HANG && !finding.fields.contains_key(EXCLUDE))
        {
            hang.evidence.push(
                "These ranks may only be waiting for another node: see its line on standard error."
                    .into(),
            );
        }
        let heard = fold(view.nodes.keys());
        let why = format!(
            "without MPI only {heard} could be heard; other nodes print what they find on standard error"
        );
        out.skip("other nodes", why);
    }
    let heard: BTreeSet<_> = job
        .nodes
        .iter()
        .map(Node::scheduler_name)
        .chain(run.ranks.iter().map(|rank| rank.host.as_str()))
        .collect();
    let unheard: Vec<_> = job
        .planned_hosts
        .iter()
        .map(String::as_str)
        .filter(|host| !heard.contains(host))
        .collect();
    for finding in out
        .findings
        .iter_mut()
        .filter(|finding| finding.id == ids::RANKS_NEVER_REPORTED && !unheard.is_empty())
    {
        finding.hosts.clear();
        finding
            .evidence
            .insert(0, format!("nothing was heard from {}", fold(&unheard)));
        *finding = view.blame(finding.clone(), &unheard);
    }
    let has_reached_mpi = run
        .ranks
        .iter()
        .any(|rank| !matches!(rank.stage, Stage::Launch | Stage::Loading));
    // A failed GPU transfer or the race in MPI_Finalize comes after the job has been tested, and may be no error.
    let ended_late =
        run.ranks.iter().any(|rank| rank.stage == Stage::Gpu) || out.has(&ids::FINALIZE_RACE);
    out.incomplete |=
        !has_reached_mpi || !run.passed() && !ended_late && !out.fails_at(Severity::Error);
}

impl<'a> View<'a> {
    fn records(&self) -> impl Iterator<Item = (&'a Rank, &'a Record)> + use<'a> {
        self.run
            .ranks
            .iter()
            .flat_map(|rank| rank.job.iter().map(move |record| (rank, record)))
    }

    fn launcher(&self) -> LauncherKind {
        self.facts
            .launch
            .line
            .as_ref()
            .map_or(LauncherKind::Unknown, |line| line.kind)
    }

    /// Names the hosts, and offers to leave them out.
    fn blame(&self, finding: Finding, hosts: &[&str]) -> Finding {
        self.exclude(finding.hosts(hosts.iter().copied()), hosts)
    }

    fn exclude(&self, mut finding: Finding, hosts: &[&str]) -> Finding {
        let list = fold(hosts.iter().map(|&host| {
            self.nodes
                .get(host)
                .map_or(host, |node| node.scheduler_name())
        }));
        let them = match hosts {
            [_] => "the node".into(),
            _ => format!("these {}", count(hosts.len(), "node")),
        };
        // It takes another allocation, so it is no option to try on this launch line.
        let fix = Fix::new(
            FixKind::Launch,
            format!(
                "Submit the job without {them}: sbatch --exclude={}",
                shell_word(&list)
            ),
        );
        if let Some(page) =
            super::catalogue::built_in(&finding.id).filter(|_| finding.fixes.is_empty())
        {
            finding.fixes = page.fixes.clone();
        }
        finding.fixes.insert(0, fix);
        finding.field(EXCLUDE, list)
    }
}

fn number(rank: &Rank) -> Option<usize> {
    let world = rank.world.filter(|world| world.size > 1);
    world.map(|world| world.rank).or(rank.launch_rank)
}

/// The first few lines, and how many more there are.
fn few(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = lines.into_iter();
    let mut shown: Vec<_> = lines.by_ref().take(MOST_LINES).collect();
    let more = lines.count();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    shown
}

/// Host ranges for a line of text: a scattered list is cut short. The finding's `hosts` has them all.
fn shown<T: AsRef<str>>(hosts: impl IntoIterator<Item = T>) -> String {
    let hosts: BTreeSet<_> = hosts
        .into_iter()
        .map(|host| host.as_ref().to_owned())
        .collect();
    let list = fold(&hosts);
    match list.len() {
        ..=60 => list,
        _ => format!(
            "{} and {} more",
            fold(hosts.iter().take(3)),
            hosts.len().saturating_sub(3)
        ),
    }
}
