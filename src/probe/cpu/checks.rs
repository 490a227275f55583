//! Signs that a file, or one that calls it, chooses code by CPU at run time.

use goblin::elf::sym::STT_GNU_IFUNC;
use iced_x86::Mnemonic;
use memchr::memmem;

use super::functions::Functions;
use super::reach::is_program;
use crate::facts::Facts;
use crate::facts::cpu::CpuCheck;
use crate::facts::libraries::LibraryId;
use crate::probe::elf::ElfFile;
use crate::probe::loader::Files;
use crate::text;

const CPUID: [u8; 2] = [0x0f, 0xa2];
/// Parts of the names of imports that tell what the CPU has, in lower case and without underscores.
const QUERIES: [&str; 14] = [
    "cpuid",
    "cpuinfo",
    "cpufeature",
    "cpumodel",
    "cpuindicator",
    "cpusupport",
    "cpuhas",
    "cpuflags",
    "cpucap",
    "getauxval",
    "hasavx",
    "haveavx",
    "hardwaresupport",
    "supportedtargets",
];
/// Parts of the names of functions that are one version among several. `_zgv` starts OpenMP's vector clones.
const VERSIONS: [&str; 7] = [
    "avx", "fma", "_zgv", "haswell", "skylake", "sse4", "x86_64_v",
];

pub fn find(facts: &Facts, files: &Files, id: LibraryId, functions: &Functions) -> CpuCheck {
    if let Some(means) = means(functions) {
        return CpuCheck::Present(means);
    }
    let checking =
        callers(facts, files, id).find(|(_, caller)| means(&Functions::of(caller)).is_some());
    checking.map_or(CpuCheck::Absent, |(caller, _)| CpuCheck::InCaller(caller))
}

/// The exported functions that a caller may enter without asking about the CPU.
pub fn entry_points(facts: &Facts, files: &Files, id: LibraryId) -> Vec<u64> {
    let Some(file) = files.get(id).filter(|file| !is_program(file)) else {
        return Vec::new();
    };
    let imported: Vec<_> = callers(facts, files, id)
        .flat_map(|(_, caller)| caller.undefined_symbols())
        .filter(|symbol| is_version(symbol.name))
        .collect();
    let exported = file
        .dynamic_symbols()
        .filter(|symbol| symbol.is_defined && symbol.is_function());
    let entered = exported.filter(|symbol| {
        !is_version(symbol.name) || imported.iter().any(|import| import.name == symbol.name)
    });
    entered.map(|symbol| symbol.address).collect()
}

fn callers<'a>(
    facts: &'a Facts,
    files: &'a Files,
    id: LibraryId,
) -> impl Iterator<Item = (LibraryId, &'a ElfFile)> {
    files
        .iter()
        .filter(move |&(caller, _)| facts.libraries[caller].needs.contains(&id))
}

fn is_version(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_lowercase();
    VERSIONS.iter().any(|part| name.contains(part))
}

fn means(functions: &Functions) -> Option<String> {
    if has_cpuid(functions) {
        return Some("cpuid".into());
    }
    let file = functions.file;
    let is_query = |name: &[u8]| {
        let name = String::from_utf8_lossy(name)
            .to_lowercase()
            .replace('_', "");
        QUERIES.iter().any(|part| name.contains(part))
    };
    let symbol = file.dynamic_symbols().find(|symbol| {
        if symbol.is_defined {
            symbol.kind == STT_GNU_IFUNC
        } else {
            is_query(symbol.name)
        }
    });
    symbol
        .map(|symbol| text::from_bytes(symbol.name))
        .or_else(|| {
            file.has_text("/proc/cpuinfo")
                .then(|| "/proc/cpuinfo".into())
        })
}

/// The two bytes are also common inside addresses. Outside any known function they are hand-written code.
fn has_cpuid(functions: &Functions) -> bool {
    let (text, start) = functions.text();
    let mut cleared = 0;
    memmem::find_iter(text, &CPUID)
        .map(|offset| start.saturating_add(offset as u64))
        .any(|address| {
            address >= cleared
                && functions.containing(address).is_none_or(|function| {
                    cleared = function.end;
                    functions
                        .decode(function)
                        .any(|instruction| instruction.mnemonic() == Mnemonic::Cpuid)
                })
        })
}
