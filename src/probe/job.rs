//! One node of a job.
