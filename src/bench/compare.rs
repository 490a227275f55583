//! `bench --mpi A --mpi B`: the MPIs in turns, then an experiment for each suspect.

use super::lab::Lab;
use super::{Choice, Job, Progress};
use crate::facts::bench::{Change, Knob, Trial, Verdict};
use crate::interrupt;
use crate::live::bench::Plan;
use crate::rules::bench::comparison::{Contender, Gap, gap_of, is_alike};
use crate::rules::bench::{candidates, mpi_name, weigh};

const ROUNDS: usize = 3;
const PAIR_SIZES: [usize; 5] = [8, 512, 16 << 10, 256 << 10, 4 << 20];
const COLLECTIVE_SIZES: [usize; 3] = [8, 8 << 10, 1 << 20];
/// For the experiments on each MPI that is behind, in launches of the whole benchmark.
const EXPERIMENT_BUDGET: f64 = 12.0;
const EXPERIMENT_CASE_SECONDS: f64 = 0.05;

pub fn compare<'a>(jobs: &'a [Job], choice: &Choice, progress: &Progress) -> Vec<Contender<'a>> {
    let plan = choice.plan(&PAIR_SIZES, &COLLECTIVE_SIZES);
    let names = names_of(jobs);
    let mut launches: Vec<Vec<Trial>> = vec![Vec::new(); jobs.len()];
    for round in 0..ROUNDS {
        for index in (0..jobs.len()).map(|turn| (turn + round) % jobs.len()) {
            if interrupt::requested() || launches[index].iter().any(|trial| trial.stop.is_some()) {
                continue;
            }
            progress.step(&format!(
                "{}, round {} of {ROUNDS}",
                names[index],
                round + 1
            ));
            let plan = Plan {
                reads_controls: round == 0,
                ..plan.clone()
            };
            launches[index].push(jobs[index].launch(
                &Change::default(),
                &plan,
                choice.timeout,
                progress,
            ));
        }
    }
    let trials: Vec<_> = launches.iter().map(|own| Trial::merged(own)).collect();
    let contender = |(index, (job, name)): (usize, (&'a Job, String))| {
        let mut gap = gap_of(&trials[index], &trials).filter(|_| launches[index].len() == ROUNDS);
        if let Some(gap) = &mut gap {
            let budget = (trials[index].run.seconds * EXPERIMENT_BUDGET).max(choice.timeout / 2.0);
            let lab = Lab::new(job, budget, choice.timeout, progress);
            investigate(
                lab,
                gap,
                (&jobs[gap.leader], &trials[gap.leader]),
                &trials[index],
                &plan,
            );
        }
        Contender {
            name,
            facts: &job.facts,
            trial: trials[index].clone(),
            gap,
        }
    };
    jobs.iter().zip(names).enumerate().map(contender).collect()
}

/// Gives the slower MPI the leader's binding, rank order and transport in turn, where they differ.
fn investigate(
    mut lab: Lab,
    gap: &mut Gap,
    (leader, ahead): (&Job, &Trial),
    behind: &Trial,
    plan: &Plan,
) {
    let cases = gap
        .cases
        .iter()
        .map(|&case| (case, EXPERIMENT_CASE_SECONDS))
        .collect();
    let plan = Plan {
        cases,
        ..plan.clone()
    };
    let (facts, mut now) = (&lab.job.facts, behind.clone());
    let is_in_collectives = gap.cases[0].test.is_collective();
    for knob in [
        Knob::Binding,
        Knob::Transport,
        Knob::Mapping,
        Knob::Collectives,
    ] {
        if is_alike(knob, &now, ahead) || knob == Knob::Collectives && !is_in_collectives {
            continue;
        }
        let changes = [
            candidates::undoing(knob, facts, behind),
            candidates::from_table(knob, facts, behind),
        ]
        .concat();
        if changes.is_empty() || !lab.has_time_for(2) {
            continue;
        }
        let base = lab.reference(&plan);
        let matches = |trial: &Trial| knob == Knob::Collectives || is_alike(knob, trial, ahead);
        let Some((change, _)) = lab
            .screen(changes, &plan, &base, matches)
            .into_iter()
            .next()
        else {
            continue;
        };
        let outcome = lab.confirm(
            knob,
            &change,
            std::slice::from_ref(&gap.cases),
            &plan,
            Some((leader, &Change::default())),
        );
        let (experiment, best) = (outcome.experiment, Trial::merged(&outcome.beside));
        let has_won = experiment.verdict == Verdict::Faster;
        if has_won {
            now = Trial::merged(&experiment.with);
        }
        let is_closed = has_won && weigh::gain(&now, &best, &gap.cases) < weigh::LEAST_GAIN;
        gap.experiments.push((experiment, best));
        if is_closed {
            return;
        }
    }
}

/// The MPIs' names, numbered where two are the same.
fn names_of(jobs: &[Job]) -> Vec<String> {
    let plain: Vec<_> = jobs.iter().map(|job| mpi_name(&job.facts)).collect();
    let name =
        |(index, name): (usize, &String)| match plain.iter().filter(|other| *other == name).count()
        {
            1 => name.clone(),
            _ => format!("{name} #{}", index + 1),
        };
    plain.iter().enumerate().map(name).collect()
}
