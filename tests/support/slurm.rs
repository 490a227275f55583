//! A real Slurm cluster on this machine, through `scripts/slurm-lab`.

use std::ffi::OsStr;

use super::{Cmd, Scratch, need, repo};

/// The hosts `login` and `node1` to `nodeN`, taken down on drop. Needs root; labs can run side by side.
///
/// Keep it in a local variable: a `static` is never dropped, and its daemons would live on.
pub struct SlurmLab {
    state: Scratch,
}

impl SlurmLab {
    #[track_caller]
    pub fn up(nodes: usize) -> Self {
        need("/usr/sbin/slurmctld");
        let lab = Self {
            state: Scratch::new(),
        };
        lab.script()
            .args(["up", &nodes.to_string()])
            .run()
            .assert_success();
        lab
    }

    /// Moves `command` to the login host, keeping its environment and working folder.
    pub fn login(&self, command: Cmd) -> Cmd {
        self.on("login", command)
    }

    /// Moves `command` to `host`. A mount made there is seen by that host only.
    pub fn on(&self, host: &str, command: Cmd) -> Cmd {
        let script = repo("scripts/slurm-lab");
        command
            .under([script.as_os_str(), OsStr::new("on"), OsStr::new(host)])
            .env("SLURM_LAB_DIR", self.state.join("lab"))
            .on_this_host()
    }

    fn script(&self) -> Cmd {
        Cmd::new(repo("scripts/slurm-lab"))
            .env("SLURM_LAB_DIR", self.state.join("lab"))
            .on_this_host()
    }
}

impl Drop for SlurmLab {
    fn drop(&mut self) {
        let down = self.script().arg("down").spawn().wait();
        if !std::thread::panicking() {
            down.assert_success();
        }
    }
}
