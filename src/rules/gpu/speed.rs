//! GPU messages that arrive, but slowly.

use super::case::{Case, records};
use super::intent::Will;
use super::placement::merge;
use crate::diagnosis::{Basis, Diagnosis, Finding, Severity};
use crate::facts::gpu::{Bandwidth, Record, Span, Strided};
use crate::facts::libraries::PROGRAM;
use crate::rules::ids;
use crate::text;

/// MPI_Type_contiguous is left out: it makes one block.
const BLOCK_MAKERS: &[&str] = &[
    "alltoallw",
    "ialltoallw",
    "neighbor_alltoallw",
    "type_vector",
    "type_hvector",
    "type_create_hvector",
    "type_create_subarray",
    "type_indexed",
    "type_hindexed",
    "type_create_hindexed",
    "type_create_indexed_block",
    "type_create_hindexed_block",
    "type_create_darray",
    "type_create_struct",
    "type_struct",
];
/// Packing on the device costs well under this.
const STRIDED_SLOWDOWN: f64 = 10.0;
/// A healthy path reaches about 80% of a link's nominal rate.
const LOW_SHARE: f64 = 0.55;

pub fn judge(case: &Case, out: &mut Diagnosis) {
    if case.intent.will < Will::Maybe {
        return;
    }
    out.findings.extend(strided(case));
    out.findings.extend(
        case.table
            .bandwidths
            .iter()
            .filter_map(|measured| bandwidth(case, measured)),
    );
    let without = case
        .seats()
        .filter(|(_, seat)| seat.pairs_without_peer_access > 0);
    let found = without.map(|(rank, seat)| {
        let (pairs, gpus) = (seat.pairs_without_peer_access, seat.devices.len());
        let evidence = format!(
            "Of {gpus} GPUs, {} cannot use peer access, so their messages go through host memory",
            text::count(pairs, "pair")
        );
        (
            &rank.host,
            Finding::new(ids::GPU_NO_PEER_ACCESS).evidence(evidence),
        )
    });
    out.findings.extend(merge(case, found));
}

pub fn measured_strided<'a>(case: &Case<'a>) -> Option<&'a Strided> {
    records(case.facts).find_map(|(_, record)| match record {
        Record::Strided(strided) => Some(strided),
        _ => None,
    })
}

pub fn describe_strided(measured: &Strided) -> String {
    let Strided {
        blocks,
        block_bytes,
        strided,
        packed,
        ..
    } = measured;
    format!(
        "{blocks} blocks of {block_bytes} bytes took {:.2} ms, {:.0} times as long as the same bytes packed",
        strided * 1e3,
        strided / packed
    )
}

fn strided(case: &Case) -> Option<Finding> {
    // HDF5 and its kin import all of these, for host memory.
    let own = |library| library == PROGRAM || case.program.files.contains(&library);
    let mut callers = case
        .facts
        .stack
        .callers
        .iter()
        .filter(|caller| own(caller.library));
    let (library, functions) = callers.find_map(|caller| {
        let functions: Vec<_> = BLOCK_MAKERS
            .iter()
            .filter(|name| caller.functions.iter().any(|function| function == *name))
            .collect();
        (!functions.is_empty()).then_some((caller.library, functions))
    })?;
    let names = functions
        .iter()
        .map(|name| format!("MPI_{}", text::capitalised(name)));
    let imports = format!(
        "{} imports {}",
        case.facts.libraries.short_name(library),
        text::some_of(names, 3)
    );
    let finding = Finding::new(ids::GPU_STRIDED_DATATYPE)
        .evidence(imports)
        .severity(Severity::Note);
    let condition =
        "It matters if those datatypes describe GPU memory: each block then costs one copy.";
    let Some(measured) = measured_strided(case) else {
        return Some(
            finding
                .title("Derived datatypes on GPU memory may be copied block by block")
                .evidence(condition),
        );
    };
    // Structs mostly describe a few host records.
    let has_arrays = functions.iter().any(|name| !name.ends_with("struct"));
    (measured.strided > STRIDED_SLOWDOWN * measured.packed.max(measured.on_host / 3.0)).then(|| {
        let finding = finding
            .basis(Basis::Live)
            .evidence(format!("Tested: {}", describe_strided(measured)));
        finding.evidence(condition).severity(if has_arrays {
            Severity::Warning
        } else {
            Severity::Note
        })
    })
}

/// The slowest PCIe link of the tested GPUs.
fn pcie_rate(case: &Case) -> Option<f64> {
    let devices = case.seats().flat_map(|(_, seat)| &seat.devices);
    devices
        .filter_map(|device| device.pcie_rate)
        .min_by(f64::total_cmp)
}

pub fn describe_bandwidth(case: &Case, measured: &Bandwidth) -> String {
    let mut parts = vec![
        format!("{:.1} GB/s between GPUs {}", measured.device, measured.span),
        format!("{:.1} staged by hand", measured.staged),
        format!("{:.1} between host buffers", measured.host),
    ];
    parts.extend(
        measured
            .link
            .map(|rate| format!("{rate:.1} by the driver's own copy")),
    );
    parts.extend(pcie_rate(case).map(|rate| format!("the PCIe link carries {rate:.1}")));
    parts.join("; ")
}

fn bandwidth(case: &Case, measured: &Bandwidth) -> Option<Finding> {
    let pcie = pcie_rate(case);
    let limit = match measured.span {
        // Without a direct copy there is no peer access, and the link's rate is out of reach.
        Span::OneNode => measured.link?.max(pcie.unwrap_or(0.0)),
        Span::AcrossNodes => measured.host.min(pcie.unwrap_or(f64::MAX)),
    };
    if measured.was_disturbed || measured.is_same_gpu || measured.device > LOW_SHARE * limit {
        return None;
    }
    let why = if measured
        .link
        .is_some_and(|link| measured.device > 0.8 * link)
    {
        "The driver's own copy is no quicker, so the cause is the path between the GPUs and not MPI."
    } else if measured.device < 1.2 * measured.staged {
        "That is no better than staging through host memory."
    } else {
        "The MPI leaves much of the link unused."
    };
    let is_sure = case.intent.will == Will::Yes && pcie.is_some();
    let finding = Finding::new(ids::GPU_BANDWIDTH_LOW)
        .about(measured.span.to_string())
        .basis(Basis::Live)
        .title(format!(
            "GPU messages {} reach {:.0}% of what the link carries",
            measured.span,
            100.0 * measured.device / limit
        ))
        .severity(if is_sure {
            Severity::Warning
        } else {
            Severity::Note
        });
    Some(
        finding
            .evidence(format!("Tested: {}", describe_bandwidth(case, measured)))
            .evidence(why),
    )
}
