//! Whether a batch scheduler is configured here, and whether one of its jobs holds this host.

use std::path::Path;

use crate::facts::Environment;
use crate::facts::host::Scheduler;
use crate::hostlist;
use crate::probe::launcher::slurm;
use crate::probe::system;

/// How a scheduler shows. Its commands prove nothing: workstations have them too.
struct Signs {
    name: &'static str,
    job_variable: &'static str,
    /// Names its configuration file or folder.
    path_variable: &'static str,
    paths: &'static [&'static str],
}

const SCHEDULERS: [Signs; 5] = [
    Signs {
        name: "Slurm",
        job_variable: "SLURM_JOB_ID",
        path_variable: "SLURM_CONF",
        paths: &slurm::SYSTEM_CONFIGURATIONS,
    },
    Signs {
        name: "PBS",
        job_variable: "PBS_JOBID",
        path_variable: "PBS_CONF_FILE",
        paths: &["/etc/pbs.conf", "/var/spool/torque/server_name"],
    },
    Signs {
        name: "LSF",
        job_variable: "LSB_JOBID",
        path_variable: "LSF_ENVDIR",
        paths: &["/etc/lsf.conf"],
    },
    Signs {
        name: "Flux",
        job_variable: "FLUX_URI",
        path_variable: "FLUX_CONF_DIR",
        paths: &["/run/flux/local"],
    },
    Signs {
        name: "Grid Engine",
        job_variable: "SGE_JOB_SPOOL_DIR",
        path_variable: "SGE_ROOT",
        paths: &[],
    },
];

pub fn find(environment: &Environment, host: &str) -> Option<Scheduler> {
    let in_job = SCHEDULERS.iter().find_map(|signs| {
        let job = environment.non_empty(signs.job_variable)?;
        Some((
            signs.name,
            (!is_salloc_shell(environment, host)).then(|| job.to_owned()),
        ))
    });
    let configured = || {
        let is_configured = |signs: &&Signs| {
            let mut paths = environment
                .non_empty(signs.path_variable)
                .into_iter()
                .chain(signs.paths.iter().copied());
            paths.any(|path| Path::new(path).exists())
        };
        let signs = SCHEDULERS
            .iter()
            .find(is_configured)
            .or_else(|| has_site_slurm(environment).then_some(&SCHEDULERS[0]))?;
        Some((signs.name, None))
    };
    let (name, job) = in_job.or_else(configured)?;
    Some(Scheduler {
        name: name.into(),
        job,
    })
}

/// salloc starts its shell where it was run, not on a node of the job.
fn is_salloc_shell(environment: &Environment, host: &str) -> bool {
    let is_this = |node: &String| node == host || Some(node.as_str()) == host.split('.').next();
    environment.get("SLURMD_NODENAME").is_none()
        && environment.get("SLURM_SUBMIT_HOST") == Some(host)
        && environment.get("SLURM_JOB_NODELIST").is_some_and(|nodes| {
            !hostlist::expand(nodes)
                .unwrap_or_default()
                .iter()
                .any(is_this)
        })
}

/// A Slurm that asks a server for its configuration, or keeps it under its own prefix.
fn has_site_slurm(environment: &Environment) -> bool {
    environment.non_empty("SLURM_CONF_SERVER").is_some()
        || system::on_path("sbatch", environment)
            .is_some_and(|sbatch| slurm::own_configuration(&sbatch).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(variables: &str) -> Scheduler {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        find(&pairs.collect(), "n1.example.org").expect(variables)
    }

    #[test]
    fn each_schedulers_job_holds_the_host() {
        for (variable, job, name) in [
            ("SLURM_JOB_ID", "7", "Slurm"),
            ("PBS_JOBID", "7.server", "PBS"),
            ("LSB_JOBID", "7", "LSF"),
            ("FLUX_URI", "local:///tmp/flux-a/local-0", "Flux"),
            (
                "SGE_JOB_SPOOL_DIR",
                "/spool/n1/active_jobs/7.1",
                "Grid Engine",
            ),
        ] {
            let scheduler = found(&format!("{variable}={job}"));
            assert_eq!(
                (scheduler.name.as_str(), scheduler.job.as_deref()),
                (name, Some(job))
            );
        }
    }

    /// Which scheduler is named depends on this host's /etc.
    #[test]
    fn a_configured_scheduler_without_a_job_makes_a_login_node() {
        for variables in [
            "SLURM_CONF_SERVER=ctl",
            "PBS_CONF_FILE=/ PBS_JOBID=",
            "LSF_ENVDIR=/",
            "FLUX_CONF_DIR=/",
            "SGE_ROOT=/",
        ] {
            assert_eq!(found(variables).job, None, "{variables}");
        }
    }

    #[test]
    fn the_shell_of_salloc_is_in_the_job_only_on_one_of_its_nodes() {
        for (nodes, is_in_job) in [
            ("n[2-3]", false),
            ("n10", false),
            ("n1", true),
            ("n[1-2]", true),
        ] {
            let scheduler = found(&format!(
                "SLURM_JOB_ID=7 SLURM_SUBMIT_HOST=n1.example.org SLURM_JOB_NODELIST={nodes}"
            ));
            assert_eq!(scheduler.job.is_some(), is_in_job, "{nodes}");
        }
    }
}
