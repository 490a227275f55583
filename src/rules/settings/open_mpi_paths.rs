//! Whether Open MPI's pml and btl settings leave a path between every pair of ranks.

use super::change::change;
use super::interfaces;
use super::layers::{has_component, mpi_major, ucx_pml_starts, uses_ucx};
use crate::diagnosis::{Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::rules::host::Plan;
use crate::rules::ids;

const SHARED_MEMORY: [&str; 3] = ["vader", "sm", "smcuda"];
const NEED_HARDWARE: [&str; 5] = ["openib", "uct", "usnic", "ugni", "portals4"];
/// These only wrap another PML.
const NO_TRANSPORT: [&str; 2] = ["monitoring", "v"];

pub fn judge(facts: &Facts, found: &mut Vec<Finding>) {
    let usable = |framework: &str| -> Option<Vec<&str>> {
        let installed = facts
            .settings
            .components
            .get(framework)?
            .iter()
            .map(String::as_str);
        let is_allowed = |name: &&str| {
            facts.settings.allows(framework, name)
                || (*name == "sm"
                    && facts
                        .settings
                        .mca("btl")
                        .is_some_and(|list| list.selection().wanted().contains(&"vader")))
        };
        Some(installed.filter(is_allowed).collect())
    };
    let Some(mut pmls) = usable("pml") else {
        return;
    };
    pmls.retain(|name| !NO_TRANSPORT.contains(name));
    let has_hardware = !facts.host.fabric_devices.is_empty();
    let is_told_provider = facts
        .settings
        .in_force()
        .any(|setting| setting.variable.contains("ofi_provider_"));
    let cm_has_mtl = usable("mtl").is_some_and(|mtls| !mtls.is_empty());
    let has_other_path = pmls.iter().any(|&name| match name {
        "ob1" => false,
        "ucx" => uses_ucx(facts),
        "cm" => {
            cm_has_mtl
                && (has_hardware
                    || is_told_provider
                    || !pmls.contains(&"ob1")
                        && facts
                            .settings
                            .mca("mtl")
                            .is_some_and(|list| !list.selection().excludes))
        }
        _ => true,
    });
    if has_other_path {
        return;
    }
    // On a node with a fabric, one of the others would serve.
    let depends_on_host = pmls.contains(&"ucx") || pmls.contains(&"cm") && cm_has_mtl;
    let finding = if pmls.contains(&"ob1") {
        usable("btl").and_then(|btls| judge_btls(facts, btls))
    } else {
        no_pml(facts, &pmls)
    };
    found.extend(finding.map(|finding| {
        let depends_on_host = depends_on_host || finding.host_dependent;
        finding.host_dependent(depends_on_host)
    }));
}

fn no_pml(facts: &Facts, pmls: &[&str]) -> Option<Finding> {
    let setting = facts.settings.mca("pml")?;
    let is_ucx_shy = has_component(facts, "pml", "ucx") && !ucx_pml_starts(facts);
    let why = match pmls {
        [] => "That leaves no PML".into(),
        _ if is_ucx_shy => {
            "The UCX PML starts only on RDMA hardware, and this host has none".into()
        }
        _ => format!(
            "That leaves {}, which has no network to use here",
            pmls.join(" and ")
        ),
    };
    let any_transport = [
        "OMPI_MCA_opal_common_ucx_tls",
        "OMPI_MCA_opal_common_ucx_devices",
    ]
    .map(|variable| EnvChange::set(variable, "any"));
    let finding =
        Finding::new(ids::TRANSPORT_NOT_AVAILABLE)
            .title(format!(
                "{} leaves Open MPI no PML that can start",
                setting.variable
            ))
            .about(&setting.variable)
            .evidence(setting.to_string())
            .evidence(format!("{why}, so MPI_Init will fail."))
            .fix(change(facts, setting, None))
            .fixes(is_ucx_shy.then(|| {
                Fix::environment("Let the UCX PML use shared memory and TCP", any_transport)
            }));
    Some(finding)
}

fn judge_btls(facts: &Facts, mut btls: Vec<&str>) -> Option<Finding> {
    let setting = facts.settings.mca("btl")?;
    let selection = setting.selection();
    let is_five = mpi_major(facts)? >= 5;
    // Before 5 `sm` is a stub; from 5 on, leaving out vader leaves it out. smcuda steps in only when it is asked for.
    btls.retain(|&name| match name {
        "sm" => is_five && !(selection.excludes && selection.names.contains(&"vader")),
        "smcuda" => {
            !selection.excludes
                || facts
                    .settings
                    .mca("opal_cuda_support")
                    .is_none_or(|switch| switch.as_bool() != Some(false))
        }
        _ => true,
    });
    let has_shared_memory = btls.iter().any(|name| SHARED_MEMORY.contains(name));
    let networks: Vec<_> = btls
        .iter()
        .filter(|&&name| name != "self" && !SHARED_MEMORY.contains(&name))
        .collect();
    let works_here = |name: &&&str| match **name {
        "tcp" => interfaces::lacking(facts, "OMPI_MCA_btl_tcp_if_include").is_none(),
        name => {
            !NEED_HARDWARE.contains(&name) && (name != "ofi" || !selection.excludes)
                || !facts.host.fabric_devices.is_empty()
        }
    };
    let has_network = networks.iter().any(works_here);
    let plan = Plan::of(facts);
    let (why, severity) = if !btls.contains(&"self") {
        (
            "Without self, a rank cannot send to itself, as most collectives do.",
            Severity::Error,
        )
    } else if !has_shared_memory && !has_network {
        let severity = if plan.ranks == Some(1) {
            Severity::Note
        } else {
            Severity::Error
        };
        (
            "That leaves neither shared memory nor a network that works here, so ranks cannot reach each other.",
            severity,
        )
    } else if !has_network && plan.spans_nodes() {
        (
            "That leaves no network that works here, and the job spans several nodes.",
            Severity::Error,
        )
    } else {
        return None;
    };
    let finding = Finding::new(ids::NO_PATH_BETWEEN_RANKS)
        .severity(severity)
        .title(format!(
            "{} leaves ranks no way to reach each other",
            setting.variable
        ))
        .about(&setting.variable)
        .host_dependent(btls.contains(&"self") && !networks.is_empty())
        .evidence(setting.to_string())
        .more_evidence(
            interfaces::lacking(facts, "OMPI_MCA_btl_tcp_if_include").map(ToString::to_string),
        )
        .evidence(why)
        .fixes(
            (!btls.contains(&"self") && !selection.excludes)
                .then(|| change(facts, setting, Some(&format!("self,{}", setting.value)))),
        )
        .fix(change(facts, setting, None));
    Some(finding)
}
