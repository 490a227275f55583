//! What a preflight saw across a job.

mod link;
mod network;
mod placement;
mod traits;

use serde::{Deserialize, Serialize};

use super::Facts;
use super::live::Rank;
pub use link::{Connection, LARGE_MESSAGE, Link, Pace, Silence, Size, Transport};
pub use network::{Interface, Network, Port};
pub use placement::{Seat, Topology};
pub use traits::{Trait, TraitValue, fingerprint, traits};

/// What each rank did is in [`Facts::live`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// One for each program on each host, in the order of their first ranks.
    pub nodes: Vec<Node>,
    /// The fingerprint of the nodes that the facts around this job describe.
    pub usual: u64,
    /// Each kind of node without the live test, the usual one first. Empty if all are alike.
    pub variants: Vec<Variant>,
    /// The hosts that the scheduler gave to the launch, in its order, where it tells.
    pub planned_hosts: Vec<String>,
    /// How many ranks each of them was to get, where the launcher deals them out in blocks.
    pub planned_ranks: Vec<usize>,
    /// Seen from inside the job without a merge over MPI, so only some hosts could be heard.
    pub is_partial: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub host: String,
    /// The scheduler's name for it, where that is another.
    pub node: Option<String>,
    /// The program's word on the launch line.
    pub program: String,
    /// Equal on nodes where the program meets the same libraries, limits and settings.
    pub fingerprint: u64,
    /// Why the program could not be read there.
    pub problem: Option<String>,
    pub topology: Topology,
    pub network: Network,
}

/// The facts of the nodes with one fingerprint.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Variant {
    pub fingerprint: u64,
    pub facts: Facts,
}

/// What one rank of a node reports for all.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Survey {
    pub node: Node,
    /// Its packed [`Facts`]; left out where the receiver has those of this fingerprint.
    pub facts: Option<String>,
    /// The scheduler's own lists, such as `nid[1-4]` and `8(x3),2`.
    pub planned_hosts: Option<String>,
    pub planned_ranks: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// From every rank, before its worker starts.
    Seat(Seat),
    Survey(Box<Survey>),
    /// The CPUs of the worker's main thread after MPI_Init, where they are not the seat's.
    Rebound(String),
    /// From the lower rank of the pair.
    Link(Box<Link>),
    /// From the first rank of each host.
    Transport(Transport),
    Silent(Box<Silence>),
    /// It stopped because some rank got no answer. These ranks had answered it.
    GaveUp(Vec<usize>),
    /// The TCP connections that a stopped worker was still waiting on.
    Unanswered(Vec<Connection>),
    /// Another rank, as it was when it sent its records over MPI.
    Merged(Box<Rank>),
}

impl Node {
    /// The name that `--exclude` takes.
    pub fn scheduler_name(&self) -> &str {
        self.node.as_deref().unwrap_or(&self.host)
    }
}

impl Job {
    /// The host that the scheduler meant for a rank.
    pub fn planned_host_of(&self, rank: usize) -> Option<&str> {
        let mut ranks_so_far = 0;
        let mut blocks = self.planned_hosts.iter().zip(&self.planned_ranks);
        let block = blocks.find(|&(_, count)| {
            ranks_so_far += count;
            rank < ranks_so_far
        });
        block.map(|(host, _)| host.as_str())
    }
}

/// The ranks that had answered this one, if it stopped because some rank got no answer.
pub fn gave_up(rank: &Rank) -> Option<&[usize]> {
    rank.job.iter().find_map(|record| match record {
        Record::GaveUp(heard) => Some(heard.as_slice()),
        _ => None,
    })
}
