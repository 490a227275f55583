//! What the compiler and linker wrote down about the CPU that a file is for.

use memchr::memmem;

use crate::probe::elf::{ElfFile, read, until_nul};

const NT_GNU_PROPERTY_TYPE_0: u32 = 5;
const X86_ISA_1_NEEDED: u32 = 0xc000_8002;
/// Debugging strings can take gigabytes, and a part of them says nothing about the other units.
const MOST_STRINGS: usize = 1 << 20;

/// The level above the baseline that the loader will demand.
pub fn needed_level(file: &ElfFile) -> Option<u8> {
    let mut properties = file.gnu_note(NT_GNU_PROPERTY_TYPE_0)?;
    while read::<u32>(properties, 0)? != X86_ISA_1_NEEDED {
        properties =
            properties.get((8 + read::<u32>(properties, 4)? as usize).next_multiple_of(8)..)?;
    }
    let levels = read::<u32>(properties, 8)? & 0b1111;
    Some(levels.checked_ilog2()? as u8 + 1).filter(|&level| level > 1)
}

/// The `-march` of `-frecord-gcc-switches` or `-g`, if every unit has the same.
pub fn march(file: &ElfFile) -> Option<String> {
    let strings = match file.section(".GCC.command.line") {
        Some(all) => all,
        None => file
            .section(".debug_str")
            .filter(|all| all.len() <= MOST_STRINGS)?,
    };
    let mut units = memmem::find_iter(strings, " -m")
        .map(|at| {
            let start = memchr::memrchr(0, &strings[..at]).map_or(0, |nul| nul + 1);
            String::from_utf8_lossy(until_nul(&strings[start..]))
        })
        .take(4096)
        .map(|flags| {
            flags
                .split(' ')
                .rev()
                .find_map(|flag| flag.strip_prefix("-march="))
                .map(str::to_owned)
        });
    let first = units.next()??;
    units
        .all(|other| other.as_ref() == Some(&first))
        .then_some(first)
}
