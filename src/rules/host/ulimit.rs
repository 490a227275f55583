//! The limits that the program would run under: this shell's, after the `ulimit` lines of its scripts.

use crate::facts::Facts;
use crate::facts::host::{Limit, Limits};

pub fn in_force(facts: &Facts) -> Limits {
    let of_batch_script = facts
        .launch
        .line
        .iter()
        .filter_map(|line| line.origin.as_ref())
        .flat_map(|origin| &origin.limits);
    let mut limits = facts.host.limits;
    for command in of_batch_script.chain(&facts.target.limits) {
        // From a login node the compute nodes' hard limits cannot be seen.
        apply(
            command,
            facts.host.is_login_node() || facts.host.user_id == 0,
            &mut limits,
        );
    }
    limits
}

/// `ulimit -s unlimited`, `ulimit -Sn 4096`, or csh's `limit stacksize unlimited` and `unlimit`.
fn apply(command: &[String], may_raise_hard: bool, limits: &mut Limits) {
    let words: Vec<&str> = command.iter().map(String::as_str).collect();
    let is_hard_only = words
        .iter()
        .any(|word| word.starts_with('-') && word.contains('H'))
        && !words
            .iter()
            .any(|word| word.starts_with('-') && word.contains('S'));
    let resources = [
        ('l', "memorylocked", 1024, &mut limits.locked_memory),
        ('n', "descriptors", 1, &mut limits.open_files),
        ('s', "stacksize", 1024, &mut limits.stack),
    ];
    for (letter, csh_name, unit, limit) in resources {
        let names_it =
            |word: &&str| *word == csh_name || word.starts_with('-') && word.ends_with(letter);
        let value = match words[..] {
            _ if is_hard_only => None,
            ["unlimit"] => Some("hard"),
            ["unlimit", name] => names_it(&name).then_some("hard"),
            _ => words
                .iter()
                .copied()
                .skip_while(|word| !names_it(word))
                .skip(1)
                .find(|word| !matches!(*word, "-S" | "-H")),
        };
        let wanted = match value.map(|value| (value, value.parse::<u64>())) {
            Some((_, Ok(number))) => Some(number.saturating_mul(unit)),
            Some(("unlimited", _)) => None,
            Some((flag, _)) if flag.starts_with('-') => continue,
            // A value that only running the script would tell is most often the hard limit.
            Some(_) => limit.hard,
            None => continue,
        };
        if limit
            .hard
            .is_none_or(|hard| wanted.is_some_and(|wanted| wanted <= hard))
        {
            limit.soft = wanted;
        } else if may_raise_hard {
            *limit = Limit {
                soft: wanted,
                hard: wanted,
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_raised_only_as_far_as_the_hard_one() {
        let after = |line: &str| {
            let usual = Limit {
                soft: Some(1024),
                hard: Some(4096),
            };
            let mut limits = Limits {
                locked_memory: usual,
                open_files: usual,
                stack: Limit {
                    hard: None,
                    ..usual
                },
            };
            apply(
                &line.split(' ').map(String::from).collect::<Vec<_>>(),
                false,
                &mut limits,
            );
            [
                limits.locked_memory.soft,
                limits.open_files.soft,
                limits.stack.soft,
            ]
            .map(|soft| soft.unwrap_or(0))
        };
        assert_eq!(
            after("ulimit -l unlimited -n 2048 -s unlimited"),
            [1024, 2048, 0]
        );
        assert_eq!(after("ulimit -Sn ?"), [1024, 4096, 1024]);
        assert_eq!(after("ulimit -Hs 64"), [1024; 3]);
        assert_eq!(after("ulimit -s -c 0"), [1024; 3]);
        assert_eq!(after("limit stacksize 2"), [1024, 1024, 2048]);
        assert_eq!(after("unlimit"), [4096, 4096, 0]);
    }
}
