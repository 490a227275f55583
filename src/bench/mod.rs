//! The driver of `bench` and `tune`: decides what to launch next from what the last launches showed.

mod compare;
mod install;
mod job;
mod lab;
mod measure;

mod progress;
mod stop;
mod tune;

pub use compare::compare;
pub use install::library_of;
pub use job::{Job, Size};
pub use measure::{Choice, measure, read_baseline};
pub use progress::Progress;
pub use stop::explain_stop;
pub use tune::{Search, tune};
