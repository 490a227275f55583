//! The driver's side: runs a launcher and merges what its ranks report.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};

use super::event::Event;
use super::record::{Decoded, Decoder};
use crate::error::describe;
use crate::facts::live::{End, Rank, Run, Stage};
use crate::probe::child::{self, Stream, Watcher};

const MOST_LAUNCHER_LINES: usize = 400;
const LONGEST_LAUNCHER_LINE: usize = 1000;
/// Time for ranks to report a hang themselves before the driver ends the launcher.
const REPORTING_TIME: Duration = Duration::from_millis(1500);

pub struct Launch {
    /// The whole command, with [`super::spec::Spec::rank_words`] in the program's place.
    pub command: Command,
    /// The launcher's words, for people to read.
    pub shown: Vec<String>,
    pub ranks: Option<usize>,
    /// The same as in the spec.
    pub seconds: f64,
    /// The launcher may wait in a queue, so the time starts with the first record.
    pub may_queue: bool,
    /// How long the others may go on after one rank has failed; they would wait for it for ever.
    pub wind_down: Duration,
}

/// `on_event` sees each event as it arrives, with the rank as it was before.
/// After Ctrl-C the run holds what had arrived; see [`crate::interrupt::requested`].
pub fn run(mut launch: Launch, on_event: &mut dyn FnMut(&Rank, &Event)) -> Run {
    let started = Instant::now();
    let allowed = Duration::from_secs_f64(launch.seconds) + REPORTING_TIME;
    let mut merge = Merge::new(on_event);
    (merge.allowed, merge.wind_down) = (allowed, launch.wind_down);
    merge.deadline = (!launch.may_queue).then(|| started + allowed);
    let end = child::watch(&mut launch.command, &mut merge);
    let was_wound_down = merge.is_winding_down;
    let mut run = merge.finish();
    run.end = Some(match end {
        Ok(End::Deadline) if was_wound_down => End::Cancelled,
        Ok(end) => end,
        Err(error) => {
            run.output.push(format!(
                "{}: {}",
                crate::text::from_os(launch.command.get_program()),
                describe(&error)
            ));
            End::Exit(127)
        }
    });
    let announced = run.ranks.iter().filter_map(|rank| rank.launch_size).max();
    Run {
        launcher: launch.shown,
        launched: launch.ranks.or(announced),
        seconds: started.elapsed().as_secs_f64(),
        ..run
    }
}

/// Builds a [`Run`] from a launcher's output.
pub struct Merge<'a> {
    run: Run,
    senders: HashMap<u64, usize>,
    decoders: [Decoder; 2],
    on_event: &'a mut dyn FnMut(&Rank, &Event),
    deadline: Option<Instant>,
    allowed: Duration,
    wind_down: Duration,
    is_winding_down: bool,
}

impl<'a> Merge<'a> {
    pub fn new(on_event: &'a mut dyn FnMut(&Rank, &Event)) -> Self {
        Self {
            run: Run::default(),
            senders: HashMap::new(),
            decoders: Default::default(),
            on_event,
            deadline: None,
            allowed: Duration::ZERO,
            wind_down: Duration::ZERO,
            is_winding_down: false,
        }
    }

    pub fn finish(mut self) -> Run {
        for mut decoder in std::mem::take(&mut self.decoders) {
            decoder.finish(&mut |decoded| self.take(decoded));
        }
        self.run.ranks.sort_by_key(|rank| rank.launch_rank);
        self.run
    }

    fn take(&mut self, decoded: Decoded) {
        match decoded {
            Decoded::Damaged => self.run.damaged_records += 1,
            Decoded::Text(line) => {
                if self.run.output.len() < MOST_LAUNCHER_LINES {
                    self.run
                        .output
                        .push(line.chars().take(LONGEST_LAUNCHER_LINE).collect());
                }
            }
            Decoded::Event { sender, event } => self.take_event(sender, event),
        }
    }

    fn take_event(&mut self, sender: u64, event: Event) {
        let ranks = &mut self.run.ranks;
        if ranks.is_empty() && self.deadline.is_none() {
            self.deadline = Some(Instant::now() + self.allowed);
        }
        let index = *self.senders.entry(sender).or_insert_with(|| {
            ranks.push(Rank::default());
            ranks.len() - 1
        });
        let rank = &mut ranks[index];
        (self.on_event)(rank, &event);
        if matches!(event, Event::Ended(_)) && rank.stage != Stage::Done && !self.is_winding_down {
            let soon = Instant::now() + self.wind_down;
            self.deadline = Some(self.deadline.map_or(soon, |deadline| deadline.min(soon)));
            self.is_winding_down = true;
        }
        event.apply(rank);
    }
}

impl Watcher for Merge<'_> {
    fn read(&mut self, stream: Stream, bytes: &[u8]) {
        let mut decoder = std::mem::take(&mut self.decoders[stream as usize]);
        decoder.feed(bytes, &mut |decoded| self.take(decoded));
        self.decoders[stream as usize] = decoder;
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}
