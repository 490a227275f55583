//! Asks the running MPI, through MPI_T, which collective algorithms it has and which are in force.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::facts::bench::Control;
use crate::live::mpi::global_symbol;
use crate::probe::elf::until_nul;
use crate::text;

type Handle = *mut c_void;
type Number = *mut c_int;
type Text = *mut u8;

/// Calls an MPI_T function; None if it is missing or fails. Its handles are pointers in every ABI.
macro_rules! call {
    ($name:ident($($argument:expr => $kind:ty),*)) => {
        // SAFETY: the signature is that of the MPI standard, and each pointer is to a local of the stated size.
        unsafe {
            global_symbol::<unsafe extern "C" fn($($kind),*) -> c_int>(stringify!($name))
                .filter(|function| function($($argument),*) == 0)
        }
    };
}

/// Nothing from an MPI that does not tell.
pub fn read() -> Vec<Control> {
    let mut count = 0;
    if call!(MPI_T_init_thread(0 => c_int, &mut 0 => Number)).is_none() {
        return Vec::new();
    }
    call!(MPI_T_cvar_get_num(&mut count => Number));
    let controls = (0..count).filter_map(control).collect();
    call!(MPI_T_finalize());
    controls
}

fn is_wanted(name: &str) -> bool {
    let ends = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    name.starts_with("coll_") && ends(&["_priority", "_enable"])
        || name.starts_with("coll_tuned_") && ends(&["_algorithm", "_use_dynamic_rules"])
        || name.starts_with("MPIR_CVAR_")
            && ends(&[
                "_INTRA_ALGORITHM",
                "_DEVICE_COLLECTIVE",
                "_DEVICE_COLLECTIVES",
            ])
}

fn control(index: c_int) -> Option<Control> {
    let (mut name, mut description) = ([0u8; 256], [0u8; 8192]);
    let (mut datatype, mut choices): (usize, Handle) = (0, null_mut());
    call!(MPI_T_cvar_get_info(
        index => c_int, name.as_mut_ptr() => Text, &mut 255 => Number, &mut 0 => Number,
        &mut datatype => *mut usize, &mut choices => *mut Handle,
        description.as_mut_ptr() => Text, &mut 8191 => Number, &mut 0 => Number, &mut 0 => Number
    ))?;
    let name = Some(text::from_bytes(until_nul(&name))).filter(|name| is_wanted(name))?;

    let (mut handle, mut length): (Handle, c_int) = (null_mut(), 0);
    call!(MPI_T_cvar_handle_alloc(index => c_int, null_mut() => Handle, &mut handle => *mut Handle, &mut length => Number))?;
    // Zeroed, because a switch fills only its first byte, and long in case the variable is text.
    let mut value = vec![0i32; 4096 + length.max(0) as usize];
    let was_read = call!(MPI_T_cvar_read(handle => Handle, value.as_mut_ptr() => Number));
    call!(MPI_T_cvar_handle_free(&mut handle => *mut Handle));
    was_read?;
    let choices = if name.ends_with("_algorithm") && !choices.is_null() {
        enumerated(choices).unwrap_or_default()
    } else if name.ends_with("_ALGORITHM") {
        described(&text::from_bytes(until_nul(&description)))
    } else {
        Vec::new()
    };
    Some(Control {
        name,
        value: value[0],
        choices,
    })
}

/// Open MPI lists the algorithms as an enumeration.
fn enumerated(choices: Handle) -> Option<Vec<(i32, String)>> {
    let (mut count, mut name) = (0, [0u8; 256]);
    call!(MPI_T_enum_get_info(choices => Handle, &mut count => Number, name.as_mut_ptr() => Text, &mut 255 => Number))?;
    let choice = |index| {
        let mut value = 0;
        call!(MPI_T_enum_get_item(
            choices => Handle, index => c_int, &mut value => Number, name.as_mut_ptr() => Text, &mut 255 => Number
        ))?;
        Some((value, text::from_bytes(until_nul(&name))))
    };
    (0..count).map(choice).collect()
}

/// MPICH lists them in the description, in order, as `name - meaning`. Before 4.1 the line breaks are missing,
/// so each name comes glued to the word before it.
fn described(description: &str) -> Vec<(i32, String)> {
    let mut entries: Vec<_> = description.split(" - ").collect();
    entries.pop();
    let names = entries
        .iter()
        .filter_map(|entry| entry.split_whitespace().next_back());
    (0..).zip(names.map(String::from)).collect()
}
