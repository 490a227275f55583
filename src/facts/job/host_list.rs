//! Slurm's lists of hosts, such as `nid[001-125,130],login2`.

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

#[cfg(test)]
mod tests {
    use super::expand;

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
