//! Notes on how Kokkos was built.

use super::case::Case;
use crate::diagnosis::{Diagnosis, Finding};
use crate::facts::gpu::Application;
use crate::facts::gpu::tables::LAMMPS_KOKKOS;
use crate::rules::ids;

pub fn judge(case: &Case, out: &mut Diagnosis) {
    let Some(kokkos) = &case.program.kokkos else {
        return;
    };
    let file = case.facts.libraries[kokkos.library].shown();
    if kokkos.is_compiled_by_clang {
        let evidence = format!(
            "The Kokkos in {file} names clang as its compiler, and not nvcc; that has measured about 20% slower."
        );
        out.add(Finding::new(ids::KOKKOS_CLANG_DEVICE_CODE).evidence(evidence));
    }
    if let Some(Application::Lammps(lammps)) = &case.program.application
        && let Some((release, bundled)) = lammps
            .release
            .as_ref()
            .and_then(|release| LAMMPS_KOKKOS.get_key_value(release))
        && !kokkos.versions.may_be(bundled)
    {
        let evidence = format!(
            "LAMMPS {release} comes with Kokkos {bundled}; {file} holds {}",
            kokkos.versions
        );
        out.add(Finding::new(ids::KOKKOS_UNTESTED_VERSION).evidence(evidence));
    }
}
