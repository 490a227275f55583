//! Where a file's functions are. Decoding only these keeps tables in the code from passing for instructions.

use std::ops::Range;

use goblin::elf::program_header::{PF_X, PT_GNU_EH_FRAME, PT_LOAD};
use iced_x86::{Decoder, DecoderOptions, Instruction};

use crate::probe::elf::{ElfFile, read};
use crate::text;

/// Version 1, and the encodings that every linker uses: 32-bit offsets, a 32-bit count.
const USUAL_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];
/// With fewer entries the unwind table may cover only the start-up code.
const FEW: usize = 64;

pub struct Functions<'a> {
    pub file: &'a ElfFile,
    /// The sorted table of `.eh_frame_hdr` and its address. It survives `strip` and is read in place.
    table: (&'a [u8], u64),
    /// Sorted; used in its stead where it says too little.
    listed: Vec<Range<u64>>,
}

impl<'a> Functions<'a> {
    pub fn of(file: &'a ElfFile) -> Self {
        let table = unwind_table(file).unwrap_or_default();
        let mut functions = Self {
            file,
            table,
            listed: Vec::new(),
        };
        if functions.len() < FEW {
            let symbols = file
                .static_symbols()
                .chain(file.dynamic_symbols())
                .filter(|symbol| symbol.is_defined && symbol.is_function());
            let mut listed: Vec<_> = symbols
                .map(|symbol| symbol.address..symbol.address.saturating_add(symbol.size))
                .collect();
            listed.extend((0..functions.len()).filter_map(|index| functions.get(index)));
            if table.0.is_empty() {
                listed.extend(unwind_entries(file));
            }
            listed.retain(|range| !range.is_empty());
            listed.sort_by_key(|range| range.start);
            listed.dedup_by_key(|range| range.start);
            functions.listed = listed;
        }
        functions
    }

    pub fn len(&self) -> usize {
        if self.listed.is_empty() {
            self.table.0.len() / 8
        } else {
            self.listed.len()
        }
    }

    pub fn get(&self, index: usize) -> Option<Range<u64>> {
        if !self.listed.is_empty() {
            return self.listed.get(index).cloned();
        }
        let start = self.table_word(index * 2)?;
        let entry = self.file.at_address(self.table_word(index * 2 + 1)?)?;
        Some(start..start.checked_add(read::<u32>(entry, 12)?.into())?)
    }

    fn table_word(&self, index: usize) -> Option<u64> {
        self.table
            .1
            .checked_add_signed(read::<i32>(self.table.0, index * 4)?.into())
    }

    pub fn containing(&self, address: u64) -> Option<Range<u64>> {
        let start = |index: usize| {
            self.listed
                .get(index)
                .map(|range| range.start)
                .or_else(|| self.table_word(index * 2))
        };
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if start(middle)? <= address {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        self.get(low.checked_sub(1)?)
            .filter(|function| function.contains(&address))
    }

    /// The instructions of a range, up to the first bytes that are none.
    pub fn decode(&self, range: Range<u64>) -> impl Iterator<Item = Instruction> + use<'a> {
        let bytes = self.file.at_address(range.start).unwrap_or_default();
        let length = range
            .end
            .saturating_sub(range.start)
            .min(bytes.len() as u64) as usize;
        Decoder::with_ip(64, &bytes[..length], range.start, DecoderOptions::NONE)
            .into_iter()
            .take_while(|instruction| !instruction.is_invalid())
    }

    /// The machine code with its address. Without sections, constants may be among it.
    pub fn text(&self) -> (&'a [u8], u64) {
        let file = self.file;
        let section = file
            .sections()
            .find(|(name, _)| *name == b".text")
            .map(|(_, header)| (header.sh_offset, header.sh_size, header.sh_addr));
        let segment = || {
            let code = file
                .segments
                .iter()
                .find(|segment| segment.p_type == PT_LOAD && segment.p_flags & PF_X != 0)?;
            Some((code.p_offset, code.p_filesz, code.p_vaddr))
        };
        section
            .or_else(segment)
            .and_then(|(offset, size, address)| Some((file.slice(offset, size)?, address)))
            .unwrap_or_default()
    }
}

/// The name of the function at an address, if the file still has it.
pub fn name_at(file: &ElfFile, address: u64) -> Option<String> {
    let mut symbols = file.static_symbols().chain(file.dynamic_symbols());
    let symbol = symbols.find(|symbol| {
        symbol.is_function()
            && address
                .checked_sub(symbol.address)
                .is_some_and(|offset| offset < symbol.size)
    })?;
    Some(text::from_bytes(&symbol.name[..symbol.name.len().min(100)]))
}

fn unwind_table(file: &ElfFile) -> Option<(&[u8], u64)> {
    let segment = file
        .segments
        .iter()
        .find(|segment| segment.p_type == PT_GNU_EH_FRAME)?;
    let header = file
        .slice(segment.p_offset, segment.p_filesz)
        .filter(|header| header.starts_with(&USUAL_HEADER))?;
    let count = read::<u32>(header, 8)? as usize;
    Some((header.get(12..12 + count * 8)?, segment.p_vaddr))
}

/// A static program has `.eh_frame` alone.
fn unwind_entries(file: &ElfFile) -> Vec<Range<u64>> {
    let Some((_, section)) = file.sections().find(|(name, _)| *name == b".eh_frame") else {
        return Vec::new();
    };
    let bytes = file.contents(&section).unwrap_or_default();
    let next =
        |&at: &usize| Some(at + 4 + read::<u32>(bytes, at).filter(|&length| length > 0)? as usize);
    let function = |at: usize| {
        read::<u32>(bytes, at + 4).filter(|&parent| parent != 0)?;
        let start = section
            .sh_addr
            .checked_add(at as u64 + 8)?
            .checked_add_signed(read::<i32>(bytes, at + 8)?.into())?;
        Some(start..start.checked_add(read::<u32>(bytes, at + 12)?.into())?)
    };
    std::iter::successors(Some(0), next)
        .filter_map(function)
        .collect()
}
