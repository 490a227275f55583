//! The progress bar. It is drawn only where standard error is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::facts::bench::Record;
use crate::text;

pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        let bar = if is_wanted {
            ProgressBar::new(1)
        } else {
            ProgressBar::hidden()
        };
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:20}] {prefix}: {wide_msg}")
            .expect("the template is valid");
        Self {
            bar: bar
                .with_style(style.progress_chars("=> "))
                .with_finish(ProgressFinish::AndClear),
        }
    }

    /// Names the launches that follow.
    pub fn step(&self, what: &str) {
        self.bar
            .set_prefix(text::printable(what).chars().take(48).collect::<String>());
    }

    pub(super) fn launching(&self) {
        self.bar.set_position(0);
        self.bar.set_message("starting");
        if !self.bar.is_hidden() {
            // Seldom, because the ranks may have no core to spare.
            self.bar.enable_steady_tick(Duration::from_secs(1));
        }
    }

    pub(super) fn saw(&self, record: &Record) {
        match record {
            Record::Planned(cases) => self.bar.set_length(*cases as u64),
            Record::Began(case) => self.bar.set_message(case.to_string()),
            Record::Measured(_) | Record::Refused { .. } => self.bar.inc(1),
            _ => {}
        }
    }
}
