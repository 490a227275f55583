//! Measuring and tuning: the driver of `bench` and `tune`.
