//! Without a launch line: which of the launchers here can start this MPI.

use super::predict::{Outcome, Starter};
use super::{AREA, Judge};
use crate::diagnosis::{Diagnosis, Severity};

impl Judge<'_> {
    pub(super) fn launchers_here(&self, out: &mut Diagnosis) {
        let mut able = Vec::new();
        let plugin = self.plugin().filter(|_| self.slurm().is_some());
        let by_default = plugin.map(|plugin| self.outcome(Starter::Srun { plugin }));
        match (by_default, self.working_plugin()) {
            (Some(Outcome::Works), _) => able.push("srun".to_owned()),
            (_, Some(plugin)) => able.push(format!("srun --mpi={plugin}")),
            _ => {}
        }
        let works = |kind| {
            Starter::new(kind, None, None)
                .is_some_and(|starter| self.outcome(starter) == Outcome::Works)
        };
        let others = self
            .facts
            .launch
            .others
            .iter()
            .filter(|other| works(other.kind));
        able.extend(
            self.working_own_launcher()
                .into_iter()
                .chain(others)
                .map(|launcher| launcher.path.to_string()),
        );
        out.field("launchers", &able);
        match (able.is_empty(), by_default) {
            (true, Some(Outcome::Aborts | Outcome::Singletons)) => {
                out.area(AREA, format!("no launcher here can start {}", self.mpi))
            }
            (true, _) => out.skip_area(
                AREA,
                format!("no launcher that is known to start {} was found", self.mpi),
            ),
            (false, _) => out.area(
                AREA,
                format!("{} can start {}", able.join(" and "), self.mpi),
            ),
        }
        // The user may never type a plain srun, so this is no alarm unless nothing else will do.
        if let (Some(plugin), Some(outcome @ (Outcome::Aborts | Outcome::Singletons))) =
            (plugin, by_default)
        {
            let finding = self
                .mismatch("srun without --mpi", outcome)
                .evidence(self.srun_offer(plugin))
                .evidence(self.spoken());
            out.add(
                finding
                    .severity(if able.is_empty() {
                        Severity::Warning
                    } else {
                        Severity::Note
                    })
                    .fixes(self.cures()),
            );
        }
    }
}
