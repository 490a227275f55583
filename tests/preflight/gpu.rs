//! GPU programs in a preflight, on the simulated driver.

use crate::cluster::shell;
use crate::support::{Mpi, Scratch, repo};

#[test]
fn both_forms_send_gpu_memory_and_put_the_gpus_on_the_map() {
    let (mpi, scratch) = (Mpi::OpenMpi41, Scratch::new());
    let build = format!(
        "mkdir driver && gcc -w -shared -fPIC -Wl,-soname,libcuda.so.1 {} -o driver/libcuda.so.1",
        repo("fixtures/simulated-cuda/libcuda.c").display()
    );
    shell(mpi, &scratch, &build).run().assert_success();
    let driver = scratch.join("driver/libcuda.so.1").display().to_string();
    mpi.compile(
        repo("fixtures/simulated-cuda/send.c"),
        scratch.join("send"),
        &[&driver],
    );
    let mpirun = mpi.launch_words().join(" ");
    for line in [
        format!("mpidoctor preflight -v -- {mpirun} -n 2 ./send"),
        format!("{mpirun} -n 2 mpidoctor preflight -v ./send"),
    ] {
        let preflight = shell(mpi, &scratch, &line).env("LD_LIBRARY_PATH", scratch.join("driver"));
        preflight
            .clone()
            .env("OMPI_MCA_opal_cuda_support", "1")
            .run()
            .assert_success()
            .assert_prints("visible to ranks 0-1");
        preflight
            .run()
            .assert_prints("warning[gpu-support-switched-off]")
            .assert_prints("crashes");
    }
}
