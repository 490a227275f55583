//! What all GPU rules start from: the program, the shape of its job, the route of its messages.

use std::collections::BTreeMap;

use super::intent::{self, Intent};
use super::table::Table;
use crate::facts::gpu::{self, GpuProgram, Record, Seat, Span};
use crate::facts::launch::{LaunchLine, LauncherKind, WrapperKind};
use crate::facts::live::{Rank, Run};
use crate::facts::mpi::{Family, MiddlewareKind};
use crate::facts::settings::Setting;
use crate::facts::{Facts, Version};
use crate::rules::host::Plan;
use crate::rules::is_login_node;
use crate::rules::settings::layers::{has_component, ucx_pml_starts, uses_libfabric, uses_ucx};

pub struct Case<'a> {
    pub facts: &'a Facts,
    pub program: &'a GpuProgram,
    pub table: Table,
    /// Where the job's messages may go.
    pub spans: Vec<Span>,
    pub intent: Intent,
}

/// The layer that must recognise GPU memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Ucx,
    /// Open MPI's ob1 and its transports; in the MPICH family, anything but UCX.
    Own,
    /// It depends on hardware that we cannot see, or it is libfabric under Open MPI.
    Unknown,
}

impl<'a> Case<'a> {
    pub fn new(facts: &'a Facts, program: &'a GpuProgram) -> Self {
        let spans = spans(facts);
        Self {
            facts,
            program,
            table: Table::new(runs(facts)),
            intent: intent::decide(facts, program, &spans),
            spans,
        }
    }

    pub fn family(&self) -> Option<Family> {
        self.facts.mpi().map(|mpi| mpi.family)
    }

    pub fn mpi_name(&self) -> String {
        self.facts
            .mpi()
            .map_or("the MPI".into(), ToString::to_string)
    }

    pub fn mpi_is_at_least(&self, version: &[u32]) -> bool {
        let own = self.facts.mpi().and_then(|mpi| mpi.version.as_ref());
        own.is_some_and(|own| own.at_least(version))
    }

    pub fn ucx_version(&self) -> Option<&Version> {
        self.facts
            .stack
            .middleware(MiddlewareKind::Ucx)?
            .version
            .as_ref()
    }

    pub fn line(&self) -> Option<&'a LaunchLine> {
        self.facts.launch.line.as_ref()
    }

    /// The ranks of the first launch.
    pub fn ranks(&self) -> &'a [Rank] {
        self.facts.live.run().map_or(&[], |run| &run.ranks)
    }

    pub fn seats(&self) -> impl Iterator<Item = (&'a Rank, &'a Seat)> + use<'a> {
        self.ranks()
            .iter()
            .filter_map(|rank| Some((rank, gpu::seat(&rank.gpu)?)))
    }

    /// Whether the tested ranks saw the GPUs as the job's own ranks will.
    pub fn tested_the_placement(&self) -> bool {
        let is_local = |line: &LaunchLine| {
            matches!(line.kind, LauncherKind::OpenMpi | LauncherKind::Hydra)
                && line.ranks().is_some_and(|ranks| ranks > 1)
                && !has_wrapper_script(line)
                && self.spans == [Span::OneNode]
        };
        self.facts.job.is_some() || self.line().is_some_and(is_local)
    }

    pub fn route(&self, span: Span) -> Route {
        let Some(mpi) = self.facts.mpi() else {
            return Route::Unknown;
        };
        let facts = self.facts;
        let has_ucx = facts.libraries.find("libucp").is_some();
        if !mpi.family.is_open_mpi() {
            // Each of Cray's builds has one network layer, whatever device it reports.
            let is_cray_ucx = mpi.family == Family::Cray && !uses_libfabric(facts);
            let is_ucx = has_ucx && (is_cray_ucx || uses_ucx(facts));
            return if is_ucx && span == Span::AcrossNodes {
                Route::Ucx
            } else {
                Route::Own
            };
        }
        let may_use_ucx = has_ucx && has_component(facts, "pml", "ucx");
        let has_ob1 = facts.settings.allows("pml", "ob1");
        let takes_any_device = facts
            .settings
            .mca("pml_ucx_devices")
            .is_some_and(|setting| setting.value == "any");
        if may_use_ucx && (uses_ucx(facts) || !has_ob1 || takes_any_device && ucx_pml_starts(facts))
        {
            Route::Ucx
        } else if !has_ob1 || may_use_ucx && is_login_node(facts) || uses_libfabric(facts) {
            Route::Unknown
        } else {
            Route::Own
        }
    }

    /// The job's spans that take this route.
    pub fn spans_by(&self, route: Route) -> Vec<Span> {
        self.spans
            .iter()
            .copied()
            .filter(|&span| self.route(span) == route)
            .collect()
    }

    /// Open MPI's own shared-memory transport will pass GPU memory by CUDA IPC.
    pub fn uses_smcuda_ipc(&self) -> bool {
        let settings = &self.facts.settings;
        self.family() == Some(Family::OpenMpi)
            && self.facts.gpu.mpi.is_built_in == Some(true)
            && self.route(Span::OneNode) != Route::Ucx
            && settings.allows("btl", "smcuda")
            && !is_off(settings.mca("opal_cuda_support"))
            && !is_off(settings.mca("btl_smcuda_use_cuda_ipc"))
    }
}

/// Such a script may give each rank its own GPU, unseen.
pub fn has_wrapper_script(line: &LaunchLine) -> bool {
    let mut wrappers = line.programs.iter().flat_map(|program| &program.wrappers);
    wrappers.any(|wrapper| wrapper.kind == WrapperKind::Script)
}

pub fn is_off(setting: Option<&Setting>) -> bool {
    setting.and_then(Setting::as_bool) == Some(false)
}

pub fn is_one(facts: &Facts, variable: &str) -> bool {
    facts.environment.get(variable) == Some("1")
}

pub fn runs(facts: &Facts) -> impl Iterator<Item = &Run> {
    facts.live.run().into_iter().chain(&facts.gpu.relaunches)
}

pub fn records(facts: &Facts) -> impl Iterator<Item = (&Rank, &Record)> {
    let ranks = runs(facts).flat_map(|run| &run.ranks);
    ranks.flat_map(|rank| rank.gpu.iter().map(move |record| (rank, record)))
}

/// Both, unless the job or its launch line rules one out.
fn spans(facts: &Facts) -> Vec<Span> {
    let (mut shares_node, mut leaves_node) = (true, true);
    if let Some(run) = facts
        .live
        .run()
        .filter(|run| facts.job.is_some() && !run.ranks.is_empty())
    {
        let mut hosts = BTreeMap::new();
        for rank in &run.ranks {
            *hosts.entry(&rank.host).or_insert(0) += 1;
        }
        (shares_node, leaves_node) = (hosts.values().any(|&ranks| ranks > 1), hosts.len() > 1);
    } else if facts.launch.line.is_some() {
        let plan = Plan::of(facts);
        let is_alone = plan.ranks == Some(1);
        let one_each = plan.ranks_per_node == Some(1) && plan.nodes.is_some();
        shares_node = !is_alone && !one_each;
        leaves_node = !is_alone && plan.nodes != Some(1);
    }
    let spans = [
        (Span::OneNode, shares_node),
        (Span::AcrossNodes, leaves_node),
    ];
    spans
        .into_iter()
        .filter_map(|(span, occurs)| occurs.then_some(span))
        .collect()
}
