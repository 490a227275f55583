//! The three ABIs: which one a library has, and its handles.

use std::ffi::{c_int, c_void};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

use super::dynamic::{Dynamic, Handles};
use super::symbols::required;
use super::{Mpi, Result};
use crate::facts::live::Failure;
use crate::live::spec::Spec;

const MPICH: Handles<u32> = Handles {
    world: 0x4400_0000,
    byte: 0x4c00_010d,
    int: 0x4c00_0405,
    sum: 0x5800_0003,
    errors_return: 0x5400_0001,
    status_ignore: 1,
};

const STANDARD: Handles<usize> = Handles {
    world: 0x101,
    byte: 0x247,
    int: 0x209,
    sum: 0x21,
    errors_return: 0x143,
    status_ignore: 0,
};

pub fn open(spec: &Spec) -> Result<Box<dyn Mpi>> {
    // SAFETY: running this library's constructors is the worker's purpose.
    let library = unsafe {
        Library::open(
            Some(crate::text::to_os(&spec.mpi_library)),
            RTLD_GLOBAL | RTLD_LAZY,
        )
    };
    let library = library.map_err(|error| {
        let cause = std::error::Error::source(&error)
            .map_or_else(|| error.to_string(), ToString::to_string);
        Failure::Call {
            function: "dlopen".into(),
            message: cause,
        }
    })?;
    // Never closed: unloading Open MPI 5 crashes.
    let library = Box::leak(Box::new(library));

    let (mut major, mut minor) = (0, 0);
    // SAFETY: this is the function's signature, and it may be called before MPI_Init.
    unsafe {
        if let Ok(version) = library
            .get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("MPI_Abi_get_version")
        {
            version(&mut major, &mut minor);
        }
    }
    // SAFETY: only the address is taken.
    let is_open_mpi = unsafe { library.get::<*mut c_void>("ompi_mpi_comm_self") }.is_ok();
    Ok(match (major > 0, is_open_mpi) {
        (true, _) => Box::new(Dynamic::new(STANDARD)?),
        (false, true) => Box::new(Dynamic::new(open_mpi_handles()?)?),
        (false, false) => Box::new(Dynamic::new(MPICH)?),
    })
}

fn open_mpi_handles() -> Result<Handles<usize>> {
    // SAFETY: Open MPI's handles are the addresses of these variables.
    let address = |name| unsafe { required::<*mut c_void>(name) }.map(|address| address as usize);
    Ok(Handles {
        world: address("ompi_mpi_comm_world")?,
        byte: address("ompi_mpi_byte")?,
        int: address("ompi_mpi_int")?,
        sum: address("ompi_mpi_op_sum")?,
        errors_return: address("ompi_mpi_errors_return")?,
        status_ignore: 0,
    })
}
