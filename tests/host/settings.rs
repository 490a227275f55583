//! The settings in force, against ompi_info; and no alarm for what sites really set.

use crate::check_files;
use crate::support::{Mpi, Scratch, bash};

#[test]
fn sources_have_open_mpis_order_of_precedence() {
    let scratch = Scratch::new();
    let mpi = Mpi::named("openmpi-4.1").unwrap();
    let app = mpi.hello(&scratch);
    // Each source sets one parameter fewer than the next weaker one, and all to values of their own.
    let names = [
        "btl_tcp_sndbuf",
        "btl_tcp_rcvbuf",
        "btl_tcp_latency",
        "btl_tcp_bandwidth",
        "btl_tcp_links",
    ];
    let file = |count: usize| {
        names[..count]
            .iter()
            .map(|name| format!("{name} = {count}\n"))
            .collect::<String>()
    };
    scratch.folder("etc");
    scratch.folder("home/.openmpi");
    scratch.write("etc/openmpi-mca-params-override.conf", file(1));
    let tune = scratch.write("tune.conf", file(3));
    scratch.write("home/.openmpi/mca-params.conf", file(4));
    scratch.write("etc/openmpi-mca-params.conf", file(5));
    let variables = [
        ("HOME", scratch.join("home")),
        ("OPAL_SYSCONFDIR", scratch.join("etc")),
        ("OMPI_MCA_mca_base_envar_file_prefix", tune),
        ("OMPI_MCA_btl_tcp_sndbuf", "2".into()),
        ("OMPI_MCA_btl_tcp_rcvbuf", "2".into()),
    ];

    let truth = bash("ompi_info --parsable --param btl tcp --level 9")
        .mpi(mpi)
        .envs(variables.clone())
        .run();
    let report = check_files(app)
        .args(["--format", "json"])
        .mpi(mpi)
        .envs(variables)
        .run()
        .json();
    for (name, value) in names.iter().zip(1..) {
        truth.assert_prints(&format!("{name}:value:{value}\n"));
        let is_it = |setting: &&serde_json::Value| {
            setting["name"] == format!("OMPI_MCA_{name}") && setting["state"] == "in force"
        };
        let setting = report["settings"]
            .as_array()
            .unwrap()
            .iter()
            .find(is_it)
            .unwrap();
        assert_eq!(setting["value"], value.to_string(), "{setting}");
    }
}

#[test]
fn what_sites_set_raises_no_alarm_on_any_mpi() {
    let site = "OMPI_MCA_btl=^openib,uct OMPI_MCA_coll_hcoll_enable=0 OMPI_MCA_mtl=^psm2 OMPI_MCA_pml_pami_enable_cuda=0 \
        OMPI_MCA_btl_tcp_if_exclude=docker0,virbr0 PMIX_MCA_gds=hash PMIX_MCA_psec=^munge UCX_TLS=^ud UCX_MEMTYPE_CACHE=n \
        UCX_NET_DEVICES=all UCX_DIR=/opt/ucx UCX_IB_PCI_RELAXED_ORDERING=on UCC_TLS=^sharp FI_CXI_RX_MATCH_MODE=hybrid \
        FI_MR_CACHE_MONITOR=userfaultfd FI_PROVIDER=tcp I_MPI_PIN_DOMAIN=omp I_MPI_HYDRA_BOOTSTRAP=ssh I_MPI_CC=icx \
        MPICH_DIR=/opt/mpich MPICH_OFI_NIC_POLICY=NUMA MPICH_ASYNC_PROGRESS=0 MV2_ENABLE_AFFINITY=0 MPIR_CVAR_ENABLE_GPU=0 \
        OMP_NUM_THREADS=1 OMP_PLACES=cores KMP_STACKSIZE=8m OMPI_VERSION=4 OMPI_HOME=/opt SLURM_CPU_BIND=cores";
    let scratch = Scratch::new();
    for mpi in Mpi::ALL {
        let variables = site
            .split_whitespace()
            .filter_map(|pair| pair.split_once('='));
        check_files(mpi.hello(&scratch))
            .mpi(mpi)
            .envs(variables)
            .report()
            .assert_quiet()
            .assert_lacks("variable-misspelt");
    }
}

#[test]
fn a_setting_on_the_launch_line_is_to_be_changed_there() {
    let scratch = Scratch::new();
    let mpi = Mpi::DebianOpenMpi;
    let report = check_files("--")
        .args(["mpirun", "--mca", "btl", "self,vadre", "-n", "1"])
        .arg(mpi.hello(&scratch))
        .mpi(mpi)
        .report();
    let finding = report.assert_first("component-not-found");
    finding.assert_mentions("vadre");
    assert!(
        format!("{finding:?}").contains("self,vader on the launch line"),
        "{finding:?}"
    );
}
