//! `mpidoctor bench`.

use std::process::ExitCode;
use std::time::Duration;

use super::Common;
use super::common::seconds;
use super::measuring::Measuring;
use crate::bench::{self, Choice, Progress};
use crate::diagnosis::Diagnosis;
use crate::error::{Error, Result};
use crate::facts::FilePath;
use crate::facts::bench::{Baseline, Test};
use crate::output::Output;
use crate::{interrupt, rules};

const EXAMPLES: &str = "\
Examples:
  mpidoctor bench ./lmp
  mpidoctor bench -- srun -N 4 --ntasks-per-node=32 ./lmp
  mpidoctor bench --mpi /opt/openmpi --mpi /opt/mpich
  mpidoctor bench ./lmp --save good.json; mpidoctor bench ./lmp --baseline good.json";

/// Measure the latency, bandwidth and collectives of a program's own MPI, or of several side by side
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to measure [default: latency, bandwidth, barrier, bcast, allreduce, allgather, alltoall]
    #[arg(long, value_name = "TEST", value_delimiter = ',')]
    tests: Vec<Test>,
    /// The time for each measurement; 8-byte latency and 4 MiB bandwidth get ten times as much
    #[arg(long, value_name = "SECONDS", default_value = "0.04", value_parser = seconds)]
    time: Duration,
    /// Keep the figures in this file, as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<FilePath>,
    /// Warn of figures that are slower than in this saved file
    #[arg(long, value_name = "FILE")]
    baseline: Option<FilePath>,
    #[command(flatten)]
    measuring: Measuring,
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    let Args { measuring, .. } = &args;
    let (catalogue, jobs) = (common.catalogue()?, measuring.jobs(common)?);
    let choice = Choice {
        tests: if args.tests.is_empty() {
            Test::USUAL.into()
        } else {
            args.tests.clone()
        },
        sizes: measuring.sizes.clone(),
        seconds: args.time.as_secs_f64(),
        memory: measuring.memory,
        timeout: common.timeout.as_secs_f64(),
    };
    let (whole, mut out) = (common.verbose > 0, Diagnosis::default());
    let _keeps_partial_results = interrupt::defer();

    let [job] = &jobs[..] else {
        if args.save.is_some() || args.baseline.is_some() {
            return Err(Error::new(
                "--save and --baseline are for one MPI at a time",
            ));
        }
        let contenders = bench::compare(&jobs, &choice, &Progress::new(common.shows_progress()));
        rules::bench::comparison::judge(&contenders, whole, &mut out);
        let launches: Vec<_> = contenders
            .iter()
            .map(|one| (one.facts, &one.trial))
            .collect();
        return measuring.report(out, &launches, &catalogue, common);
    };

    let saved = args
        .baseline
        .as_ref()
        .map(|path| bench::read_baseline(path, choice.memory))
        .transpose()?;
    let destination = args.save.as_deref().map(Output::beside).transpose()?;
    let trial = bench::measure(
        job,
        &choice,
        saved.as_ref(),
        &Progress::new(common.shows_progress()),
    );
    rules::bench::judge(&job.facts, &trial, choice.memory, whole, &mut out);
    let now = Baseline::new(rules::bench::mpi_name(&job.facts), choice.memory, &trial);
    if let Some(saved) = &saved {
        rules::bench::baseline::judge(saved, &now, &trial, &mut out);
    }
    match destination {
        Some(file) if trial.stop.is_none() && !trial.measurements.is_empty() => {
            file.write(crate::report::json::document(&now))?;
            file.keep()?;
        }
        Some(file) => out.skip(
            file.target(),
            "not saved, since the benchmark did not finish",
        ),
        None => {}
    }
    measuring.report(out, &[(&job.facts, &trial)], &catalogue, common)
}
