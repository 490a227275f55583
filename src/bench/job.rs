//! One MPI with the way to launch it, and a launch of it under changed settings.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use super::Progress;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::facts::bench::{Change, StartUp, Trial};
use crate::facts::launch::LaunchLine;
use crate::facts::libraries::LoadStage;
use crate::facts::live::{End, Run, Stage};
use crate::live::bench::Plan;
use crate::live::event::Event;
use crate::live::launch::{self, Launch};
use crate::live::local;
use crate::live::spec::Spec;
use crate::probe::launcher::{self, Surroundings};
use crate::probe::{self, Subject};

/// MPICH over UCX's TCP can hang in MPI_Finalize unless the ranks pause first.
const FINALIZE_PAUSE_MS: u64 = 100;

/// The job's size where no launch line gives it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    pub ranks: Option<usize>,
    pub nodes: Option<usize>,
}

#[derive(Clone)]
pub struct Job {
    pub facts: Facts,
    subject: Subject,
    spec: Spec,
    /// On this host, where there is no line.
    ranks: usize,
}

impl Job {
    pub fn new(mut subject: Subject, size: Size) -> Result<Self> {
        let (mut facts, files) = probe::gather(&subject)?;
        let refuse =
            |why: String| Error::new(format!("{}: cannot be measured: {why}", subject.program));
        if let Some((_, missing)) = facts
            .libraries
            .iter()
            .find(|(_, library)| !library.is_loaded() && library.stage == LoadStage::StartUp)
        {
            return Err(refuse(format!(
                "{} is not found; see `mpidoctor check`",
                missing.name
            )));
        }
        let spec = Spec::new(&facts, &files, 0.0).map_err(refuse)?;
        let own = facts.mpi().and_then(|mpi| mpi.launcher.clone());
        match (&subject.line, own, size.nodes) {
            (Some(_), ..) | (None, Some(_), None) => {}
            (None, None, _) => {
                return Err(refuse(
                    "its MPI has no launcher here; give a launch line after --".into(),
                ));
            }
            (None, Some(own), Some(nodes)) => {
                subject.line = Some(spread_over(
                    nodes,
                    size.ranks,
                    &own.to_string(),
                    &subject,
                    &facts,
                )?);
                facts.launch.line.clone_from(&subject.line);
            }
        }
        Ok(Self {
            facts,
            subject,
            spec: Spec {
                exchange: false,
                ..spec
            },
            ranks: size.ranks.unwrap_or(2),
        })
    }

    pub(super) fn ranks(&self) -> Option<usize> {
        self.subject.line.as_ref().map_or(Some(self.ranks), |line| {
            line.ranks().map(|ranks| ranks as usize)
        })
    }

    /// The same MPI with so many ranks on this host, if it has a launcher of its own.
    pub(super) fn on_this_host(&self, ranks: usize) -> Option<Self> {
        self.facts.mpi()?.launcher.as_ref()?;
        let subject = Subject {
            line: None,
            ..self.subject.clone()
        };
        Some(Self {
            subject,
            ranks,
            ..self.clone()
        })
    }

    /// The launch line with a change made.
    pub(super) fn line_with(&self, change: &Change) -> Option<LaunchLine> {
        let mut line = self.subject.line.clone()?;
        if !change.edits_line() {
            return Some(line);
        }
        for run in change.removed.iter().filter(|run| !run.is_empty()) {
            if let Some(at) = line.words.windows(run.len()).position(|words| words == run) {
                line.words.drain(at..at + run.len());
                if at < line.launcher_at {
                    line.launcher_at -= run.len();
                }
            }
        }
        let shortened = Subject {
            line: Some(line),
            ..self.subject.clone()
        };
        launcher::with_launch_args(&shortened, &change.options).line
    }

    /// The `launch_args` of a fix: the options to add, or the whole launcher where one of its options must go.
    pub(super) fn launch_args(&self, change: &Change) -> Vec<String> {
        let only_added = Change {
            removed: Vec::new(),
            ..change.clone()
        };
        match (self.line_with(change), self.line_with(&only_added)) {
            (Some(line), Some(added)) if line.programs[0].options != added.programs[0].options => {
                let options = line.programs[0]
                    .options
                    .iter()
                    .flat_map(|option| &option.words);
                line.launcher.iter().chain(options).cloned().collect()
            }
            _ => change.options.clone(),
        }
    }

    /// One launch, which is ended after `seconds`.
    pub(super) fn launch(
        &self,
        change: &Change,
        plan: &Plan,
        seconds: f64,
        progress: &Progress,
    ) -> Trial {
        let mut spec = Spec {
            seconds,
            bench: Some(plan.clone()),
            ..self.spec.clone()
        };
        let is_mpich = self.facts.mpi().is_some_and(|mpi| mpi.family.is_mpich());
        if is_mpich && self.subject.line.is_some() {
            spec.finalize_pause_ms = FINALIZE_PAUSE_MS;
        }
        let (launch, _program_file) = match self.prepare(change, &spec) {
            Ok(prepared) => prepared,
            Err(why) => {
                return Trial::of(
                    Run {
                        output: vec![why],
                        end: Some(End::Exit(127)),
                        ..Run::default()
                    },
                    None,
                );
            }
        };
        progress.launching();
        let (started, mut entered, mut start_up) =
            (Instant::now(), HashMap::new(), None::<StartUp>);
        let run = launch::run(launch, &mut |rank, event| match event {
            Event::Bench(record) => progress.saw(record),
            Event::Stage(Stage::Init) => drop(entered.insert(rank.launch_rank, Instant::now())),
            Event::World(_) => {
                let own = entered
                    .get(&rank.launch_rank)
                    .map_or(0.0, |since| since.elapsed().as_secs_f64());
                let init_seconds = start_up.map_or(own, |others| others.init_seconds.max(own));
                start_up = Some(StartUp {
                    seconds: started.elapsed().as_secs_f64(),
                    init_seconds,
                });
            }
            _ => {}
        });
        Trial::of(run, start_up)
    }

    fn prepare(
        &self,
        change: &Change,
        spec: &Spec,
    ) -> std::result::Result<(Launch, Option<NamedTempFile>), String> {
        let Some(line) = self.line_with(change) else {
            let mut facts = self.facts.clone();
            change
                .env
                .iter()
                .for_each(|variable| facts.environment.apply(variable));
            let launch = local::with_own_launcher(&facts, spec, self.ranks, &[]);
            return Ok((launch.ok_or("this MPI has no launcher here")?, None));
        };
        let mut environment = self.subject.environment.clone();
        self.facts
            .target
            .environment
            .iter()
            .chain(&change.env)
            .for_each(|variable| environment.apply(variable));
        let may_queue = line.queuing_command(&environment).is_some();
        let (command, file) = crate::live::line::command(&line, environment, |_| spec.rank_words())
            .map_err(|error| error.to_string())?;
        let launch = Launch {
            command,
            shown: line.words.clone(),
            ranks: self.ranks(),
            seconds: spec.seconds,
            may_queue,
            wind_down: Duration::from_millis(500),
        };
        Ok((launch, file))
    }
}

/// A line for the MPI's own launcher that spreads the ranks evenly over nodes of the allocation around us.
fn spread_over(
    nodes: usize,
    ranks: Option<usize>,
    own: &str,
    subject: &Subject,
    facts: &Facts,
) -> Result<LaunchLine> {
    let ranks = ranks.unwrap_or(2 * nodes);
    if !ranks.is_multiple_of(nodes) {
        return Err(Error::new(format!(
            "{ranks} ranks cannot be spread evenly over {nodes} nodes"
        )));
    }
    let is_open_mpi = facts.mpi().is_some_and(|mpi| mpi.family.is_open_mpi());
    let mut words = vec![own.to_owned()];
    if is_open_mpi && rustix::process::geteuid().is_root() {
        words.push("--allow-run-as-root".into());
    }
    let per_node = if is_open_mpi { "-N" } else { "-ppn" };
    words.extend([
        "-n".into(),
        ranks.to_string(),
        per_node.into(),
        (ranks / nodes).to_string(),
        subject.program.clone(),
    ]);
    launcher::parse_line(&words, Some(&subject.program), &Surroundings::of(subject))
        .map_err(|error| Error::new(error.to_string()))
}
