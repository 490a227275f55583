//! `mpidoctor triage`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use super::examining::Setting;
use super::{Common, Format, note};
use crate::bundle;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::probe::{self, Subject};
use crate::rules::{self, Catalogue};
use crate::text;

const EXAMPLES: &str = "\
Examples:
  mpidoctor triage slurm-123.out
  mpidoctor triage job.out job.err.gz --program ./lmp
  mpidoctor triage ticket.json --format markdown
  ssh cluster cat slurm-123.out | mpidoctor triage -";

/// Read a job's output, or a bundle, and name the cause of its failure
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The logs of one job: files (also .gz and .zst), folders, or - for standard input; or a bundle
    #[arg(value_name = "LOG", required_unless_present = "bundle")]
    inputs: Vec<String>,
    /// The program that ran; its files decide between possible causes, and it is not started
    #[arg(long, value_name = "PROGRAM", conflicts_with = "bundle")]
    program: Option<String>,
    /// A bundle from where the job ran, in place of --program
    #[arg(long, value_name = "FILE")]
    bundle: Option<String>,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    setting: Setting,
}

pub fn run(args: Args, common: &Common) -> Result<ExitCode> {
    let catalogue = common.catalogue()?;
    if args.inputs.iter().any(|input| input == "-") && io::stdin().is_terminal() {
        note("paste the log, then press Ctrl-D");
    }
    let (mut bundles, logs): (Vec<PathBuf>, Vec<PathBuf>) = args
        .inputs
        .iter()
        .map(|input| text::to_os(input).into())
        .partition(|path| bundle::is_bundle(path));
    bundles.extend(args.bundle.as_deref().map(|path| text::to_os(path).into()));

    let diagnosis = match (&bundles[..], args.program) {
        ([path], None) => {
            let mut bundle = bundle::read(path)?;
            add_logs(&mut bundle.facts, &logs, &catalogue)?;
            let mut diagnosis = bundle.diagnose(&catalogue);
            if diagnosis.subject.is_empty() {
                diagnosis.subject = text::from_os(path);
            }
            diagnosis
        }
        ([], program) => {
            let mut facts = match program {
                Some(program) => {
                    probe::gather(&Subject {
                        program,
                        ..args.setting.subject(common)?
                    })?
                    .0
                }
                None => Facts::default(),
            };
            add_logs(&mut facts, &logs, &catalogue)?;
            rules::diagnose(&facts, &catalogue)
        }
        ([_], Some(_)) => {
            return Err(Error::new(
                "a bundle holds its program's facts; leave out --program",
            ));
        }
        _ => {
            return Err(Error::new(
                "give one bundle at a time; `mpidoctor diff` compares two",
            ));
        }
    };
    common.report(&diagnosis, args.format)
}

fn add_logs(facts: &mut Facts, paths: &[PathBuf], catalogue: &Catalogue) -> Result<()> {
    if !paths.is_empty() {
        let logs = probe::log::read(paths, catalogue)?;
        facts.logs.files.extend(logs.files);
        facts.logs.skipped.extend(logs.skipped);
    }
    Ok(())
}
