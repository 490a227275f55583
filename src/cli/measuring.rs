//! The flags and the wiring that `bench` and `tune` share.

use std::process::ExitCode;

use super::examining::Setting;
use super::{Common, Format, note, print};
use crate::bench::{self, Job, Size};
use crate::diagnosis::{Diagnosis, Severity};
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::facts::bench::{Memory, Trial};
use crate::job_input;
use crate::rules::{self, Catalogue};
use crate::{interrupt, report};

const LARGEST_MESSAGE: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Measuring {
    /// A program, an install prefix or a batch script; or, after --, a launch line [default: the MPI of mpirun]
    #[arg(value_name = "TARGET")]
    words: Vec<String>,
    /// An MPI, by its install prefix, its mpirun, its library or a program that uses it; `bench` compares several
    #[arg(long, value_name = "PATH")]
    mpi: Vec<String>,
    /// Ranks, where there is no launch line [default: 2, or 2 a node]
    #[arg(short = 'n', long, value_name = "COUNT", value_parser = |text: &str| count(text, 2, "give two or more ranks"))]
    ranks: Option<usize>,
    /// Spread the ranks over this many nodes of the allocation, with the MPI's own launcher
    #[arg(short = 'N', long, value_name = "COUNT", value_parser = |text: &str| count(text, 1, "give one or more nodes"))]
    nodes: Option<usize>,
    /// Message sizes, such as 8,64K,4M
    #[arg(long, value_name = "BYTES", value_delimiter = ',', value_parser = size)]
    pub sizes: Vec<usize>,
    /// Where the buffers are
    #[arg(long, default_value = "host")]
    pub memory: Memory,
    /// Which word of the launch line is the program, where that cannot be told
    #[arg(long, value_name = "WORD")]
    program: Option<String>,
    /// The form of the report
    #[arg(long, default_value = "text")]
    format: Form,
    #[command(flatten)]
    setting: Setting,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    Text,
    Json,
    Csv,
    Markdown,
    Html,
}

fn count(text: &str, least: usize, problem: &str) -> std::result::Result<usize, String> {
    text.parse::<u16>()
        .ok()
        .map(usize::from)
        .filter(|&count| count >= least)
        .ok_or_else(|| format!("{problem}, up to {}", u16::MAX))
}

fn size(text: &str) -> std::result::Result<usize, String> {
    let (digits, unit) = text.split_at(
        text.find(|letter: char| !letter.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        "g" | "gib" => Some(1 << 30),
        _ => None,
    };
    let bytes = scale.and_then(|scale| digits.parse::<usize>().ok()?.checked_mul(scale));
    bytes
        .filter(|bytes| (1..=LARGEST_MESSAGE).contains(bytes))
        .ok_or_else(|| "give a size from 1 to 1G, such as 64K".into())
}

impl Measuring {
    /// One for the target and one for each `--mpi`.
    pub fn jobs(&self, common: &Common) -> Result<Vec<Job>> {
        if common.files_only {
            return Err(Error::new(
                "nothing can be measured with --static, which runs nothing",
            ));
        }
        let base = self.setting.subject(common)?;
        let mut targets: Vec<_> = Some(self.words.clone())
            .filter(|words| !words.is_empty())
            .into_iter()
            .collect();
        targets.extend(self.mpi.iter().map(|word| vec![word.clone()]));
        if targets.is_empty() {
            targets.push(vec!["mpirun".into()]);
        }
        let job = |words: &Vec<String>| {
            let words = match &words[..] {
                [only] => vec![bench::library_of(only, &base.environment)?],
                _ => words.clone(),
            };
            let input = job_input::read(&words, self.program.as_deref(), &base)?;
            let Some(subject) = input.subjects.into_iter().next() else {
                let why = input
                    .diagnosis
                    .not_checked
                    .first()
                    .map_or("it starts no MPI program", |entry| &entry.why);
                return Err(Error::new(format!(
                    "{}: cannot be measured: {why}",
                    words[0]
                )));
            };
            if subject.line.is_some()
                && (self.ranks.is_some() || self.nodes.is_some() || targets.len() > 1)
            {
                return Err(Error::new(
                    "a launch line gives the MPI, the ranks and the nodes itself: leave out --mpi, -n and --nodes",
                ));
            }
            Job::new(
                subject,
                Size {
                    ranks: self.ranks,
                    nodes: self.nodes,
                },
            )
        };
        targets.iter().map(job).collect()
    }

    /// Settles and prints the diagnosis. Each job comes with the launch that shows whether it runs at all.
    pub fn report(
        &self,
        mut out: Diagnosis,
        launches: &[(&Facts, &Trial)],
        catalogue: &Catalogue,
        common: &Common,
    ) -> Result<ExitCode> {
        let names: Vec<_> = launches
            .iter()
            .filter_map(|(facts, _)| Some(facts.program.as_ref()?.given.as_str()))
            .collect();
        out.subject = if names.len() == 1 {
            names.concat()
        } else {
            format!("{} MPIs", names.len())
        };
        if interrupt::requested() {
            out.incomplete = true;
            out.skip("the rest", "interrupted");
        } else {
            for (facts, trial) in launches.iter().filter(|(_, trial)| trial.stop.is_some()) {
                bench::explain_stop(facts, trial, catalogue, &mut out)?;
            }
        }
        rules::settle(&Facts::default(), catalogue, &mut out);
        let format = match self.format {
            Form::Text => Format::Text,
            Form::Json => Format::Json,
            Form::Markdown => Format::Markdown,
            Form::Html => Format::Html,
            Form::Csv => {
                print(report::csv::render(&out))?;
                for finding in out
                    .findings
                    .iter()
                    .filter(|finding| finding.severity > Severity::Note)
                {
                    note(&format!(
                        "{}[{}]: {}",
                        finding.severity, finding.id, finding.title
                    ));
                }
                return Ok(common.status(&out));
            }
        };
        common.report(&out, format)
    }
}
