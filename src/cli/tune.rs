//! `mpidoctor tune`.

use std::process::ExitCode;
use std::time::Duration;

use super::Common;
use super::common::seconds;
use super::measuring::Measuring;
use crate::bench::{self, Progress, Search};
use crate::diagnosis::{Body, Diagnosis, Exhibit, Prominence};
use crate::error::{Error, Result};
use crate::facts::FilePath;
use crate::facts::bench::{Change, Knob, Test, Tuning};
use crate::output::Output;
use crate::report::shell::{self, Shell};
use crate::{interrupt, rules, text};

const EXAMPLES: &str = "\
Examples:
  mpidoctor tune ./lmp
  mpidoctor tune --budget 300 -- srun -N 4 --ntasks-per-node=32 ./lmp
  mpidoctor tune --rules-file lmp.rules -- mpirun -n 128 ./lmp";

/// Search binding, transport and collective algorithms for settings that are confirmed to be faster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The time for the whole search
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    budget: Duration,
    /// Search only these kinds of setting
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    only: Vec<Knob>,
    /// The collectives to tune [default: those that the program imports]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = collective)]
    collectives: Vec<Test>,
    /// With Open MPI, choose algorithms by message size and write its rules file here, where all nodes can read it
    #[arg(long, value_name = "FILE")]
    rules_file: Option<FilePath>,
    #[command(flatten)]
    measuring: Measuring,
}

fn collective(name: &str) -> std::result::Result<Test, String> {
    let all = <Test as clap::ValueEnum>::value_variants()
        .iter()
        .filter(|test| test.is_collective());
    let found = all.clone().find(|test| test.to_string() == name);
    found.copied().ok_or_else(|| {
        format!(
            "that is no collective that can be tuned; they are {}",
            text::some_of(all, usize::MAX)
        )
    })
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    let Args { measuring, .. } = &args;
    let (catalogue, jobs) = (common.catalogue()?, measuring.jobs(common)?);
    let [job] = &jobs[..] else {
        return Err(Error::new("tune takes one MPI at a time"));
    };
    if args.rules_file.is_some() && !job.facts.mpi().is_some_and(|mpi| mpi.family.is_open_mpi()) {
        let name = rules::bench::mpi_name(&job.facts);
        return Err(Error::new(format!(
            "--rules-file writes a file for Open MPI, and this is {name}"
        )));
    }
    let _keeps_partial_results = interrupt::defer();
    let search = Search {
        collectives: args.collectives.clone(),
        sizes: measuring.sizes.clone(),
        knobs: args.only.clone(),
        memory: measuring.memory,
        budget: args.budget.as_secs_f64(),
        timeout: common.timeout.as_secs_f64(),
        rules_file: args.rules_file.as_deref().map(Output::beside).transpose()?,
    };
    let tuning = bench::tune(job, search, &Progress::new(common.shows_progress()))?;
    let mut out = Diagnosis::default();
    rules::bench::tuning::judge(&job.facts, &tuning, &mut out);
    let lines = shell_lines(&tuning);
    out.field("shell", &lines);
    // One finding's fix already shows them.
    if tuning.winners().count() > 1 {
        let title = format!("All the settings, for {}", tuning.untouched.shape());
        out.exhibits
            .push(Exhibit::new(title, Prominence::Always, Body::Lines(lines)));
    }
    measuring.report(out, &[(&job.facts, &tuning.untouched)], &catalogue, common)
}

/// The variables of all the confirmed settings, and as a comment the launch line that goes with them.
fn shell_lines(tuning: &Tuning) -> Vec<String> {
    let all = tuning
        .winners()
        .fold(Change::default(), |all, winner| all.and(&winner.change));
    let line = tuning
        .winners()
        .filter_map(|winner| winner.line.as_ref())
        .last();
    let line = line.map(|words| {
        shell::comment(
            &format!("launch with: {}", text::shell_line(words)),
            Shell::Sh,
        )
    });
    all.env
        .iter()
        .map(|change| shell::change(change, Shell::Sh))
        .chain(line)
        .collect()
}
