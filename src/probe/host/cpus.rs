//! The host's cores, this process's share of them, and what they can execute.

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::facts::FilePath;
use crate::facts::cpu::Features;
use crate::facts::host::{Cpus, cpu_list};
use crate::probe::system;

pub fn count(sysfs: &FilePath) -> Cpus {
    let read = |name: &str| cpu_list(&system::read_text(sysfs.child(name))?);
    let allowed = allowed_cpus();
    let online = read("devices/system/cpu/online").unwrap_or_else(|| allowed.clone());

    let groups = system::read_text("/proc/self/cgroup").unwrap_or_default();
    let group = groups
        .lines()
        .find_map(|line| line.strip_prefix("0::"))
        .map(FilePath::from);
    // A group without the cpuset controller has its nearest ancestor's CPUs.
    let cpuset = group
        .and_then(|group| {
            group.ancestors().find_map(|group| {
                read(&format!(
                    "fs/cgroup/{}/cpuset.cpus.effective",
                    FilePath::from(group)
                ))
            })
        })
        .filter(|owned| owned.len() < online.len());

    let owned = cpuset.as_ref().unwrap_or(&online);
    // One read stands for all cores. A job is given whole cores, or else one thread of each.
    let siblings = owned.first().and_then(|cpu| {
        read(&format!(
            "devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        ))
    });
    let threads = siblings
        .iter()
        .flatten()
        .filter(|sibling| owned.contains(sibling))
        .count();
    let cores = owned.len().div_ceil(threads.max(1));
    Cpus {
        online,
        allowed,
        cpuset,
        cores,
    }
}

/// The CPUs that the calling thread may run on.
pub fn allowed_cpus() -> Vec<u32> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU)
        .filter(|&cpu| allowed.is_set(cpu))
        .map(|cpu| cpu as u32)
        .collect()
}

/// From CPUID, which is far quicker than /proc/cpuinfo on a large node and true under an emulator too.
#[cfg(target_arch = "x86_64")]
pub fn features() -> Features {
    use crate::facts::cpu::Feature::*;
    use std::arch::x86_64::{__cpuid, __cpuid_count};

    macro_rules! detected {
        ($($feature:ident $name:tt),*) => { [$(($feature, std::arch::is_x86_feature_detected!($name))),*] };
    }
    let named = detected!(
        Sse3 "sse3", Ssse3 "ssse3", Sse4_1 "sse4.1", Sse4_2 "sse4.2", Sse4a "sse4a", Popcnt "popcnt", Avx "avx",
        F16c "f16c", Tbm "tbm", Fma "fma", Bmi1 "bmi1", Bmi2 "bmi2", Lzcnt "lzcnt", Movbe "movbe", Avx2 "avx2",
        Adx "adx", Gfni "gfni", AvxVnni "avxvnni", Avx512f "avx512f", Avx512cd "avx512cd", Avx512er "avx512er",
        Avx512bw "avx512bw", Avx512dq "avx512dq", Avx512vl "avx512vl", Avx512ifma "avx512ifma",
        Avx512vbmi "avx512vbmi", Avx512Vbmi2 "avx512vbmi2", Avx512Vnni "avx512vnni", Avx512Bitalg "avx512bitalg",
        Avx512Vpopcntdq "avx512vpopcntdq", Avx512Bf16 "avx512bf16", Avx512Fp16 "avx512fp16"
    );
    // The standard library has no stable names for these three.
    let amd = __cpuid(0x8000_0001).ecx;
    let has_tiles =
        std::arch::is_x86_feature_detected!("avx512f") && __cpuid_count(7, 0).edx >> 24 & 1 == 1;
    let unnamed = [
        (Xop, amd >> 11 & 1 == 1),
        (Fma4, amd >> 16 & 1 == 1),
        (AmxTile, has_tiles),
    ];
    named
        .into_iter()
        .chain(unnamed)
        .filter_map(|(feature, is_there)| is_there.then_some(feature))
        .collect()
}

#[cfg(not(target_arch = "x86_64"))]
pub fn features() -> Features {
    Features::new()
}
