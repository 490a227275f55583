//! Healthy programs get no error and no warning, and their stack is named.

use crate::app::App;
use crate::support::{Mpi, Report, SYSTEM_PATH, mpidoctor, need};

#[track_caller]
fn assert_healthy(report: &Report) {
    report.assert_quiet();
    assert!(
        report.live_ranks() == Some(2),
        "expected two ranks\n{report}"
    );
    assert!(
        report.json["verdict"] == "pass",
        "expected a pass\n{report}"
    );
}

fn hello_is_healthy(mpi: Mpi, stack: &[&str]) {
    let app = App::build(mpi, "hello app");
    app.launch()
        .run()
        .assert_success()
        .assert_prints("rank 1 of 2");
    // mpidoctor gets Open MPI past its refusal of root by itself.
    assert_healthy(&app.check().env_remove("OMPI_ALLOW_RUN_AS_ROOT").report());

    let text = app.check().arg("--static").run();
    for part in stack {
        text.assert_success().assert_prints(part);
    }
}

macro_rules! hello_tests {
    ($($test:ident: $mpi:ident, $stack:expr;)*) => {$(
        #[test]
        fn $test() {
            hello_is_healthy(Mpi::$mpi, &$stack);
        }
    )*};
}

hello_tests! {
    hello_on_debian_openmpi: DebianOpenMpi, ["Open MPI 4.1.4"];
    hello_on_debian_mpich: DebianMpich, ["MPICH 4.0.2", "UCX 1.13.1"];
    hello_on_openmpi_3_1: OpenMpi31, ["Open MPI 3.1.3"];
    hello_on_openmpi_4_0: OpenMpi40, ["Open MPI 4.0.5"];
    hello_on_openmpi_4_1: OpenMpi41, ["Open MPI 4.1.6"];
    hello_on_openmpi_5_0: OpenMpi50, ["Open MPI 5.0.8", "UCX 1."];
    hello_on_mpich_4_3: Mpich43, ["MPICH 4.3.2"];
    hello_on_mpich_5_0: Mpich50, ["MPICH 5.0.2"];
    hello_on_mvapich_4_1: Mvapich41, ["MVAPICH 4.1"];
    hello_on_intel_2021: Intel2021, ["Intel MPI 2021.17"];
    hello_on_the_standard_abi: StandardAbi, ["MPICH 5.0.2"];
}

#[test]
fn debian_lammps() {
    assert_healthy(&mpidoctor().arg("check").arg(need("/usr/bin/lmp")).report());
}

#[test]
fn debian_gromacs_by_its_name_on_path() {
    need("/usr/bin/gmx_mpi");
    assert_healthy(&mpidoctor().args(["check", "gmx_mpi"]).report());
}

#[test]
fn debian_mpich_where_plain_mpirun_is_open_mpis() {
    let report = App::build(Mpi::DebianMpich, "hello app")
        .check()
        .env("PATH", SYSTEM_PATH)
        .report();
    assert!(
        report.live_ranks() == Some(2),
        "expected two ranks under mpirun.mpich\n{report}"
    );
    let finding = report
        .find("mpirun-from-other-mpi")
        .unwrap_or_else(|| panic!("expected a finding\n{report}"));
    assert!(
        format!("{finding:?}").contains("mpirun.mpich"),
        "expected the right launcher\n{report}"
    );
}

#[test]
fn an_mpi_that_is_not_on_path_is_tested_with_its_own_launcher() {
    let app = App::build(
        Mpi::OpenMpi40,
        "hello app; mkdir bin; ln -s /usr/bin/ssh bin",
    );
    assert_healthy(&app.check().env("PATH", app.folder.join("bin")).report());
}

#[test]
fn a_stripped_program_in_a_folder_with_an_odd_name() {
    let script = r#"odd=$'my \xff jobs'
        library "$odd/libx.so" "$(code 'int x;')"; hello "$odd/app" "$odd/libx.so" "$(runpath '$ORIGIN')"
        strip "$odd/app"; ln -s "$odd/app" app"#;
    assert_healthy(&App::build(Mpi::DebianMpich, script).check().report());
}

#[test]
fn libraries_that_need_each_other() {
    let script = "library liba.so $(code 'int a;'); library libb.so $(code 'int b;') liba.so
        library liba.so $(code 'int a;') libb.so; hello app liba.so $(rpath $PWD)";
    assert_healthy(&App::build(Mpi::DebianMpich, script).check().report());
}

#[test]
fn a_library_that_imports_from_the_program() {
    let script = "library libx.so $(code 'extern int table[]; int *first = table;')
        hello app $(code 'int table[9];') libx.so $(runpath $PWD)";
    let app = App::build(Mpi::DebianMpich, script);
    app.launch().run().assert_success();
    assert_healthy(&app.check().report());
}

#[test]
fn a_shared_library_as_the_target() {
    let app = App::build(
        Mpi::DebianMpich,
        "mpi_library libio.so $FIXTURES/programs/io.c",
    );
    assert_healthy(&app.check_command().arg("./libio.so").report());
}

#[test]
fn without_a_launcher_one_rank_is_tested_and_the_report_says_so() {
    let script = "mkdir -p own/lib; cp -L /usr/lib/x86_64-linux-gnu/libmpich.so.12 own/lib; hello app $(runpath $PWD/own/lib)";
    let app = App::build(Mpi::DebianMpich, script);
    let check = app.check().env("PATH", "/nonexistent");
    let report = check.clone().report();
    assert!(
        report.assert_quiet().live_ranks() == Some(1),
        "expected one rank\n{report}"
    );
    check
        .run()
        .assert_prints("launcher")
        .assert_prints("1 rank");
}

#[test]
fn programs_without_mpi_are_told_so() {
    let script = "main=$(code 'int main(void) { return 0; }'); plain_cc app $main; plain_cc static $main -static";
    let app = App::build(Mpi::DebianMpich, script);
    for program in ["./app", "./static"] {
        let check = app.check_command().arg(program);
        let report = check.clone().report();
        assert!(
            report.assert_quiet().json["live"].is_null(),
            "expected no live test\n{report}"
        );
        let text = check.run();
        assert!(
            text.prints("no MPI") || text.prints("not use MPI"),
            "expected word of it\n{text}"
        );
    }
}

#[test]
fn a_statically_linked_mpi_is_not_checked_live() {
    let script = "plain_cc app $FIXTURES/programs/hello.c $MPI_INCLUDE_debian_mpich -l:libmpich.a \
        -lhwloc -lucp -lucs -lm -Wl,--unresolved-symbols=ignore-all";
    let report = App::build(Mpi::DebianMpich, script).check().report();
    assert!(
        report.assert_quiet().json["live"].is_null(),
        "expected no live test\n{report}"
    );
    assert!(
        report.not_checked().concat().contains("static"),
        "expected the reason\n{report}"
    );
}

#[test]
fn main_never_runs_and_under_static_nothing_does() {
    let script = r#"mark() { code "int creat(const char *, int); $1 { return creat(\"$PWD/$2\", 0644) < 0; }"; }
        library libx.so $(mark '__attribute__((constructor)) static int start(void)' library-ran)
        mpi_cc app $(mark 'int main(void)' main-ran) libx.so $(runpath $PWD)"#;
    let app = App::build(Mpi::DebianMpich, script);
    let ran = |name| app.folder.join(name).exists();

    let report = app.check().arg("--static").report();
    assert!(report.assert_quiet().json["live"].is_null() && !ran("library-ran"));
    assert!(
        report.not_checked().concat().contains("--static"),
        "expected the reason\n{report}"
    );

    assert_healthy(&app.check().report());
    assert!(ran("library-ran") && !ran("main-ran"));
    app.launch().run();
    assert!(ran("main-ran"));
}
