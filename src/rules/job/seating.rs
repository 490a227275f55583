//! Which ranks may run on which cores of a node. Nodes that are laid out alike are judged once.

use std::collections::{BTreeSet, HashMap};

use super::View;
use crate::facts::host::cpu_list;
use crate::facts::job::{Record, Seat, Topology};
use crate::facts::live::Rank;
use crate::hostlist::ranges;

pub type CpuSet = BTreeSet<u32>;

/// The first of some nodes with one layout.
pub struct Seating<'a> {
    pub hosts: Vec<&'a str>,
    pub cores: Vec<CpuSet>,
    pub numa_nodes: Vec<(u32, CpuSet)>,
    /// All that the job may use here.
    pub owned: CpuSet,
    pub places: Vec<Place<'a>>,
}

pub struct Place<'a> {
    pub rank: &'a Rank,
    pub number: usize,
    pub seat: &'a Seat,
    /// Where its threads may run.
    pub cpus: CpuSet,
    /// Where its main thread may.
    pub main_cpus: CpuSet,
}

type Seated<'a> = (&'a Rank, &'a Seat, Option<&'a str>);

impl<'a> Seating<'a> {
    /// In the order of their first ranks.
    pub fn all(view: &View<'a>) -> Vec<Self> {
        let mut by_host: HashMap<&str, Vec<Seated>> = HashMap::new();
        for seated in view.run.ranks.iter().filter_map(seated) {
            by_host.entry(&seated.0.host).or_default().push(seated);
        }
        let (mut known, mut all) = (HashMap::new(), Vec::new());
        for node in &view.job.nodes {
            let Some(ranks) = by_host.remove(node.host.as_str()) else {
                continue;
            };
            let layout: Vec<_> = ranks
                .iter()
                .map(|&(_, seat, rebound)| (seat, rebound))
                .collect();
            let index = *known.entry((&node.topology, layout)).or_insert_with(|| {
                all.push(Self::new(&node.topology, &ranks));
                all.len() - 1
            });
            all[index].hosts.push(&node.host);
        }
        all.retain(|seating| !seating.places.is_empty());
        all
    }

    fn new(topology: &Topology, ranks: &[Seated<'a>]) -> Self {
        let place = |(index, &(rank, seat, rebound)): (usize, &Seated<'a>)| {
            let main_cpus = set(rebound.unwrap_or(&seat.cpus));
            // OpenMP binds each thread within the seat. An MPI that binds moves the whole rank.
            let cpus = if seat.binds_threads {
                set(&seat.cpus)
            } else {
                main_cpus.clone()
            };
            Place {
                rank,
                number: rank.number().unwrap_or(index),
                seat,
                cpus,
                main_cpus,
            }
        };
        let cores: Vec<_> = topology.cores.iter().map(|core| set(core)).collect();
        Self {
            hosts: Vec::new(),
            owned: topology
                .owned
                .as_deref()
                .map_or_else(|| cores.iter().flatten().copied().collect(), set),
            cores,
            numa_nodes: topology
                .numa_nodes
                .iter()
                .map(|(number, cpus)| (*number, set(cpus)))
                .collect(),
            places: ranks
                .iter()
                .enumerate()
                .map(place)
                .filter(|place| !place.cpus.is_empty())
                .collect(),
        }
    }

    /// Free to run wherever the node's other ranks do.
    pub fn is_unbound(&self, place: &Place) -> bool {
        let is_like_all =
            self.places.len() > 1 && self.places.iter().all(|other| other.cpus == place.cpus);
        place.cpus.len() > 1 && (is_like_all || place.cpus.is_superset(&self.owned))
    }

    pub fn numa_nodes_of(&self, cpus: &CpuSet) -> impl Iterator<Item = &(u32, CpuSet)> {
        self.numa_nodes
            .iter()
            .filter(|(_, own)| !own.is_disjoint(cpus))
    }
}

impl Place<'_> {
    /// Those that it is known to start.
    pub fn threads(&self) -> usize {
        self.seat
            .threads
            .filter(|_| self.seat.has_openmp)
            .unwrap_or(1) as usize
    }
}

fn seated(rank: &Rank) -> Option<Seated<'_>> {
    let (mut seat, mut rebound) = (None, None);
    for record in &rank.job {
        match record {
            Record::Seat(own) => seat = Some(own),
            Record::Rebound(cpus) => rebound = Some(cpus.as_str()),
            _ => {}
        }
    }
    Some((rank, seat?, rebound))
}

fn set(list: &str) -> CpuSet {
    cpu_list(list).into_iter().flatten().collect()
}

/// `CPU 3`, `CPUs 0-7`.
pub fn cpus_named(cpus: &CpuSet) -> String {
    named("CPU", cpus.iter().map(|&cpu| u64::from(cpu)).collect())
}

/// `rank 3`, `ranks 0-7`.
pub fn ranks_named<'a>(places: impl IntoIterator<Item = &'a Place<'a>>) -> String {
    named(
        "rank",
        places
            .into_iter()
            .map(|place| place.number as u64)
            .collect(),
    )
}

fn named(noun: &str, numbers: Vec<u64>) -> String {
    match (numbers.len(), ranges(numbers.iter().copied())) {
        (1, list) => format!("{noun} {list}"),
        (count, list) if list.len() > 40 => format!(
            "{count} {noun}s ({}, ...)",
            ranges(numbers.into_iter().take(3))
        ),
        (_, list) => format!("{noun}s {list}"),
    }
}
