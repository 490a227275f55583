//! Containers, and what keeps processes from reading each other's memory.

use std::path::Path;

use crate::facts::Environment;
use crate::facts::host::CopyBarrier;
use crate::probe::system;

const CAP_SYS_PTRACE: u32 = 19;

pub fn container(environment: &Environment) -> Option<String> {
    let markers = [
        ("/.singularity.d", "Apptainer"),
        ("/run/.containerenv", "Podman"),
        ("/.dockerenv", "Docker"),
    ];
    let variables = [
        ("APPTAINER_CONTAINER", "Apptainer"),
        ("SINGULARITY_CONTAINER", "Apptainer"),
        ("SHIFTER_RUNTIME", "Shifter"),
        ("CH_RUNNING", "Charliecloud"),
        ("KUBERNETES_SERVICE_HOST", "Kubernetes"),
    ];
    let by_variable = variables
        .iter()
        .find(|(variable, _)| environment.non_empty(variable).is_some());
    let found =
        by_variable.or_else(|| markers.iter().find(|(path, _)| Path::new(path).exists()))?;
    Some(found.1.into())
}

pub fn copy_barrier(environment: &Environment) -> Option<CopyBarrier> {
    if !can_read_own_memory() {
        return Some(CopyBarrier::SystemCall);
    }
    // At scope 1 the MPIs grant each other access with PR_SET_PTRACER.
    let scope = system::read_text("/proc/sys/kernel/yama/ptrace_scope")
        .and_then(|text| text.trim().parse().ok());
    match scope {
        Some(2) if may_trace_anything() => None,
        Some(scope @ 2..) => Some(CopyBarrier::PtraceScope(scope)),
        _ => (container(environment).is_some() && has_own_user_namespace())
            .then_some(CopyBarrier::UserNamespace),
    }
}

fn can_read_own_memory() -> bool {
    let (mut source, mut copy) = (1u8, 0u8);
    let vector = |byte: &mut u8| libc::iovec {
        iov_base: std::ptr::from_mut(byte).cast(),
        iov_len: 1,
    };
    // SAFETY: each vector describes one live byte of this process.
    unsafe {
        libc::process_vm_readv(
            libc::getpid(),
            &vector(&mut copy),
            1,
            &vector(&mut source),
            1,
            0,
        ) == 1
    }
}

fn may_trace_anything() -> bool {
    let status = system::read_text("/proc/self/status").unwrap_or_default();
    let capabilities = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    capabilities.is_some_and(|bits| bits >> CAP_SYS_PTRACE & 1 == 1)
}

/// The first namespace maps every user id to itself.
fn has_own_user_namespace() -> bool {
    system::read_text("/proc/self/uid_map")
        .is_some_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
}
