//! Slurm's MPI plugins and its default, from its files: asking srun needs a process, and may wait for the controller.

use super::surroundings::Surroundings;
use crate::facts::FilePath;
use crate::facts::launch::Slurm;
use crate::probe::elf::ElfFile;
use crate::probe::system::{names_in, read_text, real_path};

pub const SYSTEM_CONFIGURATIONS: [&str; 3] = [
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/run/slurm/conf/slurm.conf",
];
const MOST_INCLUDES: usize = 64;

pub fn examine(srun: FilePath, around: &Surroundings) -> Slurm {
    let prefix = prefix_of(&srun);
    let configuration = match around.environment.non_empty("SLURM_CONF") {
        Some(path) => Some(around.path_of(path)).filter(|path| path.is_file()),
        None => own_configuration(&srun).or_else(|| {
            SYSTEM_CONFIGURATIONS
                .into_iter()
                .map(FilePath::from)
                .find(|path| path.is_file())
        }),
    };
    let settings = configuration
        .as_ref()
        .map(Settings::read)
        .unwrap_or_default();

    let folders: Vec<FilePath> = match &settings.plugin_folders {
        Some(list) => list.split(':').map(FilePath::from).collect(),
        None => default_plugin_folder(&srun, &prefix).into_iter().collect(),
    };
    let files: Vec<String> = folders.iter().flat_map(names_in).collect();
    let plugins = files
        .iter()
        .filter_map(|name| Some(name.strip_prefix("mpi_")?.strip_suffix(".so")?.to_owned()));
    let plugins: Vec<String> = plugins.collect();
    let beside_plugins =
        |folder: &FilePath| ["libpmi2.so.0", "libpmi2.so"].map(|name| folder.folder().child(name));
    Slurm {
        srun,
        default_plugin: configuration
            .as_ref()
            .filter(|_| settings.is_whole)
            .map(|_| settings.mpi_default.unwrap_or("none".into())),
        configuration,
        // A login node may have srun without the plugins' folder that the configuration names.
        plugins: (!plugins.is_empty()).then_some(plugins),
        pmi2_library: folders
            .iter()
            .flat_map(beside_plugins)
            .find(|path| path.is_file()),
        plugin_folder: folders.into_iter().next(),
    }
}

/// The slurm.conf of a Slurm that has a prefix of its own, given one of its commands.
pub fn own_configuration(command: &FilePath) -> Option<FilePath> {
    let prefix = prefix_of(command);
    ["etc/slurm.conf", "etc/slurm/slurm.conf"]
        .into_iter()
        .map(|name| prefix.child(name))
        .find(|path| path.is_file())
}

fn prefix_of(command: &FilePath) -> FilePath {
    real_path(command)
        .unwrap_or_else(|| command.clone())
        .folder()
        .folder()
}

/// srun is linked to libslurmfull.so, which lies among the plugins.
fn default_plugin_folder(srun: &FilePath, prefix: &FilePath) -> Option<FilePath> {
    let linked = ElfFile::open(srun)
        .ok()
        .and_then(|file| file.dynamic.runpath.clone().or(file.dynamic.rpath.clone()));
    let linked = linked
        .iter()
        .flat_map(|list| list.split(':'))
        .map(FilePath::from);
    let usual = ["lib64/slurm", "lib/slurm"].map(|folder| prefix.child(folder));
    linked.chain(usual).find(|folder| {
        folder.child("mpi_pmi2.so").exists() || folder.child("libslurmfull.so").exists()
    })
}

#[derive(Default)]
struct Settings {
    mpi_default: Option<String>,
    plugin_folders: Option<String>,
    /// Every included file could be read.
    is_whole: bool,
}

impl Settings {
    fn read(path: &FilePath) -> Self {
        let mut settings = Self {
            is_whole: true,
            ..Self::default()
        };
        settings.add(path, &mut MOST_INCLUDES.clone());
        settings.is_whole |= settings.mpi_default.is_some();
        settings
    }

    fn add(&mut self, path: &FilePath, files_left: &mut usize) {
        let Some(text) = read_text(path).filter(|_| *files_left > 0) else {
            self.is_whole = false;
            return;
        };
        *files_left -= 1;
        for line in text
            .lines()
            .map(|line| line.split('#').next().unwrap_or_default().trim())
        {
            let (key, rest) = line.split_once(['=', ' ', '\t']).unwrap_or((line, ""));
            let value = || {
                rest.trim_start_matches(['=', ' ', '\t'])
                    .split_whitespace()
                    .next()
                    .map(|word| word.trim_matches('"').to_owned())
            };
            if key.eq_ignore_ascii_case("MpiDefault") {
                self.mpi_default =
                    value().map(|plugin| plugin.trim_start_matches("mpi/").to_owned());
            } else if key.eq_ignore_ascii_case("PluginDir") {
                self.plugin_folders = value();
            } else if key.eq_ignore_ascii_case("Include") {
                self.add(
                    &path.folder().child(&value().unwrap_or_default()),
                    files_left,
                );
            }
        }
    }
}
