//! Sections, which the loader ignores and a file may lack, and the strings in them.

use goblin::elf::SectionHeader;
use goblin::elf::program_header::{PF_W, PT_LOAD};
use goblin::elf::section_header::{SHT_NOBITS, SHT_SYMTAB};
use memchr::memmem;
use scroll::Pread;

use super::{CONTEXT, ElfFile, Symbol, until_nul};
use crate::text;

/// Beyond this a program holds embedded data, not strings.
const MOST_CONSTANTS: usize = 256 << 20;

impl ElfFile {
    fn section_header_at(&self, index: usize) -> Option<SectionHeader> {
        let offset = usize::try_from(self.header.e_shoff)
            .ok()?
            .checked_add(index * 64)?;
        self.bytes().pread_with(offset, CONTEXT).ok()
    }

    /// Every section with its name.
    pub fn sections(&self) -> impl Iterator<Item = (&[u8], SectionHeader)> {
        let names = self.section_header_at(self.header.e_shstrndx.into());
        let names = names
            .and_then(|header| self.contents(&header))
            .unwrap_or_default();
        let headers =
            (0..self.header.e_shnum.into()).map_while(|index| self.section_header_at(index));
        headers.filter_map(move |header| Some((until_nul(names.get(header.sh_name..)?), header)))
    }

    pub fn contents(&self, section: &SectionHeader) -> Option<&[u8]> {
        self.slice(section.sh_offset, section.sh_size)
            .filter(|_| section.sh_type != SHT_NOBITS)
    }

    pub fn section(&self, name: &str) -> Option<&[u8]> {
        self.contents(
            &self
                .sections()
                .find(|(found, _)| *found == name.as_bytes())?
                .1,
        )
    }

    /// Where string constants are: `.rodata`, or without sections the last read-only segment.
    pub fn constants(&self) -> &[u8] {
        let segment = || {
            let last = self
                .segments
                .iter()
                .rfind(|part| part.p_type == PT_LOAD && part.p_flags & PF_W == 0)?;
            self.slice(last.p_offset, last.p_filesz)
        };
        let all = self.section(".rodata").or_else(segment).unwrap_or_default();
        &all[..all.len().min(MOST_CONSTANTS)]
    }

    pub fn has_text(&self, fragment: &str) -> bool {
        memmem::find(self.constants(), fragment.as_bytes()).is_some()
    }

    /// The whole string constants that hold a fragment.
    pub fn strings_with<'a>(&'a self, fragment: &'a str) -> impl Iterator<Item = String> + 'a {
        let bytes = self.constants();
        memmem::find_iter(bytes, fragment.as_bytes())
            .take(256)
            .map(move |at| {
                let start = memchr::memrchr(0, &bytes[..at]).map_or(0, |nul| nul + 1);
                text::from_bytes(until_nul(&bytes[start..bytes.len().min(at + (1 << 16))]))
            })
    }

    /// The full symbol table; empty in a stripped file.
    pub fn static_symbols(&self) -> impl Iterator<Item = Symbol<'_>> {
        let tables = self
            .sections()
            .find(|(_, header)| header.sh_type == SHT_SYMTAB)
            .and_then(|(_, header)| {
                let strings = self.section_header_at(header.sh_link as usize)?;
                Some((self.contents(&header)?, self.contents(&strings)?))
            });
        let (table, strings) = tables.unwrap_or_default();
        (1..table.len() / 24).filter_map(move |index| Symbol::read(table, strings, index))
    }
}
