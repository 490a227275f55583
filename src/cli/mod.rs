//! The command line.

pub mod job_input;

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(2)
}
