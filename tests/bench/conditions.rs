//! A launch that cannot give true figures is flagged.

use crate::support::{Mpi, bash};
use crate::{alarms, alone, command, glance};

#[test]
fn tcp_inside_a_node_is_seen_on_each_family() {
    let _turn = alone();
    for (mpi, name, value) in [
        (Mpi::OpenMpi50, "OMPI_MCA_btl", "tcp,self"),
        (Mpi::DebianMpich, "UCX_TLS", "tcp,self"),
    ] {
        let bench = || {
            glance(mpi)
                .env("MPIR_CVAR_NOLOCAL", "1")
                .env("OMPI_MCA_pml", "ob1")
                .env("OMPI_MCA_btl_tcp_if_include", "lo")
        };
        let report = bench().env(name, value).report();
        report
            .assert_finds("tcp-within-node", "warning")
            .assert_mentions(&format!("{name}={value}"));
        let report = bench().report();
        assert!(alarms(&report).is_empty(), "{report}");
    }
}

#[test]
fn ranks_on_one_core_and_too_many_ranks_are_told_apart() {
    let _turn = alone();
    let report = glance(Mpi::DebianMpich)
        .env("HYDRA_BINDING", "user:0,0")
        .report();
    assert_eq!(report.ids(), ["ranks-share-core"], "{report}");
    // SAFETY: only asks a number.
    let cpus = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
    let report = glance(Mpi::DebianOpenMpi)
        .args(["-n", &(cpus + 1).to_string()])
        .report();
    assert_eq!(report.ids(), ["node-oversubscribed"], "{report}");
}

#[test]
fn a_busy_host_is_flagged() {
    let _turn = alone();
    let _other_work = bash("while :; do :; done")
        .under(["taskset", "-c", "0"])
        .spawn();
    let bench = command(
        Mpi::DebianMpich,
        "bench --tests latency --sizes 8 --time 0.03",
    );
    let report = bench.env("HYDRA_BINDING", "user:0,1").report();
    report
        .assert_finds("host-busy", "warning")
        .assert_mentions("waited for a CPU");
    assert!(
        report
            .not_checked()
            .iter()
            .any(|line| line.contains("against the hardware")),
        "{report}"
    );
}
