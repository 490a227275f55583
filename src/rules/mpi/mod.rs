//! The MPI itself: what it is, what is mixed into it, and how its live test went.

pub mod live;
mod middleware;
mod mixing;
mod overview;
mod tools;

use crate::diagnosis::Diagnosis;
use crate::facts::Facts;

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    overview::describe(facts, out);
    mixing::judge(facts, out);
    middleware::judge(facts, out);
    tools::judge(facts, out);
    live::judge(facts, out);
}
