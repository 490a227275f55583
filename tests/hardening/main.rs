//! mpidoctor where things are broken: poor accounts, damaged input and very large programs.

#[path = "../support/mod.rs"]
mod support;

mod layers;
mod mutation;
mod parsers;
mod prolog;
mod scale;
mod users;

use std::path::PathBuf;

use support::{MPIDOCTOR, Scratch};

/// A copy that any user can run, wherever the checkout is.
fn installed(scratch: &Scratch) -> PathBuf {
    let copy = scratch.folder("bin").join("mpidoctor");
    std::fs::copy(MPIDOCTOR, &copy).unwrap();
    copy
}
