//! Best-effort messages and calls among servers that are not known in advance, and their guests.
//!
//! An [`Endpoint`] dials any [`Peer`] when there is something to send, and drops what it cannot
//! deliver. A [`Handler`] takes what arrives. To run a machine that
//! [needs nothing](protocol_core::Needs::NOTHING) of its links, put it in a [`Host`].
//!
//! [The crate's page](crate#endpoints) has an example, the limits and the frames.

mod error;
#[cfg(test)]
mod golden;
mod handler;
mod host;
mod listener;
mod options;
mod peer;
mod pool;
mod queue;
mod session;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::Duration;

use futures_util::future::{Either, select};
use serde::Serialize;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

pub use self::error::CallError;
pub use self::handler::{BoxFuture, Handler, Wire};
pub use self::host::{EffectHandler, Host, HostState};
pub use self::listener::Listener;
pub use self::options::Options;
pub use self::peer::Peer;
use self::pool::Pool;
use self::queue::SendQueue;
use self::session::Session;
use self::wire::{Connection, Frame, MAX_FRAME};
use crate::transport::{Socket, frame};
use crate::{ConnectionError, DialFailure, ServerAddress, locked};

/// The most bytes that may await all guests together.
const MAX_GUESTS_BACKLOG: usize = 128 << 20;

/// The most bytes of long frames from guests that are held at a time.
const GUESTS_MEMORY: usize = 32 << 20;

/// The wait after a failure to dial or to accept.
const BACKOFF: Duration = Duration::from_millis(50);

/// Sends to any [`Peer`], and gives what arrives to a [`Handler`]. Clones share the connections,
/// which stay open until [`close`](Self::close).
pub struct Endpoint<W: Wire>(Arc<Shared<W>>);

struct Shared<W: Wire> {
    options: Options,
    runtime: Handle,
    handler: OnceLock<Weak<dyn Handler<W>>>,
    closing: CancellationToken,
    pool: Mutex<Pool>,
    /// Numbers the calls and the handshakes.
    next_number: AtomicU64,
    guests_backlog: Arc<AtomicUsize>,
    guests_memory: Arc<Semaphore>,
}

/// Forgets a call when its caller stops waiting.
struct PendingCall(Arc<SendQueue>, u64);

impl<W: Wire> Endpoint<W> {
    /// An endpoint with no connection yet. Call [`serve`](Self::serve) before any use.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn new(options: Options) -> Self {
        let (handler, closing, pool, next_number, guests_backlog) = Default::default();
        Self(Arc::new(Shared {
            options,
            runtime: Handle::current(),
            handler,
            closing,
            pool,
            next_number,
            guests_backlog,
            guests_memory: Arc::new(Semaphore::new(GUESTS_MEMORY)),
        }))
    }

    /// Sets the handler for what arrives, unless one is set already. A server also gives its listener.
    ///
    /// The reference is weak so that the handler can own the endpoint. Once the handler is dropped,
    /// each connection closes at its next frame.
    pub fn serve(&self, handler: Weak<dyn Handler<W>>, listener: Option<TcpListener>) {
        self.0.handler.get_or_init(|| handler);
        if let Some(listener) = listener {
            self.listen(listener.into());
        }
    }

    /// Accepts connections from `listener`. Call [`serve`](Self::serve) first.
    pub fn listen(&self, listener: Listener) {
        let (this, closing) = (self.clone(), self.0.closing.clone());
        self.0.runtime.spawn(closing.run_until_cancelled_owned(this.accept_all(listener)));
    }

    /// Queues a message, which may be lost. A server is dialed if need be; a guest must be connected.
    pub fn send(&self, to: &Peer, message: &W::Message) {
        let frame = match encode(&Frame::Message, message) {
            Ok(frame) => frame,
            Err(error) => return warn!(?to, "dropped a message: {error}"),
        };
        let accepted = self.pool().accepted.get(&to.id()).cloned();
        if let Some(queue) = accepted.or_else(|| self.dialed(to)) {
            self.push(&queue, &frame);
        }
    }

    /// Calls a server, and waits for its reply for as long as the connection lasts.
    ///
    /// # Errors
    ///
    /// If there is no reply. The error says whether the call may have arrived.
    pub async fn call(&self, to: &Peer, call: &W::Call) -> Result<W::Reply, CallError> {
        let number = self.0.next_number.fetch_add(1, Ordering::Relaxed);
        let frame = encode(&Frame::Call(number), call)?;
        let Some(queue) = self.dialed(to) else {
            return Err(CallError::Unreachable(ConnectionError::NotAServer.into()));
        };
        let (sender, receiver) = oneshot::channel();
        queue.state().calls.insert(number, sender);
        let PendingCall(queue, _) = &PendingCall(queue, number);
        if !queue.push(&frame) {
            return Err(CallError::Unreachable(queue.failure().into()));
        }
        drop(frame);
        match receiver.await {
            Ok(reply) if reply.is_empty() => Err(CallError::TooLarge),
            Ok(reply) => frame::decode_body(&reply).map_err(|it| CallError::Malformed(it.into())),
            Err(_) if queue.state().is_connected => Err(CallError::Lost(queue.failure())),
            Err(_) => Err(CallError::Unreachable(queue.failure().into())),
        }
    }

    /// Each server that could not be reached at the last attempt, and why.
    pub fn dial_failures(&self) -> BTreeMap<ServerAddress, DialFailure> {
        self.pool().dial_failures.clone()
    }

    /// How many of the connections that it has accepted are open.
    pub fn connections(&self) -> usize {
        self.pool().count_accepted()
    }

    /// Closes the listener and every connection, for good.
    pub fn close(&self) {
        self.0.closing.cancel();
    }

    fn handler(&self) -> Option<Arc<dyn Handler<W>>> {
        self.0.handler.get()?.upgrade()
    }

    fn guests_memory(&self) -> &Arc<Semaphore> {
        &self.0.guests_memory
    }

    fn push(&self, queue: &SendQueue, frame: &[u8]) {
        queue.push(frame);
        if self.0.guests_backlog.load(Ordering::Relaxed) > MAX_GUESTS_BACKLOG {
            warn!("closed the connection of a guest that does not read");
            self.pool().close_guest(|queue| queue.state().backlog);
        }
    }

    fn pool(&self) -> MutexGuard<'_, Pool> {
        locked(&self.0.pool)
    }

    fn new_queue(&self, peer: Peer) -> Arc<SendQueue> {
        Arc::new(SendQueue::new(peer, self.0.closing.child_token(), &self.0.guests_backlog))
    }

    /// The queue of the connection to a server, which is dialed if need be. `None` for a guest.
    fn dialed(&self, to: &Peer) -> Option<Arc<SendQueue>> {
        let address = to.address()?;
        let mut pool = self.pool();
        let queue = pool.dialed.entry(to.id()).or_insert_with(|| {
            let queue = self.new_queue(to.clone());
            self.0.runtime.spawn(self.clone().dial(Arc::clone(&queue), address.clone()));
            queue
        });
        Some(Arc::clone(queue))
    }

    async fn dial(self, queue: Arc<SendQueue>, address: ServerAddress) {
        if self.pool().dial_failures.contains_key(&address) {
            sleep(BACKOFF).await;
        }
        let dialing = wire::dial(&address, W::NAME, &self.0.options);
        let cause = match queue.closing.run_until_cancelled(dialing).await {
            Some(Ok(connection)) => {
                self.pool().dial_failures.remove(&address);
                self.run_session(&queue, connection, false).await.into()
            }
            Some(Err(cause)) => {
                let cause = Arc::new(cause);
                self.pool().record_failure(address, Arc::clone(&cause).into());
                cause
            }
            None => ConnectionError::Cancelled.into(),
        };
        self.pool().dialed.remove(&queue.peer.id());
        queue.close(cause);
        self.report_lost(&queue.peer).await;
    }

    async fn report_lost(&self, peer: &Peer) {
        let is_news = peer.address().is_some() && !self.0.closing.is_cancelled();
        if let Some(handler) = self.handler().filter(|_| is_news) {
            handler.on_lost(peer).await;
        }
    }

    async fn accept_all(self, mut listener: Listener) {
        loop {
            let accepted = listener.accept().await;
            let is_full = self.connections() >= self.0.options.max_connections;
            // The usual failure is that the process has no file descriptor left.
            if is_full || accepted.is_err() {
                self.pool().make_room();
            }
            match accepted {
                Ok(socket) => {
                    let number = self.0.next_number.fetch_add(1, Ordering::Relaxed);
                    let evicted = self.0.closing.child_token();
                    self.pool().handshakes.insert(number, evicted.clone());
                    tokio::spawn(self.clone().accept(socket, number, evicted));
                }
                Err(error) => {
                    warn!("cannot accept a connection: {error}");
                    sleep(BACKOFF).await;
                }
            }
        }
    }

    async fn accept(self, socket: Socket, number: u64, evicted: CancellationToken) {
        let accepting = wire::accept(socket, W::NAME, &self.0.options);
        let outcome = evicted.run_until_cancelled(Box::pin(accepting)).await;
        self.pool().handshakes.remove(&number);
        let (connection, peer) = match outcome {
            Some(Ok(accepted)) => accepted,
            Some(Err(cause)) => return debug!("dropped a connection: {}", cause.with_sources()),
            None => return,
        };
        let (id, queue) = (peer.id(), self.new_queue(peer));
        if let Some(earlier) = self.pool().accepted.insert(id, Arc::clone(&queue)) {
            earlier.close(ConnectionError::Cancelled);
        }
        queue.close(self.run_session(&queue, connection, true).await);
        {
            let mut pool = self.pool();
            if pool.accepted.get(&id).is_some_and(|current| Arc::ptr_eq(current, &queue)) {
                pool.accepted.remove(&id);
            }
        }
        self.report_lost(&queue.peer).await;
    }

    /// Returns why the connection has ended.
    async fn run_session(
        &self,
        queue: &Arc<SendQueue>,
        connection: Connection,
        takes_calls: bool,
    ) -> ConnectionError {
        let session = pin!(Session::new(self, queue, connection).run(takes_calls));
        // Cancellation is polled first, so that a closed connection handles no further frame.
        match select(pin!(queue.closing.cancelled()), session).await {
            Either::Left(_) => ConnectionError::Cancelled,
            Either::Right((Err(cause), _)) => {
                debug!(peer = ?queue.peer, "lost a connection: {}", cause.with_sources());
                cause
            }
        }
    }
}

fn encode(header: &Frame, body: &impl Serialize) -> Result<Vec<u8>, CallError> {
    let frame = frame::encode(header, body, MAX_FRAME).map_err(CallError::Unencodable)?;
    frame.ok_or(CallError::TooLarge)
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        self.0.state().calls.remove(&self.1);
    }
}

impl<W: Wire> Clone for Endpoint<W> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<W: Wire> fmt::Debug for Endpoint<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("me", &self.0.options.me).finish_non_exhaustive()
    }
}
