//! A server's status, and its role in its group.

use std::fmt;
use std::time::Duration;

use naming_core::{Name, Revision};
use serde::{Deserialize, Serialize};

use crate::ServerAddress;
use name_model::CASE;

/// The status that one server reports about itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// The address by which its group knows it.
    pub address: ServerAddress,
    /// The top of its zone.
    pub zone: Name,
    /// Its role in the group.
    pub role: Role,
    /// The members of the group, itself included.
    pub members: Vec<ServerAddress>,
    /// The revision of its copy. In a symmetric group, each server counts its own.
    pub revision: Revision,
    /// How many names it holds below the top.
    pub names: usize,
    /// The replication lag: how long ago it was last known to have every write. `None` if it has
    /// not caught up since it started.
    pub lag: Option<Duration>,
    /// How many entries its log has, beyond the last checkpoint.
    pub log_entries: u64,
    /// An estimate of the bytes of memory that its names take.
    pub size: usize,
    /// Its own limit on that.
    pub max_size: usize,
}

impl Status {
    /// The status of a server that is waiting, and holds nothing. Set the other fields afterwards.
    pub fn new(address: ServerAddress, zone: Name) -> Self {
        let (role, members, revision) = (Role::Waiting, Vec::new(), Revision::default());
        Self {
            address,
            zone,
            role,
            members,
            revision,
            names: 0,
            lag: None,
            log_entries: 0,
            size: 0,
            max_size: 0,
        }
    }

    /// Whether the two servers are in a split brain: they hold the same zone, but in different
    /// groups.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        // Under Raft, a revision's branch identifies the group. In a symmetric group it identifies
        // one run of one server.
        let uses_raft = |it: &Self| !matches!(it.role, Role::Symmetric | Role::Waiting);
        let has_group = |it: &Self| {
            !it.members.is_empty() && (it.role == Role::Symmetric || it.revision.branch != 0)
        };
        self.zone.sort_key(CASE) == other.zone.sort_key(CASE)
            && has_group(self)
            && has_group(other)
            && self.revision.branch != other.revision.branch
            && (self.members != other.members || uses_raft(self) && uses_raft(other))
    }
}

/// A server's role in its group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Raft's leader. It takes the updates, and a majority follows it.
    Primary,
    /// A Raft follower that is in touch with the leader.
    Secondary,
    /// A voting member that hears from no leader, or a leader that hears from no majority.
    Isolated,
    /// Not a working member. Its group has not formed, it is yet to be added, it has been removed,
    /// or it is alone at an address that another group claims.
    Waiting,
    /// A member of a symmetric group, which has no leader: every member takes updates.
    Symmetric,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Primary => "primary",
            Self::Secondary => "secondary",
            Self::Isolated => "isolated",
            Self::Waiting => "waiting",
            Self::Symmetric => "symmetric",
        })
    }
}
