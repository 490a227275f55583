//! Dotted version numbers that compare as numbers.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(Vec<u32>);

impl Version {
    pub fn new(parts: &[u32]) -> Self {
        Self(parts.into())
    }

    /// The numbers that `text` starts with: 4.1.7 for `4.1.7rc1`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text
            .split(|letter: char| letter != '.' && !letter.is_ascii_digit())
            .next()?;
        let parts: Vec<_> = numbers
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        (!parts.is_empty()).then_some(Self(parts))
    }

    pub fn major(&self) -> u32 {
        self.part(0)
    }

    pub fn minor(&self) -> u32 {
        self.part(1)
    }

    /// Missing parts count as zero.
    pub fn at_least(&self, other: &[u32]) -> bool {
        (0..other.len())
            .map(|index| self.part(index))
            .ge(other.iter().copied())
    }

    fn part(&self, index: usize) -> u32 {
        self.0.get(index).copied().unwrap_or(0)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(
            &self
                .0
                .iter()
                .map(u32::to_string)
                .collect::<Vec<_>>()
                .join("."),
        )
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not a version"))
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}
