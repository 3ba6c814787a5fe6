//! A protocol's message types, and the application's handler for them.

use std::pin::Pin;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Peer;

/// The message types of one protocol. Each value takes at most 4 MiB in postcard.
pub trait Wire: 'static {
    /// The name and version of the protocol. Peers that disagree on it do not connect.
    const NAME: &str;
    /// A one-way message.
    type Message: Serialize + DeserializeOwned + Send;
    /// A request to a server.
    type Call: Serialize + DeserializeOwned + Send;
    /// A server's reply. It must take at least one byte in postcard, so `()` will not do.
    type Reply: Serialize + DeserializeOwned + Send;
}

/// Handles the messages and calls that arrive at an [`Endpoint`](super::Endpoint).
pub trait Handler<W: Wire>: Send + Sync {
    /// Handles a message. Nothing more is read from its connection until the future is done.
    fn on_message<'a>(&'a self, from: &'a Peer, message: W::Message) -> BoxFuture<'a, ()>;

    /// Answers a call. The future runs in a task of its own, up to eight at a time for each connection.
    fn on_call(self: Arc<Self>, from: Peer, call: W::Call) -> BoxFuture<'static, W::Reply>;

    /// A connection to or from `server` has ended, or could not be made. What was sent on it may be
    /// lost. By default nothing is done.
    fn on_lost<'a>(&'a self, _server: &'a Peer) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// The future that a [`Handler`] returns. Make one with `Box::pin(async { .. })`.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
