//! The few MPI calls that the experiments need, on MPI_COMM_WORLD, whatever the ABI.

mod abi;
mod dynamic;
mod symbols;

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::time::Instant;

use crate::facts::live::{Failure, World};
pub use abi::open;
pub use symbols::global_symbol;

pub type Result<T> = std::result::Result<T, Failure>;

/// The most messages in one [`Mpi::exchange`].
pub const MOST_MESSAGES: usize = 256;

/// Memory on the host or on a device. Copies may be given to MPI together, as a benchmark's window does.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    address: *mut c_void,
    bytes: usize,
    memory: PhantomData<&'a Cell<u8>>,
}

/// A buffer and the rank that it goes to or comes from.
pub type Message<'a> = (Buffer<'a>, usize);

/// `count` blocks of `block` bytes, `stride` bytes apart: an MPI_Type_vector.
#[derive(Debug, Clone, Copy)]
pub struct Strides {
    pub count: usize,
    pub block: usize,
    pub stride: usize,
}

/// Each rank's share of a buffer in 32-bit integers, and where it starts. The shares must be equal and in order.
#[derive(Clone, Copy)]
pub struct Shares<'a> {
    pub counts: &'a [i32],
    pub offsets: &'a [i32],
}

/// The collectives that only the benchmark calls. They move 32-bit integers, sum them, and have root 0.
#[derive(Clone, Copy)]
pub enum Collective<'a> {
    Reduce,
    Scan,
    Gather,
    Scatter,
    Allgatherv(Shares<'a>),
    Alltoallv(Shares<'a>),
    ReduceScatter(Shares<'a>),
}

/// Numbers of which every bit pattern is valid.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u64 {}
impl Plain for f64 {}

impl<'a> Buffer<'a> {
    pub fn of<T: Plain>(memory: &'a mut [T]) -> Self {
        Self {
            address: memory.as_mut_ptr().cast(),
            bytes: size_of_val(memory),
            memory: PhantomData,
        }
    }

    /// # Safety
    /// `address` must be an allocation of at least `bytes` that outlives the buffer.
    pub unsafe fn at(address: u64, bytes: usize) -> Self {
        Self {
            address: address as *mut c_void,
            bytes,
            memory: PhantomData,
        }
    }

    /// Its first `bytes`, or all of it if it is shorter.
    pub fn first(self, bytes: usize) -> Self {
        Self {
            bytes: bytes.min(self.bytes),
            ..self
        }
    }

    pub fn address(self) -> *mut c_void {
        self.address
    }

    pub fn bytes(self) -> usize {
        self.bytes
    }
}

impl Strides {
    /// The bytes from the first block's start to the last one's end.
    pub fn span(self) -> usize {
        self.count.saturating_sub(1) * self.stride + self.block
    }
}

/// No call allocates unless it fails, so they can be timed. Sizes that do not fit a buffer panic.
pub trait Mpi {
    /// May be called before `init`.
    fn library_version(&self) -> String;
    fn init(&mut self) -> Result<()>;
    fn finalize(&self) -> Result<()>;
    fn world(&self) -> World;

    fn send(&self, buffer: Buffer, to: usize) -> Result<()>;
    fn receive(&self, buffer: Buffer, from: usize) -> Result<()>;
    fn send_strided(&self, buffer: Buffer, strides: Strides, to: usize) -> Result<()>;
    fn receive_strided(&self, buffer: Buffer, strides: Strides, from: usize) -> Result<()>;

    /// Starts all the receives and sends, and waits for them until `deadline`. False if they did not end.
    ///
    /// # Safety
    /// After `false` MPI still holds the buffers: they must never be freed, and MPI_Finalize may hang.
    unsafe fn exchange_until(
        &self,
        receives: &[Message],
        sends: &[Message],
        deadline: Option<Instant>,
    ) -> Result<bool>;

    /// Starts all the receives and sends, and waits for them.
    fn exchange(&self, receives: &[Message], sends: &[Message]) -> Result<()> {
        // SAFETY: without a deadline it returns only when MPI is done with the buffers, or has failed. After a failure
        // the standard promises nothing, which is why MPI runs only in the worker.
        unsafe { self.exchange_until(receives, sends, None) }.map(drop)
    }

    fn barrier(&self) -> Result<()>;
    fn broadcast(&self, buffer: Buffer, root: usize) -> Result<()>;
    /// MPI_Allreduce of 32-bit integers with MPI_SUM.
    fn sum(&self, own: Buffer, sums: Buffer) -> Result<()>;
    /// `all` has room for `own` from every rank.
    fn allgather(&self, own: Buffer, all: Buffer) -> Result<()>;
    /// Both buffers hold an equal share for every rank.
    fn alltoall(&self, sent: Buffer, received: Buffer) -> Result<()>;

    /// A buffer holds one share, or an equal one for every rank, as the collective needs.
    fn collective(&self, _kind: Collective, _sent: Buffer, _received: Buffer) -> Result<()> {
        Err(Failure::Worker(
            "this worker lacks the rarer collectives".into(),
        ))
    }
}
