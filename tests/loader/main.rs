//! `mpidoctor libs` against the real ld.so.

mod foreign;
mod installed;
mod oracle;
mod random;
mod rules;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod views;
