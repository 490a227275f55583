//! What a fault looks like in a log.

#[derive(Debug, Clone, serde::Deserialize)]
pub struct Signature {}
