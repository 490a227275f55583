//! `mpidoctor check` on real programs and real MPIs. The planted faults are in tests/faults.

mod app;
mod bad_input;
mod healthy;
mod leftovers;
#[cfg(feature = "linked-mpi")]
mod linked_worker;
mod mapped;
mod report;
mod root_guard;
#[path = "../support/mod.rs"]
mod support;
