//! A second thread for work that need not wait. Where a process limit forbids one, the work is done in turn.

use std::thread::{Builder, scope};

/// Runs both, at once if that can be done.
pub fn join<A: Send, B>(side: impl Fn() -> A + Sync, main: impl FnOnce() -> B) -> (A, B) {
    scope(|scope| {
        let thread = has_second_cpu().then(|| Builder::new().spawn_scoped(scope, &side).ok());
        let main = main();
        let side = match thread.flatten().map(|thread| thread.join()) {
            Some(Ok(done)) => done,
            Some(Err(panic)) => std::panic::resume_unwind(panic),
            None => side(),
        };
        (side, main)
    })
}

/// Ranks are often bound to one.
fn has_second_cpu() -> bool {
    rustix::thread::sched_getaffinity(None).is_ok_and(|cpus| cpus.count() > 1)
}
