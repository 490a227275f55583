//! The dynamic section: what a file needs, where it looks, and its symbol versions.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use goblin::elf::dynamic as tag;
use goblin::elf::program_header::PT_DYNAMIC;

use super::{ElfError, ElfFile, read, until_nul};
use crate::text;

/// Far above any real file; a corrupt one cannot make a list longer.
const MOST_ENTRIES: usize = 20_000;
const LONGEST_STRING: usize = 1 << 20;

#[derive(Debug, Default)]
pub struct Dynamic {
    /// Every tag with its value, in the file's order.
    pub entries: Vec<(u64, u64)>,
    pub needed: Vec<String>,
    pub soname: Option<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// Version names by their index in the symbols' version table.
    pub defined_versions: Vec<(u16, String)>,
    pub needed_versions: Vec<NeededVersion>,
    pub(super) strings: Range<usize>,
    pub(super) symbols: Range<usize>,
    pub(super) gnu_hash: Range<usize>,
    pub(super) sysv_hash: Range<usize>,
    pub(super) symbol_versions: Range<usize>,
}

#[derive(Debug)]
pub struct NeededVersion {
    pub index: u16,
    pub name: String,
    /// The soname that must define it.
    pub file: String,
    pub is_weak: bool,
}

impl Dynamic {
    pub(super) fn read(elf: &ElfFile, file: &File) -> Result<Self, ElfError> {
        let Some(segment) = elf
            .segments
            .iter()
            .find(|segment| segment.p_type == PT_DYNAMIC)
        else {
            return Ok(Self::default());
        };
        let table = elf.at_address(segment.p_vaddr);
        let table = table.ok_or(ElfError::Corrupt(
            "its dynamic section lies outside the file",
        ))?;
        let entries = read_entries(file, elf.range_of(table))?;
        let mut dynamic = Self {
            entries,
            ..Self::default()
        };

        let table = |kind| {
            dynamic
                .value(kind)
                .and_then(|address| elf.at_address(address))
        };
        let range = |kind| table(kind).map_or(0..0, |bytes| elf.range_of(bytes));
        let mut strings = Strings {
            table: table(tag::DT_STRTAB).unwrap_or_default(),
            budget: 16 << 20,
        };
        if strings.table.is_empty() {
            return Err(ElfError::Corrupt("its dynamic section has no string table"));
        }
        let corrupt = || ElfError::Corrupt("a name or version in its dynamic section is damaged");
        let defined =
            table(tag::DT_VERDEF).map_or(Some(Vec::new()), |bytes| defined(bytes, &mut strings));
        let needed =
            table(tag::DT_VERNEED).map_or(Some(Vec::new()), |bytes| needed(bytes, &mut strings));
        let mut read = Self {
            defined_versions: defined.ok_or_else(corrupt)?,
            needed_versions: needed.ok_or_else(corrupt)?,
            strings: range(tag::DT_STRTAB),
            symbols: range(tag::DT_SYMTAB),
            gnu_hash: range(tag::DT_GNU_HASH),
            sysv_hash: range(tag::DT_HASH),
            symbol_versions: range(tag::DT_VERSYM),
            ..Self::default()
        };
        for &(kind, value) in &dynamic.entries {
            let mut string = || strings.get(value).ok_or_else(corrupt);
            match kind {
                tag::DT_NEEDED => read.needed.push(string()?),
                tag::DT_SONAME => read.soname = Some(string()?),
                tag::DT_RPATH => read.rpath = Some(string()?),
                tag::DT_RUNPATH => read.runpath = Some(string()?),
                _ => {}
            }
        }
        read.entries = std::mem::take(&mut dynamic.entries);
        Ok(read)
    }

    pub fn value(&self, kind: u64) -> Option<u64> {
        self.entries
            .iter()
            .find(|entry| entry.0 == kind)
            .map(|entry| entry.1)
    }

    /// Whether a `DF_1_*` flag is set.
    pub fn has_flag(&self, flag: u64) -> bool {
        self.value(tag::DT_FLAGS_1).unwrap_or(0) & flag != 0
    }

    pub fn binds_now(&self) -> bool {
        self.has_flag(tag::DF_1_NOW)
            || self.value(tag::DT_BIND_NOW).is_some()
            || self.value(tag::DT_FLAGS).unwrap_or(0) & tag::DF_BIND_NOW != 0
    }

    pub fn defines_version(&self, name: &str) -> bool {
        self.defined_versions
            .iter()
            .any(|(_, defined)| defined == name)
    }
}

/// Nothing else is wanted from this part of the file, and a read costs less than a page fault.
fn read_entries(file: &File, table: Range<usize>) -> Result<Vec<(u64, u64)>, ElfError> {
    let mut block = [0; 1024];
    let mut entries = Vec::with_capacity(block.len() / 32);
    for start in table.clone().step_by(block.len()) {
        let length = block.len().min(table.end - start);
        file.read_exact_at(&mut block[..length], start as u64)?;
        for entry in block[..length].chunks_exact(16) {
            match read(entry, 0).zip(read(entry, 8)) {
                None | Some((tag::DT_NULL, _)) => return Ok(entries),
                _ if entries.len() == MOST_ENTRIES => return Err(ElfError::TooLarge(MOST_ENTRIES)),
                Some(entry) => entries.push(entry),
            }
        }
    }
    Ok(entries)
}

/// A string table that hands out only so many bytes, since entries may all name one long string.
struct Strings<'a> {
    table: &'a [u8],
    budget: usize,
}

impl Strings<'_> {
    fn get(&mut self, offset: impl Into<u64>) -> Option<String> {
        let bytes = until_nul(self.table.get(usize::try_from(offset.into()).ok()?..)?);
        self.budget = self.budget.checked_sub(bytes.len() + 1)?;
        (bytes.len() <= LONGEST_STRING).then(|| text::from_bytes(bytes))
    }
}

/// Version records form a list in which each holds the distance to the next.
fn linked(first: &[u8], next_at: usize) -> impl Iterator<Item = &[u8]> {
    let next = move |record: &'_ [u8]| read::<u32>(record, next_at).filter(|&step| step != 0);
    std::iter::successors(Some(first), move |record| {
        record.get(next(record)? as usize..)
    })
    .take(MOST_ENTRIES)
}

fn defined(table: &[u8], strings: &mut Strings) -> Option<Vec<(u16, String)>> {
    let version = |record: &[u8]| {
        let name: u32 = read(record, read::<u32>(record, 12)? as usize)?;
        Some((read(record, 4)?, strings.get(name)?))
    };
    linked(table, 16).map(version).collect()
}

fn needed(table: &[u8], strings: &mut Strings) -> Option<Vec<NeededVersion>> {
    let mut versions = Vec::new();
    for file in linked(table, 12) {
        for version in linked(file.get(read::<u32>(file, 8)? as usize..)?, 12) {
            versions.push(NeededVersion {
                index: read::<u16>(version, 6)? & 0x7fff,
                name: strings.get(read::<u32>(version, 8)?)?,
                file: strings.get(read::<u32>(file, 4)?)?,
                is_weak: read::<u16>(version, 4)? & goblin::elf::symver::VER_FLG_WEAK != 0,
            });
        }
        if versions.len() > MOST_ENTRIES {
            return None;
        }
    }
    Some(versions)
}
