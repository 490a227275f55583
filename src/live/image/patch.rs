//! Rewrites an executable's dynamic section, by adding one segment with new tables.

use goblin::elf::ProgramHeader;
use goblin::elf::dynamic as tag;
use goblin::elf::program_header::{
    PF_R, PF_W, PT_DYNAMIC, PT_GNU_RELRO, PT_INTERP, PT_LOAD, PT_NOTE,
};
use scroll::Pwrite;

use super::Plan;
use crate::facts::FilePath;
use crate::probe::elf::{CONTEXT, ElfFile};
use crate::text;

/// The largest page size of the supported architectures.
pub const PAGE: u64 = 1 << 16;

/// The new file in three pieces, so that its bulk is not copied twice.
pub struct Patched<'a> {
    pub head: Vec<u8>,
    pub body: &'a [u8],
    pub tail: Vec<u8>,
}

pub fn image<'a>(base: &'a ElfFile, plan: &Plan, needed: &[String]) -> Option<Patched<'a>> {
    let loads = || {
        base.segments
            .iter()
            .filter(|segment| segment.p_type == PT_LOAD)
    };
    let file_end = loads()
        .map(|segment| segment.p_offset + segment.p_filesz)
        .max()?;
    let offset = file_end.next_multiple_of(PAGE);
    let address = loads()
        .map(|segment| segment.p_vaddr + segment.p_memsz)
        .max()?
        .next_multiple_of(PAGE);

    // The old strings stay where they were in the table, since symbols and versions point into it.
    let dynamic = &base.dynamic;
    let old_strings = base.at_address(dynamic.value(tag::DT_STRTAB)?)?;
    let mut strings = old_strings
        .get(..dynamic.value(tag::DT_STRSZ)? as usize)?
        .to_vec();
    let mut add = |string: &str| {
        let at = strings.len() as u64;
        strings.extend(text::to_bytes(string).into_iter().chain([0]));
        at
    };
    let mut entries: Vec<_> = needed
        .iter()
        .map(|name| (tag::DT_NEEDED, add(name)))
        .collect();
    for (kind, folders) in [
        (tag::DT_RPATH, &plan.rpath),
        (tag::DT_RUNPATH, &plan.runpath),
    ] {
        if !folders.is_empty() {
            entries.push((
                kind,
                add(&folders
                    .iter()
                    .map(FilePath::to_string)
                    .collect::<Vec<_>>()
                    .join(":")),
            ));
        }
    }
    let interpreter = plan
        .interpreter
        .clone()
        .or_else(|| base.interpreter())?
        .to_string();
    let interpreter = add(&interpreter)..strings.len() as u64;
    for &(kind, value) in &dynamic.entries {
        match kind {
            tag::DT_NEEDED | tag::DT_RPATH | tag::DT_RUNPATH => {}
            tag::DT_STRTAB => entries.push((kind, address)),
            tag::DT_STRSZ => entries.push((kind, strings.len() as u64)),
            tag::DT_FLAGS_1 if plan.skips_default_folders => {
                entries.push((kind, value | tag::DF_1_NODEFLIB))
            }
            _ => entries.push((kind, value)),
        }
    }
    let mut added = strings;
    added.resize(added.len().next_multiple_of(16), 0);
    let table = added.len() as u64;
    added.extend(dynamic_table(&entries));

    let place = |segment: &ProgramHeader, range: std::ops::Range<u64>| ProgramHeader {
        p_offset: offset + range.start,
        p_vaddr: address + range.start,
        p_paddr: address + range.start,
        p_filesz: range.end - range.start,
        p_memsz: range.end - range.start,
        ..segment.clone()
    };
    let size = added.len() as u64;
    let moved = base.segments.iter().map(|segment| match segment.p_type {
        PT_DYNAMIC => place(segment, table..size),
        PT_INTERP => place(segment, interpreter.clone()),
        _ => segment.clone(),
    });
    // The table of segments cannot grow, so one that is not needed to run gives up its entry.
    let mut segments: Vec<_> = moved.collect();
    let spare = [PT_NOTE, PT_GNU_RELRO]
        .iter()
        .find_map(|&kind| segments.iter().position(|part| part.p_type == kind));
    segments.remove(spare?);
    let load = ProgramHeader {
        p_type: PT_LOAD,
        p_flags: PF_R | PF_W,
        p_align: PAGE,
        ..ProgramHeader::new()
    };
    segments.insert(
        segments.iter().rposition(|part| part.p_type == PT_LOAD)? + 1,
        place(&load, 0..size),
    );

    let mut at = base.header.e_phoff as usize;
    let (head, body) = base
        .slice(0, file_end)?
        .split_at_checked(at + 56 * segments.len())?;
    let mut head = head.to_vec();
    for segment in segments {
        head.gwrite_with(segment, &mut at, CONTEXT).ok()?;
    }
    let mut tail = vec![0; (offset - file_end) as usize];
    tail.extend(added);
    Some(Patched { head, body, tail })
}

pub fn dynamic_table(entries: &[(u64, u64)]) -> Vec<u8> {
    let words = entries
        .iter()
        .chain([&(tag::DT_NULL, 0)])
        .flat_map(|&(kind, value)| [kind, value]);
    words.flat_map(u64::to_le_bytes).collect()
}
