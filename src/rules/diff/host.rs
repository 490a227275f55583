//! Changes in the host: limits, hardware and GPUs.

use super::change::{Change, Pair, finding};
use crate::diagnosis::Finding;
use crate::facts::Facts;
use crate::facts::mpi::versioned;
use crate::rules::ids;

pub fn compare(pair: Pair) -> Vec<Finding> {
    let findings = [
        finding(ids::CHANGED_GPU, gpu(pair)),
        finding(ids::CHANGED_LIMIT, limits(pair)),
        finding(ids::CHANGED_HOST, hardware(pair)),
    ];
    findings.into_iter().flatten().collect()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| items.join(", "))
}

fn gpu(pair: Pair) -> Vec<Change> {
    let changes = [
        pair.change("NVIDIA driver", |facts| {
            let library = facts
                .gpu
                .libcuda
                .as_ref()
                .and_then(|libcuda| libcuda.release.as_ref());
            list(facts.gpu.node.kernel_module.as_ref().or(library))
        }),
        pair.change("libcuda", |facts| {
            let libcuda = facts.gpu.libcuda.as_ref()?;
            let name = if libcuda.is_stub {
                "the stub"
            } else {
                "libcuda"
            };
            Some(format!(
                "{} in {}",
                versioned(name, libcuda.release.as_ref()),
                libcuda.path.folder()
            ))
        }),
        pair.change("GPUs", |facts| list(&facts.gpu.node.architectures)),
        pair.change("CUDA runtime", |facts| {
            let runtimes = &facts.gpu.program.as_ref()?.runtimes;
            list(
                runtimes
                    .iter()
                    .filter_map(|runtime| runtime.version.as_ref()),
            )
        }),
        pair.change("GPUDirect modules", |facts| {
            let node = &facts.gpu.node;
            let modules = [
                (node.has_peermem, "nvidia-peermem"),
                (node.has_gdrdrv, "gdrdrv"),
            ];
            list(
                modules
                    .into_iter()
                    .filter_map(|(is_loaded, name)| is_loaded.then_some(name)),
            )
        }),
    ];
    let uses_gpu = pair.bad.gpu.program.is_some() || pair.bad.program.is_none();
    changes
        .into_iter()
        .flatten()
        .map(|change| change.matters_if(uses_gpu))
        .collect()
}

fn limits(pair: Pair) -> Vec<Change> {
    // None is unlimited. Only a fall matters.
    let limit = |what: &str, unit: fn(u64) -> String, see: fn(&Facts) -> Option<u64>| {
        let (good, bad) = pair.both(see);
        let show = |value: Option<u64>| Some(value.map_or_else(|| "unlimited".into(), unit));
        let change = Change::between(what, show(good), show(bad))?;
        Some(change.matters_if(bad.unwrap_or(u64::MAX) < good.unwrap_or(u64::MAX)))
    };
    let kib = |bytes: u64| format!("{} KiB", bytes >> 10);
    let mib = |bytes: u64| format!("{} MiB", bytes >> 20);
    let plain = |count: u64| count.to_string();
    let shared_memory = limit("size of /dev/shm", mib, |facts| {
        Some(facts.host.shared_memory?.size)
    })
    .filter(|_| {
        // It is half of the memory, which differs a little among nodes of one kind.
        let (good, bad) = pair.both(|facts| facts.host.shared_memory.map(|space| space.size));
        good.zip(bad)
            .is_some_and(|(good, bad)| good.abs_diff(bad) > good / 10)
    });
    let changes = [
        limit("locked memory (memlock, ulimit -l)", kib, |facts| {
            facts.host.limits.locked_memory.soft
        }),
        limit("stack (ulimit -s)", kib, |facts| {
            facts.host.limits.stack.soft
        }),
        limit("open files (ulimit -n)", plain, |facts| {
            facts.host.limits.open_files.soft
        }),
        limit("usable CPUs", plain, |facts| {
            Some(facts.host.cpus.allowed.len() as u64)
        }),
        shared_memory,
    ];
    changes.into_iter().flatten().collect()
}

fn hardware(pair: Pair) -> Vec<Change> {
    let lists = [
        pair.change("CPU instruction sets", |facts| {
            list(&facts.host.cpu_features)
        }),
        pair.change("fabric devices", |facts| {
            list(facts.host.fabric_devices.iter().map(|device| &device.name))
        }),
    ];
    let lists = lists.into_iter().flatten().map(|mut change| {
        let has_lost = change.summarise_list(',');
        change.matters_if(has_lost)
    });
    let troubles = [
        pair.change("barrier to copies between ranks", |facts| {
            list(facts.host.copy_barrier)
        }),
        pair.change("trouble with the temporary folder", |facts| {
            facts.host.temporary.as_ref()?.problem.clone()
        }),
    ];
    let troubles = troubles.into_iter().flatten().map(|change| {
        let is_there = change.bad.is_some();
        change.matters_if(is_there)
    });
    let container = pair.change("container", |facts| facts.host.container.clone());
    let place = pair.change("recorded", |facts| {
        Some(match &facts.host.scheduler {
            None => "on a host without a scheduler".into(),
            Some(_) if facts.host.is_login_node() => "on a login node".into(),
            Some(scheduler) => format!("in a {} job", scheduler.name),
        })
    });
    lists
        .chain(troubles)
        .chain(container)
        .chain(place.map(|change| change.matters_if(false)))
        .collect()
}
