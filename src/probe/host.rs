//! The host's limits and hardware.

use super::loader::Files;
use crate::facts::Facts;
use crate::facts::host::Host;

pub fn gather(_facts: &Facts, _files: &Files) -> Host {
    Host::default()
}
