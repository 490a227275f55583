//! Variables that nothing reads: misspelt ones, and those of another MPI.

use std::collections::HashSet;
use std::sync::LazyLock;

use strsim::damerau_levenshtein as distance;

use crate::diagnosis::{Diagnosis, Finding, Fix, Severity};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::mpi::{Family, MiddlewareKind, Mpi};
use crate::facts::settings::{Reader, Setting, Source, is_listed, listed_variables};
use crate::rules::ids;
use crate::text::some_of;

/// Prefixes long enough that a near miss is no other software's. UCC_ and KMP_ are a letter from UCX_ and OMP_.
const LONG_PREFIXES: [&str; 2] = ["OMPI_MCA_", "MPIR_CVAR_"];
/// What module files set to describe an installation, and what picks a wrapper's compiler.
const NOT_SETTINGS: [&str; 21] = [
    "DIR",
    "ROOT",
    "HOME",
    "PREFIX",
    "VERSION",
    "BASE",
    "BASEDIR",
    "ROOTDIR",
    "PATH",
    "BIN",
    "LIB",
    "LIBDIR",
    "INC",
    "INCLUDE",
    "CC",
    "CXX",
    "FC",
    "F77",
    "F90",
    "ONEAPI_ROOT",
    "CFLAGS",
];
/// A bound on the work, which is a pass over the table for each.
const MOST_UNKNOWN: usize = 64;
const LONGEST_NAME: usize = 100;

pub fn reads(mpi: &Mpi, reader: Reader) -> bool {
    match reader {
        _ if mpi.family == Family::Unknown => true,
        Reader::OpenMpi | Reader::Prrte => mpi.family.is_open_mpi(),
        Reader::Mpich => mpi.family.is_mpich(),
        Reader::Intel => mpi.family == Family::Intel,
        Reader::Mvapich => mpi.family == Family::Mvapich,
        Reader::Pmix | Reader::Ucx | Reader::Libfabric => true,
    }
}

pub fn judge(facts: &Facts, mpi: &Mpi, out: &mut Diagnosis) {
    let is_setting = |name: &str| {
        !NOT_SETTINGS.iter().any(|tail| {
            name.strip_suffix(tail).is_some_and(|head| {
                Reader::of(head).is_some() && head.matches('_').count() <= 2 && head.len() <= 6
            })
        })
    };
    let foreign = facts
        .environment
        .iter()
        .map(|(name, _)| name)
        .filter(|name| {
            Reader::of(name).is_some_and(|reader| !reads(mpi, reader)) && is_setting(name)
        });
    let foreign: Vec<_> = foreign.collect();
    if let [first, ..] = foreign[..] {
        let finding = Finding::new(ids::VARIABLE_FOR_OTHER_MPI)
            .title(format!(
                "{} {} for another MPI, and {mpi} ignores {}",
                some_of(&foreign, 2),
                if foreign.len() == 1 { "is" } else { "are" },
                if foreign.len() == 1 { "it" } else { "them" }
            ))
            .about(first)
            .more_evidence(
                foreign
                    .iter()
                    .take(12)
                    .filter_map(|name| facts.settings.get(name))
                    .map(|setting| format!("{setting} is for {}", owner(&setting.variable))),
            );
        out.add(finding);
    }

    let from_files = facts
        .settings
        .in_force()
        .filter(|setting| setting.source != Source::Environment)
        .cloned();
    let variables = facts
        .environment
        .iter()
        .filter(|(name, _)| may_be_meant(name))
        .map(|(name, value)| Setting {
            variable: name.into(),
            value: value.into(),
            source: Source::Environment,
        });
    let is_unknown = |setting: &Setting| {
        is_setting(&setting.variable)
            && !is_listed(&setting.variable)
            && !facts.settings.recognised.contains(&setting.variable)
    };
    for setting in variables
        .chain(from_files)
        .filter(is_unknown)
        .take(MOST_UNKNOWN)
    {
        if let Some(meant) = meant(&setting.variable)
            .filter(|meant| Reader::of(meant).is_none_or(|reader| reads(mpi, reader)))
        {
            out.add(misspelt(facts, &setting, meant));
        }
    }
}

fn owner(variable: &str) -> Family {
    match Reader::of(variable) {
        Some(Reader::OpenMpi | Reader::Prrte) => Family::OpenMpi,
        Some(Reader::Intel) => Family::Intel,
        Some(Reader::Mvapich) => Family::Mvapich,
        _ => Family::Mpich,
    }
}

fn misspelt(facts: &Facts, setting: &Setting, meant: &str) -> Finding {
    let is_loaded = |kind| facts.stack.middleware(kind).is_some();
    let matters = match Reader::of(meant) {
        Some(Reader::Ucx) => is_loaded(MiddlewareKind::Ucx),
        Some(Reader::Libfabric) => {
            is_loaded(MiddlewareKind::Libfabric) || super::layers::uses_libfabric(facts)
        }
        _ => true,
    };
    let rename = match &setting.source {
        Source::Environment if !super::change::is_on_line(facts, setting) => {
            let set = facts
                .environment
                .get(meant)
                .is_none()
                .then(|| EnvChange::set(meant, &setting.value));
            Fix::environment(
                format!("Rename it to {meant}"),
                std::iter::once(EnvChange::unset(&setting.variable)).chain(set),
            )
        }
        Source::Environment => Fix::launch(
            format!("Rename it to {meant} on the launch line"),
            None::<String>,
        ),
        file => Fix::environment(format!("Correct the name in {file}"), []),
    };
    Finding::new(ids::VARIABLE_MISSPELT)
        .severity(if matters {
            Severity::Warning
        } else {
            Severity::Note
        })
        .title(format!(
            "{} is no setting and has no effect; did you mean {meant}?",
            setting.variable
        ))
        .about(&setting.variable)
        .evidence(setting.to_string())
        .fix(rename)
}

/// A quick sieve, since most variables have nothing to do with MPI.
fn may_be_meant(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    name.len() <= LONGEST_NAME
        && (Reader::of(&upper).is_some()
            || ["OMP_", "OMPI", "OPENMPI_", "MPI_CVAR"]
                .iter()
                .any(|start| upper.starts_with(start))
            || upper.contains("MCA_")
            || upper.contains("CVAR_"))
}

/// The real name that an unknown one was meant to be. None if it may be a real one that we do not know.
fn meant(name: &str) -> Option<&'static str> {
    let upper = name.to_ascii_uppercase();
    let squeezed = |name: &str| name.replace('_', "").to_ascii_uppercase();
    let has_wrong_prefix = |real: &str| {
        LONG_PREFIXES.iter().any(|prefix| {
            let head = real
                .strip_prefix(prefix)
                .and_then(|tail| name.strip_suffix(tail));
            head.is_some_and(|head| {
                Reader::of(head).is_none()
                    && (distance(&head.to_ascii_uppercase(), prefix) <= 1
                        || head == "OPENMPI_MCA_" && real.starts_with('O'))
            })
        })
    };
    let is_near = |real: &&str| {
        real.len().abs_diff(name.len()) <= 3 && real.as_bytes()[0] == upper.as_bytes()[0]
    };
    let own = squeezed(name);
    listed_variables()
        .filter(is_near)
        .filter_map(|real| {
            let is_same_letters = real.len().abs_diff(name.len()) <= 1 && squeezed(real) == own;
            let slips =
                if is_same_letters || has_wrong_prefix(real) || real.replace("_if_", "_") == name {
                    Some(0)
                } else {
                    slips_in_one_word(&upper, &real.to_ascii_uppercase())
                };
            Some((slips?, real))
        })
        .min()
        .map(|(_, real)| real)
}

/// Every word of every real name.
static WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
    listed_variables()
        .flat_map(|name| name.split('_'))
        .collect::<HashSet<_>>()
        .iter()
        .map(|word| word.to_ascii_uppercase())
        .collect()
});

/// Real names of other releases differ from ours by whole words (`mtl` for `btl`, `ucc` for `ucx`) or by numbers.
fn slips_in_one_word(name: &str, real: &str) -> Option<usize> {
    if name.matches('_').count() != real.matches('_').count() {
        return None;
    }
    let mut differing = name
        .split('_')
        .zip(real.split('_'))
        .enumerate()
        .filter(|(_, (ours, theirs))| ours != theirs);
    let (index, (word, real_word)) = differing.next().filter(|_| differing.next().is_none())?;
    let letters = |word: &str| word.replace(|letter: char| letter.is_ascii_digit(), "");
    let slips = distance(word, real_word);
    let is_other_ending = word.strip_suffix(['S', 'D']) == Some(real_word)
        || real_word.strip_suffix(['S', 'D']) == Some(word);
    let is_last = index == name.matches('_').count();
    let is_swap = {
        let sorted = |word: &str| word.bytes().collect::<std::collections::BTreeSet<_>>();
        word.len() == real_word.len() && sorted(word) == sorted(real_word)
    };
    // A short word inside a name may be a component that we do not know.
    let allowed = match real_word.len() {
        _ if index == 0 => 0,
        7.. => 2,
        4.. => 1,
        _ => usize::from(is_swap || is_last && word.len() >= 2),
    };
    (slips <= allowed
        && letters(word) != letters(real_word)
        && (is_other_ending && is_last || !WORDS.contains(word)))
    .then_some(slips)
}

#[cfg(test)]
mod tests {
    use super::meant;

    #[test]
    fn slips_lead_to_the_real_name() {
        for (name, real) in [
            ("OMPI_MCA_btl_tcp_if_includ", "OMPI_MCA_btl_tcp_if_include"),
            ("OMPI_MCA_btl_tpc_if_exclude", "OMPI_MCA_btl_tcp_if_exclude"),
            ("OMPI_MCA_BTL", "OMPI_MCA_btl"),
            ("OMPI_MCA_btl_tcp_include", "OMPI_MCA_btl_tcp_if_include"),
            ("PMIX_MCA_gsd", "PMIX_MCA_gds"),
            ("OPAL_PREFX", "OPAL_PREFIX"),
            ("MPICH_GPU_SUPPORT_ENABLE", "MPICH_GPU_SUPPORT_ENABLED"),
            ("OMPI_MCA_plm_rsh_agnet", "OMPI_MCA_plm_rsh_agent"),
            ("OMPI_MAC_pml", "OMPI_MCA_pml"),
            ("OMP_MCA_pml", "OMPI_MCA_pml"),
            ("UCX_TSL", "UCX_TLS"),
            ("UCX_NET_DEVICE", "UCX_NET_DEVICES"),
            ("UCX_NETDEVICES", "UCX_NET_DEVICES"),
            ("FI_PROVIDERS", "FI_PROVIDER"),
            ("I_MPI_FABRIC", "I_MPI_FABRICS"),
            ("MPIR_CVAR_NOLOCL", "MPIR_CVAR_NOLOCAL"),
            ("OMP_NUM_THREAD", "OMP_NUM_THREADS"),
        ] {
            assert_eq!(meant(name), Some(real), "{name}");
        }
    }

    #[test]
    fn real_names_of_other_builds_are_left_alone() {
        let others = "OMPI_MCA_coll_hcoll_enable OMPI_MCA_pml_pami_enable_cuda OMPI_MCA_mtl_mxm_priority OMPI_MCA_btl_ugni_eager_limit \
            OMPI_MCA_btl_uct_priority OMPI_MCA_ras_tm_priority OMPI_MCA_plm_lsf_priority OMPI_MCA_fs_lustre_priority OMPI_MCA_io_romio431_priority \
            OMPI_MCA_coll_xhc_priority OMPI_MCA_coll_acoll_priority OMPI_MCA_coll_fca_enable OMPI_MCA_mtl_psm3_priority OMPI_MCA_smsc_knem_priority \
            OMPI_ALLOW_RUN_AS_ROOT OMPI_COMM_WORLD_SIZE OMPI_CC OMPI_FC UCX_DIR UCX_HOME UCX_ROCM_COPY_H2D_THRESH UCX_CUDA_IPC_CACHE UCX_MLX5_DEVX \
            FI_CXI_RX_MATCH_MODE FI_CXI_DEFAULT_CQ_SIZE FI_OPX_UUID FI_GNI_DISABLE_XPMEM FI_EFA_USE_DEVICE_RDMA FI_PSM3_UUID MV2_USE_CUDA \
            MPICH_GPU_SUPPORT_ENABLED MPICH_OFI_NIC_POLICY PMIX_MCA_gds PRTE_MCA_plm PRTE_MCA_rmaps_default_mapping_policy PMIX_MCA_mca_base_verbose \
            OPAL_PREFIX OMP_NUM_THREADS_ALL OMP_STACKSIZE_DEV OMP_AVAILABLE_DEVICES OMPX_DISABLE_MAPS";
        for name in others
            .split_whitespace()
            .filter(|name| !super::is_listed(name))
        {
            assert_eq!(meant(name), None, "{name}");
        }
    }
}
