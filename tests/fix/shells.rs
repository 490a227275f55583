//! The lines of `mpidoctor fix` in real shells, with paths that hold what shells obey.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::built;
use crate::support::{Cmd, MPIDOCTOR, need};

const AWKWARD: &[u8] = b"a b'c\"d`touch ran`!1 #e*\\f\xff $(touch ran)";

fn run_after(shell: &[&str], script: &str, folder: &[u8]) {
    let scratch = built(
        r#"library made/libsolver.so.1 "$(code 'int solve(void) { return 0; }')"
           plain_cc app "$(code '#include <stdio.h>' '#include <stdlib.h>' 'int solve(void);' \
             'int main(void) { puts(getenv("LD_LIBRARY_PATH")); return solve(); }')" made/libsolver.so.1"#,
    );
    let hidden = scratch.join(OsStr::from_bytes(folder));
    std::fs::rename(scratch.join("made"), &hidden).unwrap();
    let command = Cmd::new(need(shell[0]))
        .args(&shell[1..])
        .arg(script)
        .current_dir(&*scratch);
    let output = command
        .env("DOCTOR", MPIDOCTOR)
        .env("SOLVER_ROOT", &hidden)
        .env("LD_LIBRARY_PATH", "/kept")
        .run();
    output.assert_success().assert_prints(":/kept");
    assert!(
        !scratch.join("ran").exists(),
        "the path was run as a command"
    );
}

#[test]
fn posix_shells_take_any_path_as_text() {
    for shell in ["/bin/bash", "/bin/dash"] {
        run_after(
            &[shell, "-c"],
            r#"set -u; eval "$($DOCTOR fix ./app)"; ./app"#,
            &[AWKWARD, b"\ntouch ran\n"].concat(),
        );
    }
}

#[test]
fn tcsh_takes_any_path_as_text_by_eval_and_by_source() {
    run_after(
        &["/bin/tcsh", "-f", "-c"],
        "eval \"`$DOCTOR fix --shell csh ./app`\"; ./app",
        AWKWARD,
    );
    run_after(
        &["/bin/tcsh", "-f", "-c"],
        "$DOCTOR fix --shell csh ./app > lines; source lines; ./app",
        AWKWARD,
    );
}
