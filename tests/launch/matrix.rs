//! Every MPI under every launcher on two nodes of a real Slurm: the table in docs/launchers.md, a real hello program
//! and mpidoctor must all agree.

use std::path::Path;
use std::time::Duration;

use crate::support::{Cmd, MPIDOCTOR, Mpi, Output, Scratch, SlurmLab, mpidoctor, repo, wait_until};

/// The table's columns.
fn launch_lines() -> Vec<Vec<String>> {
    let srun = |plugin| vec!["srun".to_owned(), format!("--mpi={plugin}")];
    let mpirun = |mpi: Mpi| [mpi.launch_words(), vec!["-n".into(), "2".into()]].concat();
    let mpiruns = [
        Mpi::OpenMpi31,
        Mpi::DebianOpenMpi,
        Mpi::OpenMpi50,
        Mpi::DebianMpich,
        Mpi::Intel2021,
    ];
    ["none", "pmi2", "pmix"]
        .map(srun)
        .into_iter()
        .chain(mpiruns.map(mpirun))
        .collect()
}

fn documented_row(mpi: Mpi) -> Vec<String> {
    let page = std::fs::read_to_string(repo("docs/launchers.md")).unwrap();
    let row = page
        .lines()
        .find(|line| line.starts_with('|') && line.contains(&format!("`{}`", mpi.name())));
    let cells = row
        .expect("a row in docs/launchers.md")
        .split('|')
        .skip(2)
        .map(|cell| cell.trim_matches([' ', '*']).to_owned());
    cells.filter(|cell| !cell.is_empty()).collect()
}

/// A batch job of one task on each of two nodes, in whose shell commands can be run.
struct Job {
    lab: SlurmLab,
    variables: Vec<(String, String)>,
}

impl Job {
    fn start(scratch: &Scratch) -> Self {
        let lab = SlurmLab::up(2);
        let hold = "env -0 > variables.new && mv variables.new variables && sleep 900";
        let submit = Cmd::new("sbatch").args(["-N2", "-n2", "--ntasks-per-node=1", "--wrap", hold]);
        lab.login(submit.current_dir(scratch))
            .run()
            .assert_success();
        assert!(
            wait_until(Duration::from_secs(60), || scratch
                .join("variables")
                .exists()),
            "the job did not start"
        );
        let text = std::fs::read_to_string(scratch.join("variables")).unwrap();
        let pairs = text.split('\0').filter_map(|pair| pair.split_once('='));
        let pairs = pairs.filter(|(name, _)| name.starts_with("SLURM") && *name != "SLURM_LAB_DIR");
        Self {
            lab,
            variables: pairs
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    }

    fn command(&self, command: Cmd, mpi: Mpi) -> Cmd {
        // A step that was cancelled may hold its CPUs for a moment.
        let settings = [
            ("OMPI_MCA_mpi_yield_when_idle", "1"),
            ("SLURM_OVERLAP", "1"),
        ];
        self.lab.on(
            "node1",
            command.mpi(mpi).envs(self.variables.clone()).envs(settings),
        )
    }
}

fn launched(line: &[String], words: &[&Path]) -> Cmd {
    Cmd::new(&line[0]).args(&line[1..]).args(words)
}

fn observed(hello: &Output) -> &'static str {
    match (hello.status, hello.stdout.matches("rank 0 of 1").count()) {
        (0, 0) if hello.prints("rank 0 of 2") && hello.prints("rank 1 of 2") => "works",
        (0, 2) => "singletons",
        _ if hello.timed_out => "hangs",
        (0, _) => "something else",
        _ => "aborts",
    }
}

/// One MPI under one launcher.
struct Cell<'a> {
    job: &'a Job,
    mpi: Mpi,
    hello: &'a Path,
    line: &'a [String],
    /// Its word in the table.
    expected: &'a str,
}

impl Cell<'_> {
    /// Where generations of Open MPI meet, the job fails in one of several ways, mostly by hanging.
    fn is_mixed(&self) -> bool {
        self.expected == "fails"
    }

    /// MPICH 4.0 over UCX's TCP hangs in MPI_Finalize now and then, whatever started it.
    fn may_hang_at_the_end(&self) -> bool {
        self.mpi == Mpi::DebianMpich && self.expected == "works"
    }

    fn seconds(&self) -> u64 {
        match () {
            () if self.is_mixed() => 4,
            () if self.may_hang_at_the_end() => 20,
            () => 60,
        }
    }

    fn assert_predicted(&self, is_warned: bool) {
        let check = mpidoctor()
            .args(["check", "--static", "--no-trials", "--"])
            .args(self.line)
            .arg(self.hello);
        let report = self.job.command(check, self.mpi).report();
        if self.expected == "works" && !is_warned {
            report.assert_quiet();
        } else {
            report.assert_finds(
                "launcher-pmi-mismatch",
                if is_warned { "warning" } else { "error" },
            );
        }
        assert!(
            self.is_mixed() || is_warned || report.json["launch"]["prediction"] == self.expected,
            "{report}"
        );
    }

    fn assert_real(&self) {
        let real = self
            .job
            .command(launched(self.line, &[self.hello]), self.mpi)
            .limit(self.seconds())
            .spawn()
            .wait();
        let is_as_documented = match observed(&real) {
            outcome if self.is_mixed() => outcome != "works",
            "hangs" if self.may_hang_at_the_end() => real.stdout.matches("of 2").count() == 2,
            outcome => outcome == self.expected,
        };
        assert!(
            is_as_documented,
            "documented as {}, but {}\n{real}",
            self.expected,
            observed(&real)
        );
    }

    fn assert_preflights(&self) {
        let flags = ["preflight", "--timeout", &self.seconds().to_string()];
        let outside = mpidoctor()
            .args(flags)
            .arg("--")
            .args(self.line)
            .arg(self.hello);
        let inside = launched(self.line, &[Path::new(MPIDOCTOR)])
            .args(flags)
            .arg(self.hello);
        for form in [outside, inside] {
            let preflight = self.job.command(form, self.mpi).limit(90).run();
            let agrees = match (preflight.status, preflight.prints("error[")) {
                (0, false) => self.expected == "works",
                (1.., true) => {
                    self.expected != "works"
                        || self.may_hang_at_the_end() && preflight.prints("hangs in MPI_Finalize")
                }
                _ => false,
            };
            assert!(agrees, "documented as {}\n{preflight}", self.expected);
        }
    }
}

fn agree(mpi: Mpi) {
    let scratch = Scratch::new();
    let hello = mpi.hello(&scratch);
    let job = Job::start(&scratch);
    let documented = documented_row(mpi);
    assert_eq!(documented.len(), launch_lines().len());
    for (line, entry) in launch_lines().iter().zip(&documented) {
        let expected = entry.trim_end_matches(", warned");
        let cell = Cell {
            job: &job,
            mpi,
            hello: &hello,
            line,
            expected,
        };
        cell.assert_predicted(expected != entry);
        // No run can confirm or refute a fault that strikes at random.
        if expected != "may hang" {
            cell.assert_real();
            cell.assert_preflights();
        }
    }
}

#[test]
fn open_mpi_3() {
    agree(Mpi::OpenMpi31);
}

#[test]
fn open_mpi_4() {
    agree(Mpi::DebianOpenMpi);
}

#[test]
fn open_mpi_5() {
    agree(Mpi::OpenMpi50);
}

#[test]
fn mpich_4() {
    agree(Mpi::DebianMpich);
}

#[test]
fn mpich_5() {
    agree(Mpi::Mpich50);
}

#[test]
fn intel_mpi() {
    agree(Mpi::Intel2021);
}
