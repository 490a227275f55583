//! `mpidoctor diff`.

use std::process::ExitCode;

use super::Common;
use crate::error::{Error, Result};

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _common: &Common) -> Result<ExitCode> {
    Err(Error::new("this command is not built yet"))
}
