//! GPU memory through real MPIs, over the simulated driver.

use crate::support::{Mpi, Report};
use crate::workshop::Workshop;

const ON: &str = "OMPI_MCA_opal_cuda_support=1";

/// The outcomes of the small and the large send.
fn sends<'a>(report: &'a Report, memory: &str) -> Vec<&'a str> {
    let cells = report.json["gpu"]["transfers"].as_array().unwrap().iter();
    let cells = cells.filter(|cell| cell["memory"] == memory && cell["pattern"] == "send");
    // Whether a working transfer counts as staged depends on timing.
    cells
        .map(|cell| cell["outcome"].as_str().unwrap())
        .map(|outcome| {
            if outcome == "staged" {
                "works"
            } else {
                outcome
            }
        })
        .collect()
}

fn assert_not_checked(report: &Report, reason: &str) {
    assert!(
        report
            .not_checked()
            .iter()
            .any(|entry| entry.contains(reason)),
        "{report}"
    );
}

#[test]
fn one_crash_does_not_hide_the_other_results() {
    let report = Workshop::build(Mpi::DebianMpich, "driver; sender app").report("check ./app");
    assert_eq!(sends(&report, "plain"), ["crashes", "crashes"], "{report}");
    assert_eq!(sends(&report, "pool"), ["crashes", "crashes"]);
    assert_eq!(sends(&report, "managed"), ["works", "works"]);
    assert_eq!(report.json["gpu"]["mpi_claims_support"], false);
    assert_eq!(report.alarms().len(), 1, "{report}");
}

#[test]
fn only_pool_memory_hits_ipc_and_the_stub_does_not_capture_cudarc() {
    let stub = r#"mkdir stubs; cp "$STACKS"/cuda-tools/targets/*/lib/stubs/libcuda.so stubs"#;
    let workshop = Workshop::build(Mpi::OpenMpi41, &format!("driver; sender app; {stub}"));
    let report = workshop.report(&format!("{ON} LD_LIBRARY_PATH=stubs check ./app"));
    assert_eq!(sends(&report, "plain"), ["works", "works"], "{report}");
    assert_eq!(sends(&report, "pool"), ["errors_printed"; 2]);
    assert_eq!(sends(&report, "managed"), ["works", "works"]);
    // This program does not import the pool's allocator.
    report.assert_quiet();
}

#[test]
fn a_pass_on_one_node_cancels_only_that() {
    let workshop = Workshop::build(
        Mpi::OpenMpi50,
        r#"driver; sender app -DPOOL "$(kokkos_pool)""#,
    );
    let line = format!(
        "{ON} LD_LIBRARY_PATH={}/driver check",
        workshop.path().display()
    );
    workshop
        .report(&format!("{line} --static ./app"))
        .assert_finds("pool-memory-in-mpi", "warning");
    let report = workshop.report(&format!("{line} ./app"));
    report
        .assert_quiet()
        .assert_finds("uses-pool-memory", "note");
    assert_not_checked(&report, "GPU transfers across nodes");
}

#[test]
fn a_strided_datatype_costs_one_copy_for_each_block() {
    let workshop = Workshop::build(
        Mpi::OpenMpi41,
        "driver; sender strided -DSTRIDED; sender packed",
    );
    workshop
        .report(&format!("{ON} check --static ./strided"))
        .assert_finds("gpu-strided-datatype", "note");
    workshop
        .report(&format!("{ON} check --static ./packed"))
        .assert_lacks("gpu-strided-datatype");

    // The simulated cost of a copy is a lower bound, which no load on this machine can undercut.
    let report = workshop.report(&format!("{ON} SIM_COPY_US=50 check ./strided"));
    let measured = &report.json["gpu"]["strided"];
    assert!(
        measured["strided"].as_f64().unwrap() > measured["blocks"].as_f64().unwrap() * 50e-6,
        "{report}"
    );
    report
        .assert_finds("gpu-strided-datatype", "warning")
        .assert_mentions("MPI_Type_vector");
}

#[test]
fn a_missing_gpu_driver_or_symbol_is_not_checked() {
    let workshop = Workshop::build(
        Mpi::OpenMpi41,
        r#"driver -DSIM_BEFORE_11_2; sender app; hello driverless "$(kokkos_plain)""#,
    );
    for (line, reason) in [
        ("check ./app", "too old to have cuMemAllocAsync"),
        ("SIM_GPUS=0 check ./app", "no GPU here"),
        ("check ./driverless", "no NVIDIA driver here"),
    ] {
        assert_not_checked(
            workshop.report(&format!("{ON} {line}")).assert_quiet(),
            reason,
        );
    }
    let report = workshop.report(&format!("{ON} SIM_INIT_ERROR=803 check --this-host ./app"));
    report.assert_finds("gpu-driver-mismatch", "error");
}

#[test]
fn the_worker_tells_the_gpu_its_driver_and_its_place() {
    let workshop = Workshop::build(
        Mpi::OpenMpi41,
        r#"driver; sender app "$(kokkos_plain)" "$(device_code sm_80)""#,
    );
    for (gpu, cores) in [("40", "0-1023"), ("41", "1023")] {
        workshop.folder.write(
            format!("sys/bus/pci/devices/0000:{gpu}:00.0/numa_node"),
            "3\n",
        );
        workshop.folder.write(
            format!("sys/bus/pci/devices/0000:{gpu}:00.0/local_cpulist"),
            cores,
        );
    }
    let line = "check --this-host -- mpirun --oversubscribe -n 2 ./app";
    let report = workshop.report(&format!(
        "{ON} MPIDOCTOR_SYSFS_ROOT=sys SIM_SM=90 SIM_PEER=0 {line}"
    ));
    assert_eq!(
        report.assert_finds("no-code-for-gpu", "error").basis,
        "live"
    );
    report.assert_finds("gpu-no-peer-access", "note");
    report
        .assert_finds("gpu-far-away", "note")
        .assert_mentions("Local rank 1 ")
        .assert_mentions("1 of 2 ranks");

    let report = workshop.report(&format!("{ON} {line}"));
    report
        .assert_quiet()
        .assert_lacks("gpu-no-peer-access")
        .assert_lacks("gpu-far-away");
}

#[test]
fn the_fabric_needs_peermem_and_gdrcopy() {
    let workshop = Workshop::build(Mpi::OpenMpi41, "driver; sender app");
    let sys = &workshop.folder;
    sys.write("sys/module/nvidia/version", "535.104.05\n");
    sys.folder("sys/class/infiniband/mlx5_0");
    sys.folder("sys/class/cxi/cxi0");
    let ids = ["peermem-missing", "gdrcopy-missing"];
    let check = format!("{ON} MPIDOCTOR_SYSFS_ROOT=sys check --static --this-host");
    let (any_job, one_node) = (
        format!("{check} ./app"),
        format!("{check} -- srun -N 1 -n 2 ./app"),
    );
    workshop.expect(
        &ids,
        &[
            (&any_job, "warning peermem-missing, note gdrcopy-missing"),
            (&one_node, ""),
        ],
    );
    sys.folder("sys/module/nvidia_peermem");
    sys.folder("sys/module/gdrdrv");
    workshop.expect(&ids, &[(&any_job, "")]);
}
