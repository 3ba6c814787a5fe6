//! The settings of a client.

use std::time::Duration;

use naming_core::service::{self, Caching, Navigation};
use protocol_net::endpoint::Peer;

use crate::{DEFAULT_SERVER, ServerAddress, Tls, Token};
use name_model::CASE;

/// The most requests and watches that a client has under way.
const MAX_PENDING: usize = 50_000;

/// The settings of a [`Client`](crate::Client). Start from [`new`](Self::new), and set fields.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ClientConfig {
    /// The servers to ask first, usually the members of one group. A multicast reaches only these.
    pub servers: Vec<ServerAddress>,
    /// The client's certificate, for servers that use TLS.
    pub tls: Option<Tls>,
    /// The token that proves the client's rights, for servers that require one.
    pub token: Option<Token>,
    /// Allows the token to be sent beyond loopback without TLS.
    pub insecure: bool,
    /// How a look-up gets to the server that holds the name. Iterative by default.
    pub navigation: Navigation,
    /// The caches that the client keeps. By default it caches both addresses and servers.
    pub caching: Caching,
    /// The longest time to live of a cached answer; 30 s by default. A server or a lease can make
    /// that shorter.
    pub cache_lifetime: Duration,
    /// How long a request is retried; 5 s by default, which outlasts a failover. The time starts
    /// again whenever the leader says that it is busy with a long job.
    pub timeout: Duration,
}

impl ClientConfig {
    /// The defaults, with these servers.
    pub fn new(servers: impl IntoIterator<Item: Into<ServerAddress>>) -> Self {
        let service::Config { navigation, caching, cache_lifetime, timeout, .. } =
            service::Config::default();
        Self {
            servers: servers.into_iter().map(Into::into).collect(),
            tls: None,
            token: None,
            insecure: false,
            navigation,
            caching,
            cache_lifetime,
            timeout,
        }
    }

    pub(super) fn to_service_config(&self, servers: &[Peer]) -> service::Config {
        let mut config = service::Config::default();
        config.servers = servers.iter().map(Peer::id).collect();
        config.broadcast.clone_from(&config.servers);
        (config.navigation, config.caching) = (self.navigation, self.caching);
        (config.cache_lifetime, config.timeout, config.case) =
            (self.cache_lifetime, self.timeout, CASE);
        (config.reuse_tickets, config.max_pending) = (true, MAX_PENDING);
        config.negative_cache_lifetime = config.negative_cache_lifetime.min(self.cache_lifetime);
        config
    }
}

/// The settings for one server at [`DEFAULT_SERVER`].
impl Default for ClientConfig {
    fn default() -> Self {
        Self::new([DEFAULT_SERVER])
    }
}
