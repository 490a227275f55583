//! Open MPI looking for its files in the wrong place.

use crate::diagnosis::{Finding, Fix};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::rules::ids;

/// The variables that move the folder of components.
const MOVERS: [&str; 3] = ["OPAL_PKGLIBDIR", "OPAL_LIBDIR", "OPAL_DESTDIR"];

pub fn judge(facts: &Facts) -> Option<Finding> {
    let mpi = facts.mpi()?;
    let (folders, install) = (
        mpi.open_mpi.as_ref()?,
        facts.settings.open_mpi_install.as_ref()?,
    );
    let set = |variable: &'static str| Some((variable, facts.environment.non_empty(variable)?));
    let mover = MOVERS.into_iter().find_map(set);
    let is_sound = match mover {
        Some(_) => install.has_components,
        None => install.prefix_is_own,
    };
    if is_sound {
        return None;
    }
    let home = format!("{mpi} is in {}", mpi.prefix.tidy());
    let there = if install.has_components || install.has_help {
        "which is another Open MPI's"
    } else {
        "where there are none"
    };
    let looks = format!(
        "It will look for its components in {}, {there}",
        folders.components.tidy()
    );
    let point_home = || {
        Fix::environment(
            format!("Set OPAL_PREFIX to {}", mpi.prefix.tidy()),
            [EnvChange::set("OPAL_PREFIX", mpi.prefix.tidy())],
        )
    };

    if let Some((variable, value)) = mover.or_else(|| set("OPAL_PREFIX")) {
        let unset = Fix::environment(format!("Unset {variable}"), [EnvChange::unset(variable)]);
        let finding = Finding::new(ids::OPAL_PREFIX_WRONG)
            .title(format!("{variable} points away from this Open MPI"))
            .evidence(format!("{variable}={value}, but {home}"))
            .evidence(looks);
        return Some(
            finding.fix(if install.built_prefix_is_own || mover.is_some() {
                unset
            } else {
                point_home()
            }),
        );
    }
    let built = folders
        .built_prefix
        .as_ref()
        .filter(|_| !install.relocates_itself)?;
    let finding = Finding::new(ids::MPI_INSTALL_RELOCATED)
        .evidence(format!(
            "{home}, but was built for {built}, and OPAL_PREFIX is not set"
        ))
        .evidence(looks)
        .fix(point_home());
    Some(finding)
}
