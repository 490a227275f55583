//! Whether the folders where Open MPI will look are its own.

use crate::facts::settings::OpenMpiInstall;
use crate::facts::{Facts, FilePath};
use crate::probe::loader::Files;
use crate::probe::system;

pub fn open_mpi(facts: &Facts, files: &Files) -> Option<OpenMpiInstall> {
    let mpi = facts.mpi()?;
    let folders = mpi.open_mpi.as_ref()?;
    let runtime = files.get(facts.libraries.find("libopen-pal")?.0)?;
    // A copy or a view of the same build serves as well as the original.
    let is_own = |prefix: &FilePath| {
        let holds_runtime = |folder| {
            let copy = prefix.child(folder).child(&runtime.real_path.name());
            copy.metadata()
                .is_ok_and(|copy| copy.len() == runtime.metadata.len())
        };
        let below_prefix = runtime
            .real_path
            .folder()
            .strip_prefix(&mpi.prefix)
            .map(|folder| FilePath::from(folder).to_string());
        system::real_path(prefix).is_some_and(|real| Some(real) == system::real_path(&mpi.prefix))
            || [below_prefix.as_deref().unwrap_or("lib"), "lib", "lib64"]
                .into_iter()
                .any(holds_runtime)
    };
    let built_prefix_is_own = folders.built_prefix.as_ref().is_none_or(is_own);
    let prefix_is_own = facts
        .environment
        .non_empty("OPAL_PREFIX")
        .map_or(built_prefix_is_own, |prefix| {
            is_own(&facts.directory.child(prefix))
        });

    let launcher_sets_prefix = || {
        let script = mpi.launcher.as_ref().and_then(system::read_text);
        script.is_some_and(|script| script.starts_with("#!") && script.contains("OPAL_PREFIX"))
    };
    let finds_own_prefix = || {
        let mut ways = runtime.dynamic_symbols().filter_map(|symbol| {
            symbol
                .name
                .strip_prefix(b"mca_installdirs_")?
                .strip_suffix(b"_component")
        });
        ways.any(|way| !matches!(way, b"config" | b"env"))
    };
    Some(OpenMpiInstall {
        prefix_is_own,
        built_prefix_is_own,
        has_components: folders.components.is_dir(),
        has_help: folders.data.child("help-opal-runtime.txt").exists(),
        relocates_itself: !built_prefix_is_own && (launcher_sets_prefix() || finds_own_prefix()),
    })
}
