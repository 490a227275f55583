//! What Open MPI's mpirun believes about the cores that it may use.

use super::Plan;
use crate::diagnosis::{Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::launch::{LaunchLine, LauncherKind, OptionRole};
use crate::facts::mpi::MiddlewareKind;
use crate::hostlist::ranges;
use crate::rules::ids;
use crate::rules::settings::layers::mpi_major;
use crate::text::count;

fn is_five(facts: &Facts) -> Option<bool> {
    let by_launcher = facts
        .launch
        .launcher
        .as_ref()
        .and_then(|launcher| launcher.is_prrte);
    by_launcher.or_else(|| Some(mpi_major(facts)? >= 5))
}

fn may_oversubscribe(facts: &Facts, line: &LaunchLine, is_five: bool) -> bool {
    let asks = |policy: &str| {
        policy
            .to_lowercase()
            .split([':', ','])
            .any(|word| word.len() >= 4 && "oversubscribe".starts_with(word))
    };
    let settings = &facts.settings;
    let by_setting = if is_five {
        settings
            .get("PRTE_MCA_rmaps_default_mapping_policy")
            .or(settings.mca("rmaps_default_mapping_policy"))
            .is_some_and(|policy| asks(&policy.value))
    } else {
        settings
            .mca("rmaps_base_oversubscribe")
            .is_some_and(|switch| switch.as_bool() == Some(true))
    };
    let by_old_policy = settings
        .mca("rmaps_base_mapping_policy")
        .is_some_and(|policy| asks(&policy.value));
    line.has(OptionRole::Oversubscribe)
        || line.value(OptionRole::Mapping).is_some_and(asks)
        || by_setting
        || by_old_policy
}

/// The number of slots, where they come from, and whether that is this host. None if a file or a scheduler decides unseen.
fn slots(facts: &Facts, plan: &Plan, line: &LaunchLine) -> Option<(u32, String, bool)> {
    let counts_otherwise = |text: &str| {
        [
            "hostfile",
            "set_slots",
            "set_default_slots",
            "rankfile",
            "rank_file",
        ]
        .iter()
        .any(|part| text.contains(part))
    };
    if line.has(OptionRole::HostFile)
        || line.words.iter().any(|word| counts_otherwise(word))
        || facts
            .settings
            .in_force()
            .any(|setting| counts_otherwise(&setting.variable))
    {
        return None;
    }
    if let Some(list) = line
        .value(OptionRole::Hosts)
        .filter(|_| plan.allocated_tasks.is_none())
    {
        let of_host = |host: &str| {
            host.split_once(':')
                .map_or(Some(1), |(_, slots)| slots.parse::<u32>().ok())
        };
        let is_scheduled = facts
            .host
            .scheduler
            .as_ref()
            .is_some_and(|scheduler| scheduler.job.is_some());
        let all = list
            .split(',')
            .try_fold(0u32, |sum, host| sum.checked_add(of_host(host)?))
            .filter(|_| !is_scheduled)?;
        return Some((
            all,
            format!("--host {list} gives {}", count(all as usize, "slot")),
            false,
        ));
    }
    if let Some(tasks) = plan.allocated_tasks {
        return Some((
            tasks,
            format!(
                "the Slurm job has {} (--ntasks), and each is one slot",
                count(tasks as usize, "task")
            ),
            false,
        ));
    }
    if plan.nodes != Some(1)
        || line.origin.is_some()
        || facts.environment.get("SLURM_JOB_ID").is_some()
        || line.allocation_value(OptionRole::Nodes).is_some()
    {
        return None;
    }
    let by_thread =
        |text: &str| text.contains("hwthread") || text.to_lowercase().contains("hwtcpus");
    let cpus = &facts.host.cpus;
    let counts_threads = line.words.iter().any(|word| by_thread(word))
        || facts
            .settings
            .in_force()
            .any(|setting| by_thread(&setting.variable) || by_thread(&setting.value));
    let (slots, noun) = if counts_threads {
        (
            cpus.cpuset.as_ref().unwrap_or(&cpus.online).len(),
            "hardware thread",
        )
    } else {
        (cpus.cores, "core")
    };
    Some((
        slots as u32,
        format!("this host has {}, and each is one slot", count(slots, noun)),
        true,
    ))
}

pub fn too_few(facts: &Facts, plan: &Plan) -> Option<Finding> {
    let line = facts
        .launch
        .line
        .as_ref()
        .filter(|line| line.kind == LauncherKind::OpenMpi)?;
    let is_five = is_five(facts)?;
    let ranks = line
        .ranks()
        .filter(|_| !may_oversubscribe(facts, line, is_five))?;
    let (slots, origin, is_of_host) =
        slots(facts, plan, line).filter(|&(slots, ..)| slots > 0 && ranks > slots)?;
    let same = if is_five {
        EnvChange::set("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
    } else {
        EnvChange::set("OMPI_MCA_rmaps_base_oversubscribe", 1)
    };
    let fewer = match plan.allocated_tasks {
        Some(_) => format!("Request as many tasks as ranks (--ntasks={ranks}), or start {slots}"),
        None => format!("Start at most {}", count(slots as usize, "rank")),
    };
    let finding = Finding::new(ids::TOO_FEW_SLOTS)
        .title(format!(
            "mpirun is asked for {ranks} ranks and has {}",
            count(slots as usize, "slot")
        ))
        .host_dependent(is_of_host)
        .evidence(format!(
            "It will stop with \"There are not enough slots available\": {origin}."
        ))
        .fix(Fix::launch(fewer, None::<String>))
        .fix(
            Fix::launch("Add --oversubscribe to mpirun", ["--oversubscribe"])
                .env([same])
                .cost("ranks may share cores"),
        );
    Some(finding)
}

pub fn outside_cpuset(facts: &Facts, plan: &Plan) -> Option<Finding> {
    let mpi = facts
        .mpi()
        .filter(|mpi| mpi.family.is_open_mpi() && plan.may_use_mpirun())?;
    let cpuset = facts.host.cpus.cpuset.as_ref()?;
    let has_own_hwloc = facts.stack.middleware(MiddlewareKind::Hwloc).is_none()
        && facts.libraries.find("libhwloc").is_none();
    let asked = facts
        .launch
        .line
        .as_ref()
        .and_then(|line| line.value(OptionRole::CpuBind));
    let policy = asked.or_else(|| Some(&facts.settings.mca("hwloc_base_binding_policy")?.value));
    if is_five(facts)? || !has_own_hwloc || policy == Some("none") {
        return None;
    }
    let unbound = EnvChange::set("OMPI_MCA_hwloc_base_binding_policy", "none");
    let finding = Finding::new(ids::BINDING_OUTSIDE_CPUSET)
        .severity(if plan.launcher.is_some() || facts.host.scheduler.is_some() { Severity::Warning } else { Severity::Note })
        .evidence(format!("This job's cgroup owns CPUs {} of the node's {}", ranges(cpuset.iter().copied().map(u64::from)), facts.host.cpus.online.len()))
        .evidence(format!("{mpi} uses its internal hwloc, which cannot read a cgroup v2 cpuset, so mpirun fails when it binds a rank to another core."))
        .fix(Fix::launch("Add --bind-to none to mpirun", ["--bind-to", "none"]).env([unbound]).cost("ranks may move between the job's cores"))
        .fix(Fix::rebuild("Rebuild Open MPI with --with-hwloc=/usr, or use Open MPI 5"));
    Some(finding)
}
