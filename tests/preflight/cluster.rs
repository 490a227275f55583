//! A Slurm cluster with a program to guard, and both forms of preflight on it.

use std::path::PathBuf;
use std::time::Duration;

use crate::support::{
    Cmd, Finding, MPIDOCTOR, Mpi, Report, Scratch, SlurmLab, bash, repo, wait_until,
};

pub struct Cluster {
    lab: SlurmLab,
    pub scratch: Scratch,
    pub mpi: Mpi,
    nodes: usize,
}

/// Builds `./app`, which needs `lib/libsolver.so` and `libstall.so`.
pub fn build_app(mpi: Mpi, scratch: &Scratch) -> PathBuf {
    let (lib, folder) = (scratch.folder("lib"), scratch.display());
    build_solver(scratch, "lib/libsolver.so", 42, &[]);
    mpi.compile(
        repo("fixtures/preflight/stall.c"),
        scratch.join("libstall.so"),
        &["-shared", "-fPIC"],
    );
    let flags = [
        format!("-L{folder}"),
        format!("-L{}", lib.display()),
        format!("-Wl,-rpath,{folder}/lib:{folder}"),
    ];
    let flags: Vec<_> = flags
        .iter()
        .map(String::as_str)
        .chain(["-lsolver", "-lstall"])
        .collect();
    mpi.compile(
        repo("fixtures/preflight/app.c"),
        scratch.join("app"),
        &flags,
    )
}

pub fn build_solver(scratch: &Scratch, output: &str, share: u32, flags: &[&str]) {
    let gcc = Cmd::new("gcc")
        .args(["-shared", "-fPIC", &format!("-DSHARE={share}")])
        .args(flags);
    gcc.arg(repo("fixtures/preflight/solver.c"))
        .arg("-o")
        .arg(scratch.join(output))
        .run()
        .assert_success();
}

/// A shell line in `scratch`, where `mpidoctor` is the binary under test.
pub fn shell(mpi: Mpi, scratch: &Scratch, line: &str) -> Cmd {
    bash(line.replace("mpidoctor ", &format!("{MPIDOCTOR} ")))
        .mpi(mpi)
        .current_dir(scratch)
}

impl Cluster {
    pub fn up(nodes: usize, mpi: Mpi) -> Self {
        let scratch = Scratch::new();
        build_app(mpi, &scratch);
        let lab = SlurmLab::up(nodes);
        lab.login(bash(format!(
            "salloc --no-shell -N{nodes} --ntasks-per-node=4"
        )))
        .run()
        .assert_success();
        Self {
            lab,
            scratch,
            mpi,
            nodes,
        }
    }

    /// A line in the cluster's standing allocation, where it starts at once.
    pub fn login(&self, line: &str) -> Cmd {
        self.outside(line).env("SLURM_JOB_ID", "1")
    }

    pub fn outside(&self, line: &str) -> Cmd {
        self.lab.login(shell(self.mpi, &self.scratch, line))
    }

    #[track_caller]
    pub fn on(&self, host: &str, line: &str) {
        self.lab
            .on(host, bash(line).current_dir(&self.scratch))
            .run()
            .assert_success();
    }

    /// One rank on each node.
    pub fn srun(&self) -> String {
        let plugin = if self.mpi.is_open_mpi() {
            "pmix"
        } else {
            "pmi2"
        };
        format!("srun -N{0} -n{0} --mpi={plugin}", self.nodes)
    }

    /// The program itself, for at most `seconds`.
    pub fn real(&self, seconds: u32) -> Cmd {
        self.login(&format!("timeout -k 3 {seconds} {} ./app", self.srun()))
    }

    /// `preflight OPTIONS -- srun WRAPPERS ./app`.
    pub fn driven(&self, options: &str, wrappers: &str) -> Cmd {
        self.login(&format!(
            "mpidoctor preflight --format json {options} -- {} {wrappers} ./app",
            self.srun()
        ))
    }

    /// `srun WRAPPERS preflight OPTIONS ./app`.
    pub fn inside(&self, options: &str, wrappers: &str) -> Cmd {
        self.login(&format!(
            "{} {wrappers} mpidoctor preflight --format json {options} ./app",
            self.srun()
        ))
    }

    pub fn both_forms(&self, options: &str, wrappers: &str) -> [Report; 2] {
        [
            self.driven(options, wrappers),
            self.inside(options, wrappers),
        ]
        .map(|command| command.run().report())
    }

    /// No step is left, and no process that works in the scratch folder.
    #[track_caller]
    pub fn assert_idle(&self) {
        let is_ours = |process: &std::fs::DirEntry| {
            std::fs::read_link(process.path().join("cwd"))
                .is_ok_and(|folder| folder == *self.scratch)
        };
        let left = || {
            std::fs::read_dir("/proc")
                .unwrap()
                .flatten()
                .filter(is_ours)
                .map(|process| process.path())
                .collect::<Vec<_>>()
        };
        assert!(
            wait_until(Duration::from_secs(10), || left().is_empty()),
            "left running: {:?}",
            left()
        );
        assert!(
            wait_until(Duration::from_secs(10), || self
                .login("squeue -h --steps")
                .run()
                .stdout
                .is_empty()),
            "a step is left"
        );
    }
}

/// The finding names this node alone, and it and the report say to leave it out.
#[track_caller]
pub fn assert_blames<'a>(report: &'a Report, id: &str, severity: &str, node: &str) -> &'a Finding {
    let finding = report.assert_finds(id, severity);
    assert_eq!(finding.hosts, [node], "{report}");
    assert_eq!(report.json["exclude"], node, "{report}");
    assert!(
        finding
            .fixes
            .iter()
            .any(|fix| fix.to_string().contains(&format!("--exclude={node}"))),
        "{report}"
    );
    assert_eq!(report.output.status != 0, severity == "error", "{report}");
    finding
}
