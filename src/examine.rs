//! The one way through for a program on this host: probes, the live test, rules, and trials of the fixes.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::bundle::Node;
use crate::diagnosis::Diagnosis;
use crate::error::{Error, Result};
use crate::facts::Facts;
use crate::facts::live::Live;
use crate::probe::loader::Files;
use crate::probe::{self, Subject};
use crate::rules::{self, Catalogue};
use crate::{interrupt, live};

/// Unmapping each library takes a tenth of a static check, and is needless before the process ends.
static LAST_FILES: Mutex<Option<Files>> = Mutex::new(None);

pub struct Examination {
    pub facts: Facts,
    pub diagnosis: Diagnosis,
}

pub struct Examiner<'a> {
    pub catalogue: &'a Catalogue,
    /// The compute node to judge against, in place of this host.
    pub node: Option<&'a Node>,
}

impl Examiner<'_> {
    /// With `live_limit`, also runs the live test, unless the request is for files only.
    pub fn examine(&self, subject: &Subject, live_limit: Option<Duration>) -> Result<Examination> {
        let stand_in = |facts: &mut Facts| self.node.iter().for_each(|node| node.stand_in(facts));
        let (mut facts, files) = probe::gather_on(subject, &stand_in)?;
        if self.node.is_some() {
            facts.live = Live::Skipped {
                why: "the node is recorded, and this host is another".into(),
            };
        } else if let Some(limit) = live_limit {
            live::local::test(&mut facts, &files, limit.as_secs_f64());
            probe::log::scan_live_output(&mut facts, self.catalogue);
        }
        *LAST_FILES.lock().unwrap_or_else(PoisonError::into_inner) = Some(files);
        if interrupt::requested() {
            return Err(Error::Interrupted);
        }
        let diagnosis = rules::diagnose(&facts, self.catalogue);
        Ok(Examination { facts, diagnosis })
    }
}

/// How long the first live test may take. A hang must leave time to find its cause.
pub fn first_live_limit(deadline: Instant, with_trials: bool) -> Duration {
    let left = deadline
        .saturating_duration_since(Instant::now())
        .max(Duration::from_secs(1));
    if with_trials {
        left.min(Duration::from_secs(10)).max(left / 3)
    } else {
        left
    }
}
