//! The pace of the links between nodes, and which node is to blame for a bad one.

use std::collections::{BTreeMap, BTreeSet};

use super::{View, few, ids, shown};
use crate::diagnosis::{Basis, Body, Diagnosis, Exhibit, Finding, Prominence};
use crate::facts::job::{LARGE_MESSAGE, Link, Pace, Record};
use crate::text::count;

const AREA: &str = "network";
/// A larger square of links does not fit a page.
const MOST_DRAWN_NODES: usize = 64;

/// Two hosts, in the order of their names.
pub type Pair<'a> = (&'a str, &'a str);

pub fn pair<'a>(one: &'a str, other: &'a str) -> Pair<'a> {
    (one.min(other), one.max(other))
}

/// A link, after the host that reported it and its peer's.
pub type Tested<'a> = (&'a str, &'a str, &'a Link);

pub fn tested<'a>(view: &View<'a>) -> Vec<Tested<'a>> {
    let link = |(rank, record): (&'a crate::facts::live::Rank, &'a Record)| match record {
        Record::Link(link) => Some((
            rank.host.as_str(),
            view.ranks.get(&link.peer)?.host.as_str(),
            &**link,
        )),
        _ => None,
    };
    view.records().filter_map(link).collect()
}

pub fn judge(view: &View, out: &mut Diagnosis) {
    let mut links = tested(view);
    links.retain(|(host, peer, _)| host != peer);
    // A node that is slow spoils all its links, which in a small job are most.
    let quartile = |time: fn(Pace) -> f64| {
        let mut times: Vec<_> = links.iter().map(|(_, _, link)| time(best(link))).collect();
        times.sort_by(f64::total_cmp);
        times.get(times.len() / 4).copied()
    };
    let Some((small, large)) = quartile(|pace| pace.small).zip(quartile(|pace| pace.large)) else {
        if out.has(&ids::PAIR_CANNOT_TALK) {
            out.area(AREA, "messages got no answer");
        }
        return;
    };
    let usual = Pace {
        small,
        large,
        was_disturbed: false,
    };
    let way = super::transport::way(view, &links);
    out.area(
        AREA,
        format!(
            "{} between nodes verified{way}: {}",
            count(links.len(), "link"),
            speed(usual)
        ),
    );
    out.exhibits.extend(heat_map(view, &links));

    let is_slow = |link: &Link| {
        link.pace.is_slow(usual) && link.retest.is_some_and(|pace| pace.is_slow(usual))
    };
    let (slow, quick): (Vec<_>, Vec<_>) = links.iter().partition(|(_, _, link)| is_slow(link));
    if slow.is_empty() {
        return;
    }
    let pairs: Vec<_> = slow
        .iter()
        .map(|&&(host, peer, _)| pair(host, peer))
        .collect();
    let cleared = quick
        .iter()
        .flat_map(|&&(host, peer, _)| [host, peer])
        .collect();
    let (certain, either) = culprits(&pairs, &cleared);
    let lines = slow.iter().map(|(host, peer, link)| {
        format!("{host} and {peer}: {}, measured twice", speed(best(link)))
    });
    let finding = Finding::new(ids::SLOW_LINK)
        .basis(Basis::Live)
        .more_evidence(few(lines))
        .more_evidence((!quick.is_empty()).then(|| format!("the other links: {}", speed(usual))));
    let ends = pairs.iter().flat_map(|&(one, other)| [one, other]);
    out.add(match &pairs[..] {
        [(one, other)] => view.exclude(
            finding
                .title(format!("The link between {one} and {other} is slow"))
                .hosts(ends),
            &[certain, either].concat(),
        ),
        _ if quick.is_empty() => finding
            .title("All links between the nodes are slow")
            .hosts(ends),
        _ if either.is_empty() => view.blame(
            finding.title(format!("Messages to and from {} are slow", shown(&certain))),
            &certain,
        ),
        _ => view.exclude(finding.hosts(ends), &[certain, either].concat()),
    });
}

/// Few hosts without which no bad pair is left: those that are surely at fault, and those that are one of two.
/// `cleared` are the hosts that have a good link.
pub fn culprits<'a>(bad: &[Pair<'a>], cleared: &BTreeSet<&str>) -> (Vec<&'a str>, Vec<&'a str>) {
    let mut partners: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for &(one, other) in bad {
        partners.entry(one).or_default().insert(other);
        partners.entry(other).or_default().insert(one);
    }
    let mut suspects: Vec<_> = partners.iter().collect();
    suspects.sort_by_key(|&(host, partners)| {
        std::cmp::Reverse((partners.len(), !cleared.contains(host), host))
    });
    let (mut certain, mut either, mut chosen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (&host, partners) in suspects {
        match partners.difference(&chosen).collect::<Vec<_>>()[..] {
            [] => continue,
            [&other] if cleared.contains(host) || !cleared.contains(other) => either.push(host),
            _ => certain.push(host),
        }
        chosen.insert(host);
    }
    (certain, either)
}

fn best(link: &Link) -> Pace {
    let again = link.retest.unwrap_or(link.pace);
    Pace {
        small: link.pace.small.min(again.small),
        large: link.pace.large.min(again.large),
        ..link.pace
    }
}

/// `9.1 us, 1200 MB/s`.
pub fn speed(pace: Pace) -> String {
    format!(
        "{:.1} us, {:.0} MB/s",
        pace.small * 1e6,
        LARGE_MESSAGE as f64 / pace.large.max(1e-9) / 1e6
    )
}

fn heat_map(view: &View, links: &[Tested]) -> Option<Exhibit> {
    if !(3..=MOST_DRAWN_NODES).contains(&view.nodes.len()) {
        return None;
    }
    let hosts: BTreeSet<_> = view.nodes.keys().copied().collect();
    let times: BTreeMap<_, _> = links
        .iter()
        .map(|&(host, peer, link)| (pair(host, peer), best(link).large * 1e3))
        .collect();
    let row = |&host: &&str| {
        hosts
            .iter()
            .map(|peer| times.get(&pair(host, peer)).copied())
            .collect()
    };
    let body = Body::HeatMap {
        unit: "ms".into(),
        labels: hosts.iter().map(ToString::to_string).collect(),
        values: hosts.iter().map(row).collect(),
    };
    Some(Exhibit::new(
        "Time to exchange 1 MiB",
        Prominence::Page,
        body,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_node_that_bad_links_share_is_blamed() {
        let blame = |bad: &[Pair<'static>], cleared: &[&'static str]| {
            culprits(bad, &cleared.iter().copied().collect())
        };
        assert_eq!(
            blame(&[("a", "b"), ("b", "c")], &["a", "c"]),
            (vec!["b"], vec![])
        );
        assert_eq!(blame(&[("a", "b")], &["b"]), (vec!["a"], vec![]));
        assert_eq!(blame(&[("a", "b")], &["a", "b"]), (vec![], vec!["b"]));
        assert_eq!(blame(&[("a", "b")], &[]), (vec![], vec!["b"]));
    }
}
