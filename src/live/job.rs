//! Experiments across a job.

use serde::{Deserialize, Serialize};

use super::event::{Event, Reporter};
use super::mpi::{Mpi, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {}

/// In the rank, before its worker starts.
pub fn survey(_plan: &Plan, _report: &mut dyn FnMut(Event)) {}

/// In the worker, after the basic test.
pub fn run(_plan: &Plan, _mpi: &dyn Mpi, _reporter: &Reporter) -> Result<()> {
    Ok(())
}
