//! The README's examples are real.

use crate::support::{MPIDOCTOR, bash, repo, stack};
use crate::{MPI, built};

fn readme() -> String {
    std::fs::read_to_string(repo("README.md")).unwrap()
}

#[test]
fn its_report_is_what_check_prints() {
    let scratch = built("hello app");
    let script = r#"mount -t tmpfs tmpfs /srv && ln -s "$2" /srv/ucx-1.9 && LD_LIBRARY_PATH=/srv/ucx-1.9/lib "$1" check ./app"#;
    let output = bash(script)
        .arg(MPIDOCTOR)
        .arg(stack("ucx-1.9"))
        .mpi(MPI)
        .current_dir(&*scratch)
        .run();
    output.assert_status(1);
    let readme = readme();
    let example = readme
        .split("```")
        .find(|block| block.contains("$ mpidoctor check ./app"))
        .unwrap();
    let shown: Vec<_> = example
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with('$') && !line.contains("...") && !line.contains(" s)"))
        .collect();
    assert!(shown.len() > 8);
    for line in shown {
        output.assert_prints(line);
    }
}

#[test]
fn its_batch_script_is_the_one_that_the_tests_submit() {
    assert!(
        readme().contains(&std::fs::read_to_string(repo("docs/examples/guarded.sbatch")).unwrap())
    );
}
