//! A launch of the probe in the program's place, across a whole job.
//!
//! With a launch line, a [`driver`] runs it and reads the ranks' records from its output. From [`inside`] a
//! launcher there is no driver: the ranks merge their records over MPI. Either way one rank of each node reads
//! the program's files, and shares what it found with the others.

pub mod assemble;
pub mod driver;
pub mod inside;
mod neighbours;
pub mod rank;
pub mod target;
