//! Today's figures against saved ones.

use super::conditions::measured;
use crate::diagnosis::Diagnosis;
use crate::facts::bench::{Baseline, Case, Measurement, Span, Trial, figure, median};
use crate::rules::ids;

const AREA: &str = "baseline";
/// Launches of one job differ by tens of per cent, with where the ranks land and what the network carries.
const TOLERANCE: f64 = 1.5;
const MOST_LISTED: usize = 5;

/// The saved and the present measurement of each case that can be compared.
fn pairs<'a>(baseline: &'a Baseline, trial: &'a Trial) -> Vec<(&'a Measurement, &'a Measurement)> {
    let comparable = baseline
        .measurements
        .iter()
        .filter(|old| old.case.span != Span::AllRanks || baseline.shape == trial.shape());
    comparable
        .filter_map(|old| Some((old, trial.get(old.case)?)))
        .collect()
}

fn slowdown((old, new): (&Measurement, &Measurement)) -> f64 {
    new.cost() / old.cost()
}

/// The cases that are slower, the worst first. One size alone is chance, unless it is one that people quote.
pub fn slower_cases(baseline: &Baseline, trial: &Trial) -> Vec<Case> {
    let all = pairs(baseline, trial);
    let is_apart = |old: &Measurement, new: &Measurement| new.low > old.high || new.high < old.low;
    let mut slower: Vec<_> = all
        .iter()
        .copied()
        .filter(|&(old, new)| slowdown((old, new)) > TOLERANCE && is_apart(old, new))
        .collect();
    slower.sort_by(|&one, &other| slowdown(other).total_cmp(&slowdown(one)));
    let kin = |pairs: &[(&Measurement, &Measurement)], case: Case| {
        pairs
            .iter()
            .filter(|(old, _)| (old.case.test, old.case.span) == (case.test, case.span))
            .count()
    };
    let cases = slower.iter().map(|(old, _)| old.case);
    cases
        .filter(|&case| case.is_headline() || kin(&slower, case) >= kin(&all, case).min(2))
        .collect()
}

/// `now` is what would be saved today.
pub fn judge(baseline: &Baseline, now: &Baseline, trial: &Trial, out: &mut Diagnosis) {
    let all = pairs(baseline, trial);
    if all.is_empty() {
        out.incomplete = true;
        return out.skip_area(AREA, "the baseline has none of these measurements");
    }
    if baseline.shape != now.shape {
        out.skip(
            "collectives against the baseline",
            format!("it has {}, and this job {}", baseline.shape, now.shape),
        );
    }
    let slower = slower_cases(baseline, trial);
    let typical = figure(median(all.iter().copied().map(slowdown)));
    out.area(
        AREA,
        format!(
            "{} of {} measurements are slower; the median takes {typical} times as long",
            slower.len(),
            all.len()
        ),
    );
    if slower.is_empty() {
        return;
    }
    let listed = slower
        .iter()
        .take(MOST_LISTED)
        .filter_map(|&case| all.iter().find(|(old, _)| old.case == case));
    let figures = listed.map(|&(old, new)| {
        format!(
            "{}: {new}, was {old} ({} times slower)",
            old.case,
            figure(slowdown((old, new)))
        )
    });
    let changes = [(&baseline.mpi, &now.mpi), (&baseline.setup, &now.setup)]
        .into_iter()
        .filter(|(old, new)| old != new);
    let changes = changes.map(|(old, new)| format!("then: {old}; now: {new}"));
    out.add(measured(ids::SLOWER_THAN_BASELINE, AREA).more_evidence(figures.chain(changes)));
}
