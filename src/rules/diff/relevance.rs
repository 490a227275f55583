//! Which variables are of interest, and how much a change in each one matters.

use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relevance {
    /// It changes how MPI, threads, GPUs or the loader behave.
    Relevant,
    Other,
    /// It differs from job to job.
    Noise,
}

static PATTERNS: LazyLock<Vec<(&str, Option<Relevance>)>> = LazyLock::new(|| {
    let mut section = Relevance::Noise;
    let mut patterns = Vec::new();
    for line in include_str!("../../../checks/tables/bundle-variables.txt").lines() {
        match line {
            "[relevant]" => section = Relevance::Relevant,
            "[other]" => section = Relevance::Other,
            "[noise]" => section = Relevance::Noise,
            _ if line.is_empty() || line.starts_with('#') => {}
            _ => patterns.push(match line.strip_prefix('!') {
                Some(excluded) => (excluded, None),
                None => (line, Some(section)),
            }),
        }
    }
    patterns
});

/// None for a variable that is not on the allow-list.
pub fn relevance(name: &str) -> Option<Relevance> {
    let fits = |pattern: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    let fitting = PATTERNS.iter().filter(|(pattern, _)| fits(pattern));
    fitting.max_by_key(|(pattern, _)| pattern.len())?.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_pattern_decides() {
        assert_eq!(relevance("SLURM_JOB_ID"), Some(Relevance::Noise));
        assert_eq!(relevance("SLURM_MPI_TYPE"), Some(Relevance::Relevant));
        assert_eq!(relevance("SLURM_JOB_ACCOUNT"), None);
        assert_eq!(relevance("EDITOR"), None);
    }
}
