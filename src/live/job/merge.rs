//! Brings every rank's records to rank 0 along a binomial tree, where no driver reads them.

use std::collections::HashSet;

use super::rounds::Rounds;
use crate::facts::job::{Record, Size};
use crate::facts::live::{Failure, Rank, Stage};
use crate::live::event::{Event, Reporter};
use crate::live::mpi::Result;

/// Beyond this, a length is a damaged message.
const LONGEST_PARCEL: u64 = 1 << 30;

/// `own` is this rank as it was before its worker started.
pub fn into_first_rank(own: &Rank, rounds: &mut Rounds, reporter: &Reporter) -> Result<()> {
    let world = rounds.world;
    let mut own = Rank {
        world: Some(world),
        stage: Stage::Links,
        ..own.clone()
    };
    reporter
        .sent()
        .into_iter()
        .for_each(|event| event.apply(&mut own));
    own.job.append(&mut rounds.records);
    let mut ranks = vec![own];

    let mut has_sent = false;
    for width in (0..world.size.next_power_of_two().ilog2()).map(|level| 1 << level) {
        rounds.next_round();
        let peer = world.rank ^ width;
        if has_sent || peer >= world.size {
            continue;
        }
        has_sent = peer < world.rank;
        let mut sent = if has_sent {
            serde_json::to_vec(&ranks).unwrap_or_default()
        } else {
            Vec::new()
        };
        let Some(length) = rounds.swap_numbers(peer, &[sent.len() as u64])? else {
            continue;
        };
        let mut received = vec![0; length[0].min(LONGEST_PARCEL) as usize];
        if rounds.swap(peer, &mut sent, &mut received, Size::Large) && !has_sent {
            let damaged =
                |_| Failure::WrongData(format!("the records from rank {peer} arrived damaged"));
            ranks.extend(serde_json::from_slice::<Vec<Rank>>(&received).map_err(damaged)?);
            drop_repeated_facts(&mut ranks);
        }
    }
    if world.rank == 0 {
        for rank in ranks.into_iter().skip(1) {
            reporter.send(Event::Job(Record::Merged(Box::new(rank))));
        }
    }
    Ok(())
}

fn drop_repeated_facts(ranks: &mut [Rank]) {
    let mut known = HashSet::new();
    for record in ranks.iter_mut().flat_map(|rank| &mut rank.job) {
        if let Record::Survey(survey) = record
            && survey.facts.is_some()
            && !known.insert(survey.node.fingerprint)
        {
            survey.facts = None;
        }
    }
}
