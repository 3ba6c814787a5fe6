//! The ports of a server. Each listener turns its protocol into reads and updates of the [`Member`].

#[cfg(feature = "consul")]
mod consul;
#[cfg(feature = "dns")]
mod dns;
mod exports;
#[cfg(feature = "ldap")]
mod ldap;
mod metrics;
mod native;
mod uploads;

use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use name_client::{Gateway, ServerAddress};
use tokio::net::TcpListener;

pub(crate) use self::native::Native;
use crate::config::ServerConfig;
use crate::consensus::Member;
use crate::error::StartError;
use crate::tasks::Tasks;

/// The first byte of TLS. No request of HTTP or LDAP starts with it.
#[cfg(any(feature = "consul", feature = "ldap"))]
const TLS_HANDSHAKE: u8 = 0x16;

/// What the listeners work on.
pub(crate) struct Shared {
    member: Arc<Member>,
    #[cfg(feature = "consul")]
    consul: Arc<consul::Leader>,
}

/// The addresses that the optional ports are bound to.
pub(crate) struct Addresses {
    pub(crate) metrics: Option<SocketAddr>,
    pub(crate) http: Option<SocketAddr>,
    pub(crate) gateways: Vec<(Gateway, SocketAddr)>,
}

/// The ports beside the native one. They are bound first, so that a port in use stops the start
/// before a data directory is made.
pub(crate) struct OptionalPorts {
    metrics: Option<(TcpListener, SocketAddr)>,
    #[cfg(feature = "consul")]
    http: Option<consul::Port>,
    #[cfg(feature = "dns")]
    dns: Option<dns::Sockets>,
    #[cfg(feature = "ldap")]
    ldap: Option<(TcpListener, SocketAddr)>,
}

impl Shared {
    pub(crate) fn new(member: &Arc<Member>) -> Self {
        Self {
            member: Arc::clone(member),
            #[cfg(feature = "consul")]
            consul: consul::Leader::new(member),
        }
    }
}

impl OptionalPorts {
    pub(crate) async fn bind(config: &ServerConfig) -> Result<Self, StartError> {
        Ok(Self {
            metrics: OptionFuture::from(config.metrics.as_ref().map(bind)).await.transpose()?,
            #[cfg(feature = "consul")]
            http: consul::Port::bind(config).await?,
            #[cfg(feature = "dns")]
            dns: dns::Sockets::bind(config).await?,
            #[cfg(feature = "ldap")]
            ldap: OptionFuture::from(config.ldap.as_ref().map(bind)).await.transpose()?,
        })
    }

    pub(crate) fn serve(self, shared: &Shared, tasks: &mut Tasks) -> Addresses {
        let member = &shared.member;
        #[cfg(feature = "consul")]
        let http = consul::serve(self.http, &shared.consul, tasks);
        #[cfg(not(feature = "consul"))]
        let http = None;
        #[cfg(feature = "dns")]
        tasks.spawn(dns::keep_serials(Arc::clone(member)));
        let metrics = self.metrics.map(|(listener, address)| {
            tasks.spawn(metrics::serve(listener, Arc::downgrade(member)));
            address
        });
        let gateways: &[Option<_>] = &[
            #[cfg(feature = "dns")]
            self.dns.map(|sockets| (Gateway::Dns, sockets.serve(member, tasks))),
            #[cfg(feature = "ldap")]
            self.ldap.map(|(listener, address)| {
                tasks.spawn(ldap::serve(listener, Arc::clone(member)));
                (Gateway::Ldap, address)
            }),
        ];
        Addresses { metrics, http, gateways: gateways.iter().flatten().copied().collect() }
    }
}

async fn bind(address: &ServerAddress) -> Result<(TcpListener, SocketAddr), StartError> {
    let listener = TcpListener::bind((address.host(), address.port())).await;
    let bound = listener.and_then(|listener| listener.local_addr().map(|local| (listener, local)));
    bound.map_err(|source| StartError::Listen { address: address.clone(), source })
}
