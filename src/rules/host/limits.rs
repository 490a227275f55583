//! Locked memory, open files and the stack.

use super::{Plan, size, ulimit};
use crate::diagnosis::{Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::cpu::Reach;
use crate::facts::host::Limit;
use crate::rules::ids;
use crate::rules::settings::layers::{uses_libfabric, uses_ucx};
use crate::text::{count, some_of};

/// Up to this, not even the queues can be made.
const TOO_LITTLE_TO_START: u64 = 1 << 20;
const ENOUGH_LOCKED: u64 = 1 << 30;

/// `ulimit` can raise a limit only as far as the hard one.
fn raise(limit: Limit, needed: u64, command: &str, for_administrator: &str) -> Fix {
    if limit.hard.is_none_or(|hard| hard >= needed) {
        Fix::environment(
            format!("Run `{command}` in the job script, before the launcher"),
            [],
        )
    } else {
        Fix::administrator(format!(
            "Have the hard limit raised ({for_administrator}), then run `{command}`"
        ))
    }
}

pub fn locked_memory(facts: &Facts) -> Option<Finding> {
    let limit = ulimit::in_force(facts).locked_memory;
    let soft = limit.soft.filter(|&soft| soft < ENOUGH_LOCKED)?;
    let devices: Vec<_> = facts
        .host
        .rdma_devices()
        .map(|device| &device.name)
        .collect();
    let uses_them = uses_ucx(facts)
        || uses_libfabric(facts)
        || facts.libraries.find("libibverbs").is_some() && facts.settings.allows("btl", "openib");
    let (severity, outcome) = match (devices.is_empty(), soft <= TOO_LITTLE_TO_START) {
        (true, true) if facts.host.is_login_node() => (
            Severity::Note,
            "A job may inherit it, and would then fail on InfiniBand.".into(),
        ),
        (true, _) => return None,
        (false, true) if uses_them => (
            Severity::Error,
            format!(
                "MPI_Init will fail to create its queues on {}.",
                some_of(devices, 4)
            ),
        ),
        (false, _) => (
            Severity::Warning,
            format!(
                "Transfers over {} will fail once they pin more than that.",
                some_of(devices, 4)
            ),
        ),
    };
    let finding = Finding::new(ids::MEMLOCK_LIMIT_LOW)
        .severity(severity)
        .evidence(format!(
            "Locked memory (ulimit -l) is limited to {}. {outcome}",
            size(soft)
        ))
        .fix(raise(
            limit,
            u64::MAX,
            "ulimit -l unlimited",
            "memlock in limits.conf, LimitMEMLOCK=infinity for the batch daemon",
        ));
    Some(finding)
}

pub fn open_files(facts: &Facts, plan: &Plan) -> Option<Finding> {
    let limit = ulimit::in_force(facts).open_files;
    let (soft, mpi) = (limit.soft?, facts.mpi()?);
    // Counted in the launchers' /proc/PID/fd and by lowering the limit until they fail.
    let checks_first = facts
        .settings
        .mca("opal_set_max_sys_limits")
        .or(facts.settings.get("PRTE_MCA_prte_set_max_sys_limits"));
    let (base, each) = match mpi.family.is_open_mpi() {
        _ if !plan.may_use_mpirun() => (24, 0),
        true if checks_first.is_some_and(|setting| setting.as_bool() != Some(false)) => (0, 10),
        true => (18, 6),
        false => (16, 4),
    };
    let ranks = u64::from(plan.ranks_per_node.unwrap_or(2));
    let needed = base + each * ranks;
    let cores = facts.host.cpus.cores.min(1 << 16) as u64;
    let (severity, outcome) = if soft < needed {
        (
            Severity::Error,
            format!(
                "{} on a node need at least {needed}",
                count(ranks as usize, "rank")
            ),
        )
    } else if soft < 32 + (each + 2) * ranks && each > 0 {
        (
            Severity::Warning,
            format!(
                "{ranks} ranks on a node need {needed} at the least, and fail if the launcher or the network opens a few more for each"
            ),
        )
    } else if plan.ranks_per_node.is_none() && soft < base + each * cores.min(8192) {
        (
            Severity::Warning,
            format!(
                "the launcher will fail with more than {} ranks on this node of {cores} cores",
                (soft - base) / each
            ),
        )
    } else {
        return None;
    };
    let wanted = (4 * needed.max(base + each * cores))
        .next_power_of_two()
        .max(4096);
    let wanted = limit
        .hard
        .filter(|&hard| hard > 2 * needed)
        .map_or(wanted, |hard| wanted.min(hard));
    let finding = Finding::new(ids::OPEN_FILES_LIMIT_LOW)
        .severity(severity)
        .evidence(format!(
            "Open files (ulimit -n) are limited to {soft}; {outcome}."
        ))
        .fix(raise(
            limit,
            wanted,
            &format!("ulimit -n {wanted}"),
            "nofile in limits.conf, LimitNOFILE for the batch daemon",
        ));
    Some(finding)
}

pub fn stack(facts: &Facts) -> Option<Finding> {
    let limit = ulimit::in_force(facts).stack;
    let soft = limit.soft?;
    let frame = facts
        .cpu
        .largest_frame
        .as_ref()
        .filter(|frame| frame.bytes >= soft);
    let has_intel_fortran = ["libifcore", "libifcoremt"]
        .iter()
        .any(|stem| facts.libraries.find(stem).is_some());
    let (severity, outcome) = match frame {
        Some(frame) => {
            let (severity, when) = match frame.reach {
                Reach::Always => (Severity::Error, "at every start"),
                Reach::Called => (Severity::Warning, "when it calls that function"),
                Reach::Unknown => (Severity::Note, "if it ever calls that function"),
            };
            (
                severity,
                format!(
                    "{} has {} of local variables, so the program will die with a segmentation fault {when}",
                    frame.function,
                    size(frame.bytes)
                ),
            )
        }
        None if has_intel_fortran && soft < 64 << 20 => (
            Severity::Note,
            "Intel Fortran puts automatic and temporary arrays there, so large cases may crash"
                .into(),
        ),
        None if soft < 1 << 20 => (
            Severity::Warning,
            "the usual limit is 8 MiB, and a program that counts on it will crash".into(),
        ),
        None => return None,
    };
    let finding = Finding::new(ids::STACK_LIMIT_LOW)
        .severity(severity)
        .evidence(format!(
            "The stack (ulimit -s) is limited to {}; {outcome}.",
            size(soft)
        ))
        .fix(raise(
            limit,
            u64::MAX,
            "ulimit -s unlimited",
            "stack in limits.conf, LimitSTACK=infinity for the batch daemon",
        ));
    Some(finding)
}
