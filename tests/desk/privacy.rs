//! What a bundle must not hold, and what it must keep.

use std::collections::BTreeSet;
use std::fs;

use mpidoctor::bundle::{self, Privacy};
use mpidoctor::facts::live::Live;
use regex::Regex;
use serde_json::json;

use crate::bundle_of;
use crate::support::{Mpi, Scratch, mpidoctor, repo};

#[test]
fn secrets_and_other_variables_go_wherever_they_stand() {
    let scratch = Scratch::new();
    let token = format!("ghp_planted{}", "0".repeat(29));
    let log = format!(
        "connecting with planted-password\nEDITOR=planted-editor\ncurl -H 'Authorization: Bearer planted12345'\n\
         -----BEGIN OPENSSH PRIVATE KEY-----\nplanted0line\n-----END OPENSSH PRIVATE KEY-----\n\
         ./app: error while loading shared libraries: libx.so: cannot open shared object file: {token}\n"
    );
    let log = scratch.write("job.log", log);
    scratch.write(
        ".openmpi/mca-params.conf",
        "btl = self,vader\npmix_auth_token = planted-in-a-file\n",
    );
    let file = scratch.join("ticket.json");
    let line = "mpirun -x PROJECT=planted-project -x UCX_TLS=tcp --mca oob_secret planted-parameter -n 2 \
        env other=planted-wrapper lmp --api-key planted-key --password=planted-option";
    mpidoctor()
        .args(["bundle", "--static", "--log"])
        .args([&log, &"-o".into(), &file])
        .arg("--")
        .args(line.split(' '))
        .mpi(Mpi::DebianOpenMpi)
        .env("HOME", &*scratch)
        .envs([
            ("DB_PASSWORD", "planted-password"),
            ("NOTES", "planted-note"),
            ("SLURM_JWT", "planted-jwt"),
            ("OMPI_MCA_my_token", "planted-setting"),
            ("UCX_LOG_FILE", "https://me:planted-url@example.org/log"),
            ("NCCL_DEBUG_FILE", token.as_str()),
            ("UCX_IB_PKEY", "0x8001"),
        ])
        .run()
        .assert_success()
        .assert_prints("allow-list");
    let text = fs::read_to_string(&file).unwrap();
    let leaks: Vec<_> = text
        .lines()
        .filter(|line| line.contains("planted"))
        .collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
    for kept in [
        r#""UCX_IB_PKEY": "0x8001""#,
        "UCX_TLS=tcp",
        "self,vader",
        "connecting with",
    ] {
        assert!(text.contains(kept), "{kept}");
    }
}

#[test]
fn names_are_masked_only_on_request_and_the_findings_stay() {
    let scratch = Scratch::new();
    let app = scratch.folder("mallory/tokamak").join("app");
    fs::rename(crate::app_with_solver(&scratch), &app).unwrap();
    let log = scratch.write(
        "job.log",
        "[quartz0912:04242] on beryl07.hpc.example.edu, see /home/trent/notes \x1b[1mmallory\n",
    );
    let file = scratch.join("ticket.json");
    let write = |flags: &[&str]| {
        let command = bundle_of(&app, &file).arg("--log").arg(&log).args(flags);
        // The host has the name of a field, and the second user that of a variant.
        let command = command.under([
            "sh",
            "-c",
            r#"hostname stack.hpc.example.edu && exec "$@""#,
            "sh",
        ]);
        let variables = [
            ("USER", "mallory"),
            ("LOGNAME", "dynamic"),
            ("SLURM_JOB_NODELIST", "beryl[07-09]"),
        ];
        command.envs(variables).run().assert_success();
        let report = mpidoctor().arg("triage").arg(&file).report();
        (fs::read_to_string(&file).unwrap(), report.ids().join(" "))
    };
    let (plain, masked) = (write(&[]), write(&["--mask", "--hide", "tokamak"]));
    for name in [
        "mallory",
        "trent",
        "quartz",
        "beryl",
        "stack.",
        "example.edu",
        "tokamak",
    ] {
        assert!(plain.0.contains(name) && !masked.0.contains(name), "{name}");
    }
    assert!(plain.1.contains("library-missing"));
    assert_eq!(plain.1, masked.1);
}

#[test]
fn addresses_are_masked_and_the_verdict_of_a_log_stays() {
    let scratch = Scratch::new();
    let log = scratch.write(
        "job.log",
        "Bootstrap : Using ib0:10.77.3.9<0>\nMessage:    connect() to 172.17.0.1:1040 failed\n",
    );
    let file = scratch.join("ticket.json");
    let write = |flags: &[&str]| {
        let variables = [
            ("SLURM_LAUNCH_NODE_IPADDR", "18.77.3.1"),
            ("CRAY_MPICH_VERSION", "10.1.30.8"),
        ];
        let command = bundle_of("/bin/true", &file).arg(&log).args(flags);
        command.envs(variables).run().assert_success();
        let report = mpidoctor().arg("triage").arg(&file).report();
        report.assert_first("virtual-interface-used");
        (
            fs::read_to_string(&file).unwrap(),
            report.json["findings"][0].clone(),
        )
    };
    let (plain, masked) = (write(&[]), write(&["--mask"]));
    for address in ["10.77.3.9", "18.77.3.1"] {
        assert!(
            plain.0.contains(address) && !masked.0.contains(address),
            "{address}"
        );
    }
    assert!(masked.0.contains("10.1.30.8"));
    assert_eq!(plain.1["fixes"], masked.1["fixes"]);
}

#[test]
fn a_masked_job_still_tells_its_nodes_apart_by_address() {
    let mut job = bundle::read(repo("fixtures/bundles/format-1-job.json.gz")).unwrap();
    let node = |host: &str, address: &str| {
        let interfaces = json!([{ "name": "ib0", "address": address }]);
        serde_json::from_value(json!({ "host": host, "network": { "interfaces": interfaces } }))
            .unwrap()
    };
    job.facts.job.as_mut().unwrap().nodes =
        vec![node("nid1", "12.5.0.1"), node("nid2", "12.5.0.2")];
    let Live::Ran(run) = &mut job.facts.live else {
        panic!("the sample has a live test")
    };
    let unanswered = json!({ "unanswered": [{ "from": "12.5.0.1", "to": "12.5.0.2" }] });
    (run.ranks[0].host, run.ranks[1].host) = ("nid1".into(), "nid2".into());
    run.ranks[0]
        .job
        .push(serde_json::from_value(unanswered).unwrap());

    let privacy = Privacy {
        mask: true,
        ..Privacy::default()
    };
    let masked = bundle::protect(job, &privacy).unwrap();
    assert!(
        !String::from_utf8(bundle::encode(&masked).unwrap())
            .unwrap()
            .contains("12.5.0.")
    );
    let findings = masked.diagnose(&Default::default()).findings;
    let cut = findings
        .iter()
        .find(|finding| finding.id.as_str() == "pair-cannot-talk");
    let evidence = &cut.unwrap().evidence[0];
    assert!(
        evidence.contains("hosta1 gets no answer from hosta2 over TCP (240.0.1.1 to 240.0.1.2)"),
        "{evidence}"
    );
}

#[test]
fn every_variable_that_a_rule_names_is_on_the_allow_list() {
    let read = Regex::new(r#"(?:environment|env)\s*\.\s*(?:get|non_empty|list|without_entries)\(\s*"([A-Za-z0-9_]+)""#).unwrap();
    let changed = Regex::new(r#"EnvChange::(?:set|unset|prepend)\(\s*"([A-Za-z0-9_]+)""#).unwrap();
    let mut names = BTreeSet::new();
    for folder in ["src/rules", "src/facts"] {
        let files = walkdir::WalkDir::new(repo(folder)).into_iter().flatten();
        for source in files.filter_map(|file| fs::read_to_string(file.path()).ok()) {
            let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
            let found = read.captures_iter(code).chain(changed.captures_iter(code));
            names.extend(found.map(|found| found[1].to_owned()));
        }
    }
    assert!(
        names.contains("LD_LIBRARY_PATH"),
        "the search is broken: {names:?}"
    );
    names.retain(|name| !bundle::may_hold(name));
    assert!(
        names.is_empty(),
        "add to checks/tables/bundle-variables.txt: {names:?}"
    );
}
