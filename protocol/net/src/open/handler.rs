//! What the peers of a protocol say, and who takes it.

use std::pin::Pin;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Peer;

/// What the peers of one protocol send each other. Each value takes at most 4 MiB in postcard.
pub trait Wire: 'static {
    /// The name and version of the protocol. Peers that disagree on it do not connect.
    const NAME: &str;
    /// What is sent with no reply.
    type Message: Serialize + DeserializeOwned + Send;
    /// What is asked of a server.
    type Call: Serialize + DeserializeOwned + Send;
    /// What it replies. That must take at least one byte.
    type Reply: Serialize + DeserializeOwned + Send;
}

/// Takes what arrives at an [`Endpoint`](super::Endpoint).
pub trait Handler<W: Wire>: Send + Sync {
    /// Nothing more is read from that connection until this is done.
    fn on_message<'a>(&'a self, from: &'a Peer, message: W::Message) -> Boxed<'a, ()>;

    /// Runs in a task of its own, with up to seven others of that connection.
    fn on_call(self: Arc<Self>, from: Peer, call: W::Call) -> Boxed<'static, W::Reply>;
}

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
