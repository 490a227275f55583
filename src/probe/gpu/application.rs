//! Recognises applications whose use of GPU-aware MPI is known, and reads their input for its switches.

use memchr::memmem;

use crate::facts::Facts;
use crate::facts::gpu::{Application, Lammps, PoolUser};
use crate::probe::elf::ElfFile;
use crate::probe::system;
use crate::text;

/// CuPy's and RMM's names for their stream-ordered allocators.
const PYTHON_POOLS: &[&str] = &["MemoryAsyncPool", "malloc_async", "CudaAsyncMemoryResource"];
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];

pub fn recognise(facts: &Facts, files: &[&ElfFile]) -> Option<Application> {
    files.iter().find_map(|file| {
        if file.has_text("LAMMPS")
            && ["gpu/aware", "cuda/aware", "pair_style"]
                .iter()
                .any(|word| file.has_text(word))
        {
            let gates = ["MV2_USE_CUDA", "MPICH_GPU_SUPPORT_ENABLED"];
            Some(Application::Lammps(Lammps {
                release: lammps_release(file.constants()),
                gate: gates
                    .into_iter()
                    .find(|gate| file.has_text(gate))
                    .map(Into::into),
                package_words: package_words(facts).unwrap_or_default(),
            }))
        } else if file.has_text("GMX_FORCE_GPU_AWARE_MPI")
            || file.has_text("GMX_FORCE_CUDA_AWARE_MPI")
        {
            let is_opt_in = file.has_text("GMX_ENABLE_DIRECT_GPU_COMM\0");
            Some(Application::Gromacs { is_opt_in })
        } else {
            (file.has_text("use_gpu_aware_mpi") && file.has_text("amrex"))
                .then_some(Application::Amrex)
        }
    })
}

/// The commonest string constant of the form `29 Aug 2024`.
fn lammps_release(constants: &[u8]) -> Option<String> {
    let dates = memmem::find_iter(constants, b" 20").filter_map(|at| {
        let before = constants.get(at.checked_sub(7)?..at)?;
        let start = at - 6 + memchr::memrchr(0, before)?;
        let date = std::str::from_utf8(constants.get(start..at + 6)?)
            .ok()?
            .strip_suffix('\0')?;
        let [day, month, year] = date.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        (day.parse::<u8>().is_ok() && MONTHS.contains(&month) && year.parse::<u16>().is_ok())
            .then_some(date)
    });
    let dates: Vec<_> = dates.take(100).collect();
    let commonest = dates
        .iter()
        .max_by_key(|date| dates.iter().filter(|other| other == date).count());
    commonest.map(ToString::to_string)
}

fn package_words(facts: &Facts) -> Option<Vec<String>> {
    let option = facts
        .arguments
        .windows(2)
        .find(|pair| matches!(pair[0].as_str(), "-in" | "-i"))?;
    let input = system::read_text(facts.directory.child(&option[1]))?;
    let input = input
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim_end)
        .collect::<Vec<_>>()
        .join("\n")
        .replace("&\n", " ");
    let commands = input.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        (words.next()? == "package" && words.next()? == "kokkos").then_some(words)
    });
    Some(commands.flatten().map(Into::into).collect())
}

pub fn script_pool_users(facts: &Facts) -> Vec<PoolUser> {
    let user = |script: String| {
        let is_julia = script.ends_with(".jl");
        (is_julia || script.ends_with(".py")).then_some(())?;
        let source =
            text::from_bytes(&system::read_start(facts.directory.child(&script), 1 << 20).ok()?);
        let mut lines = source
            .lines()
            .filter_map(|line| line.split('#').next())
            .map(str::trim);
        if is_julia {
            let loads_cuda = |line: &str| {
                let mut words = line.split([' ', ',', ':']);
                matches!(words.next(), Some("using" | "import")) && words.any(|word| word == "CUDA")
            };
            lines.any(loads_cuda).then_some(PoolUser::Julia { script })
        } else {
            let allocator =
                lines.find_map(|line| PYTHON_POOLS.iter().find(|name| line.contains(*name)))?;
            Some(PoolUser::Python {
                script,
                allocator: (*allocator).into(),
            })
        }
    };
    facts
        .arguments
        .iter()
        .cloned()
        .filter_map(user)
        .take(1)
        .collect()
}
