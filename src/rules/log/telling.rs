//! Words the messages of a log as findings.

use super::causes::cause;
use super::story::Seen;
use crate::diagnosis::{Basis, Finding, Fix};
use crate::facts::log::{Line, Log, Ranks};
use crate::rules::Catalogue;
use crate::rules::catalogue::signature::shared_fix;
use crate::text;

/// More messages than these add nothing to a finding.
const MOST_MESSAGES: usize = 3;

pub struct Teller<'a> {
    pub catalogue: &'a Catalogue,
    pub basis: Basis,
    pub has_several_logs: bool,
}

impl Teller<'_> {
    /// A finding of `check` that quotes these messages. None if the logs were read with a page that is not here.
    pub fn finding(&self, check: &str, messages: &[Seen]) -> Option<Finding> {
        let page = self.catalogue.page(&check.into())?;
        let mut finding = page.finding().basis(self.basis).host_dependent(false);
        let mut shown: Vec<&str> = Vec::new();
        for seen in messages {
            if shown.len() < MOST_MESSAGES && !shown.contains(&seen.found.text.as_str()) {
                shown.push(&seen.found.text);
                self.quote_message(seen, &mut finding.evidence);
            }
        }
        let (own, shared) = self.fixes(check, messages);
        let mut fixes: Vec<Fix> = Vec::new();
        for fix in own.into_iter().chain(&page.fixes).chain(shared) {
            if !fixes.contains(fix) {
                fixes.push(fix.clone());
            }
        }
        Some(finding.fixes(fixes))
    }

    /// Names the hosts and ranks that these messages are about.
    pub fn locate(&self, finding: Finding, messages: &[Seen]) -> Finding {
        let mut ranks = Ranks::default();
        for seen in messages {
            ranks.extend(&seen.found.ranks);
        }
        let finding = finding.hosts(messages.iter().flat_map(|seen| &seen.found.hosts));
        if ranks.is_empty() {
            return finding;
        }
        let noun = if ranks.is_several() { "ranks" } else { "rank" };
        finding
            .evidence(format!("{noun} {ranks}"))
            .field("ranks", ranks.to_string())
    }

    pub fn quote(&self, log: &Log, line: &Line) -> String {
        match self.basis {
            Basis::Log if self.has_several_logs => {
                format!("{}:{}: {}", log.name, line.number, line.text)
            }
            Basis::Log => format!("line {}: {}", line.number, line.text),
            _ => format!("printed: {}", line.text),
        }
    }

    fn quote_message(&self, seen: &Seen, evidence: &mut Vec<String>) {
        let before = evidence.len();
        for quoted in seen
            .found
            .quote
            .iter()
            .map(|line| self.quote(seen.log, line))
        {
            if !evidence.iter().any(|earlier| earlier.starts_with(&quoted)) {
                evidence.push(quoted);
            }
        }
        if let Some(first) = evidence.get_mut(before).filter(|_| seen.found.count > 1) {
            first.push_str(&format!(
                "  ({})",
                text::count(seen.found.count as usize, "time")
            ));
        }
    }

    /// The fixes of the messages' own signatures, which are more exact than the page's, and the shared ones.
    fn fixes(&self, check: &str, messages: &[Seen]) -> (Vec<&Fix>, Vec<&Fix>) {
        let page = self.catalogue.page(&check.into());
        let own_messages = messages
            .iter()
            .filter(|seen| seen.check() == check)
            .take(MOST_MESSAGES);
        let signatures: Vec<_> = own_messages
            .filter_map(|seen| {
                let mut all = page?.signatures.iter();
                all.find(|known| {
                    known.text == seen.found.text
                        && known.role == seen.found.role
                        && known.or == seen.found.or
                })
            })
            .collect();
        (
            signatures
                .iter()
                .filter_map(|signature| signature.fix.as_ref())
                .collect(),
            signatures
                .iter()
                .filter_map(|signature| signature.shared_fix())
                .chain(cause(check).shared_fix.as_deref().and_then(shared_fix))
                .collect(),
        )
    }
}
