//! Bad input gets a quick message that names the cause: no panic and no hang.

use std::fs;

use crate::app::App;
use crate::support::{Cmd, MPIDOCTOR, Mpi, Scratch, build_script, mpidoctor};

/// `script` makes `./input`, which both commands must refuse with one of `causes`.
#[track_caller]
fn assert_refused(script: &str, causes: &[&str]) {
    let folder = Scratch::new();
    build_script(None, script)
        .current_dir(&folder)
        .run()
        .assert_success();
    for command in ["check", "libs"] {
        let output = mpidoctor()
            .args([command, "./input"])
            .current_dir(&folder)
            .limit(20)
            .run();
        output
            .assert_status(2)
            .assert_prints("input")
            .assert_lacks("panicked");
        assert!(output.stdout.is_empty(), "expected no report\n{output}");
        assert!(
            causes.iter().any(|cause| output.prints(cause)),
            "expected one of {causes:?}\n{output}"
        );
    }
}

#[test]
fn a_missing_file() {
    assert_refused("true", &["not exist", "No such file", "no such file"]);
    assert_refused(
        "ln -s gone input",
        &["not exist", "No such file", "no such file"],
    );
}

#[test]
fn a_name_that_is_not_on_path() {
    mpidoctor()
        .args(["check", "no-such-solver"])
        .run()
        .assert_status(2)
        .assert_prints("no-such-solver")
        .assert_prints("PATH");
}

#[test]
fn an_empty_file() {
    assert_refused("touch input", &["empty"]);
}

#[test]
fn a_truncated_file() {
    for bytes in [5, 40, 100, 1000, 20000] {
        assert_refused(
            &format!("head -c {bytes} /usr/bin/ls >input"),
            &["truncated", "cut short"],
        );
    }
}

#[test]
fn a_corrupt_file() {
    // The class, and then the place of the program headers.
    for (offset, bytes) in [(4, r"\x09"), (32, r"\xff\xff\xff\xff\xff\xff\xff\x7f")] {
        let script = format!(
            "cp /usr/bin/ls input; printf '{bytes}' | dd of=input bs=1 seek={offset} conv=notrunc"
        );
        assert_refused(&script, &["corrupt", "damaged", "truncated"]);
    }
}

#[test]
fn a_file_that_is_not_elf() {
    assert_refused(
        r"printf '\x89PNG\r\n\x1a\n\0\0\0\rIHDR%099d' 0 >input",
        &["not an ELF"],
    );
}

#[test]
fn an_object_file() {
    assert_refused("gcc -c -o input $(code 'int x;')", &["object"]);
}

#[test]
fn a_folder() {
    assert_refused("mkdir input", &["folder", "directory"]);
}

#[test]
fn a_fifo() {
    assert_refused("mkfifo input", &["FIFO", "pipe"]);
}

#[test]
fn a_device() {
    assert_refused("ln -s /dev/zero input", &["device"]);
}

#[test]
fn a_loop_of_links() {
    assert_refused("ln -s input input", &["symbolic links", "loop"]);
}

#[test]
fn no_damage_to_the_headers_or_the_dynamic_section_panics() {
    let app = App::build(
        Mpi::DebianMpich,
        "plain_cc app $(code 'int main(void) { return 0; }') $(rpath '$ORIGIN')",
    );
    let sound = fs::read(app.folder.join("app")).expect("read the program");
    let elf = goblin::elf::Elf::parse(&sound).expect("parse the program");
    let dynamic = elf
        .program_headers
        .iter()
        .find(|header| header.p_type == goblin::elf::program_header::PT_DYNAMIC);
    let dynamic = dynamic.expect("a dynamic section").file_range();
    // The ELF header, the program headers, and the tables of symbols and versions after them.
    for offset in (16..1400).step_by(12).chain(dynamic.step_by(8)) {
        let mut damaged = sound.clone();
        damaged[offset..offset + 8].fill(0xff);
        app.folder.script("damaged", damaged);
        let output = app
            .check_command()
            .args(["--static", "--no-trials", "./damaged"])
            .limit(20)
            .run();
        assert!(
            output.status <= 2 && !output.prints("panicked"),
            "damaged at {offset}\n{output}"
        );
    }
}

const WITH_LIBRARY: &str =
    "library lib/libx.so $(code 'int x;'); library gone/liby.so $(code 'int y;')
    hello app lib/libx.so gone/liby.so $(runpath $PWD/lib); rm -r gone\n";

#[test]
fn an_unreadable_library_is_a_finding_and_the_rest_of_the_report_still_comes() {
    let app = App::build(
        Mpi::DebianMpich,
        &format!("{WITH_LIBRARY}chmod 600 lib/libx.so; cp {MPIDOCTOR} ."),
    );
    let check = Cmd::new("./mpidoctor")
        .args(["check", "./app"])
        .current_dir(&app.folder)
        .unprivileged();
    let report = check.clone().report();
    report.output.assert_status(1);
    let names = |library, cause: &str| {
        report
            .alarms()
            .iter()
            .any(|finding| finding.mentions(library) && finding.mentions(cause))
    };
    assert!(
        names("libx.so", "ermission") && names("liby.so", ""),
        "expected both libraries\n{report}"
    );
    check.run().assert_prints("MPICH 4.0.2");
}

#[test]
fn a_fifo_or_a_folder_in_a_librarys_place_is_a_finding() {
    for make in ["mkfifo", "mkdir"] {
        let app = App::build(
            Mpi::DebianMpich,
            &format!("{WITH_LIBRARY}rm lib/libx.so; {make} lib/libx.so"),
        );
        let report = app.check().limit(30).report();
        report
            .assert_finds("library-unloadable", "error")
            .assert_mentions("libx.so");
    }
}

#[test]
fn bad_usage() {
    for arguments in [
        &["check"][..],
        &["check", "/usr/bin/true", "--format", "xml"],
        &["check", "/usr/bin/true", "--timeout", "-1"],
        &["check", "/usr/bin/true", "--timeout", "NaN"],
        &["check", "/usr/bin/true", "--fail-on", "never"],
        &["check", "/usr/bin/true", "--ignore", "no-such-check"],
        &["explain", "no-such-check"],
    ] {
        let output = mpidoctor().args(arguments).run();
        assert!(
            output.assert_status(2).stdout.is_empty() && !output.stderr.is_empty(),
            "{output}"
        );
    }
}
