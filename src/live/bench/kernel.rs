//! The timed loops, after the method of the OSU benchmarks, and what each must deliver.

use std::time::Instant;

use super::group::Group;
use super::memory::{Arena, Piece, weight};
use crate::facts::bench::{Case, Test};
use crate::facts::live::{Failure, World};
use crate::live::mpi::{Buffer, Collective, Result, Shares};

const WINDOW: usize = 64;
/// On a slow link the window shrinks to last about this long.
const LONGEST_WINDOW_SECONDS: f64 = 0.25;

pub struct Kernel<'a> {
    group: &'a Group<'a>,
    arena: &'a Arena,
    case: Case,
    window: usize,
    /// Each rank's share in integers, and where it starts.
    counts: Vec<i32>,
    offsets: Vec<i32>,
}

/// The bytes that each of a case's two buffers must have.
pub fn room_for(case: Case, ranks: usize) -> usize {
    case.bytes * if case.test.has_shares() { ranks } else { 1 }
}

impl<'a> Kernel<'a> {
    pub fn new(group: &'a Group, arena: &'a Arena, case: Case) -> Self {
        let (ranks, share) = (
            if case.test.has_shares() {
                group.size
            } else {
                0
            },
            (case.bytes / 4) as i32,
        );
        let offsets = (0..ranks as i32).map(|rank| rank * share).collect();
        Self {
            group,
            arena,
            case,
            window: 1,
            counts: vec![share; ranks],
            offsets,
        }
    }

    /// Sets up connections, touches the pages, and fits the window to the link.
    pub fn first_call(&mut self) -> Result<()> {
        self.time(1)?;
        if self.case.test == Test::Bandwidth {
            let one_message = self.group.most(self.time(1)?.min(self.time(1)?))?;
            self.window = ((LONGEST_WINDOW_SECONDS / one_message) as usize).clamp(2, WINDOW);
        }
        Ok(())
    }

    /// This rank's seconds for `count` operations; nothing on the rank of a pair that only answers.
    pub fn time(&self, count: u32) -> Result<f64> {
        if self.case.test.is_collective() {
            return self.time_collective(count);
        }
        let (mpi, peer, leads) = (self.group.mpi, self.group.peer(), self.group.leads());
        let (sent, received) = self.arena.buffers(self.case.bytes);
        let window = [(if leads { sent } else { received }, peer); WINDOW];
        let window = &window[..self.window];
        let mut answer = [0u8; 4];
        let answer = Buffer::of(&mut answer);
        let began = Instant::now();
        for _ in 0..count {
            match (self.case.test, leads) {
                (Test::Latency, true) => {
                    mpi.send(sent, peer)?;
                    mpi.receive(received, peer)?;
                }
                (Test::Latency, false) => {
                    mpi.receive(received, peer)?;
                    mpi.send(sent, peer)?;
                }
                (_, true) => {
                    mpi.exchange(&[], window)?;
                    mpi.receive(answer, peer)?;
                }
                (_, false) => {
                    mpi.exchange(window, &[])?;
                    mpi.send(answer, peer)?;
                }
            }
        }
        Ok(if leads {
            began.elapsed().as_secs_f64()
        } else {
            0.0
        })
    }

    /// The ranks meet before each call, or a broadcast's root would run ahead and time only its sends.
    fn time_collective(&self, count: u32) -> Result<f64> {
        let mpi = self.group.mpi;
        let (sent, received) = self.arena.buffers(room_for(self.case, self.group.size));
        let (own, result) = (sent.first(self.case.bytes), received.first(self.case.bytes));
        let shares = Shares {
            counts: &self.counts,
            offsets: &self.offsets,
        };
        let mut seconds = 0.0;
        for _ in 0..count {
            if self.case.test != Test::Barrier {
                self.group.synchronize()?;
            }
            let began = Instant::now();
            match self.case.test {
                Test::Barrier => mpi.barrier(),
                Test::Bcast => mpi.broadcast(if self.group.leads() { own } else { result }, 0),
                Test::Allreduce => mpi.sum(own, result),
                Test::Allgather => mpi.allgather(own, received),
                Test::Alltoall => mpi.alltoall(sent, received),
                Test::Reduce => mpi.collective(Collective::Reduce, own, result),
                Test::Scan => mpi.collective(Collective::Scan, own, result),
                Test::Gather => mpi.collective(Collective::Gather, own, received),
                Test::Scatter => mpi.collective(Collective::Scatter, sent, result),
                Test::Allgatherv => mpi.collective(Collective::Allgatherv(shares), own, received),
                Test::Alltoallv => mpi.collective(Collective::Alltoallv(shares), sent, received),
                Test::ReduceScatter => {
                    mpi.collective(Collective::ReduceScatter(shares), sent, result)
                }
                Test::Latency | Test::Bandwidth => unreachable!("not a collective"),
            }?;
            seconds += began.elapsed().as_secs_f64();
        }
        Ok(seconds)
    }

    /// The figure for an operation that took so long.
    pub fn value_of(&self, seconds: f64) -> f64 {
        match self.case.test {
            Test::Latency => seconds * 1e6 / 2.0,
            Test::Bandwidth => (self.case.bytes * self.window) as f64 / seconds / 1e6,
            _ => seconds * 1e6,
        }
    }

    /// After this, only the timed loop can have put the right data in place.
    pub fn clear(&self) -> Result<()> {
        self.arena.clear(room_for(self.case, self.group.size))
    }

    pub fn verify(&self) -> Result<()> {
        match self
            .arena
            .first_wrong_byte(&self.expected(), self.case.bytes)?
        {
            Some(at) => Err(Failure::WrongData(format!(
                "{} delivered a wrong byte at offset {at}",
                self.case
            ))),
            None => Ok(()),
        }
    }

    fn expected(&self) -> Vec<Piece> {
        let World { rank, size } = self.group.mpi.world();
        let (leads, own_share) = (self.group.leads(), rank * self.case.bytes / 4);
        let from = |rank, start| Piece {
            weight: weight(rank),
            start,
        };
        let sum_of = |ranks, start| {
            vec![Piece {
                weight: (0..ranks).map(weight).sum(),
                start,
            }]
        };
        match self.case.test {
            Test::Barrier => vec![],
            Test::Bandwidth | Test::Bcast if leads => vec![],
            Test::Reduce | Test::Gather if !leads => vec![],
            Test::Latency | Test::Bandwidth => vec![from(self.group.peer(), 0)],
            Test::Bcast => vec![from(0, 0)],
            Test::Scatter => vec![from(0, own_share)],
            Test::Allreduce | Test::Reduce => sum_of(size, 0),
            Test::Scan => sum_of(rank + 1, 0),
            Test::ReduceScatter => sum_of(size, own_share),
            Test::Gather | Test::Allgather | Test::Allgatherv => {
                (0..size).map(|rank| from(rank, 0)).collect()
            }
            Test::Alltoall | Test::Alltoallv => {
                (0..size).map(|rank| from(rank, own_share)).collect()
            }
        }
    }
}
