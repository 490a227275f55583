//! MPIs side by side.

use crate::support::Mpi;
use crate::{alone, glance, measurements};

#[test]
fn an_experiment_confirms_the_binding_as_the_cause() {
    let (_turn, scratch) = alone();
    let both = glance(Mpi::DebianOpenMpi)
        .arg("--mpi")
        .arg(Mpi::DebianOpenMpi.hello(&scratch))
        .arg("--mpi")
        .arg(Mpi::Mpich43.prefix());
    let report = both.env("HYDRA_BINDING", "user:0,0").report();
    let names: Vec<_> = measurements(&report)
        .iter()
        .map(|one| one["mpi"].as_str().unwrap())
        .collect();
    assert_eq!(names, ["Open MPI 4.1.4", "MPICH 4.3.2"], "{report}");
    assert_eq!(
        report.json["mpis"][1]["setup"]["binding"],
        "ranks share CPUs"
    );
    assert_eq!(
        report.json["mpis"][0]["setup"]["collective_component"],
        "tuned"
    );
    let finding = report.assert_finds("mpi-slower", "note");
    finding.assert_mentions("With Open MPI 4.1.4's binding, MPICH 4.3.2 is");
    assert_eq!(finding.fixes[0]["env"][0]["value"], "core", "{report}");
}
