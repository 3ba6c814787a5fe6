//! Starting and stopping a server.

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use name_client::wire::Endpoint;
use name_client::{Gateway, ServerAddress, Status};
use protocol_net::endpoint::{Listener, Options, Peer};
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::info;

use crate::access::Tokens;
use crate::config::ServerConfig;
use crate::consensus::{Member, Setup};
use crate::error::{StartError, StopError};
use crate::listeners::{Addresses, Native, OptionalPorts, Shared};
use crate::storage::{Identity, Store, heap};
use crate::tasks::{Tasks, on_disk};

/// A running name server. Dropping it starts a [`shutdown`](Self::shutdown) in the background.
pub struct Server {
    member: Weak<Member>,
    listening: SocketAddr,
    address: ServerAddress,
    others: Addresses,
    stop: DropGuard,
    outcome: watch::Receiver<Option<Result<(), StopError>>>,
}

impl Server {
    /// Opens the data directory, or makes it, and starts to serve. A server that is alone in its
    /// group takes updates once this returns, unless another group has a member at its address. To
    /// learn of that, its first start at a fixed address takes 1.5 s.
    ///
    /// # Errors
    ///
    /// If the settings do not fit together, a file or a port cannot be used, or the data directory
    /// is in use, damaged or another's.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with I/O and time enabled.
    pub async fn start(config: ServerConfig) -> Result<Self, StartError> {
        let bound = Listener::bind(&config.listen).await;
        let (listener, listening) = bound
            .map_err(|source| StartError::Listen { address: config.listen.clone(), source })?;
        let address = config.check(listening)?;
        let ports = OptionalPorts::bind(&config).await?;
        let mut options = Options::new(Peer::server(address.clone()));
        options.tls.clone_from(&config.tls);
        (options.insecure, options.max_connections) = (config.insecure, config.max_connections);

        let (identity, folder) = (Identity::new(&config, &address), config.data.clone());
        let (store, released) = on_disk(move || Store::open(&folder, &identity)).await?;
        let (max_zone, max_import) = config.size_limits(heap::usable());
        let setup = Setup {
            me: options.me.clone(),
            endpoint: Endpoint::new(options),
            tokens: config.token_key.map(|key| Tokens::new(key, config.zone.clone())),
            store,
            max_zone,
            changed: watch::Sender::default(),
            config,
        };
        let (mut tasks, (stop, closing)) =
            (Tasks::new(), <(CancellationToken, CancellationToken)>::default());
        let member = Member::start(setup, &mut tasks).await?;
        let ServerConfig { zone, data, .. } = &member.setup.config;
        info!(%address, %zone, data = %data.display(), max_zone, "serving");

        let shared = Shared::new(&member);
        Native::serve(listener, &shared, max_import, closing.clone(), &mut tasks);
        member.join_group(&mut tasks).await.inspect_err(|_| member.setup.endpoint.close())?;
        let others = ports.serve(&shared, &mut tasks);
        let (report, outcome) = watch::channel(None);
        let server = Self {
            member: Arc::downgrade(&member),
            listening,
            address,
            others,
            stop: stop.clone().drop_guard(),
            outcome,
        };
        tokio::spawn(async move {
            let outcome = supervise(member, tasks, stop, closing).await;
            // The channel closes when the last user of the store has dropped it.
            let _ = released.await;
            report.send_replace(Some(outcome));
        });
        Ok(server)
    }

    /// The socket address on which the server accepts connections.
    pub fn local_addr(&self) -> SocketAddr {
        self.listening
    }

    /// The address that clients and other servers use to reach this server.
    pub fn address(&self) -> &ServerAddress {
        &self.address
    }

    /// Where it serves metrics, if it does.
    pub fn metrics_addr(&self) -> Option<SocketAddr> {
        self.others.metrics
    }

    /// Where it serves Consul's HTTP API, if it does.
    pub fn http_addr(&self) -> Option<SocketAddr> {
        self.others.http
    }

    /// Where it serves this gateway, if it does.
    pub fn gateway_addr(&self, gateway: Gateway) -> Option<SocketAddr> {
        self.others
            .gateways
            .iter()
            .find(|(served, _)| *served == gateway)
            .map(|&(_, address)| address)
    }

    /// Its status, unless it has stopped.
    pub async fn status(&self) -> Option<Status> {
        Some(self.member.upgrade()?.status().await)
    }

    /// Waits until it stops by itself, which only a failure makes it do.
    pub async fn stopped(&self) -> StopError {
        outcome(self.outcome.clone()).await.err().unwrap_or(StopError::internal("it was shut down"))
    }

    /// Hands over if it is the primary, stops, and waits until the data directory is closed.
    ///
    /// # Errors
    ///
    /// If it had stopped by itself.
    pub async fn shutdown(self) -> Result<(), StopError> {
        drop(self.stop);
        outcome(self.outcome).await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

async fn supervise(
    member: Arc<Member>,
    mut tasks: Tasks,
    stop: CancellationToken,
    closing: CancellationToken,
) -> Result<(), StopError> {
    let mut outcome = Ok(());
    while outcome.is_ok()
        && let Some(ended) = stop.run_until_cancelled(tasks.join_next()).await.flatten()
    {
        outcome = ended.unwrap_or_else(|panic| Err(StopError::internal(panic)));
    }
    if outcome.is_ok() {
        member.prepare_to_stop().await;
    }
    closing.cancel();
    member.setup.endpoint.close();
    tasks.shutdown().await;
    member.shutdown().await;
    // Whatever else has failed, a failure of the store is the cause.
    outcome.map_err(|error| member.setup.store.failure().map_or(error, StopError::Store))
}

async fn outcome(
    mut outcome: watch::Receiver<Option<Result<(), StopError>>>,
) -> Result<(), StopError> {
    let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
    outcome.unwrap_or_else(|| Err(StopError::internal("the runtime has stopped")))
}
