//! The connections of a node in a mesh: at most one with each peer, whichever of the two dialed.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use protocol_core::{Input, NodeId};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tracing::{debug, info};

use super::Order;
use super::connector::{Connected, Connector};
use super::wire::{Connection, Frame};
use crate::guest::is_guest;
use crate::node::connector::Task;
use crate::node::driver::{Inputs, Links};
use crate::node::ready::Ready;
use crate::transport::frame::decode_body;
use crate::{ConnectionError, Networked, ServerAddress, locked};

/// How much of its room an output buffer keeps once it is flushed.
const OUTPUT_BUFFER: usize = 64 << 10;

/// The pause before dialing a server that closed a connection without having used it.
const PAUSE_AFTER_REJECTION: Duration = Duration::from_millis(100);

pub(in crate::node) struct MeshLinks {
    connector: Connector,
    connections: mpsc::Receiver<Connected>,
    links: BTreeMap<NodeId, Link>,
    /// The addresses to stay connected to, by their ids.
    targets: BTreeMap<NodeId, Target>,
    ready: Ready,
    listening: Option<Task>,
}

struct Link {
    connection: Connection,
    waker: Waker,
    /// This node dialed, and the peer has sent nothing since its welcome.
    is_unused: bool,
    /// Another connection is being dialed, unless a frame arrives first.
    is_suspect: bool,
    said_goodbye: bool,
}

struct Target {
    address: ServerAddress,
    /// The server that last answered there.
    leads_to: NodeId,
    dialing: Option<Task>,
}

impl MeshLinks {
    pub(super) fn new(
        connector: Connector,
        connections: mpsc::Receiver<Connected>,
        listener: Option<TcpListener>,
    ) -> Self {
        let listening = listener.map(|listener| connector.listen(listener));
        let (links, targets, ready) = Default::default();
        Self { connector, connections, links, targets, ready, listening }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Dial(addresses) => {
                self.targets.retain(|_, target| addresses.contains(&target.address));
                for address in addresses {
                    let leads_to = address.node_id();
                    self.targets.entry(leads_to).or_insert(Target {
                        address,
                        leads_to,
                        dialing: None,
                    });
                }
            }
            Order::Redial(peer) => {
                self.links.entry(peer).and_modify(|link| link.is_suspect = true);
            }
        }
        self.update_dials(Duration::ZERO);
    }

    /// Dials each target that has no working connection, and no other.
    fn update_dials(&mut self, pause: Duration) {
        let Self { connector, links, targets, .. } = self;
        for target in targets.values_mut() {
            let works = links.get(&target.leads_to).is_some_and(|link| !link.is_suspect);
            if works || target.leads_to == connector.config.me {
                target.dialing = None;
            } else if target.dialing.is_none() {
                target.dialing = Some(connector.dial(target.address.clone(), pause));
            }
        }
        connector.shared.dial_failures.send_if_modified(|failures| {
            let before = failures.len();
            failures.retain(|address, _| {
                targets.get(&address.node_id()).is_some_and(|target| target.dialing.is_some())
            });
            failures.len() < before
        });
    }

    fn connect<P: Networked>(&mut self, connected: Connected, inputs: &mut Inputs<P>) {
        let Connected { mut connection, peer, dialed } = connected;
        let (config, earlier) = (&self.connector.config, self.links.get(&peer));
        let is_wanted = if let Some(address) = &dialed {
            if let Some(target) = self.targets.get_mut(&address.node_id()) {
                (target.leads_to, target.dialing) = (peer, None);
            }
            connection.push(&Frame::Confirm(config.own_address.clone()), &[]);
            peer != config.me && earlier.is_none_or(|link| link.is_suspect)
        } else {
            // If two servers dial each other at once, both keep the connection from the higher id.
            earlier.is_none_or(|link| !(link.is_unused && config.me > peer))
        };
        if is_wanted {
            let (waker, is_unused) = (self.ready.waker(peer), dialed.is_some());
            let link =
                Link { connection, waker, is_unused, is_suspect: false, said_goodbye: false };
            if self.links.insert(peer, link).is_some() {
                inputs.push_back(Input::PeerLost(peer));
            }
            inputs.push_back(Input::PeerRestarted(peer));
            self.ready.to_read.push(peer);
        }
        if is_guest(peer) {
            locked(&self.connector.shared.guests).connected.insert(peer);
        } else {
            self.update_dials(Duration::ZERO);
        }
    }

    fn disconnect<P: Networked>(
        &mut self,
        peer: NodeId,
        cause: &ConnectionError,
        inputs: &mut Inputs<P>,
    ) {
        let Some(link) = self.links.remove(&peer) else { return };
        inputs.push_back(Input::PeerLost(peer));
        if let Some(Target { address, .. }) =
            self.targets.get(&peer).filter(|_| !link.is_unused && !link.said_goodbye)
        {
            info!(%address, "lost a connection: {cause}");
        } else {
            debug!("lost a connection: {cause}");
        }
        if is_guest(peer) {
            locked(&self.connector.shared.guests).connected.remove(&peer);
        } else {
            self.update_dials(if link.is_unused { PAUSE_AFTER_REJECTION } else { Duration::ZERO });
        }
    }

    fn read_from<P: Networked>(
        &mut self,
        peer: NodeId,
        limit: usize,
        inputs: &mut Inputs<P>,
    ) -> bool {
        let Some(link) = self.links.get_mut(&peer) else { return false };
        let was_suspect = link.is_suspect;
        let outcome = link.read(peer, limit, inputs);
        if was_suspect && !link.is_suspect {
            self.update_dials(Duration::ZERO);
        }
        outcome.unwrap_or_else(|cause| {
            self.disconnect(peer, &cause, inputs);
            false
        })
    }
}

impl<P: Networked> Links<P> for MeshLinks {
    const FLUSHES_ON_DROP: bool = true;

    fn poll(&mut self, cx: &mut Context<'_>, inputs: &mut Inputs<P>) -> bool {
        let shared = &self.connector.shared;
        shared.driver.register(cx.waker());
        if shared.has_orders.swap(false, Ordering::Acquire) {
            let orders = mem::take(&mut *locked(&shared.orders));
            for order in orders {
                self.obey(order);
            }
        }
        let mut more = false;
        if let Poll::Ready(Some(connected)) = self.connections.poll_recv(cx) {
            self.connect(connected, inputs);
            more = true;
        }
        self.ready.collect(cx);
        more
    }

    fn read(&mut self, limit: usize, inputs: &mut Inputs<P>) -> bool {
        let mut peers = self.ready.take_reads();
        peers.retain(|&peer| self.read_from(peer, limit, inputs));
        self.ready.to_read = peers;
        !self.ready.to_read.is_empty()
    }

    fn send(&mut self, to: NodeId, payload: &[u8], _: &mut Inputs<P>) -> bool {
        let is_direct = self.links.contains_key(&to);
        let alias = || self.targets.get(&to).map_or(to, |target| target.leads_to);
        let to = if is_direct { to } else { alias() };
        if let Some(link) = self.links.get_mut(&to)
            && link.connection.unwritten() < self.connector.config.max_queued
            && !link.said_goodbye
        {
            link.connection.push(&Frame::Message, payload);
            self.ready.to_write.push(to);
            self.ready.first_addressed.get_or_insert(to);
        }
        true
    }

    fn write(&mut self, shutting_down: bool, inputs: &mut Inputs<P>) -> bool {
        if shutting_down {
            self.listening = None;
            self.targets.clear();
            self.ready.to_write.extend(self.links.keys());
        }
        let mut peers = self.ready.take_writes();
        for peer in peers.drain(..) {
            if let Some(Err(cause)) = self.links.get_mut(&peer).map(|it| it.write(shutting_down)) {
                self.disconnect(peer, &cause, inputs);
            }
        }
        self.ready.to_write = peers;
        false
    }

    fn tick(&mut self, reading: bool, inputs: &mut Inputs<P>) {
        let silent = self.links.iter_mut().filter_map(|(&peer, link)| {
            self.ready.to_write.push(peer);
            Some((peer, link.connection.tick(reading).err()?))
        });
        for (peer, cause) in silent.collect::<Vec<_>>() {
            self.disconnect(peer, &cause, inputs);
        }
    }

    fn are_done(&self, _: bool) -> bool {
        self.links.is_empty()
    }
}

impl Link {
    /// Reads up to `limit` frames, and says whether more may be waiting.
    fn read<P: Networked>(
        &mut self,
        from: NodeId,
        limit: usize,
        inputs: &mut Inputs<P>,
    ) -> Result<bool, ConnectionError> {
        let cx = &mut Context::from_waker(&self.waker);
        for _ in 0..limit {
            let Poll::Ready(frame) = self.connection.poll_frame(cx)? else { return Ok(false) };
            (self.is_unused, self.is_suspect) = (false, false);
            match frame {
                (Frame::Message, payload) => {
                    inputs.push_back(Input::Message { from, message: decode_body(payload)? });
                }
                (Frame::Heartbeat, _) => {}
                (Frame::Goodbye, _) => return Err(ConnectionError::Closed),
                _ => return Err(ConnectionError::UnexpectedFrame),
            }
        }
        Ok(true)
    }

    fn write(&mut self, shutting_down: bool) -> Result<(), ConnectionError> {
        if !self.said_goodbye && (shutting_down || self.connection.take_due_heartbeat()) {
            self.said_goodbye = shutting_down;
            self.connection
                .push(if shutting_down { &Frame::Goodbye } else { &Frame::Heartbeat }, &[]);
        }
        if self.connection.poll_flush(&mut Context::from_waker(&self.waker))?.is_ready() {
            self.connection.shrink_output(OUTPUT_BUFFER);
        }
        Ok(())
    }
}
