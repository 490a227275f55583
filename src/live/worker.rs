//! The process that holds the program's libraries and calls its MPI.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::process::ExitCode;
use std::time::Duration;

use super::event::{Event, Reporter};
use super::mpi::{Mpi, Result};
use super::spec::Spec;
use super::{bench, crash, exchange, gpu, job};
use crate::facts::FilePath;
use crate::facts::live::Stage;
use crate::probe::system;
use crate::text;

/// The hidden command that a rank starts.
pub const COMMAND: &str = "__worker";

pub fn arguments(spec: &impl AsRawFd, events: &impl AsRawFd) -> [String; 3] {
    [
        COMMAND.into(),
        spec.as_raw_fd().to_string(),
        events.as_raw_fd().to_string(),
    ]
}

/// `arguments` are those after [`COMMAND`]; `open` gives the MPI that the spec names.
pub fn main(arguments: &[String], open: fn(&Spec) -> Result<Box<dyn Mpi>>) -> ExitCode {
    let inherited = |index: usize| {
        let descriptor: RawFd = arguments
            .get(index)?
            .parse()
            .ok()
            .filter(|&number| number > 2)?;
        // SAFETY: the rank passed this pipe for us alone; the call fails if it is not open.
        (unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) } == 0)
            // SAFETY: as above, and each number is taken once.
            .then(|| unsafe { File::from_raw_fd(descriptor) })
    };
    let (Some(spec), Some(events)) = (inherited(0), inherited(1)) else {
        return ExitCode::from(2);
    };
    let Ok(spec) = serde_json::from_reader::<_, Spec>(BufReader::new(spec)) else {
        return ExitCode::from(2);
    };
    let reporter: &'static Reporter = Box::leak(Box::new(Reporter::new(events)));
    crash::report_to(reporter);
    // An MPI is never dropped: after a failure, finalising it would wait for the other ranks.
    if let Err(failure) = open(&spec).and_then(|mpi| run(&spec, Box::leak(mpi), reporter)) {
        reporter.send(Event::Failed(failure));
        // SAFETY: ends the process without the exit handlers of a library that has just failed.
        unsafe { libc::_exit(1) };
    }
    ExitCode::SUCCESS
}

fn run(spec: &Spec, mpi: &mut dyn Mpi, reporter: &Reporter) -> Result<()> {
    let device = spec.gpu.as_ref().map(|plan| gpu::prepare(plan, reporter));
    let bench_device = spec
        .bench
        .as_ref()
        .map(bench::prepare)
        .transpose()?
        .flatten();
    reporter.stage(Stage::Init);
    let version = mpi.library_version();
    let first_line = version
        .lines()
        .next()
        .unwrap_or_default()
        .split_whitespace();
    reporter.send(Event::LibraryVersion(
        first_line.collect::<Vec<_>>().join(" "),
    ));
    mpi.init()?;
    let (mpi, world) = (&*mpi, mpi.world());
    reporter.send(Event::World(world));
    let mappings = Mappings::of("self");
    reporter.send(Event::Segments(mappings.segments));
    // In a job of singletons every rank is rank 0; a preflight gathers its own survey.
    if world.rank == 0 && (world.size > 1 || spec.job.is_none()) {
        reporter.send(Event::Mapped(mappings.libraries));
    }

    if spec.exchange {
        exchange::run(mpi, exchange::LARGE, reporter)?;
    }
    if let Some(plan) = &spec.job {
        job::run(plan, mpi, reporter)?;
    }
    if let Some(plan) = &spec.bench {
        reporter.stage(Stage::Benchmark);
        bench::run(plan, bench_device, mpi, reporter)?;
    }
    if let Some((plan, device)) = spec.gpu.as_ref().zip(device) {
        reporter.stage(Stage::Gpu);
        gpu::run(plan, device, mpi, reporter)?;
    }

    reporter.stage(Stage::Finalize);
    if spec.finalize_pause_ms > 0 {
        mpi.barrier()?;
        std::thread::sleep(Duration::from_millis(spec.finalize_pause_ms));
    }
    mpi.finalize()?;
    reporter.stage(Stage::Done);
    Ok(())
}

/// The files that a process has mapped.
pub struct Mappings {
    /// The shared libraries.
    pub libraries: Vec<FilePath>,
    /// Those shared through /dev/shm.
    pub segments: Vec<FilePath>,
}

impl Mappings {
    /// `process` is a pid or `self`.
    pub fn of(process: &str) -> Self {
        let maps = text::from_bytes(
            &system::read_start(format!("/proc/{process}/maps"), 64 << 20).unwrap_or_default(),
        );
        let (mut libraries, mut segments) = (BTreeSet::new(), BTreeSet::new());
        for line in maps.lines().filter(|line| !line.ends_with("(deleted)")) {
            let (Some(access), Some(path)) =
                (line.split(' ').nth(1), line.find('/').map(|at| &line[at..]))
            else {
                continue;
            };
            if access.ends_with('p')
                && path
                    .rsplit('/')
                    .next()
                    .is_some_and(|name| name.contains(".so") && name != "ld.so.cache")
            {
                libraries.insert(path);
            } else if access == "rw-s"
                && path
                    .strip_prefix("/dev/shm/")
                    .is_some_and(|name| !name.contains('/'))
            {
                segments.insert(path);
            }
        }
        let paths = |paths: BTreeSet<&str>| paths.into_iter().map(FilePath::from).collect();
        Self {
            libraries: paths(libraries),
            segments: paths(segments),
        }
    }
}
