//! Device memory through MPI.

use serde::{Deserialize, Serialize};

use super::event::Reporter;
use super::mpi::{Mpi, Result};
use crate::facts::Facts;
use crate::facts::live::Run;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {}

pub struct Device {}

/// In the driver: what to test for this program, if anything.
pub fn plan(_facts: &Facts) -> Option<Plan> {
    None
}

/// In the driver, after the first launch is in `facts.live`: launches again after a crash.
pub fn follow_up(_facts: &mut Facts, _launch: &mut dyn FnMut(Option<Plan>) -> Run) {}

/// In the worker, before MPI_Init.
pub fn prepare(_plan: &Plan, _reporter: &Reporter) -> Device {
    Device {}
}

/// In the worker, after every other experiment.
pub fn run(_plan: &Plan, _device: Device, _mpi: &dyn Mpi, _reporter: &Reporter) -> Result<()> {
    Ok(())
}
