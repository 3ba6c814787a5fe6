//! A node's peers, limits and timeouts.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use protocol_core::NodeId;
use tokio::net::TcpListener;

use super::wire::{MAX_GROUP_NAME, MAX_HEADER};
use crate::guest::is_guest;
use crate::transport::Handshake;
use crate::{ServerAddress, StartError};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// The settings of a [`Node`](crate::Node).
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(super) me: NodeId,
    pub(super) peers: BTreeMap<NodeId, ServerAddress>,
    pub(super) own_address: Option<ServerAddress>,
    pub(super) max_guests: usize,
    #[cfg(feature = "tls-core")]
    tls: Option<crate::Tls>,
    may_listen_anywhere: bool,
    pub(super) group_name: String,
    pub(super) max_message: usize,
    pub(super) max_queued: usize,
    pub(super) heartbeat: Duration,
    pub(super) give_up_after: Duration,
    pub(super) linger: Duration,
    pub(super) busy_poll: Duration,
}

impl Config {
    /// Node `me`, and the address at which each node listens. An entry for `me` is ignored.
    /// The listed ids are below 2<sup>63</sup>; `me` may be a [guest's](crate::guest_id).
    pub fn new(
        me: NodeId,
        nodes: impl IntoIterator<Item = (NodeId, impl Into<ServerAddress>)>,
    ) -> Self {
        let peers = nodes.into_iter().filter(|(node, _)| *node != me);
        Self {
            me,
            peers: peers.map(|(node, address)| (node, address.into())).collect(),
            own_address: None,
            max_guests: 0,
            #[cfg(feature = "tls-core")]
            tls: None,
            may_listen_anywhere: false,
            group_name: String::new(),
            max_message: 4 * MIB,
            max_queued: 32 * MIB,
            heartbeat: Duration::from_secs(1),
            give_up_after: Duration::from_secs(30),
            linger: Duration::from_secs(5),
            busy_poll: Duration::from_micros(100),
        }
    }

    /// Like [`new`](Self::new), where node `i` listens at `addresses[i]`.
    pub fn numbered(me: NodeId, addresses: &[SocketAddr]) -> Self {
        Self::new(me, (0..).map(NodeId).zip(addresses.iter().copied()))
    }

    /// For the server at `address` in a [`Mesh`](crate::Mesh). It admits as many guests as its limit
    /// on open files allows, unless [`max_guests`](Self::max_guests) is lower.
    pub fn mesh_server(address: ServerAddress) -> Self {
        Self::mesh_guest(address.node_id()).own_address(address).max_guests(usize::MAX)
    }

    /// For the [guest](crate::guest_id) `me` in a [`Mesh`](crate::Mesh).
    pub fn mesh_guest(me: NodeId) -> Self {
        Self::new(me, None::<(NodeId, ServerAddress)>)
    }

    /// The node's address as its peers know it. The node dials it at each heartbeat. If another
    /// process with this setting answers under the same id, the node stops with
    /// [`Error::Twin`](crate::Error::Twin).
    pub fn own_address(self, address: ServerAddress) -> Self {
        Self { own_address: Some(address), ..self }
    }

    /// Lets up to this many [guests](crate::guest_id) connect at a time; none by default.
    ///
    /// A guest is forgotten once its link has ended, and what is sent to it then is dropped.
    pub fn max_guests(self, max_guests: usize) -> Self {
        Self { max_guests, ..self }
    }

    /// Encrypts and authenticates every connection. All nodes must agree on this.
    #[cfg(feature = "tls-core")]
    pub fn tls(self, tls: crate::Tls) -> Self {
        Self { tls: Some(tls), may_listen_anywhere: true, ..self }
    }

    /// Lets the node listen beyond loopback without TLS. Whoever reaches its port can then speak
    /// as any peer.
    pub fn insecure(self) -> Self {
        Self { may_listen_anywhere: true, ..self }
    }

    /// A name that all nodes share, of at most 2,048 bytes; empty by default. It keeps out the
    /// nodes of another deployment, but it is no secret.
    pub fn group_name(self, name: impl Into<String>) -> Self {
        Self { group_name: name.into(), ..self }
    }

    /// The largest encoded message, in bytes; 4 MiB by default. All nodes must agree on it.
    pub fn max_message(self, max_message: usize) -> Self {
        Self { max_message, ..self }
    }

    /// How many bytes may await one peer's acknowledgement before its link ends; 32 MiB by
    /// default. Each message counts 64 bytes more than its length.
    pub fn max_queued(self, max_queued: usize) -> Self {
        Self { max_queued, ..self }
    }

    /// The time between heartbeats; one second by default. A connection that is
    /// silent for ten heartbeats is replaced. Give all nodes the same value.
    pub fn heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat, ..self }
    }

    /// How long a peer that was once connected may be without a connection before its link
    /// ends; 30 s by default.
    pub fn give_up_after(self, give_up_after: Duration) -> Self {
        Self { give_up_after, ..self }
    }

    /// How long [`Node::shutdown`](crate::Node::shutdown) waits for the peers; 5 s by default.
    pub fn linger(self, linger: Duration) -> Self {
        Self { linger, ..self }
    }

    /// While inputs come less than this apart, the node polls for the next instead of letting its
    /// thread sleep. Other tasks and threads run meanwhile. The default is 100 µs, and zero saves that
    /// processor time at some cost in latency.
    pub fn busy_poll(self, busy_poll: Duration) -> Self {
        Self { busy_poll, ..self }
    }

    pub(super) fn handshake(&self) -> Handshake {
        Handshake {
            #[cfg(feature = "tls-core")]
            tls: self.tls.clone(),
            // A node checks where it listens, and not what it dials.
            insecure: true,
            tick: self.heartbeat,
            max_frame: MAX_HEADER + self.max_message,
        }
    }

    pub(super) fn validate(&self, listener: Option<&TcpListener>) -> Result<(), StartError> {
        let listening = listener.map(TcpListener::local_addr).transpose();
        if let Some(address) = listening.map_err(StartError::Listener)?
            && !(self.may_listen_anywhere || address.ip().to_canonical().is_loopback())
        {
            return Err(StartError::Plaintext(address));
        }
        let require = |holds, rule| if holds { Ok(()) } else { Err(StartError::Setting(rule)) };
        let heartbeats = Duration::from_millis(1)..=Duration::from_hours(1);
        require(self.group_name.len() <= MAX_GROUP_NAME, "group_name must be at most 2,048 bytes")?;
        require(!self.peers.keys().any(|&peer| is_guest(peer)), "a peer's id must be below 2^63")?;
        require(self.max_message <= 1024 * MIB, "max_message must be at most 1 GiB")?;
        require(
            self.max_queued >= self.max_message + 64 * KIB,
            "max_queued must be at least 64 KiB above max_message",
        )?;
        require(heartbeats.contains(&self.heartbeat), "heartbeat must be from 1 ms to 1 hour")
    }
}
