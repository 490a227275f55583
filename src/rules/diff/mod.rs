//! What changed between a run that worked and one that does not.

mod relevance;

pub use relevance::{Relevance, relevance};
