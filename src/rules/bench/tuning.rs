//! The outcome of `tune`: each confirmed gain as a finding that names its cause and carries its settings.

use std::collections::BTreeMap;

use serde_json::json;

use super::conditions::{self, IN_FORCE, measured};
use super::{candidates, exhibits, weigh};
use crate::diagnosis::{Body, Diagnosis, Exhibit, Finding, Fix, FixKind, Prominence, Verification};
use crate::facts::Facts;
use crate::facts::bench::{Experiment, Knob, Rejected, Trial, Tuning, Verdict, figure, size_words};
use crate::rules::ids;
use crate::text;

const AREA: &str = "settings";
const MOST_FIGURES: usize = 3;

pub fn judge(facts: &Facts, tuning: &Tuning, out: &mut Diagnosis) {
    let untouched = &tuning.untouched;
    super::describe_job(facts, untouched, out);
    super::note_gaps("", untouched, out);
    out.field(
        "measurements",
        exhibits::entries(&super::mpi_name(facts), untouched).collect::<Vec<_>>(),
    );
    let mut faults = conditions::faults(facts, untouched);
    if !untouched.is_disturbed() {
        // It may have become busy later, or have looked crowded at first.
        let later = tuning
            .experiments
            .iter()
            .map(|experiment| Trial::merged(&experiment.with));
        faults.extend(
            later
                .filter_map(|trial| conditions::busy_host(&trial))
                .take(1)
                .map(|finding| (None, finding)),
        );
    }
    for experiment in tuning.winners() {
        let is_cure = weigh::cures_fault(&experiment.without[0], &experiment.with[0]);
        let cured = faults
            .iter()
            .position(|(knob, _)| is_cure && *knob == Some(experiment.knob));
        let mut finding = cured.map_or_else(|| cause_of(experiment), |at| faults.remove(at).1);
        // The experiment has cleared the other suspects.
        let undone = &experiment.change.undone;
        finding.evidence.retain(|line| {
            line.strip_prefix(IN_FORCE)
                .is_none_or(|setting| undone.iter().any(|cause| cause == setting))
        });
        let holds = format!(
            "Measured for {}; other job shapes may want other settings.",
            untouched.shape()
        );
        out.add(
            with_results(finding, experiment)
                .evidence(holds)
                .fix(fix_of(facts, experiment)),
        );
    }
    out.findings
        .extend(faults.into_iter().map(|(_, finding)| finding));
    for (what, why) in &tuning.skipped {
        out.skip(what, why);
    }
    if untouched.stop.is_none() {
        summarise(tuning, out);
    }
}

fn cause_of(experiment: &Experiment) -> Finding {
    let Experiment { knob, change, .. } = experiment;
    let id = match (change.undone.is_empty(), knob) {
        (true, _) => ids::FASTER_SETTING,
        (false, Knob::Collectives) => ids::FORCED_ALGORITHM_SLOW,
        (false, _) => ids::SETTING_SLOWS_MPI,
    };
    let settings = change
        .undone
        .iter()
        .map(|setting| format!("{IN_FORCE}{setting}"));
    measured(id, AREA)
        .about(format!("{knob}: {}", change.what))
        .more_evidence(settings)
}

/// Adds the figures without and with the change.
pub(super) fn with_results(finding: Finding, experiment: &Experiment) -> Finding {
    let (without, with) = (
        Trial::merged(&experiment.without),
        Trial::merged(&experiment.with),
    );
    let pairs = || {
        experiment
            .focus
            .iter()
            .filter_map(|&case| Some((without.get(case)?, with.get(case)?)))
    };
    let rounds = experiment.with.len();
    let lines = pairs().take(MOST_FIGURES).map(|(old, new)| {
        format!(
            "{}: {old}, and {new} with the fix ({} times as fast)",
            old.case,
            figure(old.cost() / new.cost())
        )
    });
    let gains: Vec<_> = pairs()
        .map(|(old, new)| json!({"test": old.case.test, "span": old.case.span, "bytes": old.case.bytes, "unit": old.case.test.unit(), "before": old.value, "after": new.value}))
        .collect();
    let method = format!("These are medians of {rounds} fresh launches each, in turns.");
    finding
        .more_evidence(lines)
        .evidence(method)
        .field("gains", gains)
        .field("launch_line", &experiment.line)
}

pub(super) fn fix_of(facts: &Facts, experiment: &Experiment) -> Fix {
    let Experiment { change, line, .. } = experiment;
    let narrows = Trial::merged(&experiment.with).fewest_cpus()
        < Trial::merged(&experiment.without).fewest_cpus();
    let may_have_threads =
        !facts.stack.openmp.is_empty() && facts.environment.get("OMP_NUM_THREADS").is_none();
    let for_threads = (narrows && may_have_threads)
        .then(|| "each rank's OpenMP threads get fewer CPUs".to_owned());
    let (kind, text) = match line.as_ref().filter(|_| change.edits_line()) {
        Some(words) => (
            FixKind::Launch,
            format!(
                "{}. The line becomes: {}",
                change.what,
                text::shell_line(words)
            ),
        ),
        None => (FixKind::Environment, change.what.clone()),
    };
    Fix {
        env: change.env.clone(),
        launch_args: experiment.launch_args.clone(),
        cost: change.cost.clone().or(for_threads),
        verification: Verification::Live,
        ..Fix::new(kind, text)
    }
}

fn summarise(tuning: &Tuning, out: &mut Diagnosis) {
    let (winners, shape) = (tuning.winners().count(), tuning.untouched.shape());
    let effort = format!("{} launches in {:.0} s", tuning.launches, tuning.seconds);
    let has_fault = [Knob::Binding, Knob::Transport]
        .iter()
        .any(|&knob| candidates::shows_fault(knob, &tuning.untouched));
    out.area(AREA, match winners {
        0 if has_fault => format!("no setting that was tried cures the fault below ({effort})"),
        0 => format!("keep the defaults: nothing that was tried beat them by more than the noise ({effort})"),
        _ => format!("{} confirmed for {shape} ({effort})", text::count(winners, "faster setting")),
    });

    let unconfirmed = tuning
        .experiments
        .iter()
        .filter(|experiment| experiment.verdict != Verdict::Faster);
    let unconfirmed = unconfirmed.map(|one| Rejected {
        setting: one.change.what.clone(),
        why: one.verdict.to_string(),
    });
    let rejected: Vec<_> = tuning.rejected.iter().cloned().chain(unconfirmed).collect();
    out.exhibits.extend(picks_table(tuning));
    if !rejected.is_empty() {
        let rows = rejected
            .iter()
            .map(|one| vec![one.setting.clone(), one.why.clone()])
            .collect();
        out.exhibits.push(Exhibit::new(
            "Not offered",
            Prominence::Verbose,
            Body::Table {
                header: Vec::new(),
                rows,
            },
        ));
    }
    let summary = json!({
        "keep_defaults": winners == 0,
        "shape": shape,
        "collectives": tuning.collectives,
        "unconfirmed_picks": tuning.picks,
        "rejected": rejected,
        "launches": tuning.launches,
    });
    out.field("tuning", summary);
}

fn picks_table(tuning: &Tuning) -> Option<Exhibit> {
    let mut by_test = BTreeMap::<_, Vec<_>>::new();
    for pick in &tuning.picks {
        by_test.entry(pick.case.test).or_default().push(format!(
            "{} at {}",
            pick.algorithm,
            size_words(pick.case.bytes)
        ));
    }
    let rows: Vec<_> = by_test
        .into_iter()
        .map(|(test, picks)| vec![test.to_string(), picks.join(", ")])
        .collect();
    let title = "Algorithms that led in the search (one launch each, so partly chance)";
    (!rows.is_empty()).then(|| {
        Exhibit::new(
            title,
            Prominence::Verbose,
            Body::Table {
                header: Vec::new(),
                rows,
            },
        )
    })
}
