//! Lists of hosts as Slurm writes them: `nid[001-125,130],login2`.

use std::collections::{BTreeMap, BTreeSet};

/// Folds names into one list that `srun --exclude=` accepts.
pub fn fold(hosts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let hosts: BTreeSet<String> = hosts
        .into_iter()
        .map(|host| host.as_ref().to_owned())
        .collect();
    let padded: BTreeSet<_> = hosts
        .iter()
        .filter_map(|host| split_number(host))
        .filter(|(_, digits, _)| digits.len() > 1 && digits.starts_with('0'))
        .map(|(stem, digits, _)| (stem, digits.len()))
        .collect();
    let mut groups: BTreeMap<(&str, usize), BTreeSet<u64>> = BTreeMap::new();
    let mut parts = Vec::new();
    for host in &hosts {
        match split_number(host) {
            Some((stem, digits, number)) => {
                let width = if padded.contains(&(stem, digits.len())) {
                    digits.len()
                } else {
                    0
                };
                groups.entry((stem, width)).or_default().insert(number);
            }
            None => parts.push(host.clone()),
        }
    }
    for ((stem, width), numbers) in groups {
        let (single, list) = (numbers.len() == 1, padded_ranges(numbers, width));
        parts.push(if single {
            format!("{stem}{list}")
        } else {
            format!("{stem}[{list}]")
        });
    }
    parts.sort();
    parts.join(",")
}

/// `0-3,8`, for ranks and cores.
pub fn ranges(numbers: impl IntoIterator<Item = u64>) -> String {
    padded_ranges(numbers.into_iter().collect(), 0)
}

fn padded_ranges(numbers: BTreeSet<u64>, width: usize) -> String {
    let mut runs: Vec<(u64, u64)> = Vec::new();
    for number in numbers {
        match runs.last_mut() {
            Some((_, last)) if *last + 1 == number => *last = number,
            _ => runs.push((number, number)),
        }
    }
    let show = |&(first, last): &(u64, u64)| {
        if first == last {
            format!("{first:0width$}")
        } else {
            format!("{first:0width$}-{last:0width$}")
        }
    };
    runs.iter().map(show).collect::<Vec<_>>().join(",")
}

fn split_number(host: &str) -> Option<(&str, &str, u64)> {
    let stem = host.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let digits = &host[stem.len()..];
    Some((stem, digits, digits.parse().ok()?))
}

/// More than any machine has.
pub const MOST_HOSTS: usize = 1 << 18;

/// Every name of a list, in its order. None if it is no such list.
pub fn expand(list: &str) -> Option<Vec<String>> {
    let mut depth = 0_i32;
    let is_separator = |letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        letter == ',' && depth == 0
    };
    let mut hosts = Vec::new();
    for mut rest in list.split(is_separator).filter(|entry| !entry.is_empty()) {
        let mut names = vec![String::new()];
        while let Some((stem, after)) = rest.split_once('[') {
            let numbers;
            (numbers, rest) = after.split_once(']')?;
            let numbers = padded_numbers(numbers)
                .filter(|numbers| hosts.len() + names.len() * numbers.len() <= MOST_HOSTS)?;
            let longer = names.iter().flat_map(|name| {
                numbers
                    .iter()
                    .map(move |number| format!("{name}{stem}{number}"))
            });
            names = longer.collect();
        }
        hosts.extend(names.into_iter().map(|name| name + rest));
    }
    Some(hosts)
}

fn padded_numbers(ranges: &str) -> Option<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, range) = (
            first.len().min(32),
            first.parse::<u64>().ok()?..=last.parse().ok()?,
        );
        numbers.extend(
            range
                .take(MOST_HOSTS + 1 - numbers.len())
                .map(|number| format!("{number:0width$}")),
        );
    }
    Some(numbers)
}

/// Slurm's `8(x3),2`: a count for each host of a list.
pub fn repeated_counts(list: &str) -> Option<Vec<usize>> {
    let mut counts = Vec::new();
    for entry in list.split(',') {
        let (count, times) = entry
            .trim_end_matches(')')
            .split_once("(x")
            .unwrap_or((entry, "1"));
        let times = times
            .parse()
            .ok()
            .filter(|&times| times <= MOST_HOSTS - counts.len())?;
        counts.extend(std::iter::repeat_n(
            usize::try_from(count.parse::<u32>().ok()?).ok()?,
            times,
        ));
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fold_with_their_padding() {
        assert_eq!(
            fold(["nid099", "nid100", "nid001", "login", "nid001"]),
            "login,nid[001,099-100]"
        );
        assert_eq!(fold(["node10", "node9", "gpu1"]), "gpu1,node[9-10]");
        assert_eq!(ranges([3, 0, 1, 8]), "0-1,3,8");
    }

    #[test]
    fn lists_expand_with_their_padding() {
        let names = |list| expand(list).map(|names| names.join(" "));
        assert_eq!(
            names("n[08-10,3],gpu,r[1-2]c[1-2]x").as_deref(),
            Some("n08 n09 n10 n3 gpu r1c1x r1c2x r2c1x r2c2x")
        );
        for other in ["n[1-", "n[a]", "n[0-99999999999]", "a[0-999]b[0-999]"] {
            assert_eq!(names(other), None, "{other}");
        }
    }
}
