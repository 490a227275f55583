//! Ranks that measure together. They agree through plain messages, since the collectives are under test.

use crate::live::mpi::{Buffer, Mpi, Result};

pub struct Group<'a> {
    pub mpi: &'a dyn Mpi,
    /// None for all ranks.
    pair: Option<[usize; 2]>,
    index: usize,
    pub size: usize,
}

impl<'a> Group<'a> {
    pub fn all(mpi: &'a dyn Mpi) -> Self {
        let world = mpi.world();
        Self {
            mpi,
            pair: None,
            index: world.rank,
            size: world.size,
        }
    }

    /// None on a rank that is not one of the two.
    pub fn pair(mpi: &'a dyn Mpi, ranks: [usize; 2]) -> Option<Self> {
        let index = ranks.iter().position(|&rank| rank == mpi.world().rank)?;
        Some(Self {
            mpi,
            pair: Some(ranks),
            index,
            size: 2,
        })
    }

    pub fn leads(&self) -> bool {
        self.index == 0
    }

    /// The other rank of a pair.
    pub fn peer(&self) -> usize {
        self.rank((self.index + 1) % self.size)
    }

    fn rank(&self, index: usize) -> usize {
        self.pair.map_or(index, |ranks| ranks[index])
    }

    /// Merges the members' values along a binomial tree, and gives each the result. `spare` is as long.
    pub fn combine(
        &self,
        values: &mut [f64],
        spare: &mut [f64],
        merge: impl Fn(usize, f64, f64) -> f64,
    ) -> Result<()> {
        let mut step = 1;
        while step < self.size && self.index & step == 0 {
            if self.index + step < self.size {
                self.mpi
                    .receive(Buffer::of(spare), self.rank(self.index + step))?;
                for (at, (own, other)) in values.iter_mut().zip(&*spare).enumerate() {
                    *own = merge(at, *own, *other);
                }
            }
            step *= 2;
        }
        if !self.leads() {
            let parent = self.rank(self.index - step);
            self.mpi.send(Buffer::of(values), parent)?;
            self.mpi.receive(Buffer::of(values), parent)?;
        }
        while step > 1 {
            step /= 2;
            if self.index + step < self.size {
                self.mpi
                    .send(Buffer::of(values), self.rank(self.index + step))?;
            }
        }
        Ok(())
    }

    pub fn most(&self, own: f64) -> Result<f64> {
        let mut values = [own];
        self.combine(&mut values, &mut [0.0], |_, one, other| one.max(other))?;
        Ok(values[0])
    }

    /// A dissemination barrier, which lets all members go at nearly the same moment.
    pub fn synchronize(&self) -> Result<()> {
        let mut step = 1;
        while step < self.size {
            let to = self.rank((self.index + step) % self.size);
            let from = self.rank((self.index + self.size - step) % self.size);
            self.mpi.exchange(
                &[(Buffer::of(&mut [0u8]), from)],
                &[(Buffer::of(&mut [0u8]), to)],
            )?;
            step *= 2;
        }
        Ok(())
    }
}
