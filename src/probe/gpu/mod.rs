//! GPU code and devices.

use super::loader::Files;
use crate::facts::Facts;
use crate::facts::gpu::Gpu;

pub fn gather(_facts: &Facts, _files: &Files) -> Gpu {
    Gpu::default()
}
