//! `check --on`: a recorded compute node in place of this host.

use std::path::Path;

use crate::error::Result;
use crate::facts::Facts;

#[derive(Debug, Clone)]
pub struct Node {
    recorded: Box<Facts>,
}

impl Node {
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self {
            recorded: Box::new(super::read(path)?.facts),
        })
    }

    /// Call it once the host is gathered and before the CPU probe, and again after the GPU probe.
    pub fn stand_in(&self, facts: &mut Facts) {
        facts.host = self.recorded.host.clone();
        facts.request.this_host = true;
    }
}
