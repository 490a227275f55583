//! Real programs that choose their code by CPU get no alarm, and real builds for one CPU do.

use crate::check_files;
use crate::support::{Scratch, mpidoctor, need, stack};

#[test]
fn programs_that_choose_code_by_cpu_fit_an_old_cpu() {
    let scratch = Scratch::new();
    let script = scratch.write("sum.py", "import numpy\n");
    let programs = [
        vec![need("/usr/bin/lmp")],
        vec![need("/usr/bin/gmx_mpi")],
        vec![stack("gromacs-2026").join("bin/gmx")],
        vec![stack("gromacs-2026").join("bin.SSE2/gmx")],
        vec![stack("python-wheels").join("bin/python"), script.clone()],
        vec![need("/usr/bin/python3"), script],
    ];
    // Debian builds GROMACS for SSE4.1, and NumPy's wheels need x86-64-v2.
    for words in programs {
        let command =
            mpidoctor().args(["check", "--static", "--format", "json", "--cpu", "nehalem"]);
        command
            .args(&words)
            .run()
            .report()
            .assert_quiet()
            .assert_lacks("cpu-too-old");
    }
}

#[test]
fn each_gromacs_build_needs_its_own_cpu() {
    let check = |build: &str, cpu| {
        check_files(stack("gromacs-2026").join(build).join("gmx"))
            .args(["--cpu", cpu])
            .report()
    };
    check("bin.AVX_256", "nehalem")
        .assert_finds("cpu-too-old", "error")
        .assert_mentions("libgromacs");
    check("bin.AVX_256", "sandybridge").assert_quiet();
    check("bin.AVX2_256", "sandybridge")
        .assert_finds("cpu-too-old", "error")
        .assert_mentions("AVX2");
    check("bin.AVX2_256", "haswell").assert_quiet();
}

#[test]
fn deep_finds_the_one_function_that_a_sample_misses() {
    let scratch = Scratch::new();
    // 400 KB of plain functions, with one for AVX-512 among them that main calls only when it has arguments.
    let filler = |range: std::ops::Range<u32>| {
        range
            .map(|n| format!("void f{n}(void) {{ asm(\".fill 400, 1, 0x90\"); }}\n"))
            .collect::<String>()
    };
    let rare = "void rare(void) { asm(\"vpxord %zmm1, %zmm1, %zmm1\"); }\n";
    let main = "int main(int count, char **words) { if (count > 1) rare(); return 0; }\n";
    let source = scratch.write(
        "app.c",
        [&filler(0..500), rare, &filler(500..1000), main].concat(),
    );
    let app = scratch.join("app");
    crate::support::Cmd::new("gcc")
        .arg(source)
        .arg("-o")
        .arg(&app)
        .run()
        .assert_success();

    let check = || check_files(&app).args(["--cpu", "haswell"]);
    check().run().assert_prints("(sampled)");
    check()
        .arg("--deep")
        .report()
        .assert_finds("cpu-too-old", "error")
        .assert_mentions("vpxord in rare");
}

#[test]
fn an_unknown_cpu_is_refused_with_the_known_ones() {
    check_files("/usr/bin/lmp")
        .args(["--cpu", "haswel"])
        .run()
        .assert_status(2)
        .assert_prints("znver4");
}
