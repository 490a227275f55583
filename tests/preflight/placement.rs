//! Real affinity masks, on this machine's first two CPUs in a simulated topology.

use rustix::thread::{CpuSet, sched_getaffinity};

use crate::cluster::{Cluster, shell};
use crate::support::{Cmd, Mpi, Report, Scratch, repo};
use crate::sysfs;

const MPI: Mpi = Mpi::DebianMpich;
/// CPUs that only the simulated node has.
const SPARE: [u32; 2] = [900, 901];

struct Node {
    scratch: Scratch,
    cpus: [u32; 2],
}

impl Node {
    /// `./hello`, `./threaded` with an OpenMP runtime, and four cores in one NUMA node.
    fn new() -> Self {
        let allowed = sched_getaffinity(None).unwrap();
        let mut cpus = (0..CpuSet::MAX_CPU)
            .filter(|&cpu| allowed.is_set(cpu))
            .map(|cpu| cpu as u32);
        let cpus = [(); 2].map(|()| cpus.next().expect("these tests need two CPUs"));
        let scratch = Scratch::new();
        let hello = repo("fixtures/programs/hello.c");
        MPI.compile(&hello, scratch.join("hello"), &[]);
        MPI.compile(
            &hello,
            scratch.join("threaded"),
            &["-Wl,--no-as-needed", "-lgomp"],
        );
        let all = [cpus, SPARE].concat();
        sysfs::topology(
            &scratch,
            "sys",
            &all.iter().map(|&cpu| vec![cpu]).collect::<Vec<_>>(),
            std::slice::from_ref(&all),
        );
        Self { scratch, cpus }
    }

    /// In `line`, `$A` and `$B` are the two CPUs.
    fn preflight(&self, options: &str, line: &str) -> Cmd {
        shell(
            MPI,
            &self.scratch,
            &format!("mpidoctor preflight {options} -- mpirun {line}"),
        )
        .env("MPIDOCTOR_SYSFS_ROOT", self.scratch.join("sys"))
        .envs([
            ("A", self.cpus[0].to_string()),
            ("B", self.cpus[1].to_string()),
        ])
    }

    fn report(&self, line: &str) -> Report {
        self.preflight("--format json", line).run().report()
    }
}

const ONE_EACH: &str = "-n 1 taskset -c $A ./hello : -n 1 taskset -c $B ./hello";

#[test]
fn ranks_on_one_core_or_on_none_in_particular() {
    let node = Node::new();
    node.report("-n 2 taskset -c $A ./hello")
        .assert_finds("ranks-share-core", "warning")
        .assert_mentions("ranks 0-1");
    node.report(ONE_EACH)
        .assert_quiet()
        .assert_lacks("ranks-share-core")
        .assert_lacks("ranks-not-bound");
    node.report("-n 2 taskset -c $A,$B ./hello")
        .assert_quiet()
        .assert_finds("ranks-not-bound", "note");
    node.report("-n 5 taskset -c $A,$B ./hello")
        .assert_finds("node-oversubscribed", "warning")
        .assert_mentions("5 ranks have 4 CPUs");
    let map = node.preflight("-v", ONE_EACH).run();
    map.assert_success()
        .assert_prints("NUMA 0")
        .assert_prints("0 1 . .");
}

#[test]
fn threads_count_only_where_the_program_has_openmp() {
    let node = Node::new();
    let one_each = ONE_EACH.replace("hello", "threaded");
    let report = node.report(&format!("-genv OMP_NUM_THREADS 2 {one_each}"));
    report
        .assert_finds("threads-exceed-cores", "warning")
        .assert_mentions("OMP_NUM_THREADS=2");
    node.report(&format!("-genv OMP_NUM_THREADS 1 {one_each}"))
        .assert_quiet();
    node.report(&format!("-genv OMP_NUM_THREADS 2 {ONE_EACH}"))
        .assert_quiet();
    node.report("-genv OMP_NUM_THREADS 2 -n 2 taskset -c $A,$B ./threaded")
        .assert_finds("threads-share-cores", "warning");
    let bound = "-genv OMP_PROC_BIND true -genv OMP_NUM_THREADS";
    node.report(&format!("{bound} 1 -n 2 taskset -c $A,$B ./threaded"))
        .assert_finds("ranks-share-core", "warning")
        .assert_mentions("OpenMP");
    node.report(&format!("{bound} 2 -n 1 taskset -c $A,$B ./threaded"))
        .assert_quiet();
}

#[test]
fn numa_nodes_and_hardware_threads() {
    let node = Node::new();
    let [a, b] = node.cpus;
    let wide =
        "-genv OMP_NUM_THREADS 2 -n 1 taskset -c $A,$B ./threaded : -n 1 taskset -c $B ./threaded";
    node.report(wide).assert_lacks("rank-spans-numa-nodes");
    let cores = [vec![a], vec![b], vec![SPARE[0]], vec![SPARE[1]]];
    sysfs::topology(
        &node.scratch,
        "sys",
        &cores,
        &[vec![a, SPARE[0]], vec![b, SPARE[1]]],
    );
    node.report(wide)
        .assert_finds("rank-spans-numa-nodes", "warning")
        .assert_mentions("NUMA nodes 0-1");
    sysfs::topology(
        &node.scratch,
        "sys",
        &[vec![a, b], SPARE.into()],
        &[vec![a, b], SPARE.into()],
    );
    node.report(ONE_EACH)
        .assert_finds("ranks-share-core", "note")
        .assert_mentions("one core");
}

#[test]
fn cyclic_against_block_distribution() {
    let cluster = Cluster::up(2, Mpi::DebianOpenMpi);
    let report = |distribution: &str| {
        let line = format!(
            "mpidoctor preflight --format json -- srun -N2 -n4 --ntasks-per-node=2 -m {distribution} --mpi=pmix ./app"
        );
        cluster.login(&line).run().report()
    };
    report("cyclic")
        .assert_finds("cyclic-distribution", "note")
        .assert_mentions("rank 1 on node2");
    report("block")
        .assert_quiet()
        .assert_lacks("cyclic-distribution");
}
