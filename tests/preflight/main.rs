//! `mpidoctor preflight`, on real launchers and a real Slurm.

mod cluster;
mod gpu;
mod inside;
mod launch_line;
mod links;
mod odd_node;
mod placement;
#[path = "../support/mod.rs"]
mod support;
mod sysfs;
mod transport;
