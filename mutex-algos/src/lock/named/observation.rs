//! What an observer of an election sees.

use super::Value;
use crate::FencingToken;

/// The state of an election, as a majority of the voters reports it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Observation {
    /// There is a leader. Its token is never below that of one seen before.
    Leader(Leader),
    /// Nobody leads.
    NoLeader,
    /// No majority answers and agrees, so what was seen last may no longer hold.
    OutOfTouch,
}

/// The winner of an election.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Leader {
    /// The fencing token of its term.
    pub token: FencingToken,
    /// What it has published.
    pub value: Value,
    /// How often it has changed the value in this term.
    pub version: u64,
}

impl Observation {
    /// The leader, if one is known.
    pub fn leader(&self) -> Option<&Leader> {
        if let Self::Leader(leader) = self { Some(leader) } else { None }
    }
}
