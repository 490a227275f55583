//! MPI called through function pointers. The ABIs differ only in `H`, the type of a handle, and in its values.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::time::Instant;

use super::symbols::Functions;
use super::{Buffer, Collective, MOST_MESSAGES, Message, Mpi, Result, Strides};
use crate::facts::live::{Failure, World};
use crate::probe::elf::until_nul;
use crate::text;

const TAG: c_int = 0;
/// The longest version or error string of any ABI.
const LONGEST_TEXT: usize = 8192;

pub struct Handles<H> {
    pub world: H,
    pub byte: H,
    pub int: H,
    pub sum: H,
    pub errors_return: H,
    /// MPI_STATUS_IGNORE, and MPI_STATUSES_IGNORE.
    pub status_ignore: usize,
}

pub struct Dynamic<H> {
    functions: Functions<H>,
    handles: Handles<H>,
    world: World,
}

/// Calls a function and turns its error code into a failure.
macro_rules! call {
    ($mpi:ident.$name:ident($($argument:expr),*)) => {{
        // SAFETY: the handles are this ABI's, and every address comes with a size that its `Buffer` vouches for.
        let code = unsafe { ($mpi.functions.$name)($($argument),*) };
        if code == 0 { Ok(()) } else { Err($mpi.failure(stringify!($name), code)) }
    }};
}

fn int(number: usize) -> c_int {
    number.try_into().expect("counts and ranks fit an int")
}

impl<H: Copy + Default> Dynamic<H> {
    pub fn new(handles: Handles<H>) -> Result<Self> {
        Ok(Self {
            functions: Functions::find()?,
            handles,
            world: World { rank: 0, size: 1 },
        })
    }

    #[cold]
    fn failure(&self, function: &str, code: c_int) -> Failure {
        let mut message = vec![0; LONGEST_TEXT + 1];
        // Before MPI_Init has succeeded, asking for the text can end the process.
        if !matches!(function, "MPI_Init" | "MPI_Get_library_version") {
            // SAFETY: the buffer is longer than any ABI's MPI_MAX_ERROR_STRING.
            unsafe { (self.functions.MPI_Error_string)(code, message.as_mut_ptr(), &mut 0) };
        }
        let message =
            Some(text::from_bytes(until_nul(&message))).filter(|message| !message.is_empty());
        Failure::Call {
            function: function.into(),
            message: message.unwrap_or_else(|| format!("error code {code}")),
        }
    }

    fn with_vector(
        &self,
        buffer: Buffer,
        strides: Strides,
        transfer: impl Fn(H) -> Result<()>,
    ) -> Result<()> {
        assert!(strides.span() <= buffer.bytes());
        let (count, block, stride) = (int(strides.count), int(strides.block), int(strides.stride));
        let mut vector = H::default();
        call!(self.MPI_Type_vector(count, block, stride, self.handles.byte, &mut vector))?;
        call!(self.MPI_Type_commit(&mut vector))?;
        transfer(vector)?;
        call!(self.MPI_Type_free(&mut vector))
    }
}

impl<H: Copy + Default> Mpi for Dynamic<H> {
    fn library_version(&self) -> String {
        let mut version = vec![0; LONGEST_TEXT + 1];
        let _ = call!(self.MPI_Get_library_version(version.as_mut_ptr(), &mut 0));
        text::from_bytes(until_nul(&version))
    }

    fn init(&mut self) -> Result<()> {
        let (world, mut rank, mut size) = (self.handles.world, 0, 0);
        call!(self.MPI_Init(null_mut(), null_mut()))?;
        call!(self.MPI_Comm_set_errhandler(world, self.handles.errors_return))?;
        call!(self.MPI_Comm_rank(world, &mut rank))?;
        call!(self.MPI_Comm_size(world, &mut size))?;
        if !(0..size).contains(&rank) {
            return Err(Failure::WrongData(format!(
                "MPI_COMM_WORLD says that this is rank {rank} of {size}"
            )));
        }
        self.world = World {
            rank: rank as usize,
            size: size as usize,
        };
        Ok(())
    }

    fn finalize(&self) -> Result<()> {
        call!(self.MPI_Finalize())
    }

    fn world(&self) -> World {
        self.world
    }

    fn send(&self, buffer: Buffer, to: usize) -> Result<()> {
        let Handles { world, byte, .. } = self.handles;
        call!(self.MPI_Send(
            buffer.address(),
            int(buffer.bytes()),
            byte,
            int(to),
            TAG,
            world
        ))
    }

    fn receive(&self, buffer: Buffer, from: usize) -> Result<()> {
        let Handles {
            world,
            byte,
            status_ignore,
            ..
        } = self.handles;
        call!(self.MPI_Recv(
            buffer.address(),
            int(buffer.bytes()),
            byte,
            int(from),
            TAG,
            world,
            status_ignore
        ))
    }

    fn send_strided(&self, buffer: Buffer, strides: Strides, to: usize) -> Result<()> {
        let world = self.handles.world;
        self.with_vector(buffer, strides, |vector| {
            call!(self.MPI_Send(buffer.address(), 1, vector, int(to), TAG, world))
        })
    }

    fn receive_strided(&self, buffer: Buffer, strides: Strides, from: usize) -> Result<()> {
        let Handles {
            world,
            status_ignore,
            ..
        } = self.handles;
        let receive = |vector| {
            call!(self.MPI_Recv(
                buffer.address(),
                1,
                vector,
                int(from),
                TAG,
                world,
                status_ignore
            ))
        };
        self.with_vector(buffer, strides, receive)
    }

    unsafe fn exchange_until(
        &self,
        receives: &[Message],
        sends: &[Message],
        deadline: Option<Instant>,
    ) -> Result<bool> {
        let Handles {
            world,
            byte,
            status_ignore,
            ..
        } = self.handles;
        let mut requests = [H::default(); MOST_MESSAGES];
        let requests = &mut requests[..receives.len() + sends.len()];
        let (receiving, sending) = requests.split_at_mut(receives.len());
        for (&(buffer, from), request) in receives.iter().zip(receiving) {
            call!(self.MPI_Irecv(
                buffer.address(),
                int(buffer.bytes()),
                byte,
                int(from),
                TAG,
                world,
                request
            ))?;
        }
        for (&(buffer, to), request) in sends.iter().zip(sending) {
            call!(self.MPI_Isend(
                buffer.address(),
                int(buffer.bytes()),
                byte,
                int(to),
                TAG,
                world,
                request
            ))?;
        }
        let (count, requests) = (int(requests.len()), requests.as_mut_ptr());
        let Some(deadline) = deadline else {
            return call!(self.MPI_Waitall(count, requests, status_ignore)).map(|()| true);
        };
        let mut is_done = 0;
        loop {
            call!(self.MPI_Testall(count, requests, &mut is_done, status_ignore))?;
            if is_done != 0 || Instant::now() >= deadline {
                return Ok(is_done != 0);
            }
            // The peer may be waiting for this very core.
            std::thread::yield_now();
        }
    }

    fn barrier(&self) -> Result<()> {
        call!(self.MPI_Barrier(self.handles.world))
    }

    fn broadcast(&self, buffer: Buffer, root: usize) -> Result<()> {
        let Handles { world, byte, .. } = self.handles;
        call!(self.MPI_Bcast(
            buffer.address(),
            int(buffer.bytes()),
            byte,
            int(root),
            world
        ))
    }

    fn sum(&self, own: Buffer, sums: Buffer) -> Result<()> {
        assert!(own.bytes() <= sums.bytes());
        let Handles {
            world,
            int: integer,
            sum,
            ..
        } = self.handles;
        call!(self.MPI_Allreduce(
            own.address(),
            sums.address(),
            int(own.bytes() / 4),
            integer,
            sum,
            world
        ))
    }

    fn allgather(&self, own: Buffer, all: Buffer) -> Result<()> {
        assert!(own.bytes() * self.world.size <= all.bytes());
        let (Handles { world, byte, .. }, share) = (&self.handles, int(own.bytes()));
        call!(self.MPI_Allgather(
            own.address(),
            share,
            *byte,
            all.address(),
            share,
            *byte,
            *world
        ))
    }

    fn alltoall(&self, sent: Buffer, received: Buffer) -> Result<()> {
        assert!(sent.bytes() <= received.bytes());
        let (Handles { world, byte, .. }, share) =
            (&self.handles, int(sent.bytes() / self.world.size));
        call!(self.MPI_Alltoall(
            sent.address(),
            share,
            *byte,
            received.address(),
            share,
            *byte,
            *world
        ))
    }

    fn collective(&self, kind: Collective, sent: Buffer, received: Buffer) -> Result<()> {
        use Collective::*;
        let Handles {
            world,
            int: word,
            sum,
            ..
        } = self.handles;
        let (from, to, ranks) = (sent.address(), received.address(), self.world.size);
        let (shares_sent, shares_received) = match kind {
            Reduce | Scan => (1, 1),
            Gather | Allgatherv(_) => (1, ranks),
            Scatter | ReduceScatter(_) => (ranks, 1),
            Alltoallv(_) => (ranks, ranks),
        };
        let count = int(sent.bytes() / shares_sent / 4);
        assert!(count as usize * 4 * shares_received <= received.bytes());
        let (mut counts, mut offsets) = (std::ptr::null(), std::ptr::null());
        if let Allgatherv(shares) | Alltoallv(shares) | ReduceScatter(shares) = kind {
            // Only the last share is checked, since this call is timed.
            assert!(shares.counts.len() == ranks && shares.offsets.len() == ranks);
            assert!(
                shares.counts[ranks - 1] == count
                    && shares.offsets[ranks - 1] == count * int(ranks - 1)
            );
            (counts, offsets) = (shares.counts.as_ptr(), shares.offsets.as_ptr());
        }
        match kind {
            Reduce => call!(self.MPI_Reduce(from, to, count, word, sum, 0, world)),
            Scan => call!(self.MPI_Scan(from, to, count, word, sum, world)),
            Gather => call!(self.MPI_Gather(from, count, word, to, count, word, 0, world)),
            Scatter => call!(self.MPI_Scatter(from, count, word, to, count, word, 0, world)),
            Allgatherv(_) => {
                call!(self.MPI_Allgatherv(from, count, word, to, counts, offsets, word, world))
            }
            Alltoallv(_) => call!(self.MPI_Alltoallv(
                from, counts, offsets, word, to, counts, offsets, word, world
            )),
            ReduceScatter(_) => call!(self.MPI_Reduce_scatter(from, to, counts, word, sum, world)),
        }
    }
}
