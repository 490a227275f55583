//! Settings that name only network interfaces which the host does not have.

use super::change::change;
use super::layers::{mpi_major, uses_ucx};
use crate::diagnosis::{Finding, Severity};
use crate::facts::Facts;
use crate::facts::mpi::Family;
use crate::facts::settings::Setting;
use crate::rules::host::Plan;
use crate::rules::ids;
use crate::text::some_of;

pub fn judge(facts: &Facts, found: &mut Vec<Finding>) {
    let Some(mpi) = facts.mpi() else {
        return;
    };
    let of_launcher = match mpi.family {
        Family::Intel => "I_MPI_HYDRA_IFACE",
        family if family.is_mpich() => "HYDRA_IFACE",
        _ if mpi_major(facts) >= Some(5) => "PRTE_MCA_oob_tcp_if_include",
        _ => "OMPI_MCA_oob_tcp_if_include",
    };
    let plan = Plan::of(facts);
    let finding = |setting: &Setting, severity, outcome: &str| {
        Finding::new(ids::TRANSPORT_NOT_AVAILABLE)
            .severity(severity)
            .title(format!(
                "{} names {}, which is no interface of this host",
                setting.variable, setting.value
            ))
            .about(&setting.variable)
            .host_dependent(true)
            .evidence(setting.to_string())
            .evidence(format!(
                "The interfaces are {}. {outcome}",
                some_of(&facts.host.interfaces, 8)
            ))
            .fix(change(facts, setting, None))
    };
    if let Some(setting) = lacking(facts, of_launcher).filter(|_| plan.may_use_mpirun()) {
        found.push(finding(setting, Severity::Error, "mpirun will not start."));
    }
    let uses_tcp =
        mpi.family.is_open_mpi() && facts.settings.allows("btl", "tcp") && !uses_ucx(facts);
    if let Some(setting) = lacking(facts, "OMPI_MCA_btl_tcp_if_include").filter(|_| uses_tcp) {
        let is_only_network = plan.spans_nodes() && facts.host.fabric_devices.is_empty();
        found.push(finding(
            setting,
            if is_only_network {
                Severity::Error
            } else {
                Severity::Warning
            },
            "Messages over TCP, as between nodes, will fail.",
        ));
    }
}

/// The setting, if it lists interfaces by name and none of them exists. A subnet is not judged.
pub fn lacking<'a>(facts: &'a Facts, variable: &str) -> Option<&'a Setting> {
    let setting = facts
        .settings
        .get(variable)
        .filter(|_| !facts.host.interfaces.is_empty())?;
    let may_exist = |name: &&str| {
        name.contains('/')
            || facts
                .host
                .interfaces
                .iter()
                .any(|known| Some(known.as_str()) == name.trim().split(':').next())
    };
    let selection = setting.selection();
    (!selection.wanted().is_empty() && !selection.wanted().iter().any(may_exist)).then_some(setting)
}
