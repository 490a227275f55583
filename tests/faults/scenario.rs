//! The `scenario.toml` of a planted fault. fixtures/faults/README.md describes each key.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::support::Mpi;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub about: String,
    /// The number of nodes of the Slurm lab in which everything runs.
    pub slurm: Option<usize>,
    pub cure: Cure,
    pub fault: Case,
    pub fails: Failure,
    pub finding: Expected,
    pub near_miss: Vec<Case>,
}

/// One way to run a program and to check it.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    mpi: Option<String>,
    setup: Option<String>,
    program: Option<String>,
    launch: Option<String>,
    run: Option<String>,
    command: Option<String>,
    flags: Option<String>,
    host: Option<String>,
    works: Option<Vec<String>>,
    /// Other checks that may give an error or a warning. Not inherited.
    #[serde(default)]
    pub also: Vec<String>,
    /// In a near miss, the finding must still come, as a note. Not inherited.
    #[serde(default)]
    pub as_note: bool,
    /// Why the real program is not run. Not inherited.
    pub not_run: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Cure {
    /// Whether a change of environment cures it.
    Environment(bool),
    /// The corrected launch line, where no variable can do the same.
    LaunchLine(String),
}

/// How the real program shows the fault.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    pub status: Option<Status>,
    #[serde(default)]
    pub prints: Vec<String>,
    /// It is still running after this many seconds.
    pub hangs: Option<u64>,
    /// Why no run here can show it.
    pub not_shown: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Nonzero,
    #[serde(untagged)]
    Exactly(i32),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expected {
    pub id: String,
    pub severity: String,
    #[serde(default)]
    pub evidence: Vec<String>,
    /// Texts that must each be in one of its fixes.
    #[serde(default)]
    pub fix: Vec<String>,
    pub hosts: Option<Vec<String>>,
    pub first: Option<bool>,
}

impl Scenario {
    pub fn read(folder: &Path) -> Result<Self, String> {
        let text =
            fs::read_to_string(folder.join("scenario.toml")).map_err(|error| error.to_string())?;
        let mut scenario: Self = toml::from_str(&text).map_err(|error| error.to_string())?;
        let Failure {
            status,
            prints,
            hangs,
            not_shown,
        } = &scenario.fails;
        let status_shows = !matches!(status, None | Some(Status::Exactly(0)));
        if (status_shows || !prints.is_empty() || hangs.is_some()) == not_shown.is_some() {
            return Err("[fails] needs either a status, prints or hangs, or else not_shown".into());
        }
        if scenario.near_miss.is_empty() {
            return Err("a scenario needs a [[near_miss]]".into());
        }
        for case in &mut scenario.near_miss {
            case.inherit(&scenario.fault);
        }
        Ok(scenario)
    }
}

impl Case {
    fn inherit(&mut self, fault: &Self) {
        let fault = fault.clone();
        for (own, inherited) in [
            (&mut self.mpi, fault.mpi),
            (&mut self.setup, fault.setup),
            (&mut self.program, fault.program),
            (&mut self.launch, fault.launch),
            (&mut self.run, fault.run),
            (&mut self.command, fault.command),
            (&mut self.flags, fault.flags),
            (&mut self.host, fault.host),
        ] {
            *own = own.take().or(inherited);
        }
        self.works = self.works.take().or(fault.works);
    }

    pub fn mpi(&self) -> Option<Mpi> {
        given(&self.mpi)
            .map(|name| Mpi::named(name).unwrap_or_else(|| panic!("no MPI is named {name}")))
    }

    pub fn setup(&self) -> &str {
        given(&self.setup).unwrap_or_default()
    }

    pub fn host(&self) -> &str {
        given(&self.host).unwrap_or("login")
    }

    /// What a run that works prints.
    pub fn works(&self) -> &[String] {
        self.works.as_deref().unwrap_or_default()
    }

    fn program(&self) -> &str {
        given(&self.program).unwrap_or("./app")
    }

    /// The shell line that runs the real program.
    pub fn real_line(&self) -> String {
        match (given(&self.run).or(given(&self.launch)), self.mpi()) {
            (Some(line), _) => line.into(),
            (None, Some(_)) => format!("$MPIRUN -n 2 {}", self.program()),
            (None, None) => self.program().into(),
        }
    }

    /// The shell line that prints the JSON report.
    pub fn check_line(&self) -> String {
        let command = given(&self.command).unwrap_or("check");
        format!(
            "\"$MPIDOCTOR\" {command} --format json {}",
            self.arguments()
        )
    }

    pub fn fix_line(&self) -> String {
        format!("\"$MPIDOCTOR\" fix {}", self.arguments())
    }

    fn arguments(&self) -> String {
        let flags = given(&self.flags).unwrap_or_default();
        match given(&self.launch) {
            Some(line) => format!("{flags} -- {line}"),
            None => format!("{flags} {}", self.program()),
        }
    }
}

/// An empty string is how a near miss drops an inherited key.
fn given(key: &Option<String>) -> Option<&str> {
    key.as_deref().filter(|text| !text.is_empty())
}
