//! Makes cudarc use the driver that the MPI uses.
//!
//! cudarc opens `libcuda.so` before `libcuda.so.1`, and the first name is usually the toolkit's stub.
//! The loader answers a name with a loaded library of that soname before it searches, so we load an
//! empty library named `libcuda.so` that needs `libcuda.so.1`.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;

use goblin::elf::dynamic::{
    DT_HASH, DT_NEEDED, DT_NULL, DT_SONAME, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB,
};
use goblin::elf::header::{EM_AARCH64, EM_PPC64, EM_X86_64, ET_DYN};
use goblin::elf::program_header::{PF_R, PF_W, PT_DYNAMIC, PT_GNU_STACK, PT_LOAD};
use rustix::fs::{MemfdFlags, memfd_create};

const NAMES: &[u8] = b"\0libcuda.so\0libcuda.so.1\0";
const DYNAMIC: u64 = 64 + 3 * 56;
const SYMBOLS: u64 = DYNAMIC + 8 * 16;
const HASH: u64 = SYMBOLS + 24;
const STRINGS: u64 = HASH + 16;
const SIZE: u64 = STRINGS + NAMES.len() as u64;

pub fn load() -> Result<(), String> {
    let descriptor = memfd_create("libcuda.so", MemfdFlags::CLOEXEC);
    let mut file = File::from(descriptor.map_err(|error| error.to_string())?);
    file.write_all(&image())
        .map_err(|error| error.to_string())?;
    // SAFETY: the library has no code, and the driver that it needs is loaded already.
    let library =
        unsafe { libloading::Library::new(format!("/proc/self/fd/{}", file.as_raw_fd())) };
    // The descriptor stays open too, so that its path never names another library.
    std::mem::forget((library.map_err(|error| error.to_string())?, file));
    Ok(())
}

fn image() -> Vec<u8> {
    let machine = match std::env::consts::ARCH {
        "aarch64" => EM_AARCH64,
        "powerpc64" => EM_PPC64,
        _ => EM_X86_64,
    };
    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    bytes.extend([ET_DYN, machine, 1, 0].map(u16::to_le_bytes).concat());
    bytes.extend([0, 64, 0].map(u64::to_le_bytes).concat());
    bytes.extend([0, 0, 64, 56, 3, 0, 0, 0].map(u16::to_le_bytes).concat());
    for (kind, at, size, align) in [
        (PT_LOAD, 0, SIZE, 1 << 16),
        (PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        (PT_GNU_STACK, 0, 0, 16),
    ] {
        bytes.extend([kind, PF_R | PF_W].map(u32::to_le_bytes).concat());
        bytes.extend(
            [at, at, at, size, size, align]
                .map(u64::to_le_bytes)
                .concat(),
        );
    }
    let dynamic = [
        [DT_SONAME, 1],
        [DT_NEEDED, 12],
        [DT_STRTAB, STRINGS],
        [DT_STRSZ, NAMES.len() as u64],
        [DT_SYMTAB, SYMBOLS],
        [DT_SYMENT, 24],
        [DT_HASH, HASH],
        [DT_NULL, 0],
    ];
    bytes.extend(
        dynamic
            .as_flattened()
            .iter()
            .flat_map(|word| word.to_le_bytes()),
    );
    // The null symbol, and a hash table with one empty bucket.
    bytes.extend([0; 24]);
    bytes.extend([1, 1, 0, 0].map(u32::to_le_bytes).concat());
    bytes.extend(NAMES);
    bytes
}
