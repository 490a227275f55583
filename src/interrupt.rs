//! Ctrl-C and its kin. They end mpidoctor at once, except while it has something to clean up.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::flag;

struct State {
    ends_at_once: Arc<AtomicBool>,
    signal: Arc<AtomicUsize>,
    guards: AtomicUsize,
}

static STATE: LazyLock<State> = LazyLock::new(|| {
    let state = State {
        ends_at_once: Arc::new(true.into()),
        signal: Arc::default(),
        guards: 0.into(),
    };
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT] {
        // Registering fails only for signals that cannot be caught.
        let _ = flag::register_conditional_default(signal, state.ends_at_once.clone());
        let _ = flag::register_usize(signal, state.signal.clone(), signal as usize);
    }
    state
});

/// While one lives, a signal is only recorded: poll [`requested`], clean up and return.
pub struct Deferred(());

pub fn defer() -> Deferred {
    STATE.guards.fetch_add(1, SeqCst);
    STATE.ends_at_once.store(false, SeqCst);
    Deferred(())
}

impl Drop for Deferred {
    fn drop(&mut self) {
        if STATE.guards.fetch_sub(1, SeqCst) == 1 {
            STATE.ends_at_once.store(true, SeqCst);
        }
    }
}

pub fn requested() -> bool {
    signal().is_some()
}

/// The signal that was deferred.
pub fn signal() -> Option<u8> {
    u8::try_from(STATE.signal.load(SeqCst))
        .ok()
        .filter(|&signal| signal != 0)
}
