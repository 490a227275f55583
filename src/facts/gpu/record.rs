//! What a worker reports of its GPUs and of GPU memory sent through MPI.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Architecture, Driver, Node};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// CUDA did not start. The code is cuInit's.
    NoCuda {
        code: Option<u32>,
        why: String,
    },
    /// Sent by every rank before MPI_Init.
    Seat(Seat),
    /// Sent by the first rank of each host.
    Node {
        node: Node,
        /// The GPUs that the job may use there, whatever CUDA_VISIBLE_DEVICES says.
        usable_gpus: Option<usize>,
    },
    /// The MPI's answer to its query for CUDA support.
    Claim(bool),
    /// The steps that this launch will take.
    Planned(Vec<Step>),
    /// A step that began and never ended is where the launch crashed or hung.
    Began(Step),
    Ended(Step),
    /// Sent by the rank that met it.
    Trouble(Step, Trouble),
    /// The quickest of a cell's messages.
    Took(Cell, f64),
    Strided(Strided),
    Bandwidth(Bandwidth),
}

/// One rank's view of the GPUs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Seat {
    pub driver: Driver,
    pub local_rank: usize,
    /// The GPUs that it can see, in CUDA's order.
    pub devices: Vec<Device>,
    /// The error code with which its GPU refused a context.
    pub refused: Option<u32>,
    /// Pairs of its devices that have no peer access.
    pub pairs_without_peer_access: usize,
    /// An MPS daemon serves it, so ranks can share a GPU in exclusive mode.
    pub has_mps: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Device {
    /// The start of its UUID, which tells MIG instances apart as well.
    pub uuid: String,
    /// `0000:41:00.0`.
    pub pci: String,
    pub name: String,
    pub architecture: Architecture,
    pub is_exclusive: bool,
    pub numa_node: Option<u32>,
    /// Whether the rank may run on any core of the GPU's NUMA node.
    pub is_near_cores: Option<bool>,
    /// The rate of its PCIe link in one direction, in GB/s.
    pub pcie_rate: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Cell(Cell),
    Strided,
    Bandwidth(Span),
}

/// One entry of the table of transfers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "CellTuple", into = "CellTuple")]
pub struct Cell {
    pub memory: Memory,
    pub span: Span,
    pub size: Size,
    pub pattern: Pattern,
}

/// Keeps a plan of twenty cells short.
type CellTuple = (Memory, Span, Size, Pattern);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Memory {
    /// cudaMalloc.
    Plain,
    /// cudaMallocAsync.
    Pool,
    Managed,
}

impl Memory {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Pool, Self::Managed];
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    OneNode,
    AcrossNodes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    Small,
    Large,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Send,
    Allreduce,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    /// The worker could not get or fill its buffer, which says nothing about the MPI.
    NotRun(String),
    Printed(String),
    WrongData,
    /// An MPI call returned this error, and the rank ended the launch.
    Failed(String),
    Hung,
}

/// Seconds for one message of many small blocks, and for the same bytes in one piece.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Strided {
    pub blocks: usize,
    pub block_bytes: usize,
    pub strided: f64,
    pub packed: f64,
    /// The strided message in host memory: the cost of the datatype alone.
    pub on_host: f64,
}

/// Rates between one pair of ranks, in GB/s.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bandwidth {
    pub span: Span,
    /// MPI between device buffers.
    pub device: f64,
    /// MPI between host buffers.
    pub host: f64,
    /// Copied to the host, sent, and copied to the other GPU.
    pub staged: f64,
    /// The driver's own copy out of the other rank's GPU, over NVLink or PCIe.
    pub link: Option<f64>,
    pub is_same_gpu: bool,
    /// A rank waited for a core, so the rates prove nothing.
    pub was_disturbed: bool,
}

impl Size {
    /// Below the eager limits, and above every IPC threshold.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Small => 256,
            Self::Large => 4 << 20,
        }
    }
}

impl Step {
    /// Whether there is no point in `later` once this step has ended a launch.
    pub fn rules_out(self, later: Self) -> bool {
        match (self, later) {
            (Self::Cell(failed), Self::Cell(cell)) => {
                failed == cell
                    || failed
                        == Cell {
                            pattern: Pattern::Send,
                            ..cell
                        }
            }
            (Self::Cell(failed), _) => {
                failed.memory == Memory::Plain && failed.pattern == Pattern::Send
            }
            _ => self == later,
        }
    }
}

impl From<CellTuple> for Cell {
    fn from((memory, span, size, pattern): CellTuple) -> Self {
        Self {
            memory,
            span,
            size,
            pattern,
        }
    }
}

impl From<Cell> for CellTuple {
    fn from(cell: Cell) -> Self {
        (cell.memory, cell.span, cell.size, cell.pattern)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Plain => "plain",
            Self::Pool => "pool",
            Self::Managed => "managed",
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::OneNode => "on one node",
            Self::AcrossNodes => "across nodes",
        })
    }
}

impl Cell {
    /// `4 MiB send`.
    pub fn operation(&self) -> &'static str {
        match (self.size, self.pattern) {
            (Size::Small, Pattern::Send) => "256 B send",
            (Size::Large, Pattern::Send) => "4 MiB send",
            (Size::Small, Pattern::Allreduce) => "256 B allreduce",
            (Size::Large, Pattern::Allreduce) => "4 MiB allreduce",
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "a {} of {} memory {}",
            self.operation(),
            self.memory,
            self.span
        )
    }
}

/// A rank's view of the GPUs, if CUDA started there.
pub fn seat(records: &[Record]) -> Option<&Seat> {
    records.iter().find_map(|record| match record {
        Record::Seat(seat) => Some(seat),
        _ => None,
    })
}

/// The step in which a launch ended, given the records of all its ranks.
pub fn unfinished<'a>(records: impl Iterator<Item = &'a Record>) -> Option<Step> {
    let (mut began, mut ended) = (Vec::new(), Vec::new());
    for record in records {
        match record {
            Record::Began(step) | Record::Trouble(step, _) => began.push(*step),
            Record::Ended(step) => ended.push(*step),
            _ => {}
        }
    }
    began.into_iter().find(|step| !ended.contains(step))
}
