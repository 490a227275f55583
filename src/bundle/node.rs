//! `check --on`: a recorded compute node in place of this host.

use std::path::Path;

use crate::error::Result;
use crate::facts::Facts;
use crate::facts::host::{Cpus, Host};
use crate::facts::libraries::{FoundBy, Library};
use crate::rules::libraries::is_driver_library;

#[derive(Debug, Clone)]
pub struct Node {
    recorded: Box<Facts>,
}

impl Node {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            recorded: Box::new(super::read(path)?.facts),
        })
    }

    /// Call it once the host is gathered and before the CPU probe, and again after the GPU probe.
    pub fn stand_in(&self, facts: &mut Facts) {
        facts.host = self.host(facts);
        facts.request.this_host = true;
        if let Some((program, recorded)) =
            facts.program.as_mut().zip(self.recorded.program.as_ref())
        {
            program.host_machine = recorded.host_machine;
        }
        let missing = facts
            .libraries
            .iter()
            .filter(|(_, library)| library.path.is_none());
        let supplied: Vec<_> = missing
            .filter(|(_, library)| self.supplies(library))
            .map(|(id, _)| id)
            .collect();
        for (id, library) in facts.libraries.all.iter_mut().enumerate() {
            if supplied.contains(&id) {
                library.path = Some(format!("{} (on {})", library.name, facts.host.name).into());
                library.found_by = FoundBy::DefaultPath;
                library.tried.clear();
            }
            // What the node's copy defines is not known here.
            if library.needs.iter().any(|need| supplied.contains(need)) {
                library.missing_symbols.clear();
            }
        }
        facts.gpu.node = self.recorded.gpu.node.clone();
        // This host's driver says nothing of the node's. A libcuda that a search path brings along does.
        facts.gpu.libcuda.take_if(|libcuda| {
            let found_by = libcuda.library.map(|id| facts.libraries[id].found_by);
            matches!(found_by, Some(FoundBy::Cache | FoundBy::DefaultPath))
        });
    }

    /// The whole node, without what was particular to the job that recorded it.
    fn host(&self, facts: &Facts) -> Host {
        let mut host = self.recorded.host.clone();
        let Cpus {
            online,
            cpuset,
            cores,
            ..
        } = host.cpus;
        let owned = cpuset.map_or(online.len(), |cpuset| cpuset.len());
        let cores = cores.saturating_mul(online.len()) / owned.max(1);
        host.cpus = Cpus {
            allowed: online.clone(),
            online,
            cpuset: None,
            cores,
        };
        let is_same = |name| facts.environment.get(name) == self.recorded.environment.get(name);
        host.temporary
            .take_if(|_| !["TMPDIR", "TMP", "TEMP"].into_iter().all(is_same));
        host
    }

    /// Whether a library that this host lacks comes with the node's hardware.
    fn supplies(&self, library: &Library) -> bool {
        let node = &self.recorded;
        let known = node
            .libraries
            .iter()
            .find(|(_, known)| known.name == library.name);
        is_driver_library(library)
            && match (known, library.stem()) {
                (Some((_, known)), _) => known.is_loaded(),
                (None, "libcuda" | "libnvidia-ml") => node.gpu.node.kernel_module.is_some(),
                (None, _) => {
                    !node.host.fabric_devices.is_empty() || !node.gpu.node.architectures.is_empty()
                }
            }
    }
}
