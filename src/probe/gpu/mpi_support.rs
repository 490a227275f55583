//! Whether the MPI and its UCX were built for GPU memory.

use crate::facts::Facts;
use crate::facts::gpu::{MpiSupport, Platform, UcxModules};
use crate::facts::libraries::LibraryId;
use crate::facts::mpi::{Family, Mpi};
use crate::probe::loader::Files;
use crate::probe::system;

pub fn gather(facts: &Facts, files: &Files, platform: Platform) -> MpiSupport {
    let built = facts.mpi().and_then(|mpi| match mpi.family {
        Family::OpenMpi => open_mpi(facts, files, mpi, platform),
        Family::Mpich | Family::Mvapich => mpich(facts, files, mpi, platform),
        _ => None,
    });
    let (is_built_in, witness) = built.unzip();
    MpiSupport {
        is_built_in,
        witness: witness.unwrap_or_default(),
        ucx: ucx_modules(facts, files, platform),
    }
}

fn word(platform: Platform) -> &'static str {
    match platform {
        Platform::Cuda => "cuda",
        Platform::Rocm => "rocm",
    }
}

/// The query function and the `cuda` extension are in every build; this variable is not.
fn open_mpi(facts: &Facts, files: &Files, mpi: &Mpi, platform: Platform) -> Option<(bool, String)> {
    let name = format!("opal_built_with_{}_support", word(platform));
    let runtime = facts
        .libraries
        .find("libopen-pal")
        .map_or(mpi.library, |(id, _)| id);
    let file = files.get(runtime)?;
    let Some(symbol) = file.export(&name) else {
        let predates_rocm =
            platform == Platform::Rocm && file.exports("opal_built_with_cuda_support");
        return predates_rocm.then(|| {
            (
                false,
                "Open MPI before 5 has no ROCm support of its own".into(),
            )
        });
    };
    // A false one is in .bss, which the file does not hold.
    let value = file
        .at_address(symbol.address)
        .and_then(<[u8]>::first)
        .is_some_and(|&byte| byte == 1);
    Some((
        value,
        format!("{name} is {value} in {}", facts.libraries[runtime].shown()),
    ))
}

fn mpich(facts: &Facts, files: &Files, mpi: &Mpi, platform: Platform) -> Option<(bool, String)> {
    let shown = facts.libraries[mpi.library].shown();
    if let Some(runtime) = gpu_library_needed(files, mpi.library, platform) {
        return Some((true, format!("{shown} links {runtime}")));
    }
    let names: &[&str] = match platform {
        Platform::Cuda => &["--with-cuda", "--enable-cuda"],
        Platform::Rocm => &["--with-hip", "--enable-hip"],
    };
    let mut options = mpi
        .configure
        .as_ref()?
        .split_whitespace()
        .map(|option| option.trim_matches(['\'', '"']));
    let asked = options.find(|option| {
        let (name, value) = option.split_once('=').unwrap_or((option, "yes"));
        names.contains(&name) && value != "no"
    });
    Some(match asked {
        Some(option) => (true, format!("{shown} was configured {option}")),
        None => (
            false,
            format!(
                "{shown} links no {platform} library and was not configured {}",
                names[0]
            ),
        ),
    })
}

fn gpu_library_needed(files: &Files, library: LibraryId, platform: Platform) -> Option<&String> {
    let prefixes: &[&str] = match platform {
        Platform::Cuda => &["libcuda"],
        Platform::Rocm => &["libamdhip64", "libhsa-runtime"],
    };
    let needed = &files.get(library)?.dynamic.needed;
    needed
        .iter()
        .find(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
}

fn ucx_modules(facts: &Facts, files: &Files, platform: Platform) -> Option<UcxModules> {
    let (_, libucs) = facts.libraries.find("libucs")?;
    let folder = libucs.real_path.as_ref()?.folder().child("ucx");
    // EasyBuild patches UCX to read the last of these, and keeps the CUDA modules apart.
    let variables = ["UCX_MODULE_DIR", "UCX_PLUGIN_PATH", "EB_UCX_MODULE_PATH"];
    let other_folders = variables
        .iter()
        .flat_map(|name| facts.environment.list(name));
    let mut modules = system::names_in(&folder);
    modules.extend(other_folders.flat_map(system::names_in));
    let has = |stem: &str| {
        modules
            .iter()
            .any(|name| name.starts_with(&format!("{stem}.so")))
    };
    // Before 1.6 the transports were inside libuct.
    let libuct = facts.libraries.find("libuct");
    let is_built_in =
        libuct.is_some_and(|(id, _)| gpu_library_needed(files, id, platform).is_some());
    Some(UcxModules {
        has_gpu: is_built_in || has(&format!("libuct_{}", word(platform))),
        has_gdrcopy: has("libuct_cuda_gdrcopy"),
        folder,
    })
}
