//! Measurements as CSV.
