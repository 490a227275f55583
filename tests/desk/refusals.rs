//! Damaged, newer and oversized bundles, each under a cap on memory and processor time.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use flate2::{Compression, write::GzEncoder};

use crate::support::{Scratch, mpidoctor, repo};

const START: &str = r#"{"mpidoctor_bundle": 1, "written_by": "", "facts": "#;

#[track_caller]
fn assert_refused(file: &Path, words: &str) {
    for command in [&["triage"][..], &["diff"], &["check", "/bin/true", "--on"]] {
        let capped = ["prlimit", "--as=400000000", "--cpu=10"];
        let refused = mpidoctor().args(command).arg(file).under(capped).run();
        refused
            .assert_status(2)
            .assert_prints(words)
            .assert_prints(file.to_str().unwrap());
        assert!(
            refused.stdout.is_empty() && refused.stderr.len() < 400,
            "{refused}"
        );
    }
}

fn sample() -> String {
    fs::read_to_string(repo("fixtures/bundles/format-1.json")).unwrap()
}

#[test]
fn a_damaged_bundle_is_refused() {
    let (scratch, sample) = (Scratch::new(), sample());
    assert_refused(
        &scratch.write("cut", &sample[..sample.len() / 2]),
        "cut short",
    );
    let edited = sample.replace("libsolver", "libsalver");
    assert_refused(&scratch.write("edited", &edited), "checksum does not match");
    assert_refused(
        &scratch.write("deep", format!("{START}{}", "[".repeat(100_000))),
        "damaged",
    );
    assert_refused(
        &scratch.write("other", format!("{START}\"{}\"}}", "x".repeat(100_000))),
        "damaged",
    );

    let on_purpose: Vec<_> = edited
        .lines()
        .filter(|line| !line.contains("\"checksum\""))
        .collect();
    let report = mpidoctor()
        .arg("triage")
        .arg(scratch.write("on-purpose", on_purpose.join("\n")))
        .report();
    report
        .assert_first("library-missing")
        .assert_mentions("libsalver");
}

#[test]
fn a_newer_bundle_is_refused() {
    let scratch = Scratch::new();
    let newer = sample().replace("\"mpidoctor_bundle\": 1", "\"mpidoctor_bundle\": 2");
    assert_refused(&scratch.write("newer", newer), "use a newer mpidoctor");
}

#[test]
fn an_oversized_bundle_is_refused() {
    let scratch = Scratch::new();
    let large = scratch.write("large", START);
    File::options()
        .write(true)
        .open(&large)
        .unwrap()
        .set_len(5 << 30)
        .unwrap();
    assert_refused(&large, "the limit is 64 MiB");

    let packed = |bytes: &[u8]| {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(bytes).unwrap();
        packed.finish().unwrap()
    };
    let unpacks_to_2_gib = [
        packed(START.as_bytes()),
        packed(&[b' '; 1 << 20]).repeat(2048),
    ]
    .concat();
    assert_refused(
        &scratch.write("packed.gz", unpacks_to_2_gib),
        "the limit is 64 MiB",
    );

    let libraries = format!(
        r#"{START}{{"libraries": {{"all": [{}{{}}]}}}}}}"#,
        "{},".repeat(3_000_000)
    );
    assert_refused(&scratch.write("many", libraries), "objects");
}
