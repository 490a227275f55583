//! `preflight --bundle` with the masks of `bundle`.

use crate::support::{Mpi, Scratch, mpidoctor};

#[test]
fn a_preflight_bundle_is_masked_on_request() {
    let scratch = Scratch::new();
    let hello = Mpi::DebianMpich.hello(&scratch);
    std::fs::rename(hello, scratch.join("secret-project")).unwrap();
    let preflight = |flags: &str| {
        let words = format!("preflight {flags} -- mpirun -n 2 ./secret-project");
        mpidoctor()
            .args(words.split(' '))
            .mpi(Mpi::DebianMpich)
            .current_dir(&scratch)
            .run()
    };
    preflight("--mask")
        .assert_status(2)
        .assert_prints("--bundle");

    preflight("--bundle job.json --mask --hide secret-project").assert_success();
    let bundle = std::fs::read_to_string(scratch.join("job.json")).unwrap();
    let host = mpidoctor::probe::system::host_name();
    assert!(bundle.contains("masks in place of user names"));
    assert!(!bundle.contains("secret-project"));
    assert!(
        host == "localhost" || !bundle.contains(&format!("\"{host}\"")),
        "{host}"
    );
}
