//! What differs between builds of glibc's loader, read from the loader's own file and from this CPU.

use crate::facts::program::Machine;
use crate::facts::{Environment, FilePath, Version};
use crate::probe::elf::ElfFile;
use crate::text;

pub const HOST_MACHINE: Machine = if cfg!(target_arch = "x86_64") {
    Machine::X86_64
} else if cfg!(target_arch = "aarch64") {
    Machine::Aarch64
} else {
    Machine::Ppc64le
};

pub struct Glibc {
    /// None where the loader is missing or is not glibc's.
    pub version: Option<Version>,
    pub default_folders: Vec<FilePath>,
    pub cache: FilePath,
    /// The values of $LIB and $PLATFORM.
    pub lib: String,
    pub platform: String,
    /// Tried in each folder before the folder itself.
    pub subfolders: Vec<String>,
}

/// The program's interpreter; for a library, the usual one of its architecture.
pub fn open_interpreter(
    program: &ElfFile,
    named: Option<&FilePath>,
) -> Result<(FilePath, ElfFile), String> {
    let path = named.cloned().unwrap_or_else(|| match program.machine() {
        Machine::Aarch64 => "/lib/ld-linux-aarch64.so.1".into(),
        Machine::Ppc64le => "/lib64/ld64.so.2".into(),
        _ => "/lib64/ld-linux-x86-64.so.2".into(),
    });
    match ElfFile::open(&path) {
        Ok(file) if file.machine() == program.machine() => Ok((path, file)),
        Ok(file) => Err(format!("is for {}", file.machine())),
        Err(error) => Err(error.to_string()),
    }
}

impl Glibc {
    pub fn describe(
        program: &ElfFile,
        loader: Option<&ElfFile>,
        environment: &Environment,
    ) -> Self {
        let machine = program.machine();
        let loader = loader.filter(|loader| loader.dynamic.defines_version("GLIBC_PRIVATE"));
        let string_with = |fragment| loader.and_then(|loader| loader.strings_with(fragment).next());
        let default_folders = loader
            .map(built_in_folders)
            .filter(|folders| !folders.is_empty());
        let default_folders = default_folders.unwrap_or_else(|| usual_folders(machine));
        let first = default_folders[0].to_string();
        let cache = loader.and_then(|loader| {
            loader
                .strings_with("/ld.so.cache")
                .find(|path| path.starts_with('/'))
        });

        let cpu = Cpu::of(machine, environment);
        let has_levels = loader.is_none() || string_with("glibc-hwcaps").is_some();
        let mut subfolders = Vec::new();
        if has_levels {
            subfolders.extend(
                cpu.levels
                    .iter()
                    .map(|level| format!("glibc-hwcaps/{level}")),
            );
        }
        // glibc 2.37 dropped these; its help text named them until then.
        if !has_levels || string_with("Legacy HWCAP").is_some() {
            let parts: Vec<_> = ["tls", cpu.platform]
                .into_iter()
                .chain(cpu.capabilities)
                .collect();
            for mask in (1..1usize << parts.len()).rev() {
                let chosen = parts
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| mask >> (parts.len() - 1 - at) & 1 == 1);
                subfolders.push(chosen.map(|(_, part)| *part).collect::<Vec<_>>().join("/"));
            }
        }
        Self {
            version: loader.and_then(version),
            lib: first
                .rfind("/lib")
                .map_or(&*first, |at| &first[at + 1..])
                .into(),
            default_folders,
            cache: cache.as_deref().unwrap_or("/etc/ld.so.cache").into(),
            platform: cpu.platform.into(),
            subfolders,
        }
    }
}

fn version(loader: &ElfFile) -> Option<Version> {
    let stated = loader
        .strings_with("release version ")
        .find_map(|line| Version::parse(line.split("release version ").nth(1)?));
    let named = || Version::parse(loader.real_path.name().strip_prefix("ld-")?);
    let versions = loader.dynamic.defined_versions.iter();
    stated.or_else(named).or_else(|| {
        versions
            .filter_map(|(_, name)| Version::parse(name.strip_prefix("GLIBC_")?))
            .max()
    })
}

/// They stand side by side in the loader's constants, each ending in a slash.
fn built_in_folders(loader: &ElfFile) -> Vec<FilePath> {
    let constants = loader.constants();
    let mut folders = Vec::new();
    for end in memchr::memmem::find_iter(constants, b"/\0") {
        let is_part = |byte: &&u8| byte.is_ascii_graphic();
        let word = &constants[end - constants[..end].iter().rev().take_while(is_part).count()..end];
        let path = text::from_bytes(
            &word[word
                .iter()
                .position(|&byte| byte == b'/')
                .unwrap_or(word.len())..],
        );
        if path.contains("/lib") && !folders.contains(&path) {
            folders.push(path);
        }
    }
    folders.into_iter().map(FilePath::from).collect()
}

fn usual_folders(machine: Machine) -> Vec<FilePath> {
    let triplet = match machine {
        Machine::Aarch64 => "aarch64-linux-gnu",
        Machine::Ppc64le => "powerpc64le-linux-gnu",
        _ => "x86_64-linux-gnu",
    };
    let multiarch = [format!("/lib/{triplet}"), format!("/usr/lib/{triplet}")].map(FilePath::from);
    multiarch
        .into_iter()
        .chain(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(FilePath::from))
        .collect()
}

/// The names that the loader derives from the CPU.
struct Cpu {
    /// The best first.
    levels: Vec<&'static str>,
    platform: &'static str,
    capabilities: Vec<&'static str>,
}

impl Cpu {
    fn of(machine: Machine, environment: &Environment) -> Self {
        let plain = |platform| Self {
            levels: Vec::new(),
            platform,
            capabilities: Vec::new(),
        };
        match machine {
            #[cfg(target_arch = "x86_64")]
            Machine::X86_64 => {
                Self::this_x86(environment.get("GLIBC_TUNABLES").unwrap_or_default())
            }
            Machine::Aarch64 => plain("aarch64"),
            Machine::Ppc64le => Self {
                levels: vec!["power9"],
                ..plain("power9")
            },
            _ => {
                let _ = environment;
                plain("x86_64")
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    fn this_x86(tunables: &str) -> Self {
        let masks = tunables
            .split(':')
            .filter_map(|tunable| tunable.strip_prefix("glibc.cpu.hwcaps="));
        let masked: Vec<_> = masks
            .flat_map(|list| list.split(','))
            .filter_map(|name| name.strip_prefix('-'))
            .collect();
        macro_rules! has {
            ($($feature:tt),*) => {
                $(is_x86_feature_detected!($feature) && !masked.contains(&&*$feature.to_uppercase().replace('.', "_")))&&*
            };
        }
        let v2 = has!("cmpxchg16b", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2");
        let v3 = v2
            && has!(
                "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe"
            );
        let v4 = v3 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
        let levels = [(v4, "x86-64-v4"), (v3, "x86-64-v3"), (v2, "x86-64-v2")];
        // The older names are given to Intel's processors alone.
        let is_intel = std::arch::x86_64::__cpuid(0).ebx == u32::from_le_bytes(*b"Genu");
        Self {
            levels: levels
                .into_iter()
                .filter_map(|(has, level)| has.then_some(level))
                .collect(),
            platform: if is_intel && v3 { "haswell" } else { "x86_64" },
            capabilities: if is_intel && v4 {
                vec!["avx512_1", "x86_64"]
            } else {
                vec!["x86_64"]
            },
        }
    }
}
