//! The figure of one case.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Case, Test};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub case: Case,
    /// The median.
    pub value: f64,
    /// The lower quartile.
    pub low: f64,
    /// The upper quartile.
    pub high: f64,
    pub samples: usize,
    /// The largest share of the time that a rank was ready to run but had no CPU.
    pub waited: f64,
}

impl Measurement {
    /// A figure that is lower for the faster, whatever the test.
    pub fn cost(&self) -> f64 {
        if self.case.test == Test::Bandwidth {
            self.value.recip()
        } else {
            self.value
        }
    }
}

/// About three significant digits.
pub fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0, 0.1, 0.01]
        .iter()
        .take_while(|&&limit| value < limit)
        .count();
    format!("{value:.decimals$}")
}

/// Its value and unit.
impl fmt::Display for Measurement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", figure(self.value), self.case.test.unit())
    }
}
