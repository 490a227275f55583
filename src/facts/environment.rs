//! Environment variables, and changes to them. Names and values are encoded as in [`crate::text`].

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment(BTreeMap<String, String>);

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnvChange {
    pub name: String,
    pub op: EnvOp,
    /// Empty for `unset`.
    #[serde(default)]
    pub value: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EnvOp {
    Set,
    Unset,
    /// Puts the value first in a colon-separated list.
    Prepend,
}

impl EnvChange {
    pub fn set(name: impl Into<String>, value: impl ToString) -> Self {
        Self {
            name: name.into(),
            op: EnvOp::Set,
            value: value.to_string(),
        }
    }

    pub fn unset(name: impl Into<String>) -> Self {
        Self {
            op: EnvOp::Unset,
            ..Self::set(name, "")
        }
    }

    pub fn prepend(name: impl Into<String>, value: impl ToString) -> Self {
        Self {
            op: EnvOp::Prepend,
            ..Self::set(name, value)
        }
    }
}

impl Environment {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value, unless it is unset or empty.
    pub fn non_empty(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// The entries of a colon-separated list, without empty ones.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.get(name)
            .unwrap_or_default()
            .split(':')
            .filter(|entry| !entry.is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    pub fn unset(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str, &str) -> bool) {
        self.0.retain(|name, value| keep(name, value));
    }

    pub fn apply(&mut self, change: &EnvChange) {
        let EnvChange { name, op, value } = change;
        match (op, self.non_empty(name)) {
            (EnvOp::Unset, _) => self.unset(name),
            (EnvOp::Prepend, Some(rest)) => self.set(name, format!("{value}:{rest}")),
            (EnvOp::Prepend | EnvOp::Set, _) => self.set(name, value),
        }
    }

    /// The change that takes the entries which `is_unwanted` out of a colon-separated list.
    pub fn without_entries(&self, name: &str, is_unwanted: impl Fn(&str) -> bool) -> EnvChange {
        let entries = self.get(name).unwrap_or_default().split(':');
        let kept: Vec<_> = entries.filter(|entry| !is_unwanted(entry)).collect();
        if kept.concat().is_empty() {
            EnvChange::unset(name)
        } else {
            EnvChange::set(name, kept.join(":"))
        }
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}
