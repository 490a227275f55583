//! Several MPIs side by side: their figures, what differs between them, and what an experiment showed.

use serde_json::json;

use super::conditions::{self, measured};
use super::side_by_side::{differences, figures, traits_of};
use super::weigh::{self, LEAST_GAIN};
use super::{exhibits, tuning};
use crate::diagnosis::Diagnosis;
use crate::facts::Facts;
use crate::facts::bench::{Case, Experiment, Knob, Trial, Verdict, figure};
use crate::rules::ids;

const AREA: &str = "comparison";
const MOST_GAP_CASES: usize = 4;

pub struct Contender<'a> {
    pub name: String,
    pub facts: &'a Facts,
    /// Its launches, merged.
    pub trial: Trial,
    pub gap: Option<Gap>,
}

/// Where one MPI is clearly behind another.
pub struct Gap {
    /// The other's index.
    pub leader: usize,
    pub cases: Vec<Case>,
    /// Each with the leader's launches of the same rounds.
    pub experiments: Vec<(Experiment, Trial)>,
}

/// The MPI that is furthest ahead of this one, counting only cases in which every launch of it was faster.
pub fn gap_of(own: &Trial, all: &[Trial]) -> Option<Gap> {
    let gap_to = |(leader, other): (usize, &Trial)| {
        // On a busy host the timings alone prove nothing.
        if (own.is_disturbed() || other.is_disturbed()) && !weigh::cures_fault(own, other) {
            return None;
        }
        let mut cases = weigh::focus(own, other);
        cases.retain(|&case| {
            own.get(case)
                .zip(other.get(case))
                .is_some_and(|(a, b)| a.low > b.high || a.high < b.low)
        });
        // Slow messages make slow collectives, and so come first.
        if cases.iter().any(|case| !case.test.is_collective()) {
            cases.retain(|case| !case.test.is_collective());
        }
        cases.truncate(MOST_GAP_CASES);
        (!cases.is_empty()).then_some(Gap {
            leader,
            cases,
            experiments: Vec::new(),
        })
    };
    let width = |gap: &Gap| weigh::gain(own, &all[gap.leader], &gap.cases);
    all.iter()
        .enumerate()
        .filter_map(gap_to)
        .max_by(|one, other| width(one).total_cmp(&width(other)))
}

/// Whether two launches are alike in this respect. Collectives cannot be compared across MPIs.
pub fn is_alike(knob: Knob, one: &Trial, other: &Trial) -> bool {
    let media = |trial: &Trial| {
        trial
            .routes
            .iter()
            .map(|route| route.medium())
            .collect::<Vec<_>>()
    };
    match knob {
        Knob::Binding => one.binding() == other.binding(),
        Knob::Mapping => {
            one.order() == other.order()
                && (one.binding() != other.binding() || one.seats == other.seats)
        }
        Knob::Transport => media(one) == media(other),
        Knob::Collectives => false,
    }
}

pub fn judge(contenders: &[Contender], whole: bool, out: &mut Diagnosis) {
    let Some(first) = contenders.first() else {
        return;
    };
    out.headline
        .extend(contenders.iter().map(|one| one.name.clone()));
    out.field("live", first.trial.shape());
    out.area(conditions::RANKS, first.trial.shape().to_string());
    out.area(AREA, summary(contenders));
    for contender in contenders {
        let Contender {
            name,
            facts,
            trial,
            gap,
        } = contender;
        super::note_gaps(&format!("{name}: "), trial, out);
        for (knob, mut finding) in conditions::faults(facts, trial) {
            if knob.is_some() || !out.has(&finding.id) {
                finding.evidence[0].insert_str(0, &format!("{name}: "));
                out.add(finding.about(name).area(conditions::RANKS));
            }
        }
        if let Some(gap) = gap {
            explain(contender, &contenders[gap.leader], gap, out);
        }
    }
    let named: Vec<_> = contenders
        .iter()
        .map(|one| (one.name.as_str(), &one.trial))
        .collect();
    let traits: Vec<_> = contenders.iter().map(traits_of).collect();
    out.exhibits
        .extend([figures(contenders, whole), differences(contenders, &traits)]);
    out.exhibits.extend(exhibits::curves(&named));
    out.field(
        "measurements",
        named
            .iter()
            .flat_map(|(name, trial)| exhibits::entries(name, trial))
            .collect::<Vec<_>>(),
    );
    let described = contenders.iter().zip(traits).map(|(one, traits)| {
        let setup: serde_json::Map<_, _> = traits
            .into_iter()
            .map(|(what, how)| (what.replace([' ', '-'], "_"), how.into()))
            .collect();
        json!({"name": one.name, "start_up": one.trial.start_up, "setup": setup})
    });
    out.field("mpis", described.collect::<Vec<_>>());
}

fn summary(contenders: &[Contender]) -> String {
    let first = &contenders[0];
    let mut cases = weigh::cases_of(&first.trial);
    cases.retain(|&case| contenders.iter().all(|one| one.trial.get(case).is_some()));
    if cases.is_empty() {
        return "no measurement was made with every MPI".into();
    }
    let ratio = |one: &Contender| {
        format!(
            "{} takes {} times as long",
            one.name,
            figure(weigh::gain(&one.trial, &first.trial, &cases))
        )
    };
    let ratios: Vec<_> = contenders[1..].iter().map(ratio).collect();
    format!(
        "against {} over all cases, {}",
        first.name,
        ratios.join(", ")
    )
}

fn explain(slow: &Contender, leader: &Contender, gap: &Gap, out: &mut Diagnosis) {
    let (name, other, case) = (&slow.name, &leader.name, gap.cases[0]);
    let figures = slow.trial.get(case).zip(leader.trial.get(case));
    let figures = figures.map(|(own, best)| format!("{case}: {name} {own}, {other} {best}"));
    let mut finding = measured(ids::MPI_SLOWER, AREA)
        .about(name)
        .title(format!("{name} is slower than {other} in {case}"))
        .more_evidence(figures);
    for (experiment, best) in &gap.experiments {
        let (knob, what) = (experiment.knob, &experiment.change.what);
        if experiment.verdict != Verdict::Faster {
            finding = finding.evidence(format!("not the {knob} ({what}): {}", experiment.verdict));
            continue;
        }
        let left = weigh::gain(&Trial::merged(&experiment.with), best, &experiment.focus);
        let with = if knob == Knob::Collectives {
            "other collective settings".into()
        } else {
            format!("{other}'s {knob}")
        };
        let outcome = if left < LEAST_GAIN {
            "as fast".into()
        } else {
            format!("faster, but still takes {} times as long", figure(left))
        };
        finding = tuning::with_results(
            finding.title(format!("With {with}, {name} is {outcome}")),
            experiment,
        )
        .field("cause", knob)
        .fix(tuning::fix_of(slow.facts, experiment));
    }
    if gap.experiments.is_empty() {
        finding = finding.evidence(
            "No setting of binding, rank order or transport was found that closes the gap.",
        );
    }
    out.add(finding);
}
