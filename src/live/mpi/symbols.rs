//! The MPI's functions, looked up in the global scope. `H` is the type of a handle.

use std::ffi::{c_int, c_void};

use libloading::os::unix::Library;

use super::Result;
use crate::facts::live::Failure;

type Address = *mut c_void;
type Numbers = *const c_int;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case, reason = "the names of the MPI standard")]
        pub struct Functions<H> {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl<H> Functions<H> {
            pub fn find() -> Result<Self> {
                // SAFETY: the signatures are those of the MPI standard.
                unsafe { Ok(Self { $($name: required(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    MPI_Get_library_version(*mut u8, *mut c_int);
    MPI_Error_string(c_int, *mut u8, *mut c_int);
    MPI_Init(Address, Address);
    MPI_Finalize();
    MPI_Comm_set_errhandler(H, H);
    MPI_Comm_rank(H, *mut c_int);
    MPI_Comm_size(H, *mut c_int);
    MPI_Send(Address, c_int, H, c_int, c_int, H);
    MPI_Recv(Address, c_int, H, c_int, c_int, H, usize);
    MPI_Isend(Address, c_int, H, c_int, c_int, H, *mut H);
    MPI_Irecv(Address, c_int, H, c_int, c_int, H, *mut H);
    MPI_Waitall(c_int, *mut H, usize);
    MPI_Testall(c_int, *mut H, *mut c_int, usize);
    MPI_Type_vector(c_int, c_int, c_int, H, *mut H);
    MPI_Type_commit(*mut H);
    MPI_Type_free(*mut H);
    MPI_Barrier(H);
    MPI_Bcast(Address, c_int, H, c_int, H);
    MPI_Allreduce(Address, Address, c_int, H, H, H);
    MPI_Allgather(Address, c_int, H, Address, c_int, H, H);
    MPI_Alltoall(Address, c_int, H, Address, c_int, H, H);
    MPI_Reduce(Address, Address, c_int, H, H, c_int, H);
    MPI_Scan(Address, Address, c_int, H, H, H);
    MPI_Gather(Address, c_int, H, Address, c_int, H, c_int, H);
    MPI_Scatter(Address, c_int, H, Address, c_int, H, c_int, H);
    MPI_Allgatherv(Address, c_int, H, Address, Numbers, Numbers, H, H);
    MPI_Alltoallv(Address, Numbers, Numbers, H, Address, Numbers, Numbers, H, H);
    MPI_Reduce_scatter(Address, Address, Numbers, H, H, H);
}

/// The definition that the program's own calls would reach, a profiler's or a second MPI's included.
///
/// # Safety
/// `T` must be the symbol's type, as a pointer.
pub unsafe fn global_symbol<T: Copy>(name: &str) -> Option<T> {
    // SAFETY: the caller names the type, and no library is ever closed.
    unsafe { Library::this().get::<T>(name) }
        .ok()
        .map(|symbol| *symbol)
}

/// # Safety
/// As for [`global_symbol`].
pub(super) unsafe fn required<T: Copy>(name: &str) -> Result<T> {
    // SAFETY: passed on to the caller.
    unsafe { global_symbol(name) }
        .ok_or_else(|| Failure::Worker(format!("the MPI library has no {name}")))
}
