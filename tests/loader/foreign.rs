//! Files of other architectures, against their own ld.so under qemu-user.

use std::path::Path;

use crate::oracle::{Entry, libs, predicted, traced};
use crate::support::{Cmd, mpidoctor, need};

fn file_names(entries: &[Entry]) -> Vec<&str> {
    fn name(entry: &Entry) -> &str {
        let (Entry::Found(path) | Entry::Missing(path)) = entry;
        path.rsplit('/').next().unwrap_or(path)
    }
    entries.iter().map(name).collect()
}

fn is_read(triple: &str, qemu: &str, interpreter: &str) {
    let folder = need(Path::new("/usr").join(triple).join("lib"));
    let target = need(folder.join("libstdc++.so.6"));
    // This machine's own copies come first, and must be passed over.
    let search = format!("/usr/lib/x86_64-linux-gnu:{}", folder.display());

    let emulated = Cmd::new(need(qemu)).args(["-E", "LD_TRACE_LOADED_OBJECTS=1", "-E"]);
    let real = emulated
        .arg(format!("LD_LIBRARY_PATH={search}"))
        .arg(folder.join(interpreter))
        .arg(&target)
        .run();
    let real = traced(real.assert_success());
    let model = predicted(&libs(&target).env("LD_LIBRARY_PATH", &search).run());

    assert_eq!(file_names(&model), file_names(&real));
    for name in ["libm.so.6", "libc.so.6", "libgcc_s.so.1"] {
        let own = Entry::Found(folder.join(name).display().to_string());
        assert!(
            real.contains(&own) && model.contains(&own),
            "expected {own:?} in {real:?} and {model:?}"
        );
    }

    // Its symbols and their versions bind too.
    let report = mpidoctor()
        .args(["check", "--static"])
        .arg(&target)
        .env("LD_LIBRARY_PATH", &search)
        .report();
    report
        .assert_lacks("symbol-missing")
        .assert_lacks("symbol-version-missing")
        .assert_lacks("library-missing");
}

#[test]
fn aarch64() {
    is_read(
        "aarch64-linux-gnu",
        "/usr/bin/qemu-aarch64",
        "ld-linux-aarch64.so.1",
    );
}

#[test]
fn ppc64le() {
    is_read(
        "powerpc64le-linux-gnu",
        "/usr/bin/qemu-ppc64le",
        "ld64.so.2",
    );
}
