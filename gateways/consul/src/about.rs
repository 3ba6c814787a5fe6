//! The answers that describe the group, and not its names.

use serde_json::json;

use crate::{DATACENTER, NODE};

/// The release of Consul whose answers ours are compared with. Clients choose features by it.
const VERSION: &str = "1.7.3";

/// A question about the group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum About {
    /// `agent/self`.
    Agent,
    /// `status/leader`.
    Leader,
    /// `status/peers`.
    Peers,
    /// `catalog/datacenters`.
    Datacenters,
}

/// What one member knows of its group. Addresses are written `host:port`.
#[derive(Debug, Clone, Default)]
pub struct Members {
    /// The host of this member.
    pub host: String,
    /// The member that takes writes, if one is known.
    pub leader: Option<String>,
    /// All members.
    pub peers: Vec<String>,
}

impl About {
    /// The answer, in JSON.
    pub fn answer(self, members: &Members) -> Vec<u8> {
        crate::json(&match self {
            Self::Agent => json!({
                "Config": {
                    "Datacenter": DATACENTER, "NodeName": NODE, "NodeID": "", "Revision": "rota",
                    "Server": true, "Version": VERSION,
                },
                "Member": {"Name": NODE, "Addr": members.host, "Status": 1, "Tags": {"dc": DATACENTER}},
                "Meta": {},
            }),
            Self::Leader => json!(members.leader.as_deref().unwrap_or_default()),
            Self::Peers => json!(members.peers),
            Self::Datacenters => json!([DATACENTER]),
        })
    }
}
