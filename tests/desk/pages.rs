//! The HTML report in Chromium, and the Markdown report through GitHub's renderer.

use std::collections::BTreeSet;

use mpidoctor::diagnosis::{Body, Curve, Diagnosis, Exhibit, Finding, Fix, Prominence, TreeRow};
use mpidoctor::facts::environment::EnvChange;
use mpidoctor::report::{html, markdown};
use mpidoctor::rules::ids;
use regex::Regex;
use serde_json::Value;

use crate::support::{Cmd, Mpi, Scratch, mpidoctor, need};

/// Text that would be markup if it were not escaped.
const MARKUP: &str =
    r#"</pre></title><img src=x onerror="x()"> *a* _b_ [c](d) ~~e~~ www.example.org | ``` &amp; \"#;

/// Every kind of exhibit, with `text` in every place that holds text.
fn diagnosis_with(text: &str) -> Diagnosis {
    let own = || text.to_owned();
    let mut out = Diagnosis {
        subject: own(),
        headline: vec![own()],
        ..Diagnosis::default()
    };
    let fix = Fix::environment(text, [EnvChange::set("NAME", text)]).cost(text);
    let lines = [own(), "```".into(), "# line\n```\n\u{1b}[2J".into()];
    out.add(
        Finding::new(ids::LIBRARY_MISSING)
            .title(text)
            .more_evidence(lines)
            .hosts([text])
            .fix(fix),
    );
    out.skip_area(text, text);
    out.skip("- 1. x", format!("`{text}` and `a|*b*` and `"));
    let rows = [0, 1, 2, 5, 1, 0].map(|depth| TreeRow {
        depth,
        label: own(),
        note: own(),
        is_fault: depth == 2,
    });
    let points = vec![
        (1.0, 0.4),
        (0.0, 1.0),
        (1024.0, 2.5),
        (4e6, 900.0),
        (8e6, f64::NAN),
    ];
    let bodies = [
        Body::Lines(vec![own()]),
        Body::Table {
            header: vec![own(), own()],
            rows: vec![vec![own(), own()]],
        },
        Body::Tree(rows.into()),
        Body::Curves {
            x_label: own(),
            y_label: own(),
            curves: vec![Curve {
                name: own(),
                points,
            }],
        },
        Body::Curves {
            x_label: own(),
            y_label: own(),
            curves: Vec::new(),
        },
        Body::HeatMap {
            unit: own(),
            labels: vec![own(), own()],
            values: vec![vec![None, Some(1.5)], vec![Some(90.0)]],
        },
        Body::HeatMap {
            unit: "us".into(),
            labels: vec!["n".into(); 640],
            values: vec![vec![Some(1.0); 640]; 640],
        },
    ];
    out.exhibits = bodies
        .map(|body| Exhibit::new(text, Prominence::Always, body))
        .into();
    out
}

fn in_chromium(page: &str) -> Value {
    let scratch = Scratch::new();
    scratch.write("page.html", page);
    let shown = Cmd::new(need("/usr/bin/chromium"))
        .args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--allow-file-access-from-files",
            "--dump-dom",
        ])
        .args(["--disable-background-networking", "--no-first-run"])
        .arg(scratch.write("measure.html", include_str!("measure.html")))
        .run();
    let result = Regex::new(r#"id="result">([0-9a-f]+)<"#).unwrap();
    let hex = &result
        .captures(&shown.stdout)
        .unwrap_or_else(|| panic!("{shown}"))[1];
    let bytes = (0..hex.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
    serde_json::from_slice(&bytes.collect::<Vec<_>>()).unwrap()
}

#[test]
fn chromium_draws_every_exhibit_and_takes_no_text_for_markup() {
    let page = in_chromium(&html::render(&diagnosis_with(MARKUP)));
    let drawn = serde_json::json!({
        "article": 1, ".tree b": 6, ".exhibit td": 2, "pre.lines": 1, "circle": 3, "rect[fill]": 2 + 64 * 64
    });
    assert_eq!(page["drawn"], drawn);
    let has = |list: &str, name: &str| page[list].as_array().unwrap().contains(&name.into());
    assert!(
        has("tags", "svg")
            && !["img", "script", "link", "a"]
                .iter()
                .any(|tag| has("tags", tag))
    );
    assert!(
        has("attributes", "class")
            && !["src", "href", "onerror"]
                .iter()
                .any(|name| has("attributes", name))
    );
    let text = page["text"].as_str().unwrap();
    assert!(
        text.matches(MARKUP).count() > 30 && !text.contains(['\u{1b}']) && !text.contains("NaN")
    );
}

#[test]
fn the_page_of_lammps_has_its_library_tree_and_fits_a_phone() {
    let check = mpidoctor().args(["check", "--static", "--format", "html", "lmp"]);
    let page = in_chromium(
        &check
            .env("OMPI_MCA_pml", "no_such_pml")
            .run()
            .assert_status(1)
            .stdout,
    );
    assert!(
        page["drawn"][".tree b"].as_u64() > Some(50) && page["drawn"]["article"].as_u64() > Some(0)
    );
    assert!(page["text"].as_str().unwrap().contains("libmpi.so.40"));
    assert!(page["styled"] == true && page["overflow"] == 0, "{page}");
}

#[test]
fn the_page_of_a_preflight_bundle_has_the_placement_map() {
    let scratch = Scratch::new();
    let (hello, file) = (Mpi::DebianMpich.hello(&scratch), scratch.join("job.json"));
    let preflight = mpidoctor()
        .args(["preflight", "--bundle"])
        .arg(&file)
        .args(["--", "mpirun", "-n", "2"]);
    preflight
        .arg(hello)
        .mpi(Mpi::DebianMpich)
        .run()
        .assert_success();
    let replay = mpidoctor()
        .args(["triage", "--format", "html"])
        .arg(file)
        .run();
    let page = in_chromium(&replay.assert_success().stdout);
    assert!(
        page["text"].as_str().unwrap().contains("Ranks on cores"),
        "{page}"
    );
    assert!(page["drawn"]["pre.lines"].as_u64() > Some(0), "{page}");
}

fn as_github_shows(markdown: String) -> String {
    let extensions = ["table", "autolink", "strikethrough"]
        .map(|name| ["-e", name])
        .concat();
    let renderer = Cmd::new(need("/usr/bin/cmark-gfm"))
        .arg("--unsafe")
        .args(extensions);
    renderer
        .stdin(markdown)
        .run()
        .assert_success()
        .stdout
        .clone()
}

#[test]
fn markdown_has_the_same_structure_whatever_its_text() {
    let [plain, marked] =
        ["plain", MARKUP].map(|text| as_github_shows(markdown::render(&diagnosis_with(text))));
    let tag = Regex::new("<([^ >]+)").unwrap();
    let tags = |page: &str| -> Vec<_> {
        let all = tag.captures_iter(page).map(|found| found[1].to_owned());
        all.filter(|name| !name.ends_with("code")).collect()
    };
    assert_eq!(tags(&marked), tags(&plain), "{marked}");
    let kinds: BTreeSet<_> = tags(&plain).into_iter().collect();
    assert!(
        ["h3", "table", "pre", "li"]
            .iter()
            .all(|kind| kinds.contains(*kind)),
        "{plain}"
    );
    assert!(
        html_escape::decode_html_entities(&marked)
            .matches(MARKUP)
            .count()
            > 15,
        "{marked}"
    );
}

#[test]
fn markdown_of_a_replay_has_the_fix_as_a_block_to_copy() {
    let triage = mpidoctor().args(["triage", "--format", "markdown"]);
    let report = triage
        .arg(crate::support::repo("fixtures/bundles/format-1.json"))
        .run();
    let page = as_github_shows(report.assert_status(1).stdout.clone());
    assert!(
        page.contains("<h3>error <code>library-missing</code>"),
        "{page}"
    );
    assert!(
        page.contains("<code class=\"language-sh\">export LD_LIBRARY_PATH="),
        "{page}"
    );
}
