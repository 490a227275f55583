//! Every dynamic program on this machine.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use goblin::elf::header::{EM_X86_64, header64};
use goblin::elf::program_header::{PT_INTERP, program_header64};

use crate::oracle::{agree, libs, predicted, trace, traced};
use crate::support::{Cmd, Mpi, stacks};

/// Whether ld.so will trace this file. A static program would ignore the request and run.
fn is_dynamic_program(path: &Path) -> bool {
    let Ok(metadata) = fs::metadata(path) else {
        return false;
    };
    let mode = metadata.permissions().mode();
    // Becoming another user or group puts the loader in secure mode, where it refuses to trace.
    let changes_id =
        (mode & 0o4000 != 0 && metadata.uid() != 0) || (mode & 0o2000 != 0 && metadata.gid() != 0);
    if !metadata.is_file() || mode & 0o111 == 0 || changes_id {
        return false;
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(4096).read_to_end(&mut start))
        .expect("read a program");
    let Ok(header) = header64::Header::parse(&start) else {
        return false;
    };
    let segments = start.get(header.e_phoff as usize..).unwrap_or_default();
    start.starts_with(b"\x7fELF")
        && header.e_machine == EM_X86_64
        && segments
            .chunks_exact(program_header64::SIZEOF_PHDR)
            .take(header.e_phnum.into())
            .any(|segment| segment[..4] == PT_INTERP.to_le_bytes())
}

fn programs_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries
        .map(|entry| entry.expect("list a folder").path())
        .filter(|path| is_dynamic_program(path))
        .collect()
}

#[track_caller]
fn assert_all_agree(files: &[PathBuf], at_least: usize, real: impl Fn(&Path) -> Cmd) {
    assert!(
        files.len() >= at_least,
        "found only {} files: run scripts/setup-tests",
        files.len()
    );
    let differences: Vec<String> = files
        .iter()
        .filter_map(|file| {
            let real = trace(real(file).on_this_host());
            let model = libs(file).on_this_host().run();
            let difference = agree(&traced(&real), &predicted(&model)).err()?;
            Some(format!("{}: {difference}", file.display()))
        })
        .collect();
    println!("compared {} files", files.len());
    let shown = differences[..differences.len().min(10)].join("\n");
    assert!(
        differences.is_empty(),
        "{} of {} differ:\n{shown}",
        differences.len(),
        files.len()
    );
}

#[test]
fn every_program_in_usr_bin() {
    assert_all_agree(&programs_in("/usr/bin".as_ref()), 300, |program| {
        Cmd::new(program)
    });
}

#[test]
fn every_program_in_the_test_stacks() {
    let prefixes =
        fs::read_dir(stacks()).expect("this test needs the stacks: run scripts/setup-tests");
    let programs: Vec<_> = prefixes
        .flat_map(|prefix| programs_in(&prefix.expect("list the stacks").path().join("bin")))
        .collect();
    assert_all_agree(&programs, 100, |program| Cmd::new(program));
}

#[test]
fn shared_libraries_as_targets() {
    let libraries = Mpi::ALL[2..10]
        .iter()
        .map(|mpi| mpi.prefix().join("lib/libmpi.so"));
    let libraries: Vec<_> = libraries
        .map(|path| path.canonicalize().expect("find libmpi"))
        .collect();
    assert_all_agree(&libraries, 8, |library| {
        Cmd::new("/lib64/ld-linux-x86-64.so.2").arg(library)
    });
}
