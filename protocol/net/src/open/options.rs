//! The settings of an endpoint.

use super::Peer;
use crate::Tls;

/// The settings of an [`Endpoint`](super::Endpoint).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// Who it says that it is.
    pub me: Peer,
    /// Mutual TLS for every connection.
    pub tls: Option<Tls>,
    /// Without TLS, it dials beyond loopback only if this is set.
    pub insecure: bool,
    /// The most connections that it has accepted at a time; 10,000 by default.
    pub max_connections: usize,
}

impl Options {
    /// The defaults, without TLS.
    pub fn new(me: Peer) -> Self {
        Self { me, tls: None, insecure: false, max_connections: 10_000 }
    }
}
