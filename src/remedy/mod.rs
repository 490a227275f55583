//! Trying a fix.

use std::time::{Duration, Instant};

use crate::error::Result;
use crate::examine::Examination;
use crate::probe::Subject;
use crate::rules::Catalogue;

/// Examines a subject again: from the files alone, or with a live test under a time limit.
pub type Examine<'a> = dyn FnMut(&Subject, Option<Duration>) -> Result<Examination> + 'a;

pub struct Trials<'a> {
    pub examine: &'a mut Examine<'a>,
    pub deadline: Instant,
    pub progress: &'a dyn Fn(&str),
}

pub struct Cure {}

pub fn try_fixes(
    _subject: &Subject,
    _first: &mut Examination,
    _catalogue: &Catalogue,
    _trials: Trials,
) -> Result<Cure> {
    Ok(Cure {})
}
