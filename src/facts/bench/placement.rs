//! Where a trial's ranks ran.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Trial;
use crate::text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seat {
    pub host: String,
    /// Those that it may run on.
    pub cpus: Vec<u32>,
    pub host_cpus: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub ranks: usize,
    pub nodes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    /// Some ranks have fewer CPUs between them than they are.
    Crowded,
    Unbound,
    /// The fewest CPUs that a rank has.
    Cpus(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Block,
    RoundRobin,
    Mixed,
}

impl Trial {
    pub fn shape(&self) -> Shape {
        Shape {
            ranks: self.seats.len(),
            nodes: self.seats_by_host().len(),
        }
    }

    pub fn seats_by_host(&self) -> BTreeMap<&str, Vec<&Seat>> {
        let mut hosts = BTreeMap::<_, Vec<_>>::new();
        for seat in &self.seats {
            hosts.entry(seat.host.as_str()).or_default().push(seat);
        }
        hosts
    }

    /// For each host where it happens: a seat, and how many ranks are confined to its too few CPUs.
    pub fn crowds(&self) -> Vec<(&Seat, usize)> {
        let mut crowds = Vec::new();
        for seats in self.seats_by_host().into_values() {
            let mut seen = BTreeSet::new();
            let mut masks = seats.iter().filter(|seat| seen.insert(&seat.cpus));
            crowds.extend(masks.find_map(|&seat| {
                let is_inside = |other: &Seat| {
                    other
                        .cpus
                        .iter()
                        .all(|cpu| seat.cpus.binary_search(cpu).is_ok())
                };
                let ranks = seats.iter().filter(|other| is_inside(other)).count();
                (!seat.cpus.is_empty() && ranks > seat.cpus.len()).then_some((seat, ranks))
            }));
        }
        crowds
    }

    pub fn binding(&self) -> Binding {
        if !self.crowds().is_empty() {
            Binding::Crowded
        } else if self
            .seats
            .iter()
            .all(|seat| seat.cpus.len() >= seat.host_cpus)
        {
            Binding::Unbound
        } else {
            Binding::Cpus(self.fewest_cpus())
        }
    }

    pub fn fewest_cpus(&self) -> usize {
        self.seats
            .iter()
            .map(|seat| seat.cpus.len())
            .min()
            .unwrap_or(0)
    }

    pub fn order(&self) -> Order {
        let Shape { ranks, nodes } = self.shape();
        let changes = self
            .seats
            .windows(2)
            .filter(|pair| pair[0].host != pair[1].host)
            .count();
        if changes < nodes.max(1) {
            Order::Block
        } else if changes + 1 == ranks {
            Order::RoundRobin
        } else {
            Order::Mixed
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{} on {}",
            text::count(self.ranks, "rank"),
            text::count(self.nodes, "node")
        )
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Crowded => out.pad("ranks share CPUs"),
            Self::Unbound => out.pad("not bound"),
            Self::Cpus(cpus) => write!(out, "{} a rank", text::count(cpus, "CPU")),
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Block => "block",
            Self::RoundRobin => "round robin",
            Self::Mixed => "mixed",
        })
    }
}
