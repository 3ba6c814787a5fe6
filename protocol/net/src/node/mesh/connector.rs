//! Dials the servers of a mesh, and accepts connections from anyone.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use protocol_core::NodeId;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{debug, warn};

use super::Shared;
use super::wire::{Connection, Frame};
use crate::guest::is_guest;
use crate::node::Config;
use crate::node::connector::{Task, spawn};
use crate::node::wire::{Hello, RunId};
use crate::transport::{Handshake, Rejection, RejectionLog};
use crate::{ConnectionError, DialFailure, ServerAddress, locked};

const MIN_BACKOFF: Duration = Duration::from_millis(2);

/// Servers, and guests at first, dial at least this often.
const MAX_BACKOFF: Duration = Duration::from_millis(100);

/// Guests are many, so they slow down to this for a server that has been gone for long.
const MAX_GUEST_BACKOFF: Duration = Duration::from_secs(1);

const DEFAULT_ATTEMPT_DELAY: Duration = Duration::from_millis(250);
const MAX_ATTEMPTS: usize = 4;

/// For the standard streams, the runtime, listeners, storage and the links with other servers.
const SPARE_FILES: usize = 24;

/// A connection whose handshake is done.
pub(super) struct Connected {
    pub(super) connection: Connection,
    pub(super) peer: NodeId,
    /// The address at which this node reached the peer. It has yet to confirm such a connection.
    pub(super) dialed: Option<ServerAddress>,
}

#[derive(Clone)]
pub(super) struct Connector {
    pub(super) config: Arc<Config>,
    pub(super) shared: Arc<Shared>,
    run: RunId,
    handshake: Handshake,
    to_driver: mpsc::Sender<Connected>,
    rejections: Arc<RejectionLog>,
}

impl Connector {
    pub(super) fn new(
        config: &Arc<Config>,
        run: RunId,
        shared: &Arc<Shared>,
    ) -> (Self, mpsc::Receiver<Connected>) {
        let (to_driver, connections) = mpsc::channel(1);
        let (handshake, config, shared) = (config.handshake(), config.clone(), shared.clone());
        (
            Self { config, shared, run, handshake, to_driver, rejections: Arc::default() },
            connections,
        )
    }

    /// Keeps trying until the server has answered, starting after `pause`.
    pub(super) fn dial(&self, address: ServerAddress, pause: Duration) -> Task {
        let this = self.clone();
        spawn(async move {
            if !pause.is_zero() {
                sleep(pause).await;
            }
            let (connection, peer) = this.dial_until_answered(&address).await;
            this.hand_over(Connected { connection, peer, dialed: Some(address) }).await;
        })
    }

    /// Returns once another run answers as this server at its address. Many networks do not let a node
    /// reach itself that way, so a failure to connect means nothing.
    pub(super) async fn find_duplicate(self, address: ServerAddress) -> ServerAddress {
        loop {
            let outcome = self.clone().dial_once(address.clone()).await;
            if outcome.is_ok_and(|(_, peer, run)| peer == self.config.me && run != self.run) {
                return address;
            }
            sleep(self.config.heartbeat).await;
        }
    }

    /// Guests get three quarters of the files that the process may open. The rest are for handshakes,
    /// so that a guest can be told why it is refused, and for the application.
    pub(super) fn listen(&self, listener: TcpListener) -> Task {
        let (this, files) = (self.clone(), crate::open_file_limit());
        locked(&self.shared.guests).limit =
            self.config.max_guests.min((files - files / 4).saturating_sub(SPARE_FILES));
        let serve = move |socket, address, _| this.clone().accept(socket, address);
        spawn(async move { crate::accept(listener, (files / 16).clamp(2, 1024), serve).await })
    }

    /// An attempt that hangs is left running while later ones start, since a slow link looks the same.
    async fn dial_until_answered(&self, address: &ServerAddress) -> (Connection, NodeId) {
        let (mut attempts, mut running) = (JoinSet::new(), Vec::<AbortHandle>::new());
        let (began, mut backoff) = (Instant::now(), MIN_BACKOFF);
        loop {
            running.retain(|attempt| !attempt.is_finished());
            if running.len() >= MAX_ATTEMPTS {
                running.remove(1).abort();
            }
            running.push(attempts.spawn(self.clone().dial_once(address.clone())));
            let longest = if is_guest(self.config.me) { MAX_GUEST_BACKOFF } else { MAX_BACKOFF };
            let limit = (began.elapsed() / 20).clamp(MAX_BACKOFF, longest);
            backoff = limit.min(backoff * 2);
            let delay = locked(&self.shared.attempt_delay).unwrap_or(DEFAULT_ATTEMPT_DELAY);
            let mut next = Instant::now() + delay.max(limit);
            while let Ok(Some(outcome)) = timeout_at(next, attempts.join_next()).await {
                match outcome {
                    Ok(Ok((connection, peer, _))) => return (connection, peer),
                    Ok(Err(error)) => {
                        let failure = DialFailure::from(error);
                        let pause = if failure.is_refusal { longest } else { backoff };
                        next = Instant::now() + pause;
                        self.record_failure(address, failure);
                    }
                    Err(_aborted) => {}
                }
            }
            tokio::time::sleep_until(next).await;
        }
    }

    async fn dial_once(
        self,
        address: ServerAddress,
    ) -> Result<(Connection, NodeId, RunId), ConnectionError> {
        let Config { me: from, ref group_name, max_message, .. } = *self.config;
        let (group_name, run) = (group_name.clone(), self.run);
        let hello = Hello { group_name, max_message, from, to: NodeId(0), run, first_met: None };
        match self.handshake.dial(&address, &Frame::Hello(hello)).await? {
            (connection, (Frame::Welcome(its, run), shown)) if shown.allows(&its) => {
                Ok((connection, its.node_id(), run))
            }
            (_, (Frame::Welcome(its, _), _)) => Err(ConnectionError::NotCertifiedAsServer(its)),
            _ => Err(ConnectionError::UnexpectedFrame),
        }
    }

    async fn accept(self, socket: TcpStream, address: SocketAddr) {
        match self.try_accept(socket).await {
            Ok(connected) => self.hand_over(connected).await,
            Err(error) => self.rejections.record(address, error),
        }
    }

    async fn try_accept(&self, socket: TcpStream) -> Result<Connected, ConnectionError> {
        let mut peer = self.config.me;
        let admit = |frame| {
            let Frame::Hello(hello) = frame else { return Err(Rejection::NO_HELLO) };
            peer = hello.from;
            self.admit(hello)
        };
        let (connection, (confirm, shown)) =
            self.handshake.accept_and_answer(socket, admit).await?;
        match confirm {
            Frame::Confirm(None) if is_guest(peer) => {}
            Frame::Confirm(Some(its)) if !shown.allows(&its) => {
                return Err(ConnectionError::NotCertifiedAsServer(its));
            }
            Frame::Confirm(Some(its)) if its.node_id() == peer && peer != self.config.me => {}
            _ => return Err(ConnectionError::UnexpectedFrame),
        }
        Ok(Connected { connection, peer, dialed: None })
    }

    fn admit(&self, hello: Hello) -> Result<Frame, Rejection> {
        let config = &self.config;
        let refuse = |error, reason| Err(Rejection { error, reason: Some(reason) });
        let mut guests = locked(&self.shared.guests);
        if hello.group_name != config.group_name {
            let reason = ConnectionError::OtherProtocol(config.group_name.clone()).to_string();
            refuse(ConnectionError::OtherProtocol(hello.group_name), reason)
        } else if hello.max_message != config.max_message {
            let reason = ConnectionError::OtherLimit(config.max_message).to_string();
            refuse(ConnectionError::OtherLimit(hello.max_message), reason)
        } else if is_guest(hello.from)
            && guests.connected.len() >= guests.limit
            && !guests.connected.contains(&hello.from)
        {
            guests.refused += 1;
            let error = || ConnectionError::TooManyGuests(guests.limit);
            refuse(error(), error().to_string())
        } else {
            let me = config.own_address.clone().ok_or(Rejection::NO_HELLO)?;
            Ok(Frame::Welcome(me, self.run))
        }
    }

    fn record_failure(&self, address: &ServerAddress, failure: DialFailure) {
        let (is_refusal, reason) = (failure.is_refusal, failure.reason.clone());
        let is_new = self.shared.dial_failures.send_if_modified(|failures| {
            let is_new = failures.get(address) != Some(&failure);
            failures.insert(address.clone(), failure);
            is_new
        });
        if is_new && is_refusal {
            warn!(%address, "cannot connect: {reason}");
        } else if is_new {
            debug!(%address, "cannot connect: {reason}");
        }
    }

    async fn hand_over(&self, connected: Connected) {
        // This fails only when the driver has stopped, and then the connection is of no use.
        let _ = self.to_driver.send(connected).await;
    }
}
