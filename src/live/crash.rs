//! Gives a crash or a hang a place: the libraries on the worker's stack.

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;

use super::event::{Event, Reporter};
use crate::facts::live::{Failure, Frame};
use crate::text;

/// Sent to a worker at its deadline.
pub const WHERE_ARE_YOU: Signal = Signal::XCPU;
const FATAL: [c_int; 5] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGABRT,
];
const MOST_FRAMES: usize = 48;

static REPORTER: OnceLock<&'static Reporter> = OnceLock::new();
static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

pub fn report_to(reporter: &'static Reporter) {
    let _ = REPORTER.set(reporter);
    std::panic::set_hook(Box::new(|panic| {
        reporter.send(Event::Failed(Failure::Worker(panic.to_string())))
    }));
    // SAFETY: a zeroed sigaction is valid, and the handler has the signature that these flags ask for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_NODEFER | libc::SA_RESTART;
        for signal in FATAL.into_iter().chain([WHERE_ARE_YOU.as_raw()]) {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        // Rust ignores it; the program would not.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
}

/// Not safe in a signal handler by the book, since it allocates. The process is lost anyway: a
/// second fault ends it with the same signal, and the alarm ends a deadlock.
extern "C" fn on_signal(signal: c_int) {
    extern "C" fn give_up(_: c_int) {
        // SAFETY: may be called in a signal handler.
        unsafe { libc::raise(libc::SIGABRT) };
    }
    let is_fatal = signal != WHERE_ARE_YOU.as_raw();
    if is_fatal {
        // SAFETY: both may be called in a signal handler.
        unsafe {
            libc::signal(libc::SIGALRM, give_up as extern "C" fn(c_int) as usize);
            libc::alarm(2);
        }
    }
    if let Some(reporter) = REPORTER
        .get()
        .filter(|_| !HAS_REPORTED.swap(true, Ordering::SeqCst))
    {
        reporter.send(Event::Frames(foreign_frames()));
    }
    if is_fatal {
        // SAFETY: as above; the default action is back in place.
        unsafe { libc::raise(signal) };
    }
}

fn foreign_frames() -> Vec<Frame> {
    extern "C" fn step(context: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: `state` is the vector below, and `context` comes from the unwinder.
        let (addresses, address) =
            unsafe { (&mut *state.cast::<Vec<usize>>(), _Unwind_GetIP(context)) };
        addresses.push(address);
        c_int::from(addresses.len() == MOST_FRAMES)
    }
    let mut addresses = Vec::<usize>::with_capacity(MOST_FRAMES);
    // SAFETY: the vector outlives the call.
    unsafe { _Unwind_Backtrace(step, (&raw mut addresses).cast()) };

    let own = locate(foreign_frames as fn() -> Vec<Frame> as usize).map(|frame| frame.library);
    let is_own = |frame: &Frame| Some(&frame.library) == own.as_ref();
    let frames = addresses.into_iter().filter_map(locate);
    // After the handler's frames comes the C library's return from the signal.
    let mut frames: Vec<_> = frames
        .skip_while(is_own)
        .skip(1)
        .take_while(|frame| !is_own(frame))
        .collect();
    frames.dedup();
    frames
}

fn locate(address: usize) -> Option<Frame> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: dladdr fills `info` with null or with strings that live as long as their library.
    unsafe {
        libc::dladdr(address as *const c_void, info.as_mut_ptr());
        let info = info.assume_init();
        let string = |start: *const libc::c_char| {
            (!start.is_null()).then(|| text::from_bytes(CStr::from_ptr(start).to_bytes()))
        };
        Some(Frame {
            library: string(info.dli_fname)?.into(),
            symbol: string(info.dli_sname),
        })
    }
}
