//! The basic test: a small and a large message round a ring, and a collective, all verified.

use super::event::Reporter;
use super::mpi::{Buffer, Mpi, Result};
use crate::facts::live::{Failure, Stage};

const SMALL: usize = 64;
/// Above every eager limit, so that single-copy and rendezvous paths are taken.
pub const LARGE: usize = 4 << 20;

/// Odd, so that a misplaced page shows.
const PERIOD: usize = 4099;

pub fn run(mpi: &dyn Mpi, large: usize, reporter: &Reporter) -> Result<()> {
    reporter.stage(Stage::SmallMessage);
    pass_round(mpi, SMALL)?;
    reporter.stage(Stage::LargeMessage);
    pass_round(mpi, large)?;

    reporter.stage(Stage::Collective);
    let world = mpi.world();
    let share = |rank: usize| (rank % 1000) as i32 + 1;
    let (mut own, mut sum) = ([share(world.rank)], [0]);
    mpi.sum(Buffer::of(&mut own), Buffer::of(&mut sum))?;
    let expected: i32 = (0..world.size).map(share).sum();
    if sum[0] != expected {
        return Err(Failure::WrongData(format!(
            "MPI_Allreduce gave {}, not {expected}",
            sum[0]
        )));
    }
    Ok(())
}

fn pass_round(mpi: &dyn Mpi, bytes: usize) -> Result<()> {
    let world = mpi.world();
    let (next, previous) = (
        (world.rank + 1) % world.size,
        (world.rank + world.size - 1) % world.size,
    );
    let (mut sent, mut received) = (pattern(world.rank, bytes), vec![0; bytes]);
    // Blocking calls first, as most programs make them; a rank cannot do that with itself.
    if world.size == 1 {
        mpi.exchange(
            &[(Buffer::of(&mut received), 0)],
            &[(Buffer::of(&mut sent), 0)],
        )?;
    } else if world.rank.is_multiple_of(2) {
        mpi.send(Buffer::of(&mut sent), next)?;
        mpi.receive(Buffer::of(&mut received), previous)?;
    } else {
        mpi.receive(Buffer::of(&mut received), previous)?;
        mpi.send(Buffer::of(&mut sent), next)?;
    }
    verify(&received, previous)
}

/// Bytes that differ by sender.
pub fn pattern(sender: usize, bytes: usize) -> Vec<u8> {
    let period: Vec<_> = (0..PERIOD.min(bytes.max(1)))
        .map(|at| (((at + sender) * 2_654_435_761) >> 13) as u8 | 1)
        .collect();
    let mut pattern = period.repeat(bytes.div_ceil(period.len()));
    pattern.truncate(bytes);
    pattern
}

pub fn verify(received: &[u8], sender: usize) -> Result<()> {
    let period = pattern(sender, PERIOD);
    if received.chunks(PERIOD).all(|part| period.starts_with(part)) {
        return Ok(());
    }
    let wrong = received
        .iter()
        .zip(period.iter().cycle())
        .filter(|(got, sent)| got != sent)
        .count();
    Err(Failure::WrongData(format!(
        "{wrong} of {} bytes from rank {sender} differ from what it sent",
        received.len()
    )))
}
