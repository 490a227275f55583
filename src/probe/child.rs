//! Other programs, run under a deadline and ended with all that they started.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, Signal, WaitOptions};

use super::system;
use crate::facts::live::End;
use crate::{interrupt, text};

/// How long a launcher gets to remove its ranks and files before it is killed.
const GRACE: Duration = Duration::from_millis(2500);
/// mpirun exits just before the srun that it started. Killed, that srun leaves a step that delays the next launch.
const LEAVING_TIME: Duration = Duration::from_millis(300);
const MOST_OUTPUT: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

/// Watches a running program.
pub trait Watcher {
    fn read(&mut self, stream: Stream, bytes: &[u8]);

    /// Asked again and again, so it may move. None waits for ever.
    fn deadline(&self) -> Option<Instant>;
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub end: End,
}

/// Runs a short command and collects what it prints.
pub fn output(command: &mut Command, limit: Duration) -> io::Result<Output> {
    struct Collector([Vec<u8>; 2], Instant);
    impl Watcher for Collector {
        fn read(&mut self, stream: Stream, bytes: &[u8]) {
            let kept = &mut self.0[stream as usize];
            kept.extend(&bytes[..bytes.len().min(MOST_OUTPUT - kept.len())]);
        }
        fn deadline(&self) -> Option<Instant> {
            Some(self.1)
        }
    }
    let mut collector = Collector(Default::default(), Instant::now() + limit);
    let end = watch(command, &mut collector)?;
    let [stdout, stderr] = collector.0.map(|bytes| text::from_bytes(&bytes));
    Ok(Output {
        stdout,
        stderr,
        end,
    })
}

/// Runs a command without standard input until it ends, its deadline passes or the user interrupts.
/// Call it from one thread at a time: afterwards it ends the orphans that this process inherited.
pub fn watch(command: &mut Command, watcher: &mut dyn Watcher) -> io::Result<End> {
    let _deferred = interrupt::defer();
    // Ranks leave the launcher's process group, so orphans are caught by becoming their parent.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let inherited = children();
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    end_with_parent(command, Signal::TERM);
    let mut child = command.spawn()?;
    let mut pipes = [
        child
            .stdout
            .take()
            .map(|pipe| io::PipeReader::from(std::os::fd::OwnedFd::from(pipe))),
        child
            .stderr
            .take()
            .map(|pipe| io::PipeReader::from(std::os::fd::OwnedFd::from(pipe))),
    ];

    let mut stopped: Option<(End, Instant)> = None;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let now = Instant::now();
        let is_late = watcher.deadline().is_some_and(|deadline| now >= deadline);
        match stopped {
            None if is_late || interrupt::requested() => {
                signal_group(&child, Signal::TERM);
                stopped = Some((
                    if is_late {
                        End::Deadline
                    } else {
                        End::Cancelled
                    },
                    now,
                ));
            }
            Some((_, since)) if now > since + GRACE => signal_group(&child, Signal::KILL),
            _ => {}
        }
        let is_closed = pipes.iter().all(Option::is_none);
        let wait = if is_closed {
            Duration::from_micros(300)
        } else {
            Duration::from_millis(20)
        };
        pump(&mut pipes, wait, &mut |index, bytes| {
            watcher.read(STREAMS[index], bytes)
        });
    };
    end_orphans(&inherited);
    // Bounded, in case a process that is not ours still writes to the pipes.
    for _ in 0..256 {
        if !pump(&mut pipes, Duration::ZERO, &mut |index, bytes| {
            watcher.read(STREAMS[index], bytes)
        }) {
            break;
        }
    }
    Ok(stopped.map_or_else(|| end_of(status), |(end, _)| end))
}

const STREAMS: [Stream; 2] = [Stream::Output, Stream::Error];

pub fn end_of(status: ExitStatus) -> End {
    status
        .signal()
        .map_or_else(|| End::Exit(status.code().unwrap_or(1)), End::Signal)
}

/// The child gets `signal` if this process dies, and dumps no core.
pub fn end_with_parent(command: &mut Command, signal: Signal) {
    let prepare = move || {
        let none = rustix::process::Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        let _ = rustix::process::setrlimit(rustix::process::Resource::Core, none);
        Ok(rustix::process::set_parent_process_death_signal(Some(
            signal,
        ))?)
    };
    // SAFETY: between fork and exec this makes two system calls and allocates nothing.
    unsafe { command.pre_exec(prepare) };
}

/// Reads once from each pipe that is ready within `wait`, and drops those that ended. True if any had bytes.
pub fn pump(
    pipes: &mut [Option<io::PipeReader>],
    wait: Duration,
    on_bytes: &mut dyn FnMut(usize, &[u8]),
) -> bool {
    let mut polled: Vec<_> = pipes
        .iter()
        .flatten()
        .map(|pipe| PollFd::new(pipe, PollFlags::IN))
        .collect();
    if rustix::event::poll(&mut polled, Timespec::try_from(wait).ok().as_ref()).is_err() {
        return false;
    }
    let ready: Vec<_> = polled
        .iter()
        .map(|pipe| !pipe.revents().is_empty())
        .collect();
    let open = pipes
        .iter_mut()
        .enumerate()
        .filter(|(_, pipe)| pipe.is_some());
    let mut buffer = [0; 1 << 16];
    let mut any = false;
    for ((index, slot), _) in open.zip(ready).filter(|(_, ready)| *ready) {
        match slot.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(count @ 1..)) => {
                on_bytes(index, &buffer[..count]);
                any = true;
            }
            Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => *slot = None,
        }
    }
    any
}

fn signal_group(child: &Child, signal: Signal) {
    let _ = rustix::process::kill_process_group(Pid::from_child(child), signal);
}

pub fn children() -> Vec<Pid> {
    let pid = |word: &str| Pid::from_raw(word.parse().ok()?);
    let own = std::process::id();
    if let Some(list) = system::read_text(format!("/proc/self/task/{own}/children")) {
        return list.split_whitespace().filter_map(pid).collect();
    }
    // Not every kernel has that file.
    let is_child = |name: &&String| {
        let stat = system::read_text(format!("/proc/{name}/stat")).unwrap_or_default();
        stat.rsplit(')')
            .next()
            .and_then(|rest| rest.split_whitespace().nth(1))
            == Some(&own.to_string())
    };
    system::names_in("/proc")
        .iter()
        .filter(|name| pid(name).is_some())
        .filter(is_child)
        .filter_map(|name| pid(name))
        .collect()
}

fn end_orphans(inherited: &[Pid]) {
    let (kill_from, give_up) = (Instant::now() + LEAVING_TIME, Instant::now() + GRACE);
    loop {
        let orphans: Vec<_> = children()
            .into_iter()
            .filter(|pid| !inherited.contains(pid))
            .collect();
        if orphans.is_empty() || Instant::now() > give_up {
            return;
        }
        for orphan in orphans {
            if Instant::now() >= kill_from {
                let _ = rustix::process::kill_process(orphan, Signal::KILL);
            }
            let _ = rustix::process::waitpid(Some(orphan), WaitOptions::NOHANG);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
