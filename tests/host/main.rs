//! Settings, CPU, host limits, Python and wrappers. Their planted faults are in fixtures/faults.

mod cpu;
mod login_node;
mod python;
mod settings;
#[path = "../support/mod.rs"]
mod support;
mod wrappers;

use std::ffi::OsStr;

/// `mpidoctor check --static PROGRAM`, ready for more flags.
fn check_files(program: impl AsRef<OsStr>) -> support::Cmd {
    support::mpidoctor()
        .args(["check", "--static"])
        .arg(program)
}
