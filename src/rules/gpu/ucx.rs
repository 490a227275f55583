//! Why UCX does not recognise GPU memory.

use super::case::{Case, Route, is_off};
use super::cause::Cause;
use crate::diagnosis::{Finding, Fix};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Platform, Span};
use crate::facts::mpi::versioned;
use crate::rules::ids;

pub fn cause(case: &Case) -> Option<Cause> {
    let (facts, spans) = (case.facts, case.spans_by(Route::Ucx));
    let modules = facts.gpu.mpi.ucx.as_ref()?;
    // These keep GPU memory from UCX, or fail before it gets there.
    if !case.family()?.is_open_mpi() && facts.gpu.mpi.is_built_in == Some(false) {
        return None;
    }
    let ucx = versioned("UCX", case.ucx_version());
    let word = case.program.platform.to_string().to_lowercase();
    let carries = format!("{} sends through {ucx}", case.mpi_name());
    let lacking = if modules.has_gpu {
        unloadable(facts, &format!("libuct_{word}"))
    } else {
        Some(format!("{} has no libuct_{word}.so", modules.folder))
    };
    if let Some(lacking) = lacking {
        let fix = format!(
            "Use a UCX configured --with-{word} (Spack: ucx+{word}), with its libraries on the path; `ucx_info -d` must list {word}_copy"
        );
        let finding = Finding::new(ids::UCX_WITHOUT_GPU_SUPPORT)
            .evidence(carries)
            .evidence(lacking)
            .fix(Fix::rebuild(fix));
        return Some(Cause::new(finding, &spans).doubtful_if(modules.has_gpu));
    }
    if let Some(setting) = facts.settings.get("UCX_TLS") {
        let (selection, copy) = (setting.selection(), format!("{word}_copy"));
        let is_gpu = |name: &str| [word.as_str(), &copy].contains(&name.trim_start_matches('\\'));
        let is_named = selection.names.iter().any(|name| is_gpu(name));
        if !selection.names.is_empty()
            && !selection.names.contains(&"all")
            && is_named == selection.excludes
        {
            let kept: Vec<_> = selection
                .names
                .iter()
                .copied()
                .filter(|name| !is_gpu(name))
                .collect();
            let list = match (selection.excludes, kept.join(",")) {
                (false, kept) => format!("{kept},{word}"),
                (true, kept) if kept.is_empty() => "all".into(),
                (true, kept) => format!("^{kept}"),
            };
            let finding = Finding::new(ids::UCX_TLS_WITHOUT_GPU)
                .evidence(format!(
                    "{setting} leaves out {copy}, by which UCX recognises GPU memory"
                ))
                .evidence(carries)
                .fix(Fix::environment(
                    "Let UCX use its GPU transports",
                    [EnvChange::set("UCX_TLS", list)],
                ));
            return Some(Cause::new(finding, &spans));
        }
    }
    memtype_cache(case, &ucx, &spans)
}

fn memtype_cache(case: &Case, ucx: &str, spans: &[Span]) -> Option<Cause> {
    if case.program.platform != Platform::Cuda
        || is_off(case.facts.settings.get("UCX_MEMTYPE_CACHE"))
    {
        return None;
    }
    let finding = Finding::new(ids::UCX_MEMTYPE_CACHE);
    let misses_static = case
        .ucx_version()
        .is_some_and(|version| !version.at_least(&[1, 11]));
    if let Some(runtime) = case
        .program
        .runtimes
        .iter()
        .find(|runtime| runtime.is_static && misses_static)
    {
        let file = case.facts.libraries.short_name(runtime.library);
        let finding = finding.evidence(format!("{file} links the CUDA runtime statically, where the hooks of {ucx} do not see cudaMalloc"));
        return Some(Cause {
            escapes_worker: true,
            ..Cause::new(finding, spans)
        });
    }
    let finding = finding.evidence(format!(
        "{ucx} cannot watch allocations: {}",
        unloadable(case.facts, "libucm_cuda")?
    ));
    let fix = Fix::environment(
        "Turn the cache off, so that UCX asks the driver about each buffer",
        [EnvChange::set("UCX_MEMTYPE_CACHE", "n")],
    );
    Some(
        Cause::new(
            finding.fix(fix.cost("a little latency on each message")),
            spans,
        )
        .doubtful_if(true),
    )
}

/// Why a UCX module cannot load. The driver's own libraries are left out: a login node has none.
fn unloadable(facts: &Facts, stem: &str) -> Option<String> {
    let libraries = &facts.libraries;
    let (_, module) = libraries
        .iter()
        .find(|(_, library)| library.stem() == stem)?;
    let mut needs = module.needs.iter().map(|&id| &libraries[id]);
    let missing = needs
        .find(|need| !need.is_loaded() && !["libcuda", "libnvidia-ml"].contains(&need.stem()))?;
    Some(format!(
        "{} needs {}, which is not found",
        module.shown(),
        missing.name
    ))
}
