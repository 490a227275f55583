//! Before MPI_Init: which GPUs this rank sees, and a context on one of them.

use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::cuda::{self, Cuda};
use crate::facts::gpu::{Architecture, Device, Driver, Record, Seat};
use crate::facts::host::cpu_list;
use crate::facts::{Environment, FilePath};
use crate::probe::gpu::node;
use crate::probe::{host, launcher, system};

/// A context takes hundreds of MB, and a job may have a hundred ranks on a node.
const MOST_CONTEXTS_ON_A_NODE: usize = 8;
const EXCLUSIVE_PROCESS: i32 = 3;

pub fn take(report: &dyn Fn(Record)) -> super::Device {
    let environment = system::environment();
    let identity = launcher::place(&environment);
    let local_rank = identity
        .and_then(|identity| identity.local_rank)
        .unwrap_or(0) as usize;
    if local_rank == 0 {
        report(Record::Node {
            node: node::gather(&environment),
            usable_gpus: usable_gpus(&environment),
        });
    }
    open(&environment, local_rank, report).unwrap_or_else(|error| {
        report(Record::NoCuda {
            code: error.code(),
            why: error.to_string(),
        });
        super::Device {
            cuda: None,
            uuid: [0; 16],
        }
    })
}

fn open(
    environment: &Environment,
    local_rank: usize,
    report: &dyn Fn(Record),
) -> cuda::Result<super::Device> {
    let cuda = Cuda::load()?;
    let count = cuda.device_count()?;
    let devices = (0..count)
        .map(|index| describe(cuda, index, environment))
        .collect::<cuda::Result<Vec<_>>>()?;
    let own = local_rank
        .checked_rem(devices.len())
        .ok_or(cuda::Error::Unavailable("no GPU here".into()))? as i32;
    let opened = (local_rank < MOST_CONTEXTS_ON_A_NODE).then(|| cuda.open(own));
    let pairs = (0..count).flat_map(|first| (0..first).map(move |second| (first, second)));
    let mps_folder = FilePath::from(
        environment
            .non_empty("CUDA_MPS_PIPE_DIRECTORY")
            .unwrap_or("/tmp/nvidia-mps"),
    );
    report(Record::Seat(Seat {
        driver: Driver::of_cuda(&cuda.version()?),
        local_rank,
        devices,
        refused: opened
            .as_ref()
            .and_then(|opened| opened.as_ref().err()?.code()),
        pairs_without_peer_access: pairs
            .filter(|&(first, second)| matches!(cuda.has_peer_access(first, second), Ok(false)))
            .count(),
        has_mps: mps_folder.child("control").exists(),
    }));
    Ok(super::Device {
        cuda: matches!(opened, Some(Ok(()))).then_some(cuda),
        uuid: cuda.uuid(own)?,
    })
}

fn describe(cuda: Cuda, index: i32, environment: &Environment) -> cuda::Result<Device> {
    let major = cuda.attribute(
        index,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
    )?;
    let minor = cuda.attribute(
        index,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )?;
    let pci = cuda.pci_address(index)?;
    let place = node::pci_place(environment, &pci);
    let is_near = || {
        let (near, allowed) = (
            cpu_list(place.cores.as_ref()?.trim())?,
            host::allowed_cpus(),
        );
        (!near.is_empty() && !allowed.is_empty())
            .then(|| near.iter().any(|core| allowed.contains(core)))
    };
    Ok(Device {
        uuid: cuda.uuid(index)?[..4]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect(),
        name: cuda.name(index)?,
        architecture: Architecture::Sm((major * 10 + minor) as u32),
        is_exclusive: cuda.attribute(index, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)?
            == EXCLUSIVE_PROCESS,
        is_near_cores: is_near(),
        numa_node: place.numa_node,
        pcie_rate: place.rate,
        pci,
    })
}

/// Must run before this process initialises CUDA, which reads CUDA_VISIBLE_DEVICES once.
fn usable_gpus(environment: &Environment) -> Option<usize> {
    if let Some(allotted) = environment.get("SLURM_GPUS_ON_NODE") {
        return allotted.parse().ok();
    }
    // These schedulers may hand out GPUs by that variable alone.
    let may_belong_to_others = ["PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"]
        .iter()
        .any(|name| environment.get(name).is_some());
    if may_belong_to_others || environment.get("CUDA_VISIBLE_DEVICES").is_none() {
        return None;
    }
    // SAFETY: the child has one thread, so it may change its environment. Should another thread have held a lock
    // at the fork, the child waits until its alarm ends it; otherwise it ends by `_exit`. The parent collects it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(10);
            libc::unsetenv(c"CUDA_VISIBLE_DEVICES".as_ptr());
            libc::_exit(Cuda::load().and_then(Cuda::device_count).unwrap_or(0));
        }
        let mut status = 0;
        let has_exited =
            child > 0 && libc::waitpid(child, &mut status, 0) == child && libc::WIFEXITED(status);
        has_exited.then(|| libc::WEXITSTATUS(status) as usize)
    }
}
