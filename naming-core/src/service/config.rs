//! The settings of one node.

use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use protocol_core::NodeId;

use crate::CaseRule;

/// The settings of a [`Node`](super::Node). Start from the default, and set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// The servers to ask first. Without any, a server asks itself, and an agent finds one by
    /// broadcast.
    pub servers: Vec<NodeId>,
    /// The servers that get the names which this one cannot interpret.
    pub parents: Vec<NodeId>,
    /// The nodes that a broadcast or a multicast reaches.
    pub broadcast: Vec<NodeId>,
    /// How this node's own requests find their server. Iterative by default.
    pub navigation: Navigation,
    /// Which servers a request goes to, where a zone has several. The nearest by default.
    pub replicas: Replicas,
    /// Which caches the node keeps. Both by default.
    pub caching: Caching,
    /// The most entries in each cache; 10,000 by default.
    pub cache_size: usize,
    /// The longest that an answer or a referral is cached; 30 s by default. Of the settings of all
    /// the nodes that it passes, the shortest holds.
    pub cache_lifetime: Duration,
    /// The longest that "not found" is cached; 5 s by default.
    pub negative_cache_lifetime: Duration,
    /// How long to wait for a server before trying the next; 250 ms by default.
    pub retry_after: Duration,
    /// How long to try before the answer is "unavailable"; 5 s by default.
    pub timeout: Duration,
    /// How often the servers of a zone compare their copies; 1 s by default.
    pub sync_interval: Duration,
    /// How far a secondary may lag its primary, or a follower its leader, and still answer; 60 s by
    /// default.
    pub max_staleness: Duration,
    /// How far this node's stamps follow those of a symmetric peer whose clock is ahead; 10 s by default.
    pub max_clock_ahead: Duration,
    /// The most requests that the node has under way, and the most watches and updates that it
    /// holds for others; 10,000 by default.
    pub max_pending: usize,
    /// Lets updates that follow each other within 100 ms share the first of their two round trips to
    /// a replicated log. Set this only if links never repeat a message. It is off by default.
    pub reuse_tickets: bool,
    /// The case rule, which all nodes must share. Case matters by default.
    pub case: CaseRule,
}

/// How a look-up gets from the first server to the one that holds the name.
///
/// Updates and watches always go from the agent straight to that server, which they find by
/// multicast or else iteratively.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Navigation {
    /// The agent follows referrals.
    Iterative,
    /// The agent asks every server, and whichever holds the name answers.
    Multicast,
    /// The first server follows referrals on the agent's behalf.
    ServerControlled,
    /// Each server asks the next.
    Recursive,
}

/// Which of a zone's servers to ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Replicas {
    /// The one that has lately answered fastest, and the next after a timeout.
    Nearest,
    /// All at once. The first answer counts.
    All,
}

/// What a node caches from its look-ups. Callers with different credentials share nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Caching {
    /// Nothing is cached.
    None,
    /// What a name resolved to, or that it was not found. A hit needs no message, and may be stale.
    Address,
    /// Which servers hold a name. A hit needs one round trip, and a stale entry is replaced without
    /// the caller noticing.
    Server,
    /// Both addresses and servers.
    Both,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            parents: Vec::new(),
            broadcast: Vec::new(),
            navigation: Navigation::Iterative,
            replicas: Replicas::Nearest,
            caching: Caching::Both,
            cache_size: 10_000,
            cache_lifetime: Duration::from_secs(30),
            negative_cache_lifetime: Duration::from_secs(5),
            retry_after: Duration::from_millis(250),
            timeout: Duration::from_secs(5),
            sync_interval: Duration::from_secs(1),
            max_staleness: Duration::from_mins(1),
            max_clock_ahead: Duration::from_secs(10),
            max_pending: 10_000,
            reuse_tickets: false,
            case: CaseRule::default(),
        }
    }
}

impl Config {
    /// The longest that this node lets a result be cached.
    pub(super) fn lifetime_of<T>(&self, result: &Result<T, super::Error>) -> Duration {
        use crate::Error::{NoAddress, NotAContext, NotFound};
        match result {
            Ok(_) => self.cache_lifetime,
            Err(super::Error::Refused(NotFound { .. } | NotAContext { .. } | NoAddress { .. })) => {
                self.negative_cache_lifetime
            }
            Err(_) => Duration::ZERO,
        }
    }
}

impl Navigation {
    /// Every way to navigate.
    pub const ALL: &[Self] =
        &[Self::Iterative, Self::Multicast, Self::ServerControlled, Self::Recursive];
}

impl fmt::Display for Navigation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Iterative => "iterative",
            Self::Multicast => "multicast",
            Self::ServerControlled => "server-controlled",
            Self::Recursive => "recursive",
        })
    }
}

impl fmt::Display for Caching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Address => "address",
            Self::Server => "server",
            Self::Both => "both",
        })
    }
}
