//! The host's limits and hardware.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {}

impl Host {
    /// A scheduler is configured and this process is outside an allocation.
    pub fn is_login_node(&self) -> bool {
        false
    }
}
