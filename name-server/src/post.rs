//! Joins a node of the name service to the network: from node ids to addresses, and back.

use std::collections::HashMap;

use naming_core::service::{Event, Message, Node, Rejection, Stored};
use protocol_core::{Input, NodeId};
use protocol_net::open::{self, Peer, Surroundings};
use tracing::debug;

use crate::wire::{Endpoint, Envelope};
use crate::{Address, ServerAddress};

/// Stands for the sender of a message, which may be known to the receiver under another address.
const SENDER: NodeId = NodeId(0);

/// Past this, what was learnt is forgotten. The next referral tells it again.
const MAX_KNOWN: usize = 1 << 16;

pub(crate) type Host<O> = open::Host<Node<Address>, Post<O>>;
pub(crate) type Hosted<O> = open::Hosted<Node<Address>, Post<O>>;

/// A client or a server, as its node sees it.
pub(crate) trait Owner: Send + 'static {
    fn emit(&mut self, event: Event<Address>);

    /// Only a symmetric zone has the node store anything.
    fn persist(&mut self, _record: Stored<Address>) {}
}

pub(crate) struct Post<O> {
    pub(crate) owner: O,
    me: NodeId,
    pub(crate) origin: u64,
    endpoint: Endpoint,
    configured: Vec<Peer>,
    /// With the text of each address.
    known: HashMap<NodeId, (Peer, String)>,
}

impl<O> Post<O> {
    pub(crate) fn new(
        owner: O,
        me: NodeId,
        origin: u64,
        endpoint: Endpoint,
        configured: Vec<Peer>,
    ) -> Self {
        let mut post = Self { owner, me, origin, endpoint, configured, known: HashMap::new() };
        post.start_over();
        post
    }

    pub(crate) fn address(&self, server: NodeId) -> Option<&ServerAddress> {
        self.known.get(&server)?.0.address()
    }

    pub(crate) fn learn(&mut self, peer: &Peer) {
        if self.known.len() >= MAX_KNOWN + self.configured.len() {
            self.start_over();
        }
        if let Some(address) = peer.address() {
            self.known.entry(peer.id()).or_insert_with(|| (peer.clone(), address.to_string()));
        }
    }

    /// The id follows from the address, so nobody can put another address under it.
    fn learn_text(&mut self, id: NodeId, address: &str) {
        if !self.known.contains_key(&id)
            && let Ok(address) = address.parse()
        {
            self.learn(&Peer::server(address));
        }
    }

    fn start_over(&mut self) {
        self.known.clear();
        self.configured.clone().iter().for_each(|peer| self.learn(peer));
    }
}

impl<O: Owner> Surroundings<Node<Address>> for Post<O> {
    fn send(&mut self, to: NodeId, mut message: Message<Address>) {
        let entry = |id: &NodeId| self.known.get(id).map(|(_, address)| (*id, address.clone()));
        let mut servers: Vec<_> = message.path().iter().filter_map(entry).collect();
        for server in message.servers_mut() {
            if *server == self.me {
                *server = SENDER;
            }
            servers.extend(entry(server));
        }
        // A delegation could name a guest, who would then be sent the tokens of other callers.
        let guest = Peer::guest(to).filter(|_| !message.is_request());
        if let Some(peer) = guest.as_ref().or_else(|| self.known.get(&to).map(|(peer, _)| peer)) {
            self.endpoint.send(peer, &Envelope { message, servers, origin: self.origin });
        }
    }

    fn emit(&mut self, event: Event<Address>) {
        match event {
            Event::Introduced(servers) => {
                for it in &servers {
                    self.learn_text(NodeId(it.id), &it.address);
                }
            }
            event => self.owner.emit(event),
        }
    }

    fn persist(&mut self, record: Stored<Address>) {
        self.owner.persist(record);
    }
}

pub(crate) fn deliver<O: Owner>(
    hosted: &mut Hosted<O>,
    from: &Peer,
    envelope: Envelope,
) -> Result<(), Rejection> {
    let Envelope { mut message, servers, .. } = envelope;
    message.servers_mut().filter(|server| **server == SENDER).for_each(|it| *it = from.id());
    if from.address().is_some() {
        hosted.surroundings.learn(from);
        for (id, address) in &servers {
            hosted.surroundings.learn_text(*id, address);
        }
    }
    let outcome = hosted.feed(Input::Message { from: from.id(), message });
    outcome.inspect_err(|error| debug!("rejected a message: {error}"))
}
