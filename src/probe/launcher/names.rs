//! Which commands are launchers, by their names alone.

use super::flux;
use super::surroundings::file_name;
use super::wrappers::is_among;

/// Launchers whose options mpidoctor does not know.
const OTHER_LAUNCHERS: &str =
    "jsrun lrun ibrun mpiexec_mpt mpirun_rsh poe ccc_mprun runjob charmrun mpprun nerun upcxx-run
     likwid-mpirun mpiexecjl";

/// Whether a command of this name starts MPI ranks, be its options known or not.
pub fn is_launcher_name(word: &str) -> bool {
    let name = file_name(word);
    is_mpirun_name(name) || is_among(name, "srun aprun") || is_among(name, OTHER_LAUNCHERS)
}

/// `mpirun`, and Debian's `mpirun.mpich` or MacPorts' `mpiexec-openmpi`; not a script such as `mpirun.sh`.
pub fn is_mpirun_name(name: &str) -> bool {
    is_among(
        name.split(['.', '-']).next().unwrap_or(name),
        "mpirun mpiexec orterun prterun oshrun",
    ) && !name.ends_with(".sh")
}

/// Whether `words` start with a launcher.
pub fn starts_with_launcher(words: &[String]) -> bool {
    words.first().is_some_and(|word| {
        is_launcher_name(word) || file_name(word) == "flux" && flux::command_length(words).is_some()
    })
}
