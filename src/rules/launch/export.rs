//! Libraries that the shell would find and the ranks do not, because srun holds the environment back.

use crate::diagnosis::{Diagnosis, Finding, Fix};
use crate::facts::Facts;
use crate::facts::environment::EnvChange;
use crate::facts::launch::OptionRole;
use crate::rules::ids;
use crate::text::{shell_line, some_of};

pub fn judge(facts: &Facts, out: &mut Diagnosis) {
    let (Some(line), libraries @ [_, ..]) =
        (&facts.launch.line, &facts.launch.withheld_libraries[..])
    else {
        return;
    };
    let (source, variable) = match line.value(OptionRole::Export) {
        Some(list) => (format!("--export={list}"), None),
        None => {
            let name = ["SRUN_EXPORT_ENV", "SLURM_EXPORT_ENV"]
                .into_iter()
                .find(|name| facts.environment.get(name).is_some());
            let name = name.unwrap_or("SRUN_EXPORT_ENV");
            (
                format!("{name}, which sbatch sets from its own --export,"),
                Some(EnvChange::set(name, "ALL")),
            )
        }
    };
    let assigned = line
        .value(OptionRole::Export)
        .into_iter()
        .flat_map(|list| list.split(','))
        .filter(|entry| entry.contains('='));
    let option = ["--export=ALL"]
        .into_iter()
        .chain(assigned)
        .collect::<Vec<_>>()
        .join(",");
    let finding = Finding::new(ids::LAUNCHER_DROPS_ENVIRONMENT)
        .evidence(format!(
            "{source} keeps LD_LIBRARY_PATH from the ranks of: {}",
            shell_line(&line.words)
        ))
        .evidence(format!("so they do not find {}", some_of(libraries, 3)))
        .fix(
            Fix::launch(
                format!("Pass the environment on with srun {option}"),
                [option],
            )
            .env(variable),
        );
    out.add(finding);
    for missing in out
        .findings
        .iter_mut()
        .filter(|finding| finding.id == ids::LIBRARY_MISSING)
    {
        if libraries
            .iter()
            .any(|library| library.name() == missing.about)
        {
            missing.caused_by = Some(ids::LAUNCHER_DROPS_ENVIRONMENT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_library_that_is_held_back_follows_from_the_export() {
        let launch = serde_json::json!({ "launch": { "line": {}, "withheld_libraries": ["/opt/lib/libx.so.1"] } });
        let mut out = Diagnosis::default();
        for name in ["libx.so.1", "libx.so.12"] {
            out.add(
                Finding::new(ids::LIBRARY_MISSING)
                    .about(name)
                    .title(format!("{name} is not found")),
            );
        }
        judge(&serde_json::from_value(launch).unwrap(), &mut out);
        assert_eq!(
            out.findings[0].caused_by,
            Some(ids::LAUNCHER_DROPS_ENVIRONMENT)
        );
        assert_eq!(out.findings[1].caused_by, None);
    }
}
