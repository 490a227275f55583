//! The way that messages took between two ranks.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Span;

/// What carried the messages of one pair of ranks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub span: Span,
    /// Seen in the sockets' byte counts.
    pub is_tcp: bool,
    /// The interface of the busiest socket.
    pub interface: Option<Link>,
    /// The node's fastest active RDMA port, used or not.
    pub fabric: Option<Link>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub name: String,
    pub medium: Medium,
    pub gigabits: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Medium {
    SharedMemory,
    Tcp,
    Infiniband,
    Roce,
    OmniPath,
    Slingshot,
    Efa,
    /// Not TCP, and no port that mpidoctor knows.
    Unknown,
}

impl Route {
    pub fn medium(&self) -> Medium {
        match (self.is_tcp, self.span, &self.fabric) {
            (true, ..) => Medium::Tcp,
            (false, Span::InsideNode, _) => Medium::SharedMemory,
            (false, _, Some(port)) => port.medium,
            (false, _, None) => Medium::Unknown,
        }
    }

    /// The link between the nodes that the messages took.
    pub fn link(&self) -> Option<&Link> {
        let link = if self.is_tcp {
            &self.interface
        } else {
            &self.fabric
        };
        link.as_ref().filter(|_| self.span == Span::BetweenNodes)
    }
}

impl fmt::Display for Medium {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::SharedMemory => "shared memory",
            Self::Tcp => "TCP",
            Self::Infiniband => "InfiniBand",
            Self::Roce => "RoCE",
            Self::OmniPath => "Omni-Path",
            Self::Slingshot => "Slingshot",
            Self::Efa => "EFA",
            Self::Unknown => "a transport other than TCP",
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.medium())?;
        match self.link() {
            Some(Link {
                name,
                gigabits: Some(rate),
                ..
            }) => write!(out, " ({name}, {rate} Gb/s)"),
            Some(Link { name, .. }) => write!(out, " ({name})"),
            None => Ok(()),
        }
    }
}
