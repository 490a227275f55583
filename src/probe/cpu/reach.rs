//! Which code runs, as far as direct calls tell.

use std::collections::HashSet;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};

use super::functions::Functions;
use crate::probe::elf::{ElfFile, read};

const MOST_CONSTRUCTORS: usize = 1024;
const MOST_FUNCTIONS_AT_START: usize = 4096;

/// The functions that run by themselves: constructors, and a program's `main`.
pub fn start(file: &ElfFile) -> Vec<u64> {
    let main = is_program(file).then(|| main(file)).flatten();
    constructors(file).chain(main).collect()
}

fn constructors(file: &ElfFile) -> impl Iterator<Item = u64> {
    let table = file.section(".init_array").unwrap_or_default();
    (0..MOST_CONSTRUCTORS).map_while(|index| read::<u64>(table, index * 8))
}

/// Visits the constructors' own bodies. Nothing chooses among those by CPU, so they show the flags of their source files.
pub fn in_constructors(functions: &Functions, most: u64, visit: &mut dyn FnMut(&Instruction)) {
    let bodies = constructors(functions.file).filter_map(|address| functions.containing(address));
    bodies
        .flat_map(|body| functions.decode(body))
        .take(usize::try_from(most / 16).unwrap_or(usize::MAX))
        .for_each(|instruction| visit(&instruction));
}

pub fn is_program(file: &ElfFile) -> bool {
    file.dynamic.soname.is_none()
        && (file.interpreter().is_some() || file.dynamic.needed.is_empty())
}

/// The entry point passes `main` to the C library as its first argument.
fn main(file: &ElfFile) -> Option<u64> {
    let entry = file.header.e_entry;
    let bytes = file.at_address(entry)?;
    let decoder = iced_x86::Decoder::with_ip(64, &bytes[..bytes.len().min(64)], entry, 0);
    let mut before_call = decoder
        .into_iter()
        .take_while(|instruction| instruction.flow_control() == FlowControl::Next);
    let load = before_call
        .find(|instruction| matches!(instruction.op0_register(), Register::RDI | Register::EDI))?;
    match load.mnemonic() {
        Mnemonic::Lea => Some(load.ip_rel_memory_address()),
        _ if load.is_ip_rel_memory_operand() => file.export("main").map(|main| main.address),
        _ => load.try_immediate(1).ok(),
    }
}

fn direct_target(instruction: &Instruction) -> Option<u64> {
    (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target())
}

/// Visits what runs from `roots` before any condition is tested, so that no CPU check can guard it.
pub fn always(functions: &Functions, roots: &[u64], visit: &mut dyn FnMut(&Instruction)) {
    let mut waiting = roots.to_vec();
    let mut seen = HashSet::new();
    while let Some(address) = waiting
        .pop()
        .filter(|_| seen.len() < MOST_FUNCTIONS_AT_START)
    {
        let Some(function) = seen
            .insert(address)
            .then(|| functions.containing(address))
            .flatten()
        else {
            continue;
        };
        for instruction in functions.decode(address..function.end) {
            visit(&instruction);
            match instruction.flow_control() {
                FlowControl::Next | FlowControl::IndirectCall => {}
                FlowControl::Call => waiting.extend(direct_target(&instruction)),
                FlowControl::UnconditionalBranch => {
                    waiting.extend(direct_target(&instruction));
                    break;
                }
                _ => break,
            }
        }
    }
}

/// Visits up to `budget` bytes of the functions that `roots` call or take the address of, and so on.
pub fn called(
    functions: &Functions,
    roots: &[u64],
    mut budget: u64,
    visit: &mut dyn FnMut(&Instruction),
) {
    let mut waiting = roots.to_vec();
    let mut seen = HashSet::new();
    while let Some(address) = waiting.pop().filter(|_| budget > 0) {
        let Some(function) = functions
            .containing(address)
            .filter(|function| seen.insert(function.start))
        else {
            continue;
        };
        budget = budget.saturating_sub(function.end - function.start);
        for instruction in functions.decode(function.clone()) {
            visit(&instruction);
            let taken = || match instruction.mnemonic() {
                Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => {
                    Some(instruction.ip_rel_memory_address())
                }
                // Code at a fixed address names a function by a constant.
                Mnemonic::Mov => instruction
                    .try_immediate(1)
                    .ok()
                    .filter(|&value| value >= 0x40_0000),
                _ => None,
            };
            waiting.extend(
                direct_target(&instruction)
                    .or_else(taken)
                    .filter(|target| !function.contains(target)),
            );
        }
    }
}
