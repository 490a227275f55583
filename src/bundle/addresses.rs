//! Masks IP addresses with others that no host has, so that a field still holds an address and equal ones stay equal.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};

use super::pattern;
use crate::rules::{catalogue, ids};

/// 240.0.0.0/4 is reserved. Netmasks are in it too.
const V4_MASKS: Ipv4Addr = Ipv4Addr::new(240, 0, 0, 0);
/// 3fff::/20 is for documentation.
const V6_MASKS: Ipv6Addr = Ipv6Addr::new(0x3fff, 0, 0, 0, 0, 0, 0, 0);
/// Four numbers that start with less than this may be a release.
const LEAST_PLAIN_OCTET: u8 = 32;

/// A whole run of dotted numbers, so that no part of a longer one is taken. A list of hosts ends in `.[`.
static DOTTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(?:\.[0-9]+){2,}(?:\.\[)?"));
/// Global, site and link addresses; `::1` and `face::add` are none.
static V6: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)\b(?:[23][0-9a-f]|f[c-e])[0-9a-f]{2}(?:::?[0-9a-f]{1,4}\b){1,7}(?:::)?")
});
static BEFORE_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)(?:://|(?:\b(?:to|from|peer|host|node|inet|ip)|addr|address)[ =:]+)$")
});
/// A port, as in `:1040` and NCCL's `<1040>`, or a subnet's length.
static AFTER_ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?-u)^(?:[:<][0-9]+|/[0-9]{1,2})(?:$|[\s,;:>)\]])"));
/// `libfabric/1.15.2.0`, `cudnn-8.9.7.29`, `libx.so.1.14.44.0`, `version 8.1.30.8`.
static BEFORE_RELEASE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)(?:[a-z0-9][-_/]|[a-z.]|(?:version|release)[ =:]*)$"));

/// What the field that holds a text says of four numbers in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Address,
    Release,
    Other,
}

#[derive(Default)]
pub struct Addresses {
    /// The mask of each /24 network. The last number stays, as that of a host's name does.
    networks: HashMap<[u8; 3], u32>,
    certain: HashSet<Ipv4Addr>,
    /// Masked unless they are also among `releases`.
    likely: HashSet<Ipv4Addr>,
    releases: HashSet<Ipv4Addr>,
    v6: HashMap<Ipv6Addr, Ipv6Addr>,
}

impl Addresses {
    pub fn find_in(&mut self, text: &str, field: Field) {
        for found in DOTTED.find_iter(text) {
            if let Some(address) = found.as_str().parse().ok().filter(is_telling) {
                self.weigh(address, around(text, found), field);
            }
        }
        for address in V6
            .find_iter(text)
            .filter_map(|found| found.as_str().parse().ok())
        {
            let mask = V6_MASKS.to_bits() + 1 + self.v6.len() as u128;
            self.v6.entry(address).or_insert(mask.into());
        }
    }

    fn weigh(&mut self, address: Ipv4Addr, (before, after): (&str, &str), field: Field) {
        let is_plain = address.octets()[0] >= LEAST_PLAIN_OCTET;
        let is_called_release = field == Field::Release || BEFORE_RELEASE.is_match(before);
        if field == Field::Address
            || BEFORE_ADDRESS.is_match(before)
            || !is_called_release && AFTER_ADDRESS.is_match(after)
            || address.is_private() && is_plain
        {
            self.certain.insert(address);
        } else if is_called_release {
            self.releases.insert(address);
            return;
        } else if is_plain || address.is_private() {
            self.likely.insert(address);
        } else {
            return;
        }
        let mask = V4_MASKS.to_bits() + (self.networks.len() as u32 + 1) * 256;
        let [network @ .., _] = address.octets();
        self.networks.entry(network).or_insert(mask);
    }

    pub fn mask(&self, text: &str) -> String {
        let v4 = |found: &Captures| self.mask_v4(&found[0]).unwrap_or_else(|| found[0].into());
        let v6 = |found: &Captures| {
            let mask = found[0]
                .parse()
                .ok()
                .and_then(|address| self.v6.get(&address));
            mask.map_or_else(|| found[0].into(), ToString::to_string)
        };
        V6.replace_all(&DOTTED.replace_all(text, v4), v6)
            .into_owned()
    }

    fn mask_v4(&self, dotted: &str) -> Option<String> {
        let (start, last) = dotted.rsplit_once('.')?;
        let [network @ .., _] = format!("{start}.0").parse::<Ipv4Addr>().ok()?.octets();
        let [a, b, c, _] = self.networks.get(&network)?.to_be_bytes();
        let is_address = |address| {
            self.certain.contains(&address)
                || self.likely.contains(&address) && !self.releases.contains(&address)
        };
        (last == "[" || dotted.parse().is_ok_and(is_address)).then(|| format!("{a}.{b}.{c}.{last}"))
    }
}

/// The little text on either side that can tell what the numbers are.
fn around<'a>(text: &'a str, found: Match) -> (&'a str, &'a str) {
    let start = text.floor_char_boundary(found.start().saturating_sub(16));
    (&text[start..found.start()], &text[found.end()..])
}

/// The default address of a bridge such as docker0 is the same everywhere, and signatures know the fault by it.
fn is_telling(address: &Ipv4Addr) -> bool {
    let page = catalogue::built_in(&ids::VIRTUAL_INTERFACE_USED);
    let mut signatures = page.into_iter().flat_map(|page| &page.signatures);
    !address.is_loopback()
        && address.octets()[0] != 0
        && *address < V4_MASKS
        && !signatures.any(|signature| signature.text.parse() == Ok(*address))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let mut addresses = Addresses::default();
        addresses.find_in(text, Field::Other);
        addresses.mask(text)
    }

    #[test]
    fn equal_addresses_and_networks_stay_equal() {
        for (text, expected) in [
            (
                "10.1.2.3, 10.1.2.4; 10.9.9.3 or 10.1.2.3.",
                "240.0.1.3, 240.0.1.4; 240.0.2.3 or 240.0.1.3.",
            ),
            (
                "tcp://18.4.5.6,128.55.1.2:4242",
                "tcp://240.0.1.6,240.0.2.2:4242",
            ),
            (
                "ib0:12.0.0.7<0> 12.0.0.[7-9] 12.0.0.0/16",
                "ib0:240.0.1.7<0> 240.0.1.[7-9] 240.0.1.0/16",
            ),
            (
                "/tmp/10.0.0.5/x: connect to 10.0.0.5",
                "/tmp/240.0.1.5/x: connect to 240.0.1.5",
            ),
            (
                "[2a01:4f8::7]:22 fe80::1%ib0 2a01:4f8:0:0:0:0:0:7",
                "[3fff::1]:22 3fff::2%ib0 3fff::1",
            ),
        ] {
            assert_eq!(masked(text), expected);
        }
    }

    #[test]
    fn releases_and_addresses_that_name_nobody_stay() {
        for text in [
            "127.0.1.1:22 0.0.0.0:22 255.255.0.0 ::1 connect() to 172.17.0.1:1040",
            "libibverbs.so.1.14.44.0 libcurand.so.10.3.5.147 libx.so.40.30.4.1 driver 535.104.5.1",
            "CRAY MPICH version 8.1.30.8, libfabric 1.15.2.0, libfabric/1.15.2.0:2decomp",
            "Spectrum MPI 10.3.1.2 in /opt/smpi-10.3.1.2/lib",
            "face::add() at 2024:12:01, GPU 0000:41:00.0, 10.1.2.3.4",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
