//! UCX_TLS and UCX_NET_DEVICES against what the host has.

use super::change::change;
use super::layers::uses_ucx;
use crate::diagnosis::{Finding, Severity};
use crate::facts::Facts;
use crate::facts::settings::Setting;
use crate::rules::host::Plan;
use crate::rules::ids;
use crate::text::some_of;

const NOTHING_LEFT: &str = "Nothing is left that reaches every rank, so MPI_Init will fail.";
const NO_NETWORK_LEFT: &str = "No network is left, so a job on more than one node will fail.";
const USES_THE_REST: &str = "UCX prints a warning and uses the rest.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Transport {
    All,
    SharedMemory,
    Tcp,
    Rdma,
    /// Cray's Gemini and Aries, which we cannot see.
    Ugni,
    /// Loopback, single copies and GPUs: none of them reaches another rank by itself.
    Helper,
    Unknown,
}

fn transport(name: &str) -> Transport {
    let name = name.trim_start_matches('\\');
    match name.split(['_', ':']).next().unwrap_or(name) {
        "all" => Transport::All,
        "sm" | "shm" | "mm" | "posix" | "sysv" | "xpmem" => Transport::SharedMemory,
        "tcp" => Transport::Tcp,
        "ib" | "rc" | "ud" | "dc" | "srd" | "gga" => Transport::Rdma,
        "ugni" => Transport::Ugni,
        "self" | "cma" | "knem" | "cuda" | "gdr" | "rocm" | "ze" | "gaudi" | "cm" | "rdmacm"
        | "sockcm" => Transport::Helper,
        _ => Transport::Unknown,
    }
}

/// What a value of UCX_TLS lets UCX use.
struct Allowed {
    shared_memory: bool,
    tcp: bool,
    rdma: bool,
    other_network: bool,
}

impl Allowed {
    fn by(setting: Option<&Setting>) -> Self {
        let selection = setting
            .map(Setting::selection)
            .filter(|selection| !selection.names.is_empty());
        let Some(selection) = selection else {
            return Self {
                shared_memory: true,
                tcp: true,
                rdma: true,
                other_network: false,
            };
        };
        let has = |names: &[&str]| names.iter().any(|name| selection.names.contains(name));
        if selection.excludes {
            let shared_memory = !(has(&["sm", "shm", "mm"]) || has(&["posix"]) && has(&["sysv"]));
            return Self {
                shared_memory,
                tcp: !has(&["tcp"]),
                rdma: !has(&["ib"]),
                other_network: false,
            };
        }
        let wants = |kind| {
            selection
                .names
                .iter()
                .any(|name| [kind, Transport::All].contains(&transport(name)))
        };
        Self {
            shared_memory: wants(Transport::SharedMemory),
            tcp: wants(Transport::Tcp),
            rdma: wants(Transport::Rdma),
            other_network: has(&["ugni", "ugni_smsg", "ugni_rdma"]),
        }
    }
}

/// Whether UCX would use files in /dev/shm.
pub fn uses_posix_memory(facts: &Facts) -> bool {
    let is_posix = |name: &&str| ["posix", "sm", "shm", "mm", "all"].contains(name);
    let allows = |setting: &Setting| {
        setting.selection().names.iter().any(is_posix) != setting.selection().excludes
    };
    uses_ucx(facts) && facts.settings.get("UCX_TLS").is_none_or(allows)
}

pub fn judge(facts: &Facts, found: &mut Vec<Finding>) {
    if !uses_ucx(facts) {
        return;
    }
    let list = facts.settings.get("UCX_TLS");
    let allowed = Allowed::by(list);
    let plan = Plan::of(facts);
    let has_rdma = facts.host.rdma_devices().next().is_some();
    let has_network = allowed.tcp || allowed.rdma && has_rdma || allowed.other_network;
    let is_fatal =
        |has_network: bool| !has_network && (!allowed.shared_memory || plan.spans_nodes());
    if let Some(setting) = list {
        found.extend(judge_transports(
            facts,
            setting,
            has_rdma,
            has_network,
            is_fatal(has_network),
        ));
    }
    if let Some(setting) = facts.settings.get("UCX_NET_DEVICES") {
        found.extend(judge_devices(facts, setting, is_fatal(false)));
    }
}

fn judge_transports(
    facts: &Facts,
    setting: &Setting,
    has_rdma: bool,
    has_network: bool,
    is_fatal: bool,
) -> Option<Finding> {
    let selection = setting.selection();
    let of_kind = |kind| {
        selection
            .wanted()
            .iter()
            .copied()
            .filter(|name| transport(name) == kind)
            .collect::<Vec<_>>()
    };
    let unknown = of_kind(Transport::Unknown);
    let absent = if has_rdma {
        Vec::new()
    } else {
        of_kind(Transport::Rdma)
    };
    let finding = if unknown.is_empty() && absent.is_empty() {
        is_fatal.then(|| {
            Finding::new(ids::NO_PATH_BETWEEN_RANKS)
                .title("UCX_TLS leaves ranks no way to reach each other")
                .host_dependent(selection.excludes && !has_rdma)
        })?
    } else {
        let names = some_of(unknown.iter().chain(&absent), 4);
        Finding::new(ids::TRANSPORT_NOT_AVAILABLE)
            .title(format!(
                "UCX_TLS names {names}, which UCX does not have here"
            ))
            .host_dependent(!absent.is_empty())
    };
    let (severity, outcome) = match (is_fatal, has_network) {
        (true, _) => (Severity::Error, NOTHING_LEFT),
        (_, false) => (Severity::Warning, NO_NETWORK_LEFT),
        // A site's one list for all its kinds of node is no fault.
        _ if unknown.is_empty() => (Severity::Note, USES_THE_REST),
        _ => (
            Severity::Warning,
            "UCX prints a warning and does without it.",
        ),
    };
    let finding = finding
        .severity(severity)
        .about("UCX_TLS")
        .evidence(setting.to_string())
        .more_evidence(
            (!unknown.is_empty())
                .then(|| format!("{:?} is no name of a UCX transport", unknown[0])),
        )
        .more_evidence((!absent.is_empty()).then(|| {
            format!(
                "{} needs an InfiniBand or RoCE device, and this host has none",
                absent[0]
            )
        }))
        .evidence(outcome)
        .fix(change(facts, setting, None));
    Some(finding)
}

fn judge_devices(facts: &Facts, setting: &Setting, is_fatal: bool) -> Option<Finding> {
    let host = &facts.host;
    let devices: Vec<_> = host
        .rdma_devices()
        .map(|device| &device.name)
        .chain(&host.interfaces)
        .collect();
    let may_exist = |name: &&str| {
        *name == "all"
            || name.contains(['*', '?', '['])
            || devices
                .iter()
                .any(|known| Some(known.as_str()) == name.split(':').next())
    };
    let selection = setting.selection();
    let (there, missing): (Vec<&str>, Vec<&str>) =
        selection.wanted().iter().copied().partition(may_exist);
    if missing.is_empty() || host.interfaces.is_empty() {
        return None;
    }
    let (severity, outcome) = match (there.is_empty(), is_fatal) {
        (true, true) => (Severity::Error, NOTHING_LEFT),
        (true, false) => (Severity::Warning, NO_NETWORK_LEFT),
        (false, _) => (Severity::Note, USES_THE_REST),
    };
    let finding = Finding::new(ids::TRANSPORT_NOT_AVAILABLE)
        .severity(severity)
        .title(format!(
            "UCX_NET_DEVICES names {}, which this host does not have",
            some_of(missing, 4)
        ))
        .about("UCX_NET_DEVICES")
        .host_dependent(true)
        .evidence(setting.to_string())
        .evidence(format!(
            "The devices are {}. {outcome}",
            some_of(devices, 8)
        ))
        .fix(change(facts, setting, None));
    Some(finding)
}
