//! One cell of the table: several messages from GPU memory, each one verified.

use std::time::Instant;

use super::cuda::{self, Buffer, Cuda};
use super::pairs::Partner;
use super::{Lab, watch};
use crate::facts::gpu::{Cell, Pattern, Record, Step, Trouble};
use crate::live::mpi::Result;

/// The first message only sets up the path between GPUs; MPICH maps a buffer when it sees it again.
const ROUNDS: u32 = 4;

struct Ends {
    cuda: Cuda,
    sent: Buffer,
    received: Buffer,
}

pub fn run(lab: &Lab, cell: Cell) -> Result<()> {
    let partner = lab
        .pairs
        .partner(cell.span)
        .filter(|_| cell.pattern == Pattern::Send);
    let takes_part = partner.is_some() || cell.pattern == Pattern::Allreduce;
    let allocate = |cuda: Cuda| {
        let buffer = || cuda.allocate(cell.memory, cell.size.bytes());
        Ok(Ends {
            cuda,
            sent: buffer()?,
            received: buffer()?,
        })
    };
    let step = Step::Cell(cell);
    let Some(ends) = lab.agree(step, lab.cuda.filter(|_| takes_part).map(allocate))? else {
        return Ok(());
    };
    let (mut trouble, mut quickest) = (None, f64::MAX);
    for round in 1..=ROUNDS {
        // Only the last is captured, because a crash would lose what was printed.
        let capture = (round == ROUNDS).then(watch::Capture::start).flatten();
        let (verdict, seconds) = one_round(lab, cell, &ends, partner, round)?;
        quickest = quickest.min(seconds);
        trouble = trouble.or(match verdict {
            Ok(true) => capture
                .and_then(watch::Capture::first_complaint)
                .map(Trouble::Printed),
            Ok(false) => Some(Trouble::WrongData),
            // The same calls worked on this rank until MPI had the buffers.
            Err(error) => Some(Trouble::Failed(error.to_string())),
        });
    }
    if let Some(trouble) = trouble {
        lab.report(Record::Trouble(step, trouble));
    } else if partner.is_some_and(|partner| partner.leads && partner.is_first_pair) {
        lab.report(Record::Took(cell, quickest));
    }
    Ok(())
}

/// Whether the right bytes arrived, and how long MPI took.
fn one_round(
    lab: &Lab,
    cell: Cell,
    ends: &Ends,
    partner: Option<Partner>,
    round: u32,
) -> Result<(cuda::Result<bool>, f64)> {
    let (size, world) = (cell.size.bytes(), lab.mpi.world());
    let seed = |rank: usize| round * 7 + rank as u32 % 5;
    let (own, expected) = match partner {
        Some(partner) => (
            pattern(size, seed(world.rank)),
            pattern(size, seed(partner.rank)),
        ),
        None => (
            pattern(size, round),
            pattern(size, round * world.size as u32),
        ),
    };
    let written = ends.cuda.write(ends.sent, &own);
    let (sent, received) = (ends.sent.for_mpi(), ends.received.for_mpi());
    let started = Instant::now();
    match partner {
        // Kokkos programs post MPI_Irecv first, as this does.
        Some(partner) => lab
            .mpi
            .exchange(&[(received, partner.rank)], &[(sent, partner.rank)])?,
        None => lab.mpi.sum(sent, received)?,
    }
    let seconds = started.elapsed().as_secs_f64();
    let mut arrived = own;
    let verdict = written.and_then(|()| ends.cuda.read(ends.received, &mut arrived));
    Ok((verdict.map(|()| arrived == expected), seconds))
}

/// 32-bit integers in proportion to `factor`, so that a sum of patterns is a pattern. The period is
/// prime, so that a fragment in the wrong place shows.
fn pattern(bytes: usize, factor: u32) -> Vec<u8> {
    let period: Vec<u8> = (1..=1021u32)
        .flat_map(|index| index.wrapping_mul(factor).to_ne_bytes())
        .collect();
    let mut pattern = period.repeat(bytes.div_ceil(period.len()));
    pattern.truncate(bytes);
    pattern
}
