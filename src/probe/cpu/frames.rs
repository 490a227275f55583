//! The program's largest stack frame of a fixed size.

use iced_x86::{Instruction, Mnemonic, Register};
use memchr::memmem;

use super::functions::{Functions, name_at};
use super::reach;
use crate::facts::cpu::{Reach, StackFrame};
use crate::probe::elf::{ElfFile, read};

/// Smaller frames fit under any limit that lets MPI start.
const LARGE: u64 = 256 << 10;
/// `sub rsp, N`, and the `lea r11, [rsp - N]` of -fstack-clash-protection, each followed by its 32-bit number.
const OPENINGS: [&[u8]; 2] = [&[0x48, 0x81, 0xec], &[0x4c, 0x8d, 0x9c, 0x24]];

/// Searches all the code if it is within `budget`, and otherwise only what runs first.
pub fn largest(file: &ElfFile, budget: u64) -> Option<StackFrame> {
    let functions = Functions::of(file);
    let (text, start) = functions.text();
    let searched = if text.len() as u64 <= budget {
        text
    } else {
        &[]
    };
    let is_large = |at: usize| {
        read::<i32>(searched, at).is_some_and(|size| u64::from(size.unsigned_abs()) >= LARGE)
    };
    let candidates = OPENINGS.iter().flat_map(|opening| {
        memmem::find_iter(searched, opening).filter(|at| is_large(at + opening.len()))
    });
    let mut found: Vec<(u64, Reach, u64)> = Vec::new();
    let mut note = |instruction: &Instruction, reach| {
        found.extend(frame_size(instruction).map(|size| (size, reach, instruction.ip())))
    };
    let mut any = searched.is_empty();
    for function in candidates
        .filter_map(|offset| functions.containing(start.saturating_add(offset as u64)))
        .take(256)
    {
        functions
            .decode(function)
            .take(64)
            .for_each(|instruction| note(&instruction, Reach::Unknown));
        any = true;
    }
    if any {
        let roots = reach::start(file);
        reach::always(&functions, &roots, &mut |instruction| {
            note(instruction, Reach::Always)
        });
        if !searched.is_empty() {
            reach::called(&functions, &roots, budget, &mut |instruction| {
                note(instruction, Reach::Called)
            });
        }
    }
    let (bytes, reach, address) = found.into_iter().max()?;
    let function =
        name_at(file, address).unwrap_or_else(|| format!("the function at {address:#x}"));
    Some(StackFrame {
        function,
        bytes,
        reach,
    })
}

fn frame_size(instruction: &Instruction) -> Option<u64> {
    let size = match (instruction.mnemonic(), instruction.op0_register()) {
        (Mnemonic::Sub, Register::RSP) => instruction.try_immediate(1).ok()?,
        (Mnemonic::Lea, Register::R11) if instruction.memory_base() == Register::RSP => {
            instruction.memory_displacement64().wrapping_neg()
        }
        _ => return None,
    };
    (LARGE..1 << 31).contains(&size).then_some(size)
}
