//! The real MPIs that the tests run on.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::{Cmd, SYSTEM_PATH, Scratch, need, repo, stack};

const DEBIAN_LIB: &str = "/usr/lib/x86_64-linux-gnu";
const DEBIAN_MPICH_INCLUDE: &str = "/usr/include/x86_64-linux-gnu/mpich";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names)]
pub enum Mpi {
    /// Open MPI 4.1.4.
    DebianOpenMpi,
    /// MPICH 4.0.2.
    DebianMpich,
    OpenMpi31,
    OpenMpi40,
    OpenMpi41,
    OpenMpi50,
    Mpich43,
    Mpich50,
    Mvapich41,
    Intel2021,
    /// MPICH 5.0 through `libmpi_abi.so.1`.
    StandardAbi,
}

impl Mpi {
    /// The ten installs, and the standard ABI.
    pub const ALL: [Self; 11] = [
        Self::DebianOpenMpi,
        Self::DebianMpich,
        Self::OpenMpi31,
        Self::OpenMpi40,
        Self::OpenMpi41,
        Self::OpenMpi50,
        Self::Mpich43,
        Self::Mpich50,
        Self::Mvapich41,
        Self::Intel2021,
        Self::StandardAbi,
    ];

    /// Its name in a scenario, and for a conda-forge install the name of its prefix.
    pub fn name(self) -> &'static str {
        match self {
            Self::DebianOpenMpi => "debian-openmpi",
            Self::DebianMpich => "debian-mpich",
            Self::OpenMpi31 => "openmpi-3.1",
            Self::OpenMpi40 => "openmpi-4.0",
            Self::OpenMpi41 => "openmpi-4.1",
            Self::OpenMpi50 => "openmpi-5.0",
            Self::Mpich43 => "mpich-4.3",
            Self::Mpich50 => "mpich-5.0",
            Self::Mvapich41 => "mvapich-4.1",
            Self::Intel2021 => "intel-2021",
            Self::StandardAbi => "standard-abi",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mpi| mpi.name() == name)
    }

    pub fn is_open_mpi(self) -> bool {
        self.name().contains("openmpi")
    }

    pub fn prefix(self) -> PathBuf {
        match self {
            Self::DebianOpenMpi | Self::DebianMpich => "/usr".into(),
            Self::StandardAbi => Self::Mpich50.prefix(),
            _ => stack(self.name()),
        }
    }

    pub fn launcher(self) -> PathBuf {
        need(self.prefix().join(match self {
            Self::DebianOpenMpi => "bin/mpirun.openmpi",
            Self::DebianMpich => "bin/mpirun.mpich",
            _ => "bin/mpirun",
        }))
    }

    /// The launcher, with the flags that let it start any number of ranks as root on a busy machine.
    pub fn launch_words(self) -> Vec<String> {
        let mut words = vec![self.launcher().display().to_string()];
        if self.is_open_mpi() {
            let flags = [
                "--allow-run-as-root",
                "--oversubscribe",
                "--bind-to",
                "none",
            ];
            words.extend(flags.map(String::from));
        }
        words
    }

    /// `mpirun -n RANKS`, ready for the program.
    pub fn launch(self, ranks: usize) -> Cmd {
        let words = self.launch_words();
        Cmd::new(&words[0])
            .args(&words[1..])
            .args(["-n", &ranks.to_string()])
            .mpi(self)
    }

    /// What loading its module would set: a PATH on which `mpirun` is its own. Open MPI may also run as root.
    pub fn env(self) -> Vec<(&'static str, String)> {
        let path = match self {
            Self::DebianOpenMpi => SYSTEM_PATH.to_owned(),
            Self::DebianMpich => format!("{}:{SYSTEM_PATH}", debian_mpich_commands().display()),
            _ => format!("{}/bin:{SYSTEM_PATH}", self.prefix().display()),
        };
        let mut env = vec![("PATH", path)];
        if self.is_open_mpi() {
            env.push(("OMPI_ALLOW_RUN_AS_ROOT", "1".into()));
            env.push(("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1".into()));
        }
        env
    }

    /// How a test's shell lines name it. Not `MPI_PREFIX` and the like, which mpidoctor would take for settings.
    pub fn shell_variables(self) -> [(&'static str, String); 3] {
        [
            ("STACK", self.name().into()),
            ("PREFIX", self.prefix().display().to_string()),
            ("MPIRUN", self.launch_words().join(" ")),
        ]
    }

    /// The flags that make the system's gcc compile against it.
    pub fn include_flags(self) -> Vec<String> {
        match self {
            Self::DebianOpenMpi => vec![format!("-I{DEBIAN_LIB}/openmpi/include")],
            // Intel's runtime package has no headers, and shares MPICH's ABI.
            Self::DebianMpich | Self::Intel2021 => vec![format!("-I{DEBIAN_MPICH_INCLUDE}")],
            Self::StandardAbi => [Self::Mpich50.include_flags(), vec!["-DMPI_ABI".into()]].concat(),
            _ => vec![format!("-I{}/include", self.prefix().display())],
        }
    }

    /// The flags that link it. A conda-forge install is found at run time through a RUNPATH.
    pub fn link_flags(self) -> Vec<String> {
        let library = match self {
            Self::DebianOpenMpi => return vec![format!("{DEBIAN_LIB}/openmpi/lib/libmpi.so")],
            Self::DebianMpich => return vec!["-lmpich".into()],
            Self::StandardAbi => "libmpi_abi.so",
            _ => "libmpi.so",
        };
        let folder = self.prefix().join("lib").display().to_string();
        vec![
            format!("{folder}/{library}"),
            format!("-Wl,-rpath,{folder}"),
            "-Wl,--allow-shlib-undefined".into(),
        ]
    }

    /// Compiles a C file into `output`. `flags` come before the MPI's, so their libraries load first.
    #[track_caller]
    pub fn compile(
        self,
        source: impl AsRef<Path>,
        output: impl AsRef<Path>,
        flags: &[&str],
    ) -> PathBuf {
        let output = output.as_ref();
        Cmd::new("gcc")
            .args(self.include_flags())
            .args([source.as_ref(), "-o".as_ref(), output])
            .args(flags)
            .args(self.link_flags())
            .run()
            .assert_success();
        output.into()
    }

    /// Builds `fixtures/programs/hello.c`, which prints `rank R of N`.
    #[track_caller]
    pub fn hello(self, scratch: &Scratch) -> PathBuf {
        let output = scratch.join(format!("hello-{}", self.name()));
        self.compile(repo("fixtures/programs/hello.c"), output, &[])
    }
}

/// A folder in which the plain command names are MPICH's, as `update-alternatives` would make them.
fn debian_mpich_commands() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("debian-mpich/bin");
    fs::create_dir_all(&folder).expect("make a folder under target/");
    for (name, command) in [
        ("mpirun", "mpirun.mpich"),
        ("mpiexec", "mpiexec.mpich"),
        ("mpicc", "mpicc.mpich"),
        ("hydra_pmi_proxy", "hydra_pmi_proxy"),
    ] {
        let made = symlink(need(Path::new("/usr/bin").join(command)), folder.join(name));
        assert!(
            made.is_ok() || folder.join(name).exists(),
            "cannot link {name}: {made:?}"
        );
    }
    folder
}
