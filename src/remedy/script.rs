//! A fix is tried on top of what a batch script sets, so in the submitting shell the script would undo it.

use super::Cure;
use crate::diagnosis::{Diagnosis, Fix};
use crate::facts::Environment;
use crate::probe::Subject;

/// Says of each such fix that it belongs in the script. `shell` is the environment before the script.
pub fn say_where(
    subject: &Subject,
    shell: &Environment,
    diagnosis: &mut Diagnosis,
    cure: Option<&mut Cure>,
) {
    if subject
        .line
        .as_ref()
        .is_none_or(|line| line.origin.is_none())
    {
        return;
    }
    let steps = cure
        .into_iter()
        .flat_map(|cure| &mut cure.steps)
        .map(|step| &mut step.fix);
    let fixes = diagnosis
        .findings
        .iter_mut()
        .flat_map(|finding| &mut finding.fixes);
    for Fix { env, text, .. } in fixes.chain(steps) {
        if let Some(change) = env
            .iter()
            .find(|change| subject.environment.get(&change.name) != shell.get(&change.name))
        {
            *text += &format!(
                " (in the script, just before the launch line: the script sets {} itself)",
                change.name
            );
        }
    }
}
