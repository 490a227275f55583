//! What is known about the program beside its logs, from `--program` or a bundle.

use std::collections::BTreeSet;

use crate::diagnosis::{CheckId, Diagnosis, Severity};
use crate::facts::Facts;
use crate::facts::log::Clue;
use crate::facts::mpi::{Family, MiddlewareKind};

#[derive(Default)]
pub struct Program {
    /// Its MPI was found, so the checks of its files had something to judge.
    was_checked: bool,
    /// Every check that fired for it, and whether as a fault. A login node turns faults into notes only later.
    findings: Vec<(CheckId, bool)>,
    /// Each clue that its files settle, either way.
    clues: Vec<(Clue, bool)>,
}

impl Program {
    /// `so_far` holds what the other rules made of the same facts.
    pub fn new(facts: &Facts, so_far: &Diagnosis) -> Self {
        let findings = so_far
            .findings
            .iter()
            .map(|finding| (finding.id.clone(), finding.severity > Severity::Note));
        let mut program = Self {
            findings: findings.collect(),
            ..Self::default()
        };
        if let Some(mpi) = facts.mpi() {
            program.was_checked = true;
            program.clues.push((Clue::Cray, mpi.family == Family::Cray));
            // Both can also be loaded at run time, so their absence from the files proves nothing.
            if facts.stack.middleware(MiddlewareKind::Ucx).is_some() {
                program.clues.push((Clue::Ucx, true));
            }
            if facts.gpu.program.is_some() {
                program.clues.push((Clue::Gpu, true));
            }
        }
        program
    }

    pub fn has(&self, check: &str) -> bool {
        self.findings
            .iter()
            .any(|(id, is_fault)| *is_fault && id.as_str() == check)
    }

    pub fn is_clear_of(&self, check: &str) -> bool {
        self.was_checked && self.findings.iter().all(|(id, _)| id.as_str() != check)
    }

    /// The program's files overrule what a log suggests.
    pub fn correct(&self, mut clues: BTreeSet<Clue>) -> BTreeSet<Clue> {
        for &(clue, holds) in &self.clues {
            if holds {
                clues.insert(clue);
            } else {
                clues.remove(&clue);
            }
        }
        clues
    }
}
