//! Measurements of speed, and the experiments made of them.

mod baseline;
mod experiment;
mod placement;
mod trial;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use baseline::Baseline;
pub use experiment::{Change, Experiment, Knob, Pick, Rejected, Tuning, Verdict};
pub use placement::{Binding, Order, Seat, Shape};
pub use trial::{StartUp, Stop, Trial, median};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Test {
    Latency,
    Bandwidth,
    Barrier,
    Bcast,
    Allreduce,
    Allgather,
    Alltoall,
    Reduce,
    Gather,
    Scatter,
    Allgatherv,
    Alltoallv,
    ReduceScatter,
    Scan,
}

/// The ranks that take part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    InsideNode,
    BetweenNodes,
    AllRanks,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    #[default]
    Host,
    Device,
}

/// One thing to time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Case {
    pub test: Test,
    pub span: Span,
    /// Of a collective that deals out or collects shares, one rank's share.
    pub bytes: usize,
}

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

/// What carried the messages of one pair of ranks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub span: Span,
    /// Seen in the sockets' byte counts.
    pub is_tcp: bool,
    /// The interface of the busiest socket.
    pub interface: Option<Link>,
    /// The node's fastest active RDMA port, used or not.
    pub fabric: Option<Link>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    pub medium: Medium,
    pub gigabits: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Medium {
    SharedMemory,
    Tcp,
    Infiniband,
    Roce,
    OmniPath,
    Slingshot,
    Efa,
    /// Not TCP, and no port that mpidoctor knows.
    Unknown,
}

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

impl Test {
    /// What `bench` runs unless told otherwise.
    pub const USUAL: [Self; 7] = [
        Self::Latency,
        Self::Bandwidth,
        Self::Barrier,
        Self::Bcast,
        Self::Allreduce,
        Self::Allgather,
        Self::Alltoall,
    ];

    pub fn is_collective(self) -> bool {
        !matches!(self, Self::Latency | Self::Bandwidth)
    }

    /// Whether a buffer holds a share for every rank.
    pub fn has_shares(self) -> bool {
        use Test::*;
        matches!(
            self,
            Allgather | Alltoall | Gather | Scatter | Allgatherv | Alltoallv | ReduceScatter
        )
    }

    pub fn is_reduction(self) -> bool {
        matches!(
            self,
            Self::Allreduce | Self::Reduce | Self::ReduceScatter | Self::Scan
        )
    }

    pub fn unit(self) -> &'static str {
        if self == Self::Bandwidth {
            "MB/s"
        } else {
            "us"
        }
    }

    /// This test at each size, for every span that it has.
    pub fn cases(self, sizes: &[usize]) -> Vec<Case> {
        let case = |span, bytes| Case {
            test: self,
            span,
            bytes,
        };
        let mut cases: Vec<_> = match self {
            Self::Barrier => vec![case(Span::AllRanks, 0)],
            Self::Latency | Self::Bandwidth => [Span::InsideNode, Span::BetweenNodes]
                .iter()
                .flat_map(|&span| sizes.iter().map(move |&bytes| case(span, bytes)))
                .collect(),
            // Collectives move whole integers.
            _ => sizes
                .iter()
                .map(|bytes| case(Span::AllRanks, bytes.next_multiple_of(4)))
                .collect(),
        };
        cases.sort();
        cases.dedup();
        cases
    }
}

impl Case {
    /// The two figures that people quote.
    pub fn is_headline(self) -> bool {
        matches!(
            (self.test, self.bytes),
            (Test::Latency, 8) | (Test::Bandwidth, 0x40_0000)
        )
    }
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

impl Route {
    pub fn medium(&self) -> Medium {
        match (self.is_tcp, self.span, &self.fabric) {
            (true, ..) => Medium::Tcp,
            (false, Span::InsideNode, _) => Medium::SharedMemory,
            (false, _, Some(port)) => port.medium,
            (false, _, None) => Medium::Unknown,
        }
    }

    /// The link between the nodes that the messages took.
    pub fn link(&self) -> Option<&Link> {
        let link = if self.is_tcp {
            &self.interface
        } else {
            &self.fabric
        };
        link.as_ref().filter(|_| self.span == Span::BetweenNodes)
    }
}

/// `8 B`, `4 MiB`.
pub fn size_words(bytes: usize) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units
        .iter()
        .find(|&&(bits, _)| bytes > 0 && bytes.trailing_zeros() >= bits)
    {
        Some((bits, unit)) => format!("{} {unit}", bytes >> bits),
        None => format!("{bytes} B"),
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

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self);
        out.pad(value.as_ref().map_or("", |value| value.get_name()))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::InsideNode => "inside a node",
            Self::BetweenNodes => "between nodes",
            Self::AllRanks => "on all ranks",
        })
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { test, span, bytes } = *self;
        match (test, span) {
            (Test::Barrier, _) => write!(out, "{test}"),
            (_, Span::AllRanks) => write!(out, "{test} of {}", size_words(bytes)),
            _ => write!(out, "{test} of {} {span}", size_words(bytes)),
        }
    }
}

/// Its value and unit.
impl fmt::Display for Measurement {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", figure(self.value), self.case.test.unit())
    }
}

impl fmt::Display for Medium {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::SharedMemory => "shared memory",
            Self::Tcp => "TCP",
            Self::Infiniband => "InfiniBand",
            Self::Roce => "RoCE",
            Self::OmniPath => "Omni-Path",
            Self::Slingshot => "Slingshot",
            Self::Efa => "EFA",
            Self::Unknown => "a transport other than TCP",
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.medium())?;
        match self.link() {
            Some(Link {
                name,
                gigabits: Some(rate),
                ..
            }) => write!(out, " ({name}, {rate} Gb/s)"),
            Some(Link { name, .. }) => write!(out, " ({name})"),
            None => Ok(()),
        }
    }
}
