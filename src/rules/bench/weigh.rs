//! When a difference between launches is more than noise.

use super::candidates::shows_fault;
use crate::facts::bench::{Case, Knob, Trial, median};

/// A smaller gain is not worth a setting.
pub const LEAST_GAIN: f64 = 1.25;
/// One launch beats another only by more than this.
const MARGIN: f64 = 1.1;
const MARGIN_ON_BUSY_HOST: f64 = 2.0;
/// After so many rounds, so many of all pairings may go against the change. By the Mann-Whitney
/// distribution, each look passes a change that does nothing less than once in 250 times.
const LOOKS: [(usize, usize); 3] = [(5, 0), (7, 4), (9, 10)];
/// A gain so large in every pairing needs only three rounds.
const PLAIN_GAIN: f64 = 4.0;
pub const FEWEST_ROUNDS: usize = 3;
pub const USUAL_ROUNDS: usize = LOOKS[0].0;

/// The geometric mean of the cases' costs; infinite if one was not measured.
pub fn cost(trial: &Trial, cases: &[Case]) -> f64 {
    let logarithm = |&case| {
        trial
            .get(case)
            .map_or(f64::INFINITY, |found| found.cost().ln())
    };
    (cases.iter().map(logarithm).sum::<f64>() / cases.len().max(1) as f64).exp()
}

/// How many times faster `new` is than `old` in these cases.
pub fn gain(old: &Trial, new: &Trial, cases: &[Case]) -> f64 {
    cost(old, cases) / cost(new, cases)
}

pub fn cases_of(trial: &Trial) -> Vec<Case> {
    trial
        .measurements
        .iter()
        .map(|measurement| measurement.case)
        .collect()
}

/// The cases that carry the gain of `new`, the largest first. Empty if there is none worth having.
pub fn focus(old: &Trial, new: &Trial) -> Vec<Case> {
    let mut gains: Vec<_> = cases_of(old)
        .into_iter()
        .map(|case| (case, gain(old, new, &[case])))
        .collect();
    gains.sort_by(|one, other| other.1.total_cmp(&one.1));
    let least = gains
        .first()
        .map_or(0.0, |&(_, best)| best.sqrt())
        .max(LEAST_GAIN);
    gains
        .into_iter()
        .take_while(|&(_, gain)| gain >= least)
        .map(|(case, _)| case)
        .collect()
}

/// Whether the launches `with` a change are faster in the focus; None while more rounds could tell.
pub fn is_faster(without: &[Trial], with: &[Trial], focus: &[Case]) -> Option<bool> {
    let costs = |trials: &[Trial]| {
        trials
            .iter()
            .map(|trial| cost(trial, focus))
            .collect::<Vec<_>>()
    };
    let is_busy = without.iter().chain(with).any(Trial::is_disturbed);
    let cures = without
        .first()
        .zip(with.first())
        .is_some_and(|(old, new)| cures_fault(old, new));
    let (old, new) = (costs(without), costs(with));
    (1..=old.len().min(new.len()))
        .find_map(|rounds| look(&old[..rounds], &new[..rounds], is_busy, cures))
}

/// Whether a fault that was seen, and not merely timed, is gone.
pub fn cures_fault(old: &Trial, new: &Trial) -> bool {
    [Knob::Binding, Knob::Transport]
        .iter()
        .any(|&knob| shows_fault(knob, old) && !shows_fault(knob, new))
}

fn look(old: &[f64], new: &[f64], is_busy: bool, cures: bool) -> Option<bool> {
    let rounds = old.len();
    let losses = |margin: f64| {
        old.iter()
            .map(|&old| new.iter().filter(|&&new| old <= new * margin).count())
            .sum::<usize>()
    };
    let least = |costs: &[f64]| costs.iter().copied().fold(f64::INFINITY, f64::min);
    let gain = median(old.iter().copied()) / median(new.iter().copied());
    let lost = losses(if is_busy && !cures {
        MARGIN_ON_BUSY_HOST
    } else {
        MARGIN
    });

    // Other work only ever slows a launch, so a cure is judged there by the best launch of each side.
    let is_plain = if is_busy {
        cures && least(old) >= least(new) * PLAIN_GAIN
    } else {
        losses(PLAIN_GAIN) == 0
    };
    let passes = LOOKS
        .iter()
        .any(|&(at, allowed)| rounds == at && lost <= allowed)
        && gain >= LEAST_GAIN;
    let (last, most_lost) = LOOKS[LOOKS.len() - 1];
    let is_hopeless = rounds >= 2 && (gain < MARGIN || lost > most_lost) && !(cures && is_busy);
    if passes || rounds >= FEWEST_ROUNDS && is_plain {
        Some(true)
    } else {
        (is_hopeless || rounds >= last).then_some(false)
    }
}

/// A case in which every launch with the change was clearly slower than every launch without it.
pub fn slowed_case(without: &[Trial], with: &[Trial]) -> Option<Case> {
    cases_of(without.first()?).into_iter().find(|&case| {
        without
            .iter()
            .all(|old| with.iter().all(|new| gain(new, old, &[case]) > LEAST_GAIN))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(old: &[f64], new: &[f64], is_busy: bool, cures: bool) -> Option<(usize, bool)> {
        (1..=old.len()).find_map(|rounds| {
            Some((
                rounds,
                look(&old[..rounds], &new[..rounds], is_busy, cures)?,
            ))
        })
    }

    #[test]
    fn a_large_gain_needs_three_rounds_and_a_modest_one_five() {
        assert_eq!(
            verdict(&[30.0; 9], &[1.0; 9], false, false),
            Some((3, true))
        );
        assert_eq!(verdict(&[1.5; 9], &[1.0; 9], false, false), Some((5, true)));
        assert_eq!(
            verdict(&[1.2; 9], &[1.0; 9], false, false),
            Some((9, false))
        );
    }

    #[test]
    fn a_busy_host_raises_the_bar_except_for_a_cure() {
        assert_eq!(verdict(&[1.5; 9], &[1.0; 9], true, false), Some((4, false)));
        let (old, new) = ([7.0; 9], [4e3, 4e3, 0.2, 4e3, 4e3, 4e3, 4e3, 4e3, 4e3]);
        assert_eq!(verdict(&old, &new, true, true), Some((3, true)));
        assert_eq!(verdict(&old, &new, true, false), Some((2, false)));
    }

    #[test]
    fn noise_alone_passes_less_than_once_in_a_hundred_times() {
        let mut seed = 0u64;
        // Launches that vary by a factor of three, which is worse than any quiet host.
        let mut launches = || {
            [(); 9].map(|()| {
                seed += 1;
                3f64.powf(xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) as f64 / u64::MAX as f64)
            })
        };
        let passed = (0..5000).filter(|_| {
            matches!(
                verdict(&launches(), &launches(), false, false),
                Some((_, true))
            )
        });
        assert!(passed.count() < 50);
    }
}
