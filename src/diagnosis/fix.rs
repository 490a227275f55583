//! A fix is data, so that it can be tried before it is printed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::environment::EnvChange;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    pub text: String,
    pub kind: FixKind,
    /// Changes of environment. In a launch fix they do the same as `launch_args`.
    #[serde(default)]
    pub env: Vec<EnvChange>,
    /// Options to add to the launch line.
    #[serde(default)]
    pub launch_args: Vec<String>,
    /// The speed or function that it gives up.
    #[serde(default)]
    pub cost: Option<String>,
    #[serde(default)]
    pub verification: Verification,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum FixKind {
    Environment,
    Launch,
    Rebuild,
    Administrator,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Verification {
    /// Not tried.
    #[default]
    None,
    /// With it applied, the files no longer show the fault or any new one.
    Model,
    /// With it applied, a live test passed as well.
    Live,
}

impl Fix {
    pub fn new(kind: FixKind, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            kind,
            env: Vec::new(),
            launch_args: Vec::new(),
            cost: None,
            verification: Verification::None,
        }
    }

    pub fn environment(
        text: impl Into<String>,
        changes: impl IntoIterator<Item = EnvChange>,
    ) -> Self {
        Self::new(FixKind::Environment, text).env(changes)
    }

    pub fn launch(
        text: impl Into<String>,
        args: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            launch_args: args.into_iter().map(Into::into).collect(),
            ..Self::new(FixKind::Launch, text)
        }
    }

    pub fn rebuild(text: impl Into<String>) -> Self {
        Self::new(FixKind::Rebuild, text)
    }

    pub fn administrator(text: impl Into<String>) -> Self {
        Self::new(FixKind::Administrator, text)
    }

    pub fn env(mut self, changes: impl IntoIterator<Item = EnvChange>) -> Self {
        self.env.extend(changes);
        self
    }

    pub fn cost(self, cost: impl Into<String>) -> Self {
        Self {
            cost: Some(cost.into()),
            ..self
        }
    }

    /// Whether mpidoctor can apply it by itself, and so try it.
    pub fn can_be_tried(&self) -> bool {
        self.kind <= FixKind::Launch && !(self.env.is_empty() && self.launch_args.is_empty())
    }

    pub fn is_verified(&self) -> bool {
        self.verification != Verification::None
    }
}
