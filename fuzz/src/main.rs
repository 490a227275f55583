//! Coverage-guided fuzzing of mpidoctor's parsers, and of the rules and reports behind them. See scripts/fuzz.
//!
//! One binary serves every target, which `FUZZ_TARGET` names. No target starts a process.
#![no_main]

use std::sync::LazyLock;

use mpidoctor::bundle::{self, Bundle, Privacy};
use mpidoctor::diagnosis::{Diagnosis, Severity};
use mpidoctor::facts::program::Machine;
use mpidoctor::facts::{Environment, Facts, Request};
use mpidoctor::live::launch::Merge;
use mpidoctor::probe::child::{Stream, Watcher};
use mpidoctor::probe::launcher::{self, Surroundings};
use mpidoctor::probe::loader::cache::Cache;
use mpidoctor::probe::log::Scanner;
use mpidoctor::probe::{self, Subject};
use mpidoctor::report::{self, Detail, Style};
use mpidoctor::rules::catalogue::site;
use mpidoctor::rules::{self, Catalogue};
use mpidoctor::{hostlist, text};

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(Catalogue::default);
static TARGET: LazyLock<fn(&[u8])> =
    LazyLock::new(
        || match std::env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
            "elf" => elf,
            "cache" => cache,
            "line" => line,
            "script" => script,
            "hosts" => hosts,
            "records" => records,
            "parameters" => parameters,
            "log" => log,
            "bundle" => bundle,
            "site" => site,
            other => panic!("there is no target {other:?}"),
        },
    );

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// A program in the current folder, which is also its home.
fn subject(program: &str) -> Subject {
    let directory = std::env::current_dir().unwrap();
    let mut environment = Environment::default();
    environment.set("PATH", "/usr/bin:/bin");
    environment.set("HOME", text::from_os(&directory));
    Subject {
        program: program.into(),
        arguments: Vec::new(),
        environment,
        directory: directory.into(),
        request: Request {
            files_only: true,
            cpu: Some("haswell".into()),
            gpu: Some("sm_80".into()),
            ..Request::default()
        },
        line: None,
    }
}

fn show(diagnosis: &Diagnosis) {
    let style = Style {
        width: 80,
        unicode: true,
        detail: Detail::Verbose,
        fail_on: Severity::Error,
    };
    let shown = report::text::render(diagnosis, style)
        + &report::markdown::render(diagnosis)
        + &report::html::render(diagnosis);
    assert!(!shown.contains('\u{1b}'), "an escape reached a report");
}

fn check(program: &str) {
    if let Ok((facts, _)) = probe::gather(&subject(program)) {
        show(&rules::diagnose(&facts, &CATALOGUE));
    }
}

/// Fatbins too: one seed has a `.nv_fatbin` section.
fn elf(bytes: &[u8]) {
    if bytes.starts_with(b"\x7fELF") {
        std::fs::write("program", bytes).unwrap();
        check("./program");
    }
}

fn cache(bytes: &[u8]) {
    let subfolders = ["glibc-hwcaps/x86-64-v3".into()];
    Cache::parse(bytes.into()).find("libc.so.6", Machine::X86_64, &subfolders);
}

fn line(bytes: &[u8]) {
    let words: Vec<_> = text::from_bytes(bytes)
        .split(' ')
        .map(String::from)
        .collect();
    let around = Surroundings::of(&subject(""));
    if let Ok(line) = launcher::parse_line(&words, None, &around) {
        let _ = (
            line.ranks(),
            line.with_programs("list", |_, _| vec!["probe".into()]),
        );
        launcher::amended_words(&line, &["--mpi=pmix".into()], &around);
    }
}

fn script(bytes: &[u8]) {
    let around = Surroundings::of(&subject(""));
    launcher::script::read_script("job", &text::from_bytes(bytes), &around, None, true);
}

fn hosts(bytes: &[u8]) {
    let list = text::from_bytes(bytes);
    hostlist::repeated_counts(&list);
    hostlist::fold(
        hostlist::expand(&list)
            .unwrap_or_default()
            .iter()
            .take(1000),
    );
}

fn records(bytes: &[u8]) {
    let mut ignore = |_: &_, _: &_| {};
    let mut merge = Merge::new(&mut ignore);
    bytes
        .chunks(300)
        .for_each(|part| merge.read(Stream::Error, part));
    merge.finish();
}

fn parameters(bytes: &[u8]) {
    for file in [
        ".openmpi/mca-params.conf",
        ".pmix/mca-params.conf",
        "ucx.conf",
    ] {
        std::fs::write(file, bytes).unwrap();
    }
    check("./hello");
}

fn log(bytes: &[u8]) {
    thread_local!(static SCANNER: Scanner<'static> = Scanner::new(&CATALOGUE));
    let mut facts = Facts::default();
    facts
        .logs
        .files
        .push(SCANNER.with(|scanner| scanner.scan("log", bytes)));
    show(&rules::diagnose(&facts, &CATALOGUE));
}

/// A checksum would stop every change, so the same bytes also go past it.
fn bundle(bytes: &[u8]) {
    let _ = bundle::decode(bytes);
    if let Ok(bundle) = serde_json::from_slice::<Bundle>(bytes) {
        show(&bundle.diagnose(&CATALOGUE));
        let _ = bundle::protect(
            bundle,
            &Privacy {
                mask: true,
                ..Privacy::default()
            },
        );
    }
}

fn site(bytes: &[u8]) {
    let _ = site::add(
        &mut Catalogue::default(),
        "ours",
        &String::from_utf8_lossy(bytes),
    );
}
