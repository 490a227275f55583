//! `preflight` on two nodes of a real Slurm, over the simulated driver.

use crate::support::{Mpi, SlurmLab};
use crate::workshop::Workshop;

#[test]
fn pool_memory_fails_on_one_node_and_passes_across_nodes() {
    let workshop = Workshop::build(
        Mpi::OpenMpi41,
        r#"driver; sender app -DPOOL "$(kokkos_pool)""#,
    );
    let lab = SlurmLab::up(2);
    let preflight = |ranks: usize| {
        let line = format!(
            "OMPI_MCA_opal_cuda_support=1 preflight -- srun --mpi=pmix --overcommit -N 2 -n {ranks} ./app"
        );
        lab.login(workshop.command(&line)).report()
    };

    let report = preflight(4);
    let outcome = |span: &str| {
        let mut cells = report.json["gpu"]["transfers"].as_array().unwrap().iter();
        let cell = cells.find(|cell| {
            cell["memory"] == "pool" && cell["size"] == "large" && cell["span"] == span
        });
        cell.unwrap_or_else(|| panic!("{report}"))["outcome"]
            .as_str()
            .unwrap()
    };
    assert_eq!(outcome("one_node"), "errors_printed");
    assert!(
        ["works", "staged"].contains(&outcome("across_nodes")),
        "{report}"
    );
    assert_eq!(
        report.assert_finds("pool-memory-in-mpi", "error").hosts,
        ["node1", "node2"]
    );

    preflight(2)
        .assert_lacks("pool-memory-in-mpi")
        .assert_finds("uses-pool-memory", "note");
}
