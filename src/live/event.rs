//! What a rank reports as it goes.

use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use crate::facts::live::{End, Failure, Frame, Rank, Stage, World};
use crate::facts::{FilePath, bench, gpu, job};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Event {
    Started {
        host: String,
        launch_rank: Option<usize>,
        launch_size: Option<usize>,
        has_stand_ins: bool,
    },
    Stage(Stage),
    LibraryVersion(String),
    World(World),
    Mapped(Vec<FilePath>),
    /// Shared-memory files that the MPI will not remove if it dies.
    Segments(Vec<FilePath>),
    Failed(Failure),
    Frames(Vec<Frame>),
    Output(String),
    Ended(End),
    Gpu(gpu::Record),
    Job(job::Record),
    Bench(bench::Record),
}

impl Event {
    pub fn apply(self, rank: &mut Rank) {
        match self {
            Self::Started {
                host,
                launch_rank,
                launch_size,
                has_stand_ins,
            } => {
                *rank = Rank {
                    host,
                    launch_rank,
                    launch_size,
                    has_stand_ins,
                    ..std::mem::take(rank)
                };
            }
            Self::Stage(stage) => rank.stage = stage,
            Self::LibraryVersion(version) => rank.library_version = Some(version),
            Self::World(world) => rank.world = Some(world),
            Self::Mapped(paths) => rank.mapped = paths,
            Self::Segments(_) => {}
            Self::Failed(failure) => rank.failure = Some(failure),
            Self::Frames(frames) if rank.frames.is_empty() => rank.frames = frames,
            Self::Frames(_) => {}
            Self::Output(line) => rank.output.push(line),
            Self::Ended(end) => rank.end = Some(end),
            Self::Gpu(record) => rank.gpu.push(record),
            Self::Job(record) => rank.job.push(record),
            Self::Bench(record) => rank.bench.push(record),
        }
    }
}

/// The worker's end of the pipe to its rank: one line of JSON an event.
pub struct Reporter {
    pipe: File,
    gpu_events: Mutex<Vec<Event>>,
}

impl Reporter {
    pub(super) fn new(pipe: File) -> Self {
        Self {
            pipe,
            gpu_events: Mutex::default(),
        }
    }

    /// The GPU events so far, for ranks that merge their results over MPI.
    pub fn sent(&self) -> Vec<Event> {
        self.gpu_events
            .lock()
            .map(|events| events.clone())
            .unwrap_or_default()
    }

    pub fn send(&self, event: Event) {
        let mut line = serde_json::to_vec(&event).unwrap_or_default();
        line.push(b'\n');
        // Without its rank the worker is about to be killed anyway.
        let _ = (&self.pipe).write_all(&line);
        if let (Event::Gpu(_), Ok(mut events)) = (&event, self.gpu_events.try_lock()) {
            events.push(event);
        }
    }

    pub fn stage(&self, stage: Stage) {
        self.send(Event::Stage(stage));
    }
}
