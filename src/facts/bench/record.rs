//! What a worker reports while it runs the benchmark.

use serde::{Deserialize, Serialize};

use super::{Case, Measurement, Route};

/// A control variable as the running MPI reports it through MPI_T.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Control {
    pub name: String,
    pub value: i32,
    pub choices: Vec<(i32, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Seat {
        cpus: Vec<u32>,
        host_cpus: usize,
    },
    /// How many cases suit this job.
    Planned(usize),
    Route(Route),
    /// Sent first, so that a crash or hang has a place.
    Began(Case),
    Measured(Measurement),
    /// The MPI returned an error for this case, and the run went on.
    Refused {
        case: Case,
        message: String,
    },
    /// Latency between the first ranks of two nodes.
    NodePair {
        ranks: [usize; 2],
        microseconds: f64,
    },
    /// The cases are over; so many did not fit in the time.
    Finished {
        left_out: usize,
    },
    Controls(Vec<Control>),
}
