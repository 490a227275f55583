//! Takes out what looks like a secret, and the values of variables that are not on the allow-list.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::pattern;
use crate::rules::diff::relevance;

pub const WITHHELD: &str = "[withheld]";

/// A shorter value would be found by chance in other text.
const SHORTEST_KNOWN_SECRET: usize = 8;

/// In lines; an RSA key of 8192 bits has 100.
const LONGEST_KEY: usize = 120;

/// Secrets that their form gives away. The first group is context, and stays.
static SHAPES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let tokens = [
        r"(?:AKIA|ASIA)[0-9A-Z]{16}",
        r"(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|[sr]k_live_|sk-|hvs\.)[A-Za-z0-9_-]{16,}",
        r"AIza[A-Za-z0-9_-]{30,}",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{4,}\.[A-Za-z0-9_-]*",
        r"MUNGE:[A-Za-z0-9+/=]{16,}",
    ];
    [
        &format!(r"(^|[^A-Za-z0-9])(?:{})", tokens.join("|")),
        r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END [A-Z ]*-----|$)",
        r"((?i-u:authorization: *(?:basic|token) |bearer ) *)[A-Za-z0-9._~+/=-]{8,}",
        r"(://[^/@: \n]*:)[^/ \n]+(?<end>@)",
    ]
    .map(pattern)
});

/// `NAME=`, `"name": `, `name = ` and `--name `, up to where the value starts.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([A-Za-z_-][A-Za-z0-9_.-]*)["']?([ \t]*[=:][ \t]*|[ \t]+)"#));

/// A line of `env`, `export -p` or `set -x`, or one word of a command.
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^((?:\++ )?(?:export |declare -x )?([A-Z_][A-Z0-9_]*)=).+$"));

/// Whether a variable, parameter or option is named like a secret.
fn is_secret_name(name: &str) -> bool {
    const ANYWHERE: [&str; 9] = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "credential",
        "apikey",
        "accesskey",
        "privatekey",
        "cookie",
    ];
    const WORDS: [&str; 8] = ["key", "pass", "pw", "auth", "jwt", "cred", "creds", "pat"];
    let name = name.to_ascii_lowercase();
    let is_compound = name.contains(['_', '-', '.']);
    let mut words = name.split(['_', '-', '.']);
    ANYWHERE.iter().any(|part| name.contains(part))
        // Alone, "key" and "pass" are everyday words of a log.
        || words.any(|word| word.ends_with("token") || is_compound && WORDS.contains(&word))
}

pub fn may_hold(name: &str) -> bool {
    relevance(name).is_some() && !is_secret_name(name)
}

#[derive(Default)]
pub struct Secrets {
    /// The variables that are left out, each with the values that it was seen to have.
    left_out: BTreeMap<String, BTreeSet<String>>,
    /// Removed wherever they stand.
    known: BTreeSet<String>,
}

impl Secrets {
    /// Notes a variable, so that its value is recognised elsewhere.
    pub fn learn(&mut self, name: &str, value: &str) {
        if may_hold(name) || value.is_empty() {
            return;
        }
        self.left_out
            .entry(name.into())
            .or_default()
            .insert(value.into());
        // SSH_AUTH_SOCK and its kin only say where a secret is.
        let is_path = value.starts_with('/') && value.matches('/').count() > 1;
        if is_secret_name(name) && value.len() >= SHORTEST_KNOWN_SECRET && !is_path {
            self.known.insert(value.into());
        }
    }

    /// Notes the lines of private keys, of which only the first and the last say what they are.
    pub fn learn_keys<'a>(&mut self, lines: impl Iterator<Item = &'a str>) {
        let is_base64 = |letter: u8| letter.is_ascii_alphanumeric() || b"+/=".contains(&letter);
        let mut lines_left = 0;
        for line in lines {
            if line.contains("-----") && line.contains("PRIVATE KEY") {
                lines_left = if line.contains("-----END") {
                    0
                } else {
                    LONGEST_KEY
                };
            } else if lines_left > 0 {
                lines_left -= 1;
                // After any label of a launcher.
                let word = line.split_whitespace().next_back().unwrap_or_default();
                if word.len() >= SHORTEST_KNOWN_SECRET && word.bytes().all(is_base64) {
                    self.known.insert(word.into());
                }
            }
        }
    }

    /// Whether `word` must go because of the word before it: `--token WORD`, `-genv NAME WORD`.
    pub fn is_labelled_by(&self, before: &str, word: &str) -> bool {
        let is_option = before.starts_with('-') && !before.contains(['=', ' ']);
        is_option && is_secret_name(before) && !word.starts_with('-')
            || self
                .left_out
                .get(before)
                .is_some_and(|values| values.contains(word))
    }

    pub fn clean(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // In reverse, so that a secret goes before another that it starts with.
        for secret in self.known.iter().rev() {
            if text.contains(secret) {
                text = text.replace(secret, WITHHELD);
            }
        }
        for shape in SHAPES.iter() {
            text = shape
                .replace_all(&text, "${1}[withheld]${end}")
                .into_owned();
        }
        let assigned = |found: &Captures| {
            if may_hold(&found[2]) {
                found[0].to_owned()
            } else {
                format!("{}{WITHHELD}", &found[1])
            }
        };
        self.without_labelled_values(&ASSIGNMENT.replace_all(&text, assigned))
    }

    fn without_labelled_values(&self, text: &str) -> String {
        let (mut cleaned, mut done) = (String::new(), 0);
        for label in LABEL.captures_iter(text) {
            let (name, end) = (&label[1], label.get_match().end());
            if end < done {
                continue;
            }
            let rest = &text[end..];
            let is_assigned = name.starts_with('-') || !label[2].trim().is_empty();
            let length = if is_assigned && is_secret_name(name) {
                Some(value_length(rest))
            } else {
                let values = self.left_out.get(name).into_iter().flatten();
                let whole = |value: &&String| {
                    let after = rest.strip_prefix(value.as_str());
                    after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
                };
                values.filter(whole).map(String::len).max()
            };
            if let Some(length @ 1..) = length {
                cleaned.extend([&text[done..end], WITHHELD]);
                done = end + length;
            }
        }
        cleaned + &text[done..]
    }
}

/// The length of the quoted string or the word that `text` starts with.
fn value_length(text: &str) -> usize {
    let word = || text.find(char::is_whitespace).unwrap_or(text.len());
    match text.chars().next() {
        // Another option, or `Token::next` in a backtrace.
        Some(':') => 0,
        Some('-') if text.starts_with("--") => 0,
        Some(quote @ ('"' | '\'')) => text[1..].find([quote, '\n']).map_or(text.len(), |end| {
            1 + end + usize::from(text[1 + end..].starts_with(quote))
        }),
        _ => word(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_by_label_by_form_and_by_known_value() {
        let mut secrets = Secrets::default();
        secrets.learn("DB_PASSWORD", "opensesame");
        secrets.learn("PROJECT", "fusion");
        let token = format!("ghp_{}", "x".repeat(36));
        for (text, cleaned) in [
            ("connect with opensesame now", "connect with [withheld] now"),
            (
                "./app --api-key abc -n 2",
                "./app --api-key [withheld] -n 2",
            ),
            (
                r#"{"token": "a b", "n": 1}"#,
                r#"{"token": [withheld], "n": 1}"#,
            ),
            (
                "git://me:pw@example.org/x",
                "git://me:[withheld]@example.org/x",
            ),
            (&format!("got {token}."), "got [withheld]."),
            (
                "--export=ALL,PROJECT=fusion,UCX_TLS=rc",
                "--export=ALL,PROJECT=[withheld],UCX_TLS=rc",
            ),
            (
                "a\ndeclare -x EDITOR=\"vi\"\nb",
                "a\ndeclare -x EDITOR=[withheld]\nb",
            ),
            (
                "a -----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY----- b",
                "a [withheld] b",
            ),
        ] {
            assert_eq!(secrets.clean(text), cleaned);
        }
    }

    #[test]
    fn what_support_staff_need_stays() {
        for text in [
            "UCX_IB_PKEY=0x8001",
            "PMIX_SECURITY_MODE=native",
            "OMPI_MCA_btl=^openib",
            "/opt/spack/openmpi-4.1.6-5kzxqk2nq7c3ahfnr6yd3wv7e5x2lmop/lib/libmpi.so.40",
            "PMI_KVS_Get: key=P0-businesscard not found; pass 2 of 3",
            "#3 Token::next() at tcp://10.0.0.1:4242",
        ] {
            assert_eq!(Secrets::default().clean(text), text);
        }
    }
}
