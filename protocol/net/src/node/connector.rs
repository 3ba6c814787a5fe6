//! Dials peers and accepts their connections. Of two peers, the one with the higher id dials.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use protocol_core::NodeId;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::{debug, warn};

use super::wire::{Connection, Frame, Hello, RunId};
use super::{Config, DialFailures};
use crate::guest::is_guest;
use crate::transport::{Handshake, PeerCertificate, Rejection, RejectionLog};
use crate::{ConnectionError, DialFailure, ServerAddress};

const MIN_BACKOFF: Duration = Duration::from_millis(2);
const MAX_BACKOFF: Duration = Duration::from_millis(250);

/// How many handshakes may be pending, beyond one for each peer and guest.
const SPARE_HANDSHAKES: usize = 128;

pub(super) type Task = AbortOnDropHandle<()>;

/// A new connection from or to a peer, and the hello that the peer sent on it.
pub(super) type Connected = (Connection, Hello);

/// Runs handshakes in tasks of their own, and hands the connections to the driver.
#[derive(Debug, Clone)]
pub(super) struct Connector {
    pub(super) config: Arc<Config>,
    pub(super) run: RunId,
    pub(super) dial_failures: watch::Sender<DialFailures>,
    handshake: Handshake,
    to_driver: mpsc::Sender<Connected>,
    rejections: Arc<RejectionLog>,
}

impl Connector {
    pub(super) fn new(config: Config, run: RunId) -> (Self, mpsc::Receiver<Connected>) {
        let (to_driver, connections) = mpsc::channel(1);
        let (handshake, config) = (config.handshake(), Arc::new(config));
        let (dial_failures, rejections) = Default::default();
        (Self { config, run, dial_failures, handshake, to_driver, rejections }, connections)
    }

    pub(super) fn dials(&self, peer: NodeId) -> bool {
        self.config.me > peer
    }

    pub(super) fn hello(&self, to: NodeId, first_met: Option<RunId>) -> Frame {
        let Config { me: from, ref group_name, max_message, .. } = *self.config;
        let group_name = group_name.clone();
        Frame::Hello(Hello { group_name, max_message, from, to, run: self.run, first_met })
    }

    /// Keeps trying until the peer has answered.
    pub(super) fn dial(&self, peer: NodeId, first_met: Option<RunId>) -> Task {
        let this = self.clone();
        spawn(async move {
            let (address, hello) = (&this.config.peers[&peer], this.hello(peer, first_met));
            let mut backoff = MIN_BACKOFF;
            let connected = loop {
                sleep(backoff).await;
                backoff = MAX_BACKOFF.min(backoff * 2);
                match this.dial_once(peer, address, &hello).await {
                    Ok(connected) => break connected,
                    Err(error) => this.record_failure(peer, address, &error.into()),
                }
            };
            this.dial_failures.send_if_modified(|failures| failures.remove(&peer).is_some());
            this.hand_over(connected).await;
        })
    }

    /// Returns once another run answers at this node's own address. Many networks do not let a node
    /// reach itself that way, so a failure to connect means nothing.
    pub(super) async fn find_duplicate(self, address: ServerAddress) -> ServerAddress {
        let (me, hello) = (self.config.me, self.hello(self.config.me, None));
        loop {
            let outcome = self.dial_once(me, &address, &hello).await;
            if outcome.is_ok_and(|(_, answer)| answer.run != self.run) {
                return address;
            }
            sleep(self.config.heartbeat).await;
        }
    }

    /// Accepts connections and reads their hellos. The driver answers, as it knows whom it has met.
    pub(super) fn listen(&self, listener: TcpListener) -> Task {
        let this = self.clone();
        let limit = self.config.peers.len() + self.config.max_guests.min(1024) + SPARE_HANDSHAKES;
        let serve = move |socket, address, _| this.clone().accept(socket, address);
        spawn(async move { crate::accept(listener, limit, serve).await })
    }

    async fn dial_once(
        &self,
        peer: NodeId,
        address: &ServerAddress,
        hello: &Frame,
    ) -> Result<Connected, ConnectionError> {
        let (connection, (answer, _)) = self.handshake.dial(address, hello).await?;
        let Frame::Hello(answer) = answer else { return Err(ConnectionError::UnexpectedFrame) };
        self.check(&answer, answer.from == peer)?;
        Ok((connection, answer))
    }

    async fn accept(self, socket: TcpStream, address: SocketAddr) {
        match self.handshake.accept(socket, |frame, shown| self.admit(frame, shown)).await {
            Ok((mut connection, hello)) if hello.from == self.config.me => {
                // The dialer is in `find_duplicate`, and tries again if this fails.
                let _ = connection.send(&self.hello(hello.from, None)).await;
            }
            Ok(connected) => self.hand_over(connected).await,
            Err(error) => self.rejections.record(address, error),
        }
    }

    fn admit(&self, frame: Frame, certificate: &PeerCertificate) -> Result<Hello, Rejection> {
        let Frame::Hello(hello) = frame else { return Err(Rejection::NO_HELLO) };
        let config = &self.config;
        let listed = config.peers.get(&hello.from);
        let is_known = listed.is_some() || (is_guest(hello.from) && config.max_guests > 0);
        let seeks_duplicate = hello.from == config.me && config.own_address.is_some();
        let is_expected = seeks_duplicate || (is_known && !self.dials(hello.from));
        let error = match self.check(&hello, is_expected) {
            Ok(()) if listed.is_none_or(|address| certificate.allows(address)) => return Ok(hello),
            Ok(()) => ConnectionError::NotCertifiedAsNode(hello.from),
            Err(error) => error,
        };
        let reason = match error {
            ConnectionError::OtherGroup(_) => format!("its group is {}", config.group_name),
            ConnectionError::OtherLimit(_) => {
                ConnectionError::OtherLimit(config.max_message).to_string()
            }
            _ => format!("it is node {}, and {error}", config.me),
        };
        Err(Rejection { error, reason: Some(reason) })
    }

    fn check(&self, hello: &Hello, sender_is_expected: bool) -> Result<(), ConnectionError> {
        if hello.group_name != self.config.group_name {
            Err(ConnectionError::OtherGroup(hello.group_name.clone()))
        } else if hello.to != self.config.me || !sender_is_expected {
            Err(ConnectionError::UnexpectedPeer { from: hello.from, to: hello.to })
        } else if hello.max_message != self.config.max_message {
            Err(ConnectionError::OtherLimit(hello.max_message))
        } else {
            Ok(())
        }
    }

    fn record_failure(&self, peer: NodeId, address: &ServerAddress, failure: &DialFailure) {
        let is_new = self.dial_failures.send_if_modified(|failures| {
            failures.insert(peer, failure.clone()).as_ref() != Some(failure)
        });
        if let ConnectionError::Io(error) = &*failure.error {
            debug!(%peer, %address, "cannot connect: {error}");
        } else if is_new {
            warn!(%peer, %address, "dropped a connection: {}", failure.reason);
        }
    }

    async fn hand_over(&self, connected: Connected) {
        // This fails only when the driver has stopped, and then the connection is of no use.
        let _ = self.to_driver.send(connected).await;
    }
}

pub(super) fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Task {
    AbortOnDropHandle::new(tokio::spawn(task))
}
