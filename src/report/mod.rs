//! Turns a diagnosis into text. Nothing here knows about MPI.

mod chart;
pub mod csv;
mod exhibit;
pub mod html;
pub mod json;
mod layout;
pub mod libraries;
pub mod markdown;
pub mod pages;
pub mod shell;
pub mod text;
pub mod wording;

use crate::diagnosis::Severity;

/// How a report is to look.
#[derive(Debug, Clone, Copy)]
pub struct Style {
    pub width: usize,
    /// Whether the locale can show marks such as ✓.
    pub unicode: bool,
    pub detail: Detail,
    /// The severity at which the verdict is a failure.
    pub fail_on: Severity,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Errors and warnings alone; nothing on a healthy system.
    Quiet,
    Normal,
    Verbose,
}
