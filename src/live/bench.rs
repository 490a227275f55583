//! Timed loops in the worker.

use serde::{Deserialize, Serialize};

use super::event::Reporter;
use super::mpi::{Mpi, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {}

pub fn run(_plan: &Plan, _mpi: &dyn Mpi, _reporter: &Reporter) -> Result<()> {
    Ok(())
}
