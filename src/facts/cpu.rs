//! The instruction sets that the program's code needs.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::Facts;
use super::libraries::LibraryId;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CpuCode {
    /// The files that were looked at.
    pub files: Vec<FileCode>,
    /// The program's largest stack frame, where that is large.
    pub largest_frame: Option<StackFrame>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct FileCode {
    pub library: LibraryId,
    /// The x86-64 level, from 2 to 4, that its ISA note makes the loader demand.
    pub needed_level: Option<u8>,
    /// The `-march` that all of its recorded compiler flags agree on.
    pub recorded_march: Option<String>,
    pub code_bytes: u64,
    pub decoded_bytes: u64,
    pub instructions: u64,
    /// Functions with AVX instructions, and those whose vector instructions are all in the old SSE encoding.
    pub avx_functions: u64,
    pub sse_functions: u64,
    /// Floating-point additions, multiplications and the like.
    pub arithmetic: u64,
    pub uses: Vec<FeatureUse>,
    pub cpu_check: CpuCheck,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FeatureUse {
    pub feature: Feature,
    pub count: u64,
    /// One of them, as `vpternlogd in solve` or `vpternlogd at 0x1139`.
    pub example: String,
    pub reach: Reach,
    /// The percentage of the file's regions with AVX code that use this feature.
    pub spread: u8,
}

/// How surely a piece of code runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    Unknown,
    /// Calls lead to it from `main`, a constructor or an exported function.
    Called,
    /// It is in a constructor, or runs from one or from `main` before any branch is taken.
    Always,
}

/// Whether a file can ask what the CPU has.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CpuCheck {
    /// Not looked for: nothing needed it, or the file is too large without `--deep`.
    #[default]
    Unknown,
    Absent,
    /// By this means, such as `cpuid`.
    Present(String),
    /// It cannot, but this file, which loads it, can.
    InCaller(LibraryId),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StackFrame {
    /// A name, or else an address.
    pub function: String,
    pub bytes: u64,
    pub reach: Reach,
}

/// The x86 extensions that compilers use by themselves, under the names of /proc/cpuinfo.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    #[serde(alias = "pni")]
    Sse3,
    Ssse3,
    Sse4_1,
    Sse4_2,
    Sse4a,
    Popcnt,
    Avx,
    F16c,
    Fma4,
    Xop,
    Tbm,
    Fma,
    Bmi1,
    Bmi2,
    #[serde(alias = "abm")]
    Lzcnt,
    Movbe,
    Avx2,
    Adx,
    Gfni,
    AvxVnni,
    Avx512f,
    Avx512cd,
    Avx512er,
    Avx512bw,
    Avx512dq,
    Avx512vl,
    Avx512ifma,
    Avx512vbmi,
    Avx512Vbmi2,
    Avx512Vnni,
    Avx512Bitalg,
    Avx512Vpopcntdq,
    Avx512Bf16,
    Avx512Fp16,
    AmxTile,
}

impl Feature {
    pub fn named(name: &str) -> Option<Self> {
        Self::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name))
            .ok()
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = format!("{self:?}").to_uppercase();
        out.pad(&name.replace('_', ".").replace("AVX512", "AVX-512"))
    }
}

pub type Features = BTreeSet<Feature>;

impl FileCode {
    /// Its ordinary code is AVX: that runs at the start, or has no SSE version beside it to choose at run time.
    pub fn is_built_for_avx(&self) -> bool {
        self.starts_with_avx()
            || self.avx_functions > 0 && self.sse_functions.saturating_mul(20) <= self.avx_functions
    }

    pub fn starts_with_avx(&self) -> bool {
        self.uses
            .iter()
            .any(|used| used.feature == Feature::Avx && used.reach == Reach::Always)
    }
}

#[derive(Deserialize)]
struct CpuTable {
    cpu: Vec<CpuType>,
}

#[derive(Deserialize)]
struct CpuType {
    names: Vec<String>,
    like: Option<String>,
    #[serde(default)]
    adds: Features,
}

static CPU_TYPES: LazyLock<Vec<CpuType>> = LazyLock::new(|| {
    toml::from_str::<CpuTable>(include_str!("../../checks/tables/cpus.toml"))
        .expect("a tested table")
        .cpu
});

/// What a CPU type such as `haswell`, `zen3` or `x86_64_v3` has.
pub fn features_of_type(name: &str) -> Option<Features> {
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let wanted = plain(name);
    let found = CPU_TYPES
        .iter()
        .find(|cpu| cpu.names.iter().any(|known| plain(known) == wanted))?;
    let inherited = found
        .like
        .as_deref()
        .map_or(Some(Features::new()), features_of_type)?;
    Some(&inherited | &found.adds)
}

/// Reads `--cpu`: a type with any further extensions (`haswell,adx`), or the flags line of /proc/cpuinfo.
pub fn features_described(description: &str) -> Result<Features, String> {
    let words: Vec<_> = description
        .split([',', ' ', '\t', '+'])
        .filter(|word| !word.is_empty())
        .collect();
    let is_flags_line = words.contains(&"sse2");
    let mut features = Features::new();
    let mut has_type = is_flags_line;
    for word in words {
        if let Some(feature) =
            Feature::named(&word.to_lowercase().replace('.', "_").replace('-', ""))
        {
            features.insert(feature);
        } else if let Some(of_type) = features_of_type(word).filter(|_| !is_flags_line) {
            features.extend(of_type);
            has_type = true;
        } else if !is_flags_line {
            has_type = false;
            break;
        }
    }
    has_type.then_some(features).ok_or_else(|| {
        let known: Vec<_> = CPU_TYPES.iter().map(|cpu| cpu.names[0].as_str()).collect();
        format!("{description:?} is no known x86-64 CPU type; give the flags line of its /proc/cpuinfo, or one of {}", known.join(", "))
    })
}

/// The CPU that the code is judged against: that of `--cpu`, or else this host's.
pub fn target_features(facts: &Facts) -> Result<Features, String> {
    match &facts.request.cpu {
        Some(description) => features_described(description),
        None if facts.host.cpu_features.is_empty() => {
            Err("this host is not x86-64; name the CPU with --cpu".into())
        }
        None => Ok(facts.host.cpu_features.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_in_the_table_resolves() {
        for name in CPU_TYPES.iter().flat_map(|cpu| &cpu.names) {
            assert!(features_of_type(name).is_some(), "{name}");
        }
    }

    #[test]
    fn a_cpu_is_described_by_type_or_by_flags() {
        let has =
            |description, feature| features_described(description).unwrap().contains(&feature);
        assert!(has("x86_64_v3", Feature::Avx2) && !has("Zen3", Feature::Avx512f));
        assert!(has("haswell,+avx512f", Feature::Avx512f));
        assert!(
            has("flags\t: fpu sse2 pni abm", Feature::Lzcnt) && !has("fpu sse2 k8", Feature::Avx)
        );
        for unknown in ["", "haswel", "haswell,avx9"] {
            assert!(features_described(unknown).is_err(), "{unknown}");
        }
    }
}
