//! The launch that started this process, as far as its variables tell.

use std::os::fd::BorrowedFd;
use std::path::Path;

use crate::facts::launch::{
    LaunchLine, LaunchOption, LaunchedProgram, Launcher, LauncherKind, OptionRole, RankIdentity,
};
use crate::facts::{Environment, FilePath};
use crate::probe::system;

/// What launchers tell their ranks. These are no settings of the user's, and many differ from rank to rank.
const LAUNCHER_VARIABLES: &str = "PMI_ PMIX_ PRTE_ HYDRA_ HYDI_ MPI_LOCAL MV2_COMM_ SLURM_CPU_BIND \
    OMPI_COMM OMPI_APP_ OMPI_ARGV OMPI_FILE_LOCATION OMPI_FIRST_RANKS OMPI_NUM_APP OMPI_UNIVERSE_ OMPI_WORLD_ \
    OMPI_MCA_ess OMPI_MCA_orte_ OMPI_MCA_initial_wdir OMPI_MCA_shmem_RUNTIME OMPI_MCA_num_procs OMPI_MCA_cpu_type \
    OMPI_MCA_mpi_oversubscribe OMPI_MCA_mpi_yield_when_idle OMPI_MCA_plm OMPI_MCA_ras OMPI_MCA_routed \
    I_MPI_HYDRA_ I_MPI_MPIRUN I_MPI_INFO_ I_MPI_PIN_INFO I_MPI_PIN_MAPPING I_MPI_PIN_UNIT I_MPI_PIN_DOM= \
    MPIR_CVAR_CH3_INTERFACE_HOSTNAME MPICH_INTERFACE_HOSTNAME OMPI_MCA_pmix=^s1";
/// Settings that those starts would catch too.
const SETTINGS: &str = "PMIX_MCA_ PMIX_PREFIX PMIX_INSTALL_PREFIX";
const LAUNCHER_SETTING: &str = "PMIX_MCA_mca_base_component_show_load_errors";

/// Variables that are equal for the ranks of one launch, and differ between launches.
const LAUNCH_IDS: &str = "SLURM_JOB_ID SLURM_STEP_ID PMIX_NAMESPACE OMPI_MCA_ess_base_jobid PMI_JOBID PMI_PORT FLUX_JOB_ID PALS_APID";

pub fn without_launcher_variables(environment: &Environment) -> Environment {
    let mut own = environment.clone();
    own.retain(|name, value| {
        let assignment = format!("{name}={value}");
        let is_among = |starts: &str| {
            starts
                .split_whitespace()
                .any(|start| assignment.starts_with(start))
        };
        !is_among(LAUNCHER_VARIABLES) || is_among(SETTINGS) && name != LAUNCHER_SETTING
    });
    own
}

/// Text that the ranks of this launch on this node share with no other process.
pub fn launch_key(environment: &Environment, place: RankIdentity) -> String {
    let ids: Vec<_> = LAUNCH_IDS
        .split(' ')
        .map(|name| environment.get(name))
        .collect();
    // Hydra has no such variable, but one proxy serves all of a node's ranks.
    let has_no_id = matches!(place.launcher, LauncherKind::Hydra | LauncherKind::Unknown);
    let proxy =
        has_no_id.then(|| pmi_server(environment).unwrap_or(std::os::unix::process::parent_id()));
    format!("{ids:?} {proxy:?}")
}

fn pmi_server(environment: &Environment) -> Option<u32> {
    let number = environment.get("PMI_FD")?.parse().ok().filter(|&number| {
        number > 2 && Path::new(&format!("/proc/self/fd/{number}")).is_symlink()
    })?;
    // SAFETY: the descriptor is open, and only MPI would close it, which a rank does not load.
    let socket = unsafe { BorrowedFd::borrow_raw(number) };
    let peer = rustix::net::sockopt::socket_peercred(socket).ok()?;
    u32::try_from(peer.pid.as_raw_nonzero().get()).ok()
}

/// A line that would start `program` as this process was started, and its launcher.
pub fn enclosing_launch(
    program: &str,
    environment: &Environment,
    place: RankIdentity,
) -> Option<(LaunchLine, Launcher)> {
    let has = |name| environment.get(name).is_some();
    let name = match place.launcher {
        LauncherKind::Srun => "srun",
        LauncherKind::OpenMpi | LauncherKind::Hydra => "mpirun",
        _ => return None,
    };
    let option = |role, name: &str, value: String, words| LaunchOption {
        role,
        name: name.into(),
        values: vec![value],
        words,
        variables: Vec::new(),
    };
    let mut options = Vec::new();
    // srun passes its --mpi on in this variable; without it, the default is in force.
    if let Some(plugin) = environment
        .non_empty("SLURM_MPI_TYPE")
        .filter(|_| place.launcher == LauncherKind::Srun)
    {
        options.push(option(
            OptionRole::Pmi,
            "mpi",
            plugin.into(),
            vec![format!("--mpi={plugin}")],
        ));
    }
    if let Some(size) = place.size {
        options.push(option(
            OptionRole::Ranks,
            "n",
            size.to_string(),
            vec!["-n".into(), size.to_string()],
        ));
    }
    let option_words = options.iter().flat_map(|option| option.words.clone());
    let line = LaunchLine {
        words: [name.into()]
            .into_iter()
            .chain(option_words)
            .chain([program.into()])
            .collect(),
        kind: place.launcher,
        launcher: vec![name.into()],
        programs: vec![LaunchedProgram {
            options,
            program: program.into(),
            ..LaunchedProgram::default()
        }],
        ..LaunchLine::default()
    };
    let path = system::on_path(name, environment)
        .filter(|_| place.launcher == LauncherKind::Srun)
        .unwrap_or(FilePath::from(name));
    let launcher = Launcher {
        kind: place.launcher,
        real_path: path.clone(),
        path,
        is_prrte: (place.launcher == LauncherKind::OpenMpi).then(|| !has("OMPI_MCA_orte_launch")),
        folder_of_mpirun: None,
    };
    Some((line, launcher))
}
