//! /dev/shm and the temporary folder.

use super::{Plan, size};
use crate::diagnosis::{Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::host::TemporaryFolder;
use crate::facts::mpi::Family;
use crate::rules::ids;
use crate::rules::settings::{layers, unless_disproved, uses_posix_memory};
use crate::text::count;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// The bytes of `sun_path`, without its NUL.
const SOCKET_PATH: usize = 107;

/// What one rank fills in /dev/shm, measured in an all-to-all.
const UCX_PER_RANK: u64 = 4200 * KIB;
const MPICH_PER_RANK: u64 = 1100 * KIB;
const INTEL_PER_RANK: u64 = 400 * KIB;
const OPEN_MPI_PER_RANK: u64 = 128 * KIB;

pub fn shared_memory(facts: &Facts, plan: &Plan) -> Option<Finding> {
    let (space, mpi) = (facts.host.shared_memory?, facts.mpi()?);
    let is_five = layers::mpi_major(facts) >= Some(5);
    let btl = if is_five { "btl_sm" } else { "btl_vader" };
    let by_ucx = uses_posix_memory(facts);
    let is_btl_there = ["btl_sm_backing_directory", "btl_vader_backing_directory"]
        .iter()
        .all(|name| facts.settings.mca(name).is_none());
    // Open MPI wants room for a whole segment before it makes one, though it touches little of it.
    let (fixed, each) = match mpi.family {
        Family::Intel => (0, INTEL_PER_RANK),
        // MPICH 5 fills as much with its shared memory turned off.
        Family::Mpich | Family::Mvapich if layers::mpich_shares_memory(facts) || is_five => {
            (0, MPICH_PER_RANK)
        }
        Family::OpenMpi
            if !layers::uses_ucx(facts)
                && is_btl_there
                && facts.settings.allows("btl", "vader") =>
        {
            (if is_five { 16 * MIB } else { 4 * MIB }, OPEN_MPI_PER_RANK)
        }
        _ => (0, 0),
    };
    let each = each + if by_ucx { UCX_PER_RANK } else { 0 };
    let ranks = u64::from(plan.ranks_per_node.unwrap_or(2));
    let fitting = space.free.saturating_sub(fixed).checked_div(each)?;
    let only_falls_back = mpi.family == Family::OpenMpi && !by_ucx;
    let (severity, outcome) = if ranks > fitting && ranks > 1 {
        let need = format!(
            "{} of {mpi} on a node need about {}",
            count(ranks as usize, "rank"),
            size(fixed + each * ranks)
        );
        if only_falls_back {
            (
                Severity::Warning,
                format!(
                    "{need}; it will fall back to a slower transport, or fail if there is none"
                ),
            )
        } else {
            (
                Severity::Error,
                format!("{need}; they will fail in MPI_Init or die with a bus error (signal 7)"),
            )
        }
    } else if plan.ranks_per_node.is_none()
        && (facts.host.cpus.cores as u64 > fitting || space.size <= 64 * MIB)
    {
        (
            Severity::Note,
            format!("that is enough for about {fitting} ranks of {mpi} on a node"),
        )
    } else {
        return None;
    };

    let without_shm = match mpi.family {
        Family::OpenMpi if only_falls_back => vec![EnvChange::set(
            format!("OMPI_MCA_{btl}_backing_directory"),
            "/tmp",
        )],
        Family::Mpich | Family::Mvapich if !is_five => vec![EnvChange::set("MPIR_CVAR_NOLOCAL", 1)],
        _ => Vec::new(),
    };
    let without_posix = (by_ucx && facts.settings.get("UCX_TLS").is_none())
        .then(|| EnvChange::set("UCX_TLS", "^posix"));
    let changes: Vec<_> = without_shm.into_iter().chain(without_posix).collect();
    let enlarge = if space.free < space.size / 2 {
        "Remove old files from /dev/shm"
    } else {
        "Enlarge /dev/shm: docker run --shm-size=1g or --ipc=host, or mount -o remount,size=50% /dev/shm"
    };
    let finding = Finding::new(ids::SHM_TOO_SMALL)
        .severity(severity)
        .evidence(format!(
            "/dev/shm has {} free of {}; {outcome}.",
            size(space.free),
            size(space.size)
        ))
        .fix(Fix::administrator(enlarge))
        .fixes((!changes.is_empty()).then(|| {
            Fix::environment("Keep MPI's shared memory out of /dev/shm", changes)
                .cost("messages inside a node may be slower")
        }));
    Some(if ranks <= 2 {
        unless_disproved(facts, finding)
    } else {
        finding
    })
}

fn named(folder: &TemporaryFolder) -> String {
    folder.variable.as_ref().map_or_else(
        || "TMPDIR is not set, so /tmp is used".into(),
        |variable| format!("{variable}={}", folder.path),
    )
}

fn use_another(folder: &TemporaryFolder) -> Fix {
    let variable = folder.variable.as_deref().unwrap_or("TMPDIR");
    let other = if folder.path == "/tmp".into() {
        "/var/tmp"
    } else {
        "/tmp"
    };
    Fix::environment(
        format!(
            "Set {variable} to a short, local folder with free space, such as {variable}={other}"
        ),
        [EnvChange::set(variable, other)],
    )
}

pub fn temporary(facts: &Facts, plan: &Plan) -> Option<Finding> {
    let folder = facts.host.temporary.as_ref()?;
    let is_open_mpi = facts.mpi()?.family.is_open_mpi();
    let full = folder
        .space
        .filter(|space| space.free < MIB)
        .map(|space| format!("its file system is full, with {} free", size(space.free)));
    let (severity, outcome) = match folder.problem.clone().or(full) {
        Some(problem) if is_open_mpi && plan.may_use_mpirun() => (
            Severity::Error,
            format!("{problem}. Open MPI cannot make its session files and will not start"),
        ),
        Some(problem) if is_open_mpi => (
            Severity::Warning,
            format!("{problem}. Open MPI fails unless the launcher gives it another folder"),
        ),
        Some(problem) => (
            Severity::Note,
            format!("{problem}. This MPI does not need it, but the program may"),
        ),
        None if folder.exists => return None,
        None => (
            Severity::Note,
            "It does not exist. Open MPI creates it, but most programs do not".into(),
        ),
    };
    let title = if folder.exists || folder.problem.is_some() {
        "cannot be written"
    } else {
        "does not exist"
    };
    let finding = Finding::new(ids::TMPDIR_UNUSABLE)
        .severity(severity)
        .title(format!(
            "{} {title}",
            folder
                .variable
                .as_ref()
                .map_or("/tmp".into(), |variable| format!(
                    "The folder in {variable}"
                ))
        ))
        .evidence(named(folder))
        .evidence(format!("{outcome}."))
        .fix(use_another(folder));
    Some(unless_disproved(facts, finding))
}

pub fn socket_path(facts: &Facts) -> Option<Finding> {
    let (folder, mpi, host) = (facts.host.temporary.as_ref()?, facts.mpi()?, &facts.host);
    let length = folder.path.as_os_str().len();
    let (severity, outcome) = if mpi.family.is_open_mpi() && layers::mpi_major(facts) == Some(2) {
        let short_name = host.name.split('.').next().unwrap_or_default();
        let session = match mpi.version.as_ref()?.minor() {
            0 => format!(
                "/openmpi-sessions-{}@{short_name}_0/12345/pmix-12345",
                host.user_id
            ),
            _ => format!("/ompi.{short_name}.{}/pid.12345/pmix-12345", host.user_id),
        };
        let all = Some(length + session.len()).filter(|&all| all > SOCKET_PATH)?;
        (
            Severity::Error,
            format!(
                "With the session folder of {mpi}, its socket's path has about {all} bytes, and {SOCKET_PATH} fit."
            ),
        )
    } else if length + 32 > SOCKET_PATH {
        (
            Severity::Note,
            format!(
                "It has {length} bytes, and a socket's path holds {SOCKET_PATH}. This MPI makes no socket there, but other software may."
            ),
        )
    } else {
        return None;
    };
    Some(
        Finding::new(ids::TMPDIR_TOO_LONG)
            .severity(severity)
            .evidence(named(folder))
            .evidence(outcome)
            .fix(use_another(folder)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No Open MPI 2 can be installed for the tests, so its facts are written out.
    fn severity(version: &str, length: usize) -> Option<Severity> {
        let facts = serde_json::json!({
            "stack": {"mpis": [{"library": 1, "family": "open_mpi", "version": version, "prefix": "/opt/ompi"}]},
            "host": {"name": "node2643", "user_id": 2540099, "temporary": {"variable": "TMPDIR", "path": "/".repeat(length), "exists": true}},
        });
        socket_path(&serde_json::from_value(facts).unwrap()).map(|finding| finding.severity)
    }

    #[test]
    fn only_open_mpi_2_fails_for_a_long_tmpdir() {
        assert_eq!(severity("2.0.2", 61), Some(Severity::Error));
        assert_eq!(severity("2.0.2", 40), None);
        assert_eq!(severity("4.1.4", 61), None);
        assert_eq!(severity("4.1.4", 100), Some(Severity::Note));
    }
}
