//! The driver of `preflight`.
