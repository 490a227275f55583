//! The rules whose facts only hardware gives.

use serde_json::{Value, json};

use crate::diagnosis::Diagnosis;
use crate::facts::Facts;

/// A job of one rank on each host, of a program that passes GPU memory. Each rank has these records and one GPU.
fn findings(hosts: [&str; 2], records: Value, node: Value) -> Vec<String> {
    let rank = |index: usize| {
        let device = json!({
            "uuid": index.to_string(), "pci": "0000:41:00.0", "name": "A100", "architecture": "sm_80",
            "is_exclusive": false, "numa_node": 1, "pcie_rate": 31.5,
        });
        let seat = json!({
            "driver": { "cuda": "12.4" }, "local_rank": 0, "devices": [device],
            "pairs_without_peer_access": 0, "has_mps": false,
        });
        let mut gpu = vec![json!({ "seat": seat }), json!({ "node": { "node": node } })];
        gpu.extend(
            records
                .as_array()
                .unwrap()
                .iter()
                .filter(|_| index == 0)
                .cloned(),
        );
        json!({ "host": hosts[index], "gpu": gpu })
    };
    let program = json!({
        "platform": "cuda", "files": [], "code": [], "runtimes": [], "pool_users": [],
        "asks_mpi": false, "may_use_managed": false,
    });
    let facts: Facts = serde_json::from_value(json!({
        "arguments": ["amrex.use_gpu_aware_mpi=1"],
        "gpu": { "program": program, "node": node },
        "live": { "ran": { "ranks": [rank(0), rank(1)] } },
        "job": {},
    }))
    .unwrap();
    let mut out = Diagnosis::default();
    super::judge(&facts, &mut out);
    let shown =
        |finding: &crate::diagnosis::Finding| format!("{} {}", finding.severity, finding.id);
    out.findings.iter().map(shown).collect()
}

#[test]
fn sixteen_gigabytes_a_second_is_half_of_pcie_4() {
    let measured = |device: f64, link: f64, was_disturbed: bool| {
        let bandwidth = json!({
            "span": "one_node", "device": device, "host": 12.0, "staged": 7.0, "link": link,
            "is_same_gpu": false, "was_disturbed": was_disturbed,
        });
        findings(["a", "a"], json!([{ "bandwidth": bandwidth }]), json!({}))
    };
    assert_eq!(measured(16.0, 25.0, false), ["warning gpu-bandwidth-low"]);
    assert_eq!(
        measured(24.0, 90.0, false),
        ["warning gpu-bandwidth-low"],
        "NVLink is unused"
    );
    assert!(measured(24.0, 25.0, false).is_empty());
    assert!(measured(16.0, 25.0, true).is_empty());
}

#[test]
fn only_small_messages_failing_on_slingshot_point_at_gdrcopy() {
    let failing = |size: &str| {
        let step = json!({ "cell": ["plain", "across_nodes", size, "send"] });
        let records = json!([{ "trouble": [step, { "failed": "cxil_map: write error" }] }]);
        findings(
            ["a", "b"],
            records,
            json!({ "adapters": [{ "name": "cxi0" }] }),
        )
    };
    assert_eq!(failing("small"), ["error gdrcopy-failed"]);
    assert_eq!(failing("large"), ["error gpu-transfer-failed"]);
}

#[test]
fn a_gpu_is_far_if_its_numa_node_has_no_adapter() {
    let with_adapter_on = |numa_node: u32| {
        findings(
            ["a", "b"],
            json!([]),
            json!({ "adapters": [{ "name": "mlx5_0", "numa_node": numa_node }] }),
        )
    };
    assert_eq!(with_adapter_on(0), ["note gpu-far-away"]);
    assert!(with_adapter_on(1).is_empty());
}
