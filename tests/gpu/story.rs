//! A Kokkos that allocates from a pool, against each MPI, from files alone.

use crate::support::{Mpi, mpidoctor, stack};
use crate::workshop::Workshop;

const POOL: &[&str] = &["pool-memory-in-mpi", "uses-pool-memory"];
const ERROR: &str = "error pool-memory-in-mpi";
const NOTE: &str = "note uses-pool-memory";

#[test]
fn real_lammps_on_cray_mpich_is_told_the_cmake_switch() {
    let workshop = Workshop::build(
        None,
        "cray_program unused; cp cray/lib/libmpi_gnu_123.so.12 cray/lib/libmpi.so.12",
    );
    let cray = workshop.path().join("cray/lib");
    let check = |arguments: &str| {
        mpidoctor()
            .env("LD_LIBRARY_PATH", &cray)
            .env("LD_PRELOAD", cray.join("libmpi_gtl_cuda.so.0"))
            .env("MPICH_GPU_SUPPORT_ENABLED", "1")
            .args(["check", "--static", "--", "srun", "-N", "2", "-n", "8"])
            .arg(stack("cuda-lammps-2024").join("bin/lmp"))
            .args(arguments.split(' '))
            .report()
    };
    let report = check("-k on g 4 -sf kk -in in.lj");
    let finding = report.assert_finds("pool-memory-in-mpi", "error");
    finding
        .assert_mentions("Cray MPICH 8.1.28")
        .assert_mentions("cxil_map: write error");
    assert!(
        finding.fixes[0]["text"]
            .as_str()
            .unwrap()
            .contains("-DKokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC=OFF")
    );
    report.output.assert_lacks("UCX");

    check("-k on g 4 -sf kk -pk kokkos gpu/aware off -in in.lj").assert_lacks("pool-memory-in-mpi");
}

#[test]
fn on_a_cray_the_program_and_its_switches_decide() {
    let workshop = Workshop::build(
        None,
        r#"gtl=cray/lib/libmpi_gtl_cuda.so.0
        cray_program kokkos "$(kokkos_pool)" $gtl
        cray_program rebuilt "$(kokkos_plain)" $gtl
        cray_program lmp "$(kokkos_pool)" "$(lammps MPICH_GPU_SUPPORT_ENABLED)" $gtl
        echo 'package kokkos neigh half gpu/aware off # slow' >in.staged
        printf '#!/bin/bash\n#SBATCH -N 2\nsrun -n 8 ./lmp -k on g 4\n' >unset.sbatch"#,
    );
    workshop.expect(
        POOL,
        &[
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static ./kokkos", ERROR),
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static ./rebuilt", ""),
            // On a login node the job script has yet to set the switch.
            ("check --static ./lmp", ERROR),
            ("check --static unset.sbatch", NOTE),
            ("MPICH_GPU_SUPPORT_ENABLED=0 check --static ./lmp", NOTE),
            ("check --static -- srun -n 1 ./lmp -k on g 1", NOTE),
            (
                "check --static -- srun -n 8 ./lmp -k on g 4 -in in.staged",
                NOTE,
            ),
            (
                "check --static -- srun -n 8 ./lmp -in in.lj",
                "warning pool-memory-in-mpi",
            ),
            // Turning IPC off does nothing for messages between nodes.
            (
                "MPICH_GPU_IPC_ENABLED=0 check --static -- srun -N 2 -n 8 ./lmp -k on g 4",
                ERROR,
            ),
        ],
    );
}

#[test]
fn cray_mpich_needs_both_its_gtl_and_its_switch() {
    let workshop = Workshop::build(
        None,
        r#"cray_program cpu
        cray_program bare "$(kokkos_plain)"
        cray_program linked "$(kokkos_plain)" cray/lib/libmpi_gtl_cuda.so.0
        cray_program cpu-linked cray/lib/libmpi_gtl_cuda.so.0"#,
    );
    workshop.expect(
        &["cray-gtl-missing", "cray-gpu-support-off", "gpu-isolation-breaks-ipc"],
        &[
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static ./bare", "error cray-gtl-missing"),
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static ./cpu", "error cray-gtl-missing"),
            ("check --static ./bare", "warning cray-gtl-missing"),
            ("check --static ./linked", "warning cray-gpu-support-off"),
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static ./linked", ""),
            ("check --static ./cpu", ""),
            ("check --static ./cpu-linked", ""),
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static -- srun -n 4 --gpus-per-task=1 ./linked", "warning gpu-isolation-breaks-ipc"),
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static -- srun -n 4 --gpus-per-task=1 --gpu-bind=none ./linked", ""),
            ("MPICH_GPU_SUPPORT_ENABLED=1 check --static -- srun -N 4 -n 4 --gpus-per-task=1 ./linked", ""),
        ],
    );
}

#[test]
fn ucx_takes_pool_memory_from_1_14_on() {
    const UCX: &str = "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any OMPI_MCA_opal_cuda_support=1";
    let new = Workshop::build(Mpi::OpenMpi50, r#"hello app "$(kokkos_pool)""#);
    new.expect(POOL, &[(&format!("{UCX} check --static ./app"), NOTE)]);
    new.command(&format!("{UCX} check --static ./app"))
        .run()
        .assert_success();

    let old = Workshop::build(Mpi::OpenMpi41, r#"hello app "$(kokkos_pool)""#);
    let path = stack("ucx-1.9").join("lib");
    let report = old.report(&format!(
        "{UCX} LD_LIBRARY_PATH={} check --static ./app",
        path.display()
    ));
    report
        .assert_finds("pool-memory-in-mpi", "error")
        .assert_mentions("UCX 1.9");
}

#[test]
fn markers_and_file_names_give_the_kokkos_version() {
    let workshop = Workshop::build(
        None,
        r#"main=$(code 'int main(void) { return 0; }')
        plain_cc old "$main" "$(texts 'cudaFreeAsync(arg_alloc_ptr, 0)')"
        plain_cc 4.2 "$main" "$(texts 'cuda_free_async_wrapper(arg_alloc_ptr)')"
        plain_cc opted-in "$main" "$(kokkos_pool device_supports_cuda_malloc_async)"
        library lib/libkokkoscore.so.4.4 "$(kokkos_pool KOKKOS_COMPILER_CLANG)"
        plain_cc lmp "$main" "$(lammps '2 Aug 2023')" lib/libkokkoscore.so.4.4 "$(runpath "$PWD/lib")"
        plain_cc nvcc "$main" "$(kokkos_plain KOKKOS_COMPILER_CLANG KOKKOS_COMPILER_NVCC)""#,
    );
    for (program, versions) in [
        ("old", "3.5 to 4.1"),
        ("4.2", "4.2 in"),
        ("opted-in", "4.5 or later"),
        ("lmp", "4.4 in"),
    ] {
        let report = workshop.report(&format!("check --static ./{program}"));
        report
            .assert_finds("uses-pool-memory", "note")
            .assert_mentions(&format!("Kokkos {versions}"));
    }
    let report = workshop.report("check --static ./lmp");
    report
        .assert_finds("kokkos-untested-version", "note")
        .assert_mentions("comes with Kokkos 3.7.2");
    report.assert_finds("kokkos-clang-device-code", "note");
    workshop
        .report("check --static ./nvcc")
        .assert_lacks("kokkos-clang-device-code");
}

#[test]
fn other_pool_users_are_named_and_amrex_is_not() {
    let workshop = Workshop::build(
        Mpi::OpenMpi41,
        r#"driver; sender app -DPOOL; sender amrex -DPOOL "$(texts amrex use_gpu_aware_mpi)"; hello interpreter
        echo 'using MPI, CUDA' >halo.jl
        echo 'cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)' >halo.py
        echo 'import cupy  # not MemoryAsyncPool' >default.py"#,
    );
    let on = |rest: &str| format!("OMPI_MCA_opal_cuda_support=1 {rest}");
    let warning = "warning pool-memory-in-mpi";
    workshop.expect(
        POOL,
        &[
            (&on("check --static ./app"), warning),
            (&on("check --static ./amrex"), ""),
            (&on("check --static -- mpirun -n 2 ./interpreter halo.jl"), warning),
            (&on("JULIA_CUDA_MEMORY_POOL=none check --static -- mpirun -n 2 ./interpreter halo.jl"), ""),
            (&on("check --static -- mpirun -n 2 ./interpreter halo.py"), warning),
            (&on("check --static -- mpirun -n 2 ./interpreter default.py"), ""),
        ],
    );
}

#[test]
fn lammps_must_be_told_of_all_gpus() {
    let workshop = Workshop::build(None, r#"cray_program lmp "$(kokkos_plain)" "$(lammps)""#);
    workshop.expect(
        &["ranks-share-gpu"],
        &[
            ("check --static -- srun -N 2 -n 8 --gpus-per-node=4 ./lmp -k on g 1", "warning ranks-share-gpu"),
            ("check --static -- srun -N 2 -n 8 --gpus-per-node=4 ./lmp -k on g 4", ""),
            ("check --static -- srun -N 2 -n 8 --gpus-per-node=4 --gpus-per-task=1 ./lmp -k on g 1", ""),
        ],
    );
}
