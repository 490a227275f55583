//! The flags and the wiring of the commands that examine a program.

use std::time::Duration;

use indicatif::ProgressBar;

use super::Common;
use crate::bundle::Node;
use crate::diagnosis::{Diagnosis, Finding};
use crate::error::{Error, Result, describe};
use crate::examine::{Examiner, first_live_limit};
use crate::facts::environment::EnvChange;
use crate::facts::{Facts, FilePath, Request, cpu, gpu};
use crate::probe::{Subject, system};
use crate::remedy::{self, Cure};
use crate::{job_input, rules};

/// What every command that looks at a program takes.
#[derive(clap::Args)]
pub struct Setting {
    /// Judge as if this variable were set; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    env: Vec<EnvChange>,
    /// As root, also run files that another user can write
    #[arg(long)]
    run_untrusted: bool,
    /// A worker built with `--features linked-mpi`, for an MPI of unknown ABI
    #[arg(long, value_name = "FILE")]
    worker: Option<String>,
}

#[derive(clap::Args)]
pub struct Examining {
    /// Which word of the launch line is the program, where that cannot be told
    #[arg(long, value_name = "WORD")]
    pub program: Option<String>,
    /// Decode all the program's instructions, not a sample
    #[arg(long)]
    deep: bool,
    /// Judge this host as a compute node, even if it is a login node
    #[arg(long)]
    this_host: bool,
    /// The compute nodes' CPU, such as zen3, skylake or x86-64-v3
    #[arg(long, value_name = "TYPE", value_parser = |text: &str| cpu::features_described(text).map(|_| text.to_owned()))]
    cpu: Option<String>,
    /// The compute nodes' GPU, such as sm_80 or gfx90a
    #[arg(long, value_name = "ARCH", value_parser = valid::<gpu::Architecture>)]
    gpu: Option<String>,
    /// The compute nodes' NVIDIA driver, such as 535
    #[arg(long, value_name = "VERSION", value_parser = valid::<gpu::Driver>)]
    driver: Option<String>,
    /// Judge against the compute node recorded in a bundle
    #[arg(long, value_name = "BUNDLE")]
    on: Option<String>,
    /// Do not try the fixes before printing them
    #[arg(long)]
    pub no_trials: bool,
    #[command(flatten)]
    pub setting: Setting,
}

/// What came of examining a program, a launch line or a batch script.
pub struct Examined {
    /// Of each program.
    pub facts: Vec<Facts>,
    /// Of them all, with the fixes tried.
    pub diagnosis: Diagnosis,
    pub cures: Vec<Cure>,
    /// The findings that are left with all the cures applied.
    pub remaining: Vec<Finding>,
}

/// Facts keep the user's own words, once they are known to parse.
fn valid<T: std::str::FromStr>(text: &str) -> std::result::Result<String, T::Err> {
    text.parse::<T>().map(|_| text.into())
}

fn assignment(text: &str) -> std::result::Result<EnvChange, String> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("write it as NAME=VALUE")?;
    Ok(EnvChange::set(name, value))
}

impl Setting {
    /// This shell's environment and folder, without a program yet.
    pub fn subject(&self, common: &Common) -> Result<Subject> {
        let mut environment = system::environment();
        self.env.iter().for_each(|change| environment.apply(change));
        let directory = std::env::current_dir()
            .map_err(|error| Error::new(format!("the current folder: {}", describe(&error))))?;
        let directory = FilePath::from(directory);
        let worker = self.worker.as_ref().map(|worker| directory.child(worker));
        if let Some(worker) = worker
            .as_ref()
            .filter(|worker| !system::is_executable(worker))
        {
            return Err(Error::at(worker, "no such program"));
        }
        let request = Request {
            files_only: common.files_only,
            run_untrusted: self.run_untrusted,
            worker,
            ..Request::default()
        };
        Ok(Subject {
            program: String::new(),
            arguments: Vec::new(),
            environment,
            directory,
            request,
            line: None,
        })
    }
}

impl Examining {
    pub fn subject(&self, common: &Common) -> Result<Subject> {
        let subject = self.setting.subject(common)?;
        let (cpu, gpu, driver) = (self.cpu.clone(), self.gpu.clone(), self.driver.clone());
        Ok(Subject {
            request: Request {
                deep: self.deep,
                this_host: self.this_host,
                cpu,
                gpu,
                driver,
                ..subject.request
            },
            ..subject
        })
    }

    /// `words` are a program with its arguments, a launch line or a batch script.
    pub fn examine(&self, words: &[String], common: &Common) -> Result<Examined> {
        let catalogue = common.catalogue()?;
        let node = self
            .on
            .as_deref()
            .map(|path| Node::read(FilePath::from(path)))
            .transpose()?;
        let examiner = Examiner {
            catalogue: &catalogue,
            node: node.as_ref(),
        };
        let shell = self.subject(common)?;
        let input = job_input::read(words, self.program.as_deref(), &shell)?;
        let mut examined = Examined {
            facts: Vec::new(),
            diagnosis: input.diagnosis,
            cures: Vec::new(),
            remaining: Vec::new(),
        };
        rules::settle(&Facts::default(), &catalogue, &mut examined.diagnosis);

        examined.remaining.clone_from(&examined.diagnosis.findings);

        let spinner = Spinner::new(common);
        for subject in &input.subjects {
            spinner.say(&format!("testing {}", subject.program));
            let mut first = examiner.examine(
                subject,
                Some(first_live_limit(common.deadline(), !self.no_trials)),
            )?;
            if !self.no_trials {
                let mut again = |subject: &Subject, limit| examiner.examine(subject, limit);
                let trials = remedy::Trials {
                    examine: &mut again,
                    deadline: common.deadline(),
                    progress: &|step| spinner.say(step),
                };
                examined
                    .cures
                    .push(remedy::try_fixes(subject, &mut first, &catalogue, trials)?);
            }
            remedy::script::say_where(
                subject,
                &shell.environment,
                &mut first.diagnosis,
                examined.cures.last_mut(),
            );
            if input.subjects.len() > 1 {
                let name = FilePath::from(subject.program.as_str()).name();
                first
                    .diagnosis
                    .areas
                    .iter_mut()
                    .for_each(|area| area.summary = format!("{name}: {}", area.summary));
            }
            examined.diagnosis.merge(first.diagnosis);
            examined.facts.push(first.facts);
        }
        if let [
            Subject {
                program,
                line: None,
                ..
            },
        ] = &input.subjects[..]
        {
            examined.diagnosis.subject.clone_from(program);
        }
        examined.remaining.extend(
            examined
                .cures
                .iter()
                .flat_map(|cure| cure.remaining.findings.clone()),
        );
        rules::order(&mut examined.diagnosis);
        Ok(examined)
    }
}

/// Progress on a terminal, and nothing elsewhere.
pub struct Spinner(Option<ProgressBar>);

impl Spinner {
    pub fn new(common: &Common) -> Self {
        Self((common.shows_progress() && !common.files_only).then(ProgressBar::new_spinner))
    }

    pub fn say(&self, step: &str) {
        if let Some(bar) = &self.0 {
            bar.enable_steady_tick(Duration::from_millis(120));
            bar.set_message(
                crate::text::printable(step)
                    .chars()
                    .take(70)
                    .collect::<String>(),
            );
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
