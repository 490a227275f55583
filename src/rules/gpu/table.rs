//! The outcome of each transfer, put together from the records of all launches.

use std::collections::BTreeMap;
use std::fmt;

use crate::facts::gpu::{
    self, Bandwidth, Cell, Memory, Pattern, Record, Size, Span, Step, Trouble,
};
use crate::facts::live::{End, Run};
use crate::rules::mpi::live::message;

/// From best to worst.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Works,
    Staged,
    NotRun(String),
    Printed(String),
    WrongData,
    Hangs,
    Crashes(String),
}

#[derive(Default)]
pub struct Table {
    pub cells: BTreeMap<Cell, Outcome>,
    /// The hosts on which each cell went wrong.
    pub hosts: BTreeMap<Cell, Vec<String>>,
    pub bandwidths: Vec<Bandwidth>,
}

impl Table {
    pub fn new<'a>(runs: impl Iterator<Item = &'a Run>) -> Self {
        let mut table = Self::default();
        let (mut planned, mut seconds) = (Vec::new(), BTreeMap::new());
        for run in runs {
            for (rank, record) in run
                .ranks
                .iter()
                .flat_map(|rank| rank.gpu.iter().map(move |record| (rank, record)))
            {
                match record {
                    Record::Planned(steps) => planned.extend(steps),
                    Record::Ended(Step::Cell(cell)) => table.worsen(*cell, Outcome::Works),
                    Record::Trouble(Step::Cell(cell), trouble) => {
                        table.worsen(*cell, trouble.into());
                        table
                            .hosts
                            .entry(*cell)
                            .or_default()
                            .push(rank.host.clone());
                    }
                    Record::Took(cell, took) => drop(seconds.insert(*cell, *took)),
                    Record::Bandwidth(bandwidth) => table.bandwidths.push(bandwidth.clone()),
                    _ => {}
                }
            }
            if let Some(Step::Cell(cell)) =
                gpu::unfinished(run.ranks.iter().flat_map(|rank| &rank.gpu))
            {
                table.add_ending(cell, run);
            }
        }
        for step in planned {
            if let &Step::Cell(cell) = step {
                let why = "an earlier transfer ended the launch";
                table
                    .cells
                    .entry(cell)
                    .or_insert_with(|| Outcome::NotRun(why.into()));
            }
        }
        table.mark_staged(&seconds);
        table
    }

    fn worsen(&mut self, cell: Cell, outcome: Outcome) {
        let held = self.cells.entry(cell).or_insert(Outcome::Works);
        *held = outcome.max(held.clone());
    }

    fn add_ending(&mut self, cell: Cell, run: &Run) {
        if matches!(
            self.cells.get(&cell),
            Some(Outcome::Hangs | Outcome::Crashes(_))
        ) {
            return;
        }
        let is_crash = |end| {
            matches!(
                end,
                Some(End::Signal(libc::SIGSEGV | libc::SIGBUS | libc::SIGABRT) | End::Exit(1..))
            )
        };
        let crashed = run.ranks.iter().filter(|rank| is_crash(rank.end));
        let crashed: Vec<_> = crashed.collect();
        let is_out_of_time = |end| matches!(end, Some(End::Deadline | End::Cancelled));
        if crashed.is_empty()
            && (is_out_of_time(run.end)
                || run.ranks.iter().any(|rank| rank.end == Some(End::Deadline)))
        {
            // A transfer that hangs is ended by the worker itself, long before this.
            return self.worsen(
                cell,
                Outcome::NotRun("the time limit ended the launch".into()),
            );
        }
        let mut how: Vec<_> = crashed
            .iter()
            .filter_map(|rank| rank.end)
            .map(|end| end.to_string())
            .take(1)
            .collect();
        if let Some(Outcome::Printed(text)) = self.cells.get(&cell) {
            how.push(text.clone());
        }
        how.extend(
            run.printed()
                .find(|line| is_complaint(line))
                .map(|line| message(line).chars().take(200).collect()),
        );
        self.worsen(cell, Outcome::Crashes(how.join(": ")));
        self.hosts
            .entry(cell)
            .or_default()
            .extend(crashed.iter().map(|rank| rank.host.clone()));
    }

    /// Plain memory is staged if MPI is no quicker than staging by hand although the link is; other
    /// memory if plain memory is, or if it takes several times as long.
    fn mark_staged(&mut self, seconds: &BTreeMap<Cell, f64>) {
        for bandwidth in self
            .bandwidths
            .iter()
            .filter(|bandwidth| !bandwidth.was_disturbed)
        {
            let cell = |memory| Cell {
                memory,
                span: bandwidth.span,
                size: Size::Large,
                pattern: Pattern::Send,
            };
            let quickest = bandwidth.link.unwrap_or(bandwidth.host);
            let is_plain_staged =
                bandwidth.device < 1.2 * bandwidth.staged && 2.0 * bandwidth.device < quickest;
            for memory in [Memory::Plain, Memory::Pool] {
                let times = seconds
                    .get(&cell(memory))
                    .zip(seconds.get(&cell(Memory::Plain)));
                let is_staged =
                    is_plain_staged || times.is_some_and(|(own, plain)| *own > 3.0 * plain);
                if is_staged && self.cells.get(&cell(memory)) == Some(&Outcome::Works) {
                    self.cells.insert(cell(memory), Outcome::Staged);
                }
            }
        }
    }

    pub fn failures(&self, wanted: impl Fn(&Cell) -> bool) -> Vec<Cell> {
        let failed = self
            .cells
            .iter()
            .filter(|(cell, outcome)| outcome.is_failure() && wanted(cell));
        failed.map(|(cell, _)| *cell).collect()
    }

    /// Small and large messages of this memory arrived over this span.
    pub fn passed(&self, memory: Memory, span: Span) -> bool {
        [Size::Small, Size::Large].into_iter().all(|size| {
            let cell = Cell {
                memory,
                span,
                size,
                pattern: Pattern::Send,
            };
            matches!(
                self.cells.get(&cell),
                Some(Outcome::Works | Outcome::Staged)
            )
        })
    }

    /// One line of evidence.
    pub fn describe(&self, cell: &Cell) -> String {
        match self.cells.get(cell) {
            Some(outcome @ (Outcome::Printed(detail) | Outcome::Crashes(detail)))
                if !detail.is_empty() =>
            {
                format!("Tested: {cell} {outcome} ({detail})")
            }
            Some(outcome) => format!("Tested: {cell} {outcome}"),
            None => format!("Not tested: {cell}"),
        }
    }
}

fn is_complaint(line: &str) -> bool {
    const WORDS: &[&str] = &[
        "cuIpc",
        "cxil_map",
        "gdr_",
        "Bad address",
        "errno = 14",
        "GTL",
        "CUDA",
        " ERROR ",
    ];
    WORDS.iter().any(|word| line.contains(word))
}

impl Outcome {
    pub fn is_failure(&self) -> bool {
        !matches!(self, Self::Works | Self::Staged | Self::NotRun(_))
    }

    /// Its name in the JSON report.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Works => "works",
            Self::Staged => "staged",
            Self::NotRun(_) => "not_run",
            Self::Printed(_) => "errors_printed",
            Self::WrongData => "wrong_data",
            Self::Hangs => "hangs",
            Self::Crashes(_) => "crashes",
        }
    }

    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::NotRun(detail) | Self::Printed(detail) | Self::Crashes(detail) => Some(detail),
            _ => None,
        }
    }
}

impl From<&Trouble> for Outcome {
    fn from(trouble: &Trouble) -> Self {
        match trouble {
            Trouble::NotRun(why) => Self::NotRun(why.clone()),
            Trouble::Printed(text) => Self::Printed(text.clone()),
            Trouble::WrongData => Self::WrongData,
            Trouble::Failed(error) => Self::Crashes(error.clone()),
            Trouble::Hung => Self::Hangs,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Works => "works",
            Self::Staged => "works, staged",
            Self::NotRun(_) => "not run",
            Self::Printed(_) => "works with errors printed",
            Self::WrongData => "gives wrong data",
            Self::Hangs => "hangs",
            Self::Crashes(_) => "crashes",
        })
    }
}
