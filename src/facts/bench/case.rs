//! What can be timed.

use std::fmt;

use serde::{Deserialize, Serialize};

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
