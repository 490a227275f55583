//! The NVIDIA driver: which one the job will get, and whether it can serve the program.

use super::case::{Case, records};
use crate::diagnosis::{Basis, Diagnosis, Finding, Fix};
use crate::facts::gpu::tables::CUDA;
use crate::facts::gpu::{Driver, Libcuda, Platform, Record};
use crate::facts::libraries::FoundBy;
use crate::facts::{FilePath, Version};
use crate::rules::ids;

/// CUDA_ERROR_STUB_LIBRARY.
const STUB_LIBRARY: u32 = 34;
/// CUDA_ERROR_SYSTEM_DRIVER_MISMATCH and CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE.
const DRIVER_MISMATCHES: [u32; 2] = [803, 804];

/// A GPU or a driver of the compute nodes.
pub struct Known<T> {
    pub value: T,
    pub source: Source,
    /// In a job, the hosts that have it.
    pub hosts: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Flag,
    ThisHost,
    Worker,
}

impl<T: PartialEq> Known<T> {
    pub fn one(value: T, source: Source) -> Self {
        Self {
            value,
            source,
            hosts: Vec::new(),
        }
    }

    /// Each distinct value that the ranks saw.
    pub fn seen<'a>(case: &Case, values: impl Iterator<Item = (&'a str, T)>) -> Vec<Self> {
        let mut all = Vec::<Self>::new();
        for (host, value) in values {
            let index = all
                .iter()
                .position(|known| known.value == value)
                .unwrap_or_else(|| {
                    all.push(Self::one(value, Source::Worker));
                    all.len() - 1
                });
            all[index]
                .hosts
                .extend(case.facts.job.is_some().then(|| host.into()));
        }
        all
    }

    /// Says of a finding where its premise came from.
    pub fn mark(&self, finding: Finding) -> Finding {
        let basis = if self.source == Source::Worker {
            Basis::Live
        } else {
            finding.basis
        };
        let is_host_dependent = finding.host_dependent || self.source != Source::Flag;
        finding
            .basis(basis)
            .host_dependent(is_host_dependent)
            .hosts(&self.hosts)
    }
}

pub fn drivers(case: &Case) -> Vec<Known<Driver>> {
    let gpu = &case.facts.gpu;
    let libcuda = gpu
        .libcuda
        .as_ref()
        .and_then(|libcuda| Some((libcuda, Driver::of_release(libcuda.release.clone()?)?)));
    if let Some(described) = case
        .facts
        .request
        .driver
        .as_ref()
        .and_then(|text| text.parse().ok())
    {
        let compat = libcuda.filter(|(libcuda, _)| is_compat(libcuda));
        return vec![Known::one(
            compat.map_or(described, |(_, driver)| driver),
            Source::Flag,
        )];
    }
    let seen = Known::seen(
        case,
        case.seats()
            .map(|(rank, seat)| (rank.host.as_str(), seat.driver.clone())),
    );
    if !seen.is_empty() {
        return seen;
    }
    let kernel = || Driver::of_release(gpu.node.kernel_module.clone()?);
    let here = libcuda.map(|(_, driver)| driver).or_else(kernel);
    here.map(|driver| Known::one(driver, Source::ThisHost))
        .into_iter()
        .collect()
}

/// cuda-compat brings a newer libcuda for an older kernel module.
fn is_compat(libcuda: &Libcuda) -> bool {
    libcuda.path.to_string().contains("compat")
}

pub fn judge(case: &Case, out: &mut Diagnosis) {
    if case.program.platform != Platform::Cuda {
        return;
    }
    out.findings.extend(stub(case));
    out.findings.extend(mismatch(case));
    for driver in drivers(case) {
        out.findings.extend(too_old(case, &driver));
    }
}

fn refusals<'a>(case: &'a Case, codes: &'a [u32]) -> impl Iterator<Item = (&'a str, &'a str)> {
    records(case.facts).filter_map(|(rank, record)| match record {
        Record::NoCuda {
            code: Some(code),
            why,
        } if codes.contains(code) => Some((rank.host.as_str(), why.as_str())),
        _ => None,
    })
}

fn refused(case: &Case, finding: Finding, codes: &[u32]) -> Option<Finding> {
    let (_, why) = refusals(case, codes).next()?;
    let hosts = refusals(case, codes)
        .map(|(host, _)| host)
        .filter(|_| case.facts.job.is_some());
    Some(
        finding
            .basis(Basis::Live)
            .evidence(format!("Tested: {why}"))
            .hosts(hosts),
    )
}

fn stub(case: &Case) -> Option<Finding> {
    let (facts, finding) = (case.facts, Finding::new(ids::STUB_LIBCUDA));
    let Some(libcuda) = facts.gpu.libcuda.as_ref().filter(|libcuda| libcuda.is_stub) else {
        return refused(case, finding.host_dependent(true), &[STUB_LIBRARY]);
    };
    let folder = libcuda.path.folder().tidy();
    let is_its_folder = |entry: &str| {
        facts.directory.child(entry).tidy() == folder || FilePath::from(entry).tidy() == folder
    };
    let found_by = libcuda.library.map(|id| facts.libraries[id].found_by);
    let finding = finding
        .evidence(libcuda.library.map_or_else(
            || format!("The CUDA runtime will open {}", libcuda.path.tidy()),
            |id| facts.libraries.origin(id),
        ))
        .evidence("Every CUDA call will fail with error 34, \"CUDA driver is a stub library\".")
        // A login node may have the stub installed as its libcuda.
        .host_dependent(matches!(
            found_by,
            Some(FoundBy::Cache | FoundBy::DefaultPath)
        ));
    if !facts.environment.list("LD_LIBRARY_PATH").any(is_its_folder) {
        return Some(finding);
    }
    let change = facts
        .environment
        .without_entries("LD_LIBRARY_PATH", is_its_folder);
    Some(finding.fix(Fix::environment(
        format!("Take {folder} off LD_LIBRARY_PATH; for linking, use LIBRARY_PATH"),
        [change],
    )))
}

fn mismatch(case: &Case) -> Option<Finding> {
    let finding = Finding::new(ids::GPU_DRIVER_MISMATCH);
    let from_files = || {
        let libcuda = case
            .facts
            .gpu
            .libcuda
            .as_ref()
            .filter(|libcuda| !is_compat(libcuda) && case.seats().next().is_none())?;
        let (release, module) = (
            libcuda.release.as_ref()?,
            case.facts.gpu.node.kernel_module.as_ref()?,
        );
        // A newer libcuda may be cuda-compat under another name.
        (release < module).then(|| {
            finding.clone().evidence(format!(
                "{} is of release {release}, the kernel module of {module}",
                libcuda.path.tidy()
            ))
        })
    };
    refused(case, finding.clone(), &DRIVER_MISMATCHES).or_else(from_files)
}

fn too_old(case: &Case, driver: &Known<Driver>) -> Option<Finding> {
    let has = &driver.value.cuda;
    // From CUDA 11 on, any runtime works on a driver of its major version.
    let needed = |version: &Version| {
        Version::new(&[
            version.major(),
            if version.major() < 11 {
                version.minor()
            } else {
                0
            },
        ])
    };
    let runtimes = case
        .program
        .runtimes
        .iter()
        .filter_map(|runtime| Some((runtime, runtime.version.as_ref()?)));
    let (runtime, version) = runtimes.max_by_key(|(_, version)| *version)?;
    let needed = needed(version);
    let first = CUDA.releases.iter().find(|release| release.cuda == needed);
    if needed <= *has || first.is_none() && driver.value.is_beyond_table() {
        return None;
    }
    let libraries = &case.facts.libraries;
    let user = if runtime.is_static {
        format!(
            "{} links the CUDA {version} runtime statically",
            libraries[runtime.library].shown()
        )
    } else {
        format!(
            "{} is the CUDA {version} runtime",
            libraries.chain(runtime.library)
        )
    };
    let branch = first.map_or(format!("a driver for CUDA {needed}"), |release| {
        format!("driver {} or later", release.driver)
    });
    let finding = Finding::new(ids::GPU_DRIVER_TOO_OLD)
        .about(has.to_string())
        .evidence(format!("{user}, which needs {branch}; the job will have {}", driver.value))
        .evidence("The first CUDA call will fail: \"CUDA driver version is insufficient for CUDA runtime version\".")
        .fix(Fix::rebuild(format!("Rebuild with an older CUDA toolkit: {has}, or from 11 on any {}.x", has.major())))
        .fix(Fix::administrator(format!("Update the NVIDIA driver to {branch}; on data-centre GPUs, cuda-compat for CUDA {} does as well", needed.major())));
    Some(driver.mark(finding))
}
