//! `mpidoctor check`.

use std::mem::ManuallyDrop;
use std::process::ExitCode;

use super::examining::Examining;
use super::{Common, Format};
use crate::error::Result;

const EXAMPLES: &str = "\
Examples:
  mpidoctor check ./lmp
  mpidoctor check --static --gpu sm_80 --driver 535 ./lmp
  mpidoctor check -- srun --mpi=pmix -n 8 ./lmp -in in.lj
  mpidoctor check job.sbatch";

/// Find what will break or slow a program, and test its MPI on this host
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A program, a library, a Python script or a batch script; or, after --, a launch line
    #[arg(required = true, value_name = "TARGET")]
    words: Vec<String>,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    examining: Examining,
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    // The process is about to end, which frees it faster.
    let examined = ManuallyDrop::new(args.examining.examine(&args.words, common)?);
    common.report(&examined.diagnosis, args.format)
}
