//! The instruction sets in the program's code.

use super::loader::Files;
use crate::facts::Facts;
use crate::facts::cpu::CpuCode;

pub fn gather(_facts: &Facts, _files: &Files) -> CpuCode {
    CpuCode::default()
}
