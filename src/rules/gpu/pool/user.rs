//! Who allocates from a pool, and how to stop it.

use crate::diagnosis::Fix;
use crate::facts::environment::EnvChange;
use crate::facts::gpu::{Platform, PoolUser};
use crate::rules::gpu::case::Case;
use crate::rules::gpu::intent::Will;

/// The part of the program that allocates from a pool.
pub struct User {
    pub evidence: String,
    /// Whether MPI will get that memory, provided that it gets GPU memory at all.
    pub will: Will,
    pub fixes: Vec<Fix>,
}

pub fn user(case: &Case) -> Option<User> {
    let libraries = &case.facts.libraries;
    if let Some((kokkos, marker)) = case
        .program
        .kokkos
        .as_ref()
        .and_then(|kokkos| Some((kokkos, kokkos.pool_marker.as_ref()?)))
    {
        let (call, backend) = if kokkos.platform == Platform::Cuda {
            ("cuda", "CUDA")
        } else {
            ("hip", "HIP")
        };
        let is_external = libraries[kokkos.library].stem() == "libkokkoscore";
        let what = if is_external {
            "Kokkos itself"
        } else {
            "the program's Kokkos"
        };
        let other_builds = if kokkos.platform == Platform::Cuda {
            " (Makefile build: add disable_malloc_async to KOKKOS_CUDA_OPTIONS, or drop enable_malloc_async; Spack: kokkos~alloc_async)"
        } else {
            ""
        };
        return Some(User {
            evidence: format!(
                "{} in {} allocates 40,000 bytes or more with {call}MallocAsync (it holds \"{marker}\")",
                kokkos.versions,
                libraries[kokkos.library].shown()
            ),
            will: Will::Yes,
            fixes: vec![Fix::rebuild(format!(
                "Rebuild {what} with -DKokkos_ENABLE_IMPL_{backend}_MALLOC_ASYNC=OFF{other_builds}"
            ))],
        });
    }
    case.program
        .pool_users
        .iter()
        .filter_map(|user| other_user(case, user))
        .max_by_key(|user| user.will)
}

fn other_user(case: &Case, user: &PoolUser) -> Option<User> {
    const JULIA_POOL: &str = "JULIA_CUDA_MEMORY_POOL";
    let (evidence, will, fix) = match user {
        PoolUser::Import { library, symbol } => {
            let calls_mpi = case
                .facts
                .stack
                .callers
                .iter()
                .any(|caller| caller.library == *library);
            let will = if calls_mpi {
                Will::Maybe
            } else {
                Will::NoByItself
            };
            (
                format!(
                    "{} imports {symbol}",
                    case.facts.libraries[*library].shown()
                ),
                will,
                plain_buffers(),
            )
        }
        PoolUser::Julia { .. } if case.facts.environment.get(JULIA_POOL) == Some("none") => {
            return None;
        }
        PoolUser::Julia { script } => {
            let fix = Fix::environment(
                format!("Turn CUDA.jl's pool off: {JULIA_POOL}=none"),
                [EnvChange::set(JULIA_POOL, "none")],
            );
            let evidence = format!(
                "{script} uses CUDA.jl, which allocates from a pool unless {JULIA_POOL}=none"
            );
            (evidence, Will::Maybe, fix.cost("allocation is slower"))
        }
        PoolUser::Python { script, allocator } => {
            let fix = Fix::rebuild(
                "Allocate MPI buffers from CuPy's or RMM's default allocator, which uses plain cudaMalloc",
            );
            (format!("{script} names {allocator}"), Will::Maybe, fix)
        }
    };
    Some(User {
        evidence,
        will,
        fixes: vec![fix],
    })
}

/// A static runtime leaves no import to see.
pub fn hidden_user(case: &Case) -> Option<User> {
    let program = case.program;
    let runtime = program.runtimes.iter().find(|runtime| runtime.is_static)?;
    let file = case.facts.libraries.short_name(runtime.library);
    (program.kokkos.is_none() && program.application.is_none()).then(|| User {
        evidence: format!("{file} links the CUDA runtime statically, so its files do not show whether it calls cudaMallocAsync"),
        will: Will::Maybe,
        fixes: vec![plain_buffers()],
    })
}

fn plain_buffers() -> Fix {
    Fix::rebuild("Allocate the buffers that go to MPI with plain cudaMalloc")
}
