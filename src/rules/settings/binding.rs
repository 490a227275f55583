//! Binding variables that were written for another job or host.

use super::layers::{is_open_mpi, mpi_major};
use crate::diagnosis::{Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::host::cpu_list;
use crate::facts::launch::{LauncherKind, OptionRole};
use crate::facts::mpi::Family;
use crate::hostlist::ranges;
use crate::rules::host::Plan;
use crate::rules::ids;

pub fn judge(facts: &Facts) -> Vec<Finding> {
    // Inside a step these variables are its own.
    if facts.job.is_some() {
        return Vec::new();
    }
    slurm_masks(facts)
        .into_iter()
        .chain(fixed_lists(facts))
        .collect()
}

fn slurm_masks(facts: &Facts) -> Option<Finding> {
    let value = facts.environment.non_empty("SLURM_CPU_BIND")?;
    let cpus = match (value.split_once("mask_cpu:"), value.split_once("map_cpu:")) {
        (Some((_, masks)), _) => masks.split(',').flat_map(cpus_of_mask).collect(),
        // Slurm sets the other two as well; a map alone is the user's own.
        (_, Some((_, map))) if facts.environment.get("SLURM_CPU_BIND_TYPE").is_some() => {
            cpu_list(map)?
        }
        _ => return None,
    };
    let line = facts.launch.line.as_ref();
    if line.is_some_and(|line| line.kind != LauncherKind::Srun || line.has(OptionRole::CpuBind)) {
        return None;
    }
    let is_inherited = facts.environment.get("SLURM_CPU_BIND_LIST").is_some();
    let is_outside = cpus
        .iter()
        .any(|cpu| !facts.host.cpus.allowed.contains(cpu));
    let severity = match (is_inherited, is_outside) {
        (false, false) => return None,
        // The shell of an interactive step, where nothing says that srun will be run.
        (true, false) if line.is_none() => Severity::Note,
        _ => Severity::Warning,
    };
    let variables = facts
        .environment
        .iter()
        .map(|(name, _)| name)
        .filter(|name| name.starts_with("SLURM_CPU_BIND") || name.starts_with("SLURM_MEM_BIND"));
    let finding = Finding::new(ids::BINDING_INHERITED)
        .severity(severity)
        .title("SLURM_CPU_BIND holds the CPU binding of an outer job")
        .about("SLURM_CPU_BIND")
        .host_dependent(!is_inherited)
        .evidence(format!("SLURM_CPU_BIND={value}"))
        .evidence(format!("srun will bind to CPUs {}, and fail with \"CPU binding outside of job step allocation\" if the step has others.", shown(&cpus)))
        .fix(Fix::environment("Unset the inherited binding before srun or sbatch", variables.map(EnvChange::unset)));
    Some(finding)
}

fn cpus_of_mask(mask: &str) -> Vec<u32> {
    let digits = mask
        .split('*')
        .next()
        .unwrap_or(mask)
        .trim_start_matches("0x")
        .chars()
        .rev()
        .take(2048)
        .map_while(|digit| digit.to_digit(16));
    digits
        .zip(0..)
        .flat_map(|(digit, place)| {
            (0..4)
                .filter(move |bit| digit >> bit & 1 == 1)
                .map(move |bit| 4 * place + bit)
        })
        .collect()
}

/// Lists of CPU numbers, each judged only where something would read it.
fn fixed_lists(facts: &Facts) -> Vec<Finding> {
    let plan = Plan::of(facts);
    let by_orte =
        plan.may_use_mpirun() && is_open_mpi(facts) && matches!(mpi_major(facts), Some(..5));
    let lists = [
        (
            "OMPI_MCA_hwloc_base_cpu_list",
            by_orte,
            Severity::Error,
            "mpirun will fail.",
        ),
        (
            "OMPI_MCA_hwloc_base_cpu_set",
            by_orte,
            Severity::Error,
            "mpirun will fail.",
        ),
        (
            "I_MPI_PIN_PROCESSOR_LIST",
            facts.mpi().is_some_and(|mpi| mpi.family == Family::Intel),
            Severity::Warning,
            "Ranks will not be pinned as meant.",
        ),
        (
            "GOMP_CPU_AFFINITY",
            !facts.stack.openmp.is_empty(),
            Severity::Warning,
            "Threads will crowd on the CPUs that are left.",
        ),
    ];
    let host = &facts.host.cpus;
    let owned = host.cpuset.as_ref().unwrap_or(&host.online);
    let judge = |(variable, is_read, severity, outcome): (&str, bool, Severity, &str)| {
        let value = facts
            .environment
            .non_empty(variable)
            .filter(|_| is_read && !owned.is_empty())?;
        // Open MPI numbers the job's own CPUs from 0.
        let is_owned = |cpu: &u32| {
            if variable.starts_with("OMPI") {
                (*cpu as usize) < owned.len()
            } else {
                owned.contains(cpu)
            }
        };
        let outside: Vec<_> = cpu_list(value)?
            .into_iter()
            .filter(|cpu| !is_owned(cpu))
            .collect();
        let finding = Finding::new(ids::BINDING_INHERITED)
            .severity(severity)
            .title(format!("{variable} names CPUs that this job does not have"))
            .about(variable)
            .host_dependent(true)
            .evidence(format!(
                "{variable}={value}, but the CPUs here are {}. {outcome}",
                shown(owned)
            ))
            .fix(Fix::environment(
                format!("Unset {variable}"),
                [EnvChange::unset(variable)],
            ));
        (!outside.is_empty()).then_some(finding)
    };
    lists.into_iter().filter_map(judge).collect()
}

fn shown(cpus: &[u32]) -> String {
    ranges(cpus.iter().copied().map(u64::from))
}
