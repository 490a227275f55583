//! Counts the instructions of all of a file's functions, or of runs of them spread evenly over it.

use std::collections::BTreeMap;

use iced_x86::Instruction;

use super::functions::{Functions, name_at};
use super::instructions::{self, Vectors};
use crate::facts::cpu::{Feature, FeatureUse, FileCode, Reach};
use crate::probe::elf::ElfFile;

/// The most regions that a file is divided into: one bit each in a `u32`.
const REGIONS: u64 = 32;
/// Each region costs page faults, so a small sample takes fewer.
const LEAST_RUN: u64 = 2 << 10;

struct Tally {
    count: u64,
    first: Instruction,
    regions: u32,
}

pub fn survey(functions: &Functions, budget: u64) -> FileCode {
    let mut code = FileCode {
        code_bytes: functions.text().0.len() as u64,
        ..FileCode::default()
    };
    let regions = (budget / LEAST_RUN).clamp(1, REGIONS) as usize;
    // Twice the code's size bounds the work where corrupt entries overlap.
    let share = if code.code_bytes <= budget {
        2 * code.code_bytes
    } else {
        budget / regions as u64
    };
    let mut tallies = BTreeMap::<Feature, Tally>::new();
    let mut avx_regions = 0u32;
    for region in 0..regions {
        let indices = functions.len() * region / regions..functions.len() * (region + 1) / regions;
        // A run starts in the middle: a file begins with start-up and error-handling code.
        let middle = indices.start.midpoint(indices.end);
        let mut left = share;
        for function in (middle..indices.end)
            .chain(indices.start..middle)
            .map_while(|index| functions.get(index))
        {
            let length = (function.end - function.start).min(left);
            let (mut has_avx, mut has_sse) = (false, false);
            for instruction in functions.decode(function.start..function.start + length) {
                code.instructions += 1;
                code.arithmetic += u64::from(instructions::is_arithmetic(&instruction));
                match instructions::vectors(&instruction) {
                    Vectors::Avx => has_avx = true,
                    Vectors::Sse => has_sse = true,
                    Vectors::None => {}
                }
                for feature in instructions::features(&instruction) {
                    let tally = tallies.entry(feature).or_insert(Tally {
                        count: 0,
                        first: instruction,
                        regions: 0,
                    });
                    tally.count += 1;
                    tally.regions |= 1 << region;
                }
            }
            code.avx_functions += u64::from(has_avx);
            code.sse_functions += u64::from(has_sse && !has_avx);
            avx_regions |= u32::from(has_avx) << region;
            code.decoded_bytes += length;
            left -= length;
            if left == 0 {
                break;
            }
        }
    }
    let used = |(feature, tally): (Feature, Tally)| FeatureUse {
        feature,
        count: tally.count,
        example: describe(&tally.first, None),
        reach: Reach::Unknown,
        spread: (100 * (tally.regions & avx_regions).count_ones() / avx_regions.count_ones().max(1))
            as u8,
    };
    code.uses = tallies.into_iter().map(used).collect();
    code
}

/// Notes that an instruction is reached, and makes it its features' example if none is surer to run.
pub fn record_reach(code: &mut FileCode, file: &ElfFile, instruction: &Instruction, reach: Reach) {
    for feature in instructions::features(instruction) {
        let example = || describe(instruction, name_at(file, instruction.ip()));
        match code.uses.iter_mut().find(|used| used.feature == feature) {
            Some(used) if used.reach >= reach => {}
            Some(used) => (used.reach, used.example) = (reach, example()),
            None => code.uses.push(FeatureUse {
                feature,
                count: 1,
                example: example(),
                reach,
                spread: 0,
            }),
        }
    }
}

fn describe(instruction: &Instruction, function: Option<String>) -> String {
    let name = format!("{:?}", instruction.mnemonic()).to_lowercase();
    function.map_or_else(
        || format!("{name} at {:#x}", instruction.ip()),
        |function| format!("{name} in {function}"),
    )
}
