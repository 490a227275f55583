//! Cross-memory attach, where the host forbids it and the MPI will try it all the same.

use crate::diagnosis::{Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::host::CopyBarrier;
use crate::facts::mpi::Family;
use crate::rules::ids;
use crate::rules::settings::{layers, unless_disproved};

pub fn judge(facts: &Facts) -> Option<Finding> {
    let (barrier, mpi, settings) = (facts.host.copy_barrier?, facts.mpi()?, &facts.settings);
    let major = mpi.version.as_ref()?.major();
    let (severity, outcome, switch) = match mpi.family {
        Family::OpenMpi
            if major < 5 && !layers::uses_ucx(facts) && settings.allows("btl", "vader") =>
        {
            let variable = "OMPI_MCA_btl_vader_single_copy_mechanism";
            settings
                .get(variable)
                .is_none_or(|mechanism| mechanism.value == "cma")
                .then_some(())?;
            (
                Severity::Warning,
                "will print \"Read -1, expected N, errno = 1\" for every large message, and copy it a slower way",
                EnvChange::set(variable, "none"),
            )
        }
        Family::Mpich | Family::Mvapich if barrier == CopyBarrier::SystemCall => {
            let by_default = major >= if mpi.family == Family::Mpich { 5 } else { 4 };
            let has_it = by_default || mpi.version.as_ref()?.at_least(&[4, 3]);
            (has_it
                && layers::mpich_shares_memory(facts)
                && settings
                    .cvar("CH4_CMA_ENABLE")
                    .and_then(|switch| switch.as_bool())
                    .unwrap_or(by_default))
            .then_some(())?;
            (
                Severity::Error,
                "will abort at its first large message inside a node",
                EnvChange::set("MPIR_CVAR_CH4_CMA_ENABLE", 0),
            )
        }
        _ if barrier == CopyBarrier::UserNamespace
            && layers::uses_ucx(facts)
            && settings.get("UCX_POSIX_USE_PROC_LINK").is_none() =>
        {
            (
                Severity::Note,
                "will fail to open its peers' shared memory through /proc",
                EnvChange::set("UCX_POSIX_USE_PROC_LINK", "n"),
            )
        }
        _ => return None,
    };
    // Ranks that are all started inside one container share its namespace.
    let (severity, condition) = match barrier {
        CopyBarrier::UserNamespace if facts.job.is_none() => {
            (Severity::Note, "If each rank starts its own container, ")
        }
        CopyBarrier::UserNamespace => return None,
        _ => (severity, ""),
    };
    let lift = match barrier {
        CopyBarrier::SystemCall => "Run the container with --cap-add=SYS_PTRACE",
        CopyBarrier::PtraceScope(_) => {
            "Set kernel.yama.ptrace_scope to 0 or 1 on the compute nodes"
        }
        CopyBarrier::UserNamespace => {
            "Start all ranks of a node in one container (Apptainer: --sharens)"
        }
    };
    let finding = Finding::new(ids::SINGLE_COPY_DENIED)
        .severity(severity)
        .evidence(barrier.to_string())
        .evidence(format!("{condition}{mpi} {outcome}."))
        .fix(
            Fix::environment(format!("Set {}={}", switch.name, switch.value), [switch])
                .cost("large messages inside a node are copied twice"),
        )
        .fix(Fix::administrator(lift));
    Some(unless_disproved(facts, finding))
}

/// A test cannot change the kernel's Yama setting, so the facts are written out.
#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::facts::settings::{Setting, Source};

    fn behind(barrier: CopyBarrier, family: Family, version: &str) -> Facts {
        let mpi = json!({ "library": 1, "family": family, "version": version, "prefix": "/opt/mpi", "device": "ch4:ucx" });
        serde_json::from_value(
            json!({ "stack": { "mpis": [mpi] }, "host": { "copy_barrier": barrier } }),
        )
        .unwrap()
    }

    fn with_fix(mut facts: Facts, finding: &Finding) -> Facts {
        facts
            .settings
            .all
            .extend(finding.fixes[0].env.iter().map(|change| Setting {
                variable: change.name.clone(),
                value: change.value.clone(),
                source: Source::Environment,
            }));
        facts
    }

    #[test]
    fn yama_hinders_open_mpi_4_until_single_copies_are_off() {
        let yama = |family, version| behind(CopyBarrier::PtraceScope(2), family, version);
        let facts = yama(Family::OpenMpi, "4.1.6");
        let finding = judge(&facts).unwrap();
        assert_eq!(finding.severity, Severity::Warning);
        assert!(finding.fixes[1].text.contains("kernel.yama.ptrace_scope"));
        assert!(judge(&with_fix(facts, &finding)).is_none());
        assert!(judge(&yama(Family::OpenMpi, "5.0.8")).is_none());
        assert!(judge(&yama(Family::Mpich, "5.0.0")).is_none());
    }

    #[test]
    fn a_user_namespace_is_a_note_and_only_before_the_job() {
        for (family, version, switch) in [
            (
                Family::OpenMpi,
                "4.1.6",
                "OMPI_MCA_btl_vader_single_copy_mechanism",
            ),
            (Family::Mpich, "4.0.2", "UCX_POSIX_USE_PROC_LINK"),
        ] {
            let facts = behind(CopyBarrier::UserNamespace, family, version);
            let finding = judge(&facts).unwrap();
            assert_eq!(finding.severity, Severity::Note);
            assert_eq!(finding.fixes[0].env[0].name, switch);
            assert!(judge(&with_fix(facts.clone(), &finding)).is_none());
            let job = Some(Default::default());
            assert!(judge(&Facts { job, ..facts }).is_none());
        }
        assert!(
            judge(&behind(
                CopyBarrier::UserNamespace,
                Family::Intel,
                "2021.17"
            ))
            .is_none()
        );
    }
}
