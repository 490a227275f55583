//! Judging measurements.
