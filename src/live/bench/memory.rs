//! The two buffers of a rank, on the host or on a GPU, and the pattern that travels between them.

use crate::facts::gpu;
use crate::facts::live::Failure;
use crate::live::gpu::cuda::{self, Cuda};
use crate::live::mpi::{Buffer, Result};
use crate::probe::{launcher, system};

const PAGE: usize = 4096;
/// The pattern repeats after this many integers. A prime, so that no share starts like another.
const PERIOD: usize = 509;

/// A stretch of the pattern: what a rank sends, or the sum of what several do.
pub struct Piece {
    pub weight: i32,
    /// In integers.
    pub start: usize,
}

/// Small enough that the sum over 60,000 ranks fits an integer.
pub fn weight(rank: usize) -> i32 {
    (rank % 61) as i32 + 1
}

impl Piece {
    fn bytes(&self, length: usize) -> Vec<u8> {
        let word = |at: usize| {
            self.weight
                .wrapping_mul(((self.start + at) % PERIOD) as i32 + 1)
                .to_ne_bytes()
        };
        let period: Vec<u8> = (0..PERIOD.min(length.div_ceil(4))).flat_map(word).collect();
        let mut bytes = period.repeat(length.div_ceil(4 * PERIOD));
        bytes.truncate(length);
        bytes
    }
}

/// A GPU whose context is current.
#[derive(Clone, Copy)]
pub struct Device(Cuda);

impl Device {
    /// Ranks of one node take its GPUs in turn, as most programs do.
    pub fn open() -> Result<Self> {
        let cuda = Cuda::load().map_err(gpu_failure)?;
        let local_rank = launcher::place(&system::environment()).and_then(|place| place.local_rank);
        let count = cuda.device_count().map_err(gpu_failure)?.max(1);
        cuda.open(local_rank.unwrap_or(0) as i32 % count)
            .map_err(gpu_failure)?;
        Ok(Self(cuda))
    }
}

fn gpu_failure(error: cuda::Error) -> Failure {
    Failure::Worker(format!("no GPU buffers: {error}"))
}

/// Never freed, since an MPI may keep it registered.
enum Region {
    Host(*mut u8),
    Device(Cuda, cuda::Buffer),
}

pub struct Arena {
    sent: Region,
    received: Region,
    size: usize,
}

impl Arena {
    pub fn new(size: usize, device: Option<Device>, rank: usize) -> Result<Self> {
        let size = size.max(PAGE);
        let allocate = || match device {
            Some(Device(cuda)) => {
                let buffer = cuda
                    .allocate(gpu::Memory::Plain, size)
                    .map_err(gpu_failure)?;
                Ok(Region::Device(cuda, buffer))
            }
            None => {
                let memory = vec![0u8; size + PAGE].leak();
                let padding = memory.as_ptr().align_offset(PAGE);
                Ok(Region::Host(memory[padding..].as_mut_ptr()))
            }
        };
        let arena = Self {
            sent: allocate()?,
            received: allocate()?,
            size,
        };
        arena.write(
            &arena.sent,
            &Piece {
                weight: weight(rank),
                start: 0,
            }
            .bytes(size),
        )?;
        Ok(arena)
    }

    /// The first `bytes` of the buffer to send from, and of the one to receive in.
    pub fn buffers(&self, bytes: usize) -> (Buffer<'_>, Buffer<'_>) {
        let buffer = |region: &Region| {
            let address = match region {
                Region::Host(address) => *address as u64,
                Region::Device(_, buffer) => buffer.for_mpi().address() as u64,
            };
            // SAFETY: each region has `size` bytes and is never freed.
            unsafe { Buffer::at(address, self.size) }.first(bytes)
        };
        (buffer(&self.sent), buffer(&self.received))
    }

    pub fn clear(&self, bytes: usize) -> Result<()> {
        self.write(&self.received, &vec![0; bytes])
    }

    /// Compares what was received with `pieces`, each of `length` bytes.
    pub fn first_wrong_byte(&self, pieces: &[Piece], length: usize) -> Result<Option<usize>> {
        let expected = pieces
            .iter()
            .map(|piece| piece.bytes(length))
            .collect::<Vec<_>>()
            .concat();
        let mut found = vec![0; expected.len().min(self.size)];
        match self.received {
            // SAFETY: the region has `size` bytes, and MPI is done with it.
            Region::Host(address) => unsafe { address.copy_to(found.as_mut_ptr(), found.len()) },
            Region::Device(cuda, buffer) => cuda.read(buffer, &mut found).map_err(gpu_failure)?,
        }
        if found == expected {
            return Ok(None);
        }
        Ok(found
            .iter()
            .zip(&expected)
            .position(|(found, expected)| found != expected))
    }

    fn write(&self, region: &Region, bytes: &[u8]) -> Result<()> {
        match *region {
            // SAFETY: the region has `size` bytes, and MPI is done with it.
            Region::Host(address) => unsafe {
                address.copy_from(bytes.as_ptr(), bytes.len().min(self.size))
            },
            Region::Device(cuda, buffer) => cuda.write(buffer, bytes).map_err(gpu_failure)?,
        }
        Ok(())
    }
}
