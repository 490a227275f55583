//! Facts in, findings out. Nothing here touches the machine.

pub mod bench;
pub mod catalogue;
pub mod cpu;
pub mod diff;
pub mod fortran;
pub mod gpu;
pub mod host;
pub mod job;
pub mod launch;
pub mod log;
pub mod settings;
mod settle;
pub mod target;

use crate::diagnosis::Diagnosis;
use crate::facts::Facts;
pub use catalogue::{Catalogue, ids};
pub use settle::{order, settle};

pub fn diagnose(facts: &Facts, catalogue: &Catalogue) -> Diagnosis {
    let mut out = Diagnosis::default();
    if let Some(program) = &facts.program {
        out.subject = program.given.clone();
        target::judge(facts, &mut out);
        settings::judge(facts, &mut out);
        launch::judge(facts, &mut out);
        cpu::judge(facts, &mut out);
        host::judge(facts, &mut out);
        fortran::judge(facts, &mut out);
        gpu::judge(facts, &mut out);
        job::judge(facts, &mut out);
    }
    log::judge(facts, catalogue, &mut out);
    settle(facts, catalogue, &mut out);
    out
}
