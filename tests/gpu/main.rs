//! The GPU checks, on real CUDA applications and on real MPIs over a simulated driver.

#[path = "../support/mod.rs"]
mod support;

mod applications;
mod code;
mod job;
mod live;
mod story;
mod workshop;
