//! What changed between two sets of facts.
