//! What support staff and sites use: bundles, `diff`, site rules, and the Markdown and HTML reports.

#[path = "../support/mod.rs"]
mod support;

mod bundles;
mod diff;
mod pages;
mod privacy;
mod refusals;
mod site;

use std::path::{Path, PathBuf};

use support::{Cmd, Scratch, bash, mpidoctor};

/// `app`, which needs `libsolver.so.1`; `old/` and `new/` each hold a build of it.
fn app_with_solver(scratch: &Scratch) -> PathBuf {
    let build = r#"set -e; mkdir old new
        echo 'int solve(void) { return 0; }' | gcc -xc - -shared -Wl,-soname,libsolver.so.1 -o old/libsolver.so.1
        echo 'int solve(void) { return 1 - 1; } int more;' | gcc -xc - -shared -Wl,-soname,libsolver.so.1 -o new/libsolver.so.1
        echo 'int solve(void); int main(void) { return solve(); }' | gcc -xc - -xnone old/libsolver.so.1 -o app"#;
    bash(build).current_dir(scratch).run().assert_success();
    scratch.join("app")
}

/// `mpidoctor bundle --static PROGRAM -o FILE`, not yet run.
fn bundle_of(program: impl AsRef<Path>, file: impl AsRef<Path>) -> Cmd {
    let words = [program.as_ref(), "-o".as_ref(), file.as_ref()];
    mpidoctor().args(["bundle", "--static"]).args(words)
}

/// Changes the facts of a bundle, to stand for a machine that is not here.
fn edit(file: &Path, change: impl FnOnce(&mut mpidoctor::facts::Facts)) {
    let mut bundle = mpidoctor::bundle::read(file).unwrap();
    change(&mut bundle.facts);
    std::fs::write(file, mpidoctor::bundle::encode(&bundle).unwrap()).unwrap();
}
