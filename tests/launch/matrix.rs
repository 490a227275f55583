//! Every MPI under every launcher on two nodes of a real Slurm: the table in docs/launchers.md, a real hello program
//! and mpidoctor must all agree.

use std::path::Path;
use std::time::Duration;

use crate::support::{Cmd, Mpi, Output, Scratch, SlurmLab, mpidoctor, repo, wait_until};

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

fn agree(mpi: Mpi) {
    let scratch = Scratch::new();
    let hello = mpi.hello(&scratch);
    let job = Job::start(&scratch);
    let documented = documented_row(mpi);
    assert_eq!(documented.len(), launch_lines().len());
    for (line, expected) in launch_lines().iter().zip(&documented) {
        let cell = format!("{} under {}", mpi.name(), line.join(" "));
        // Where generations of Open MPI meet, the job fails in one of several ways, mostly by hanging.
        let is_mixed = expected == "fails";
        let is_warned = expected.ends_with(", warned");
        let expected = expected.trim_end_matches(", warned");
        let real = job
            .command(launched(line, &[&hello]), mpi)
            .limit(if is_mixed { 4 } else { 90 })
            .spawn()
            .wait();
        let is_as_documented = if is_mixed {
            observed(&real) != "works"
        } else {
            observed(&real) == expected
        };
        assert!(
            is_as_documented,
            "{cell}: documented as {expected}, but {}\n{real}",
            observed(&real)
        );

        let check = mpidoctor()
            .args(["check", "--static", "--"])
            .args(line)
            .arg(&hello);
        let report = job.command(check, mpi).report();
        if is_warned {
            report.assert_finds("launcher-pmi-mismatch", "warning");
        } else if expected == "works" {
            report.assert_quiet();
        } else {
            assert!(
                report.assert_first("launcher-pmi-mismatch").is_alarm(),
                "{cell}\n{report}"
            );
        }
        assert!(
            is_mixed || is_warned || report.json["launch"]["prediction"] == expected,
            "{cell}\n{report}"
        );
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
