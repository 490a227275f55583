//! Measurements of speed, and the experiments made of them.

mod baseline;
mod case;
mod experiment;
mod measurement;
mod placement;
mod record;
mod route;
mod trial;

pub use baseline::Baseline;
pub use case::{Case, Memory, Span, Test, size_words};
pub use experiment::{Change, Experiment, Knob, Pick, Rejected, Tuning, Verdict};
pub use measurement::{Measurement, figure};
pub use placement::{Binding, Order, Seat, Shape};
pub use record::{Control, Record};
pub use route::{Link, Medium, Route};
pub use trial::{StartUp, Stop, Trial, median};
