//! A name server: one zone, its store, and its place in a group.

mod accept;
mod calls;
mod config;
mod desk;
#[cfg(feature = "dns")]
mod dns;
mod error;
mod guard;
mod heap;
mod inherit;
#[cfg(feature = "ldap")]
mod ldap;
mod metrics;
mod primary;
mod queues;
mod store;
mod symmetric;
mod upkeep;
mod uploads;

use std::fmt;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::OptionFuture;
use protocol_net::open::{Options, Peer};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::info;

use self::calls::{Core, Group};
pub use self::config::{Mode, ServerConfig};
use self::desk::Setup;
pub use self::error::{ConfigError, StartError, StopError, StoreError};
use self::guard::Tokens;
pub use self::primary::salvage;
use self::store::Store;
use crate::wire::Endpoint;
use crate::{Gateway, PublicKey, ServerAddress, Status, Tls};

/// A running name server. Dropping it starts a [`shutdown`](Self::shutdown) in the background.
pub struct Server {
    core: std::sync::Weak<Core>,
    listening: SocketAddr,
    address: ServerAddress,
    metrics_address: Option<SocketAddr>,
    gateways: Vec<(Gateway, SocketAddr)>,
    stop: DropGuard,
    outcome: watch::Receiver<Option<Result<(), StopError>>>,
}

/// What a server does beside answering. It stops when one of these fails.
type Tasks = JoinSet<Result<(), StopError>>;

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
        let (listener, listening) = listen(&config.listen).await?;
        let address = config.check(listening)?;
        let mut options = Options::new(Peer::server(address.clone()));
        options.tls =
            config.tls.as_ref().map(|it| Tls::load_host(it, address.host())).transpose()?;
        (options.insecure, options.max_connections) = (config.insecure, config.max_connections);
        let key = config.token_key.as_deref().map(PublicKey::load).transpose()?;
        let scraped = OptionFuture::from(config.metrics.as_ref().map(listen)).await.transpose()?;
        #[cfg(feature = "dns")]
        let dns =
            OptionFuture::from(config.dns.as_ref().map(dns::Sockets::bind)).await.transpose()?;
        #[cfg(feature = "ldap")]
        let ldap = OptionFuture::from(config.ldap.as_ref().map(listen)).await.transpose()?;
        #[cfg(feature = "ldap")]
        let tls = options.tls.clone();

        let (identity, folder) = (config.identity(&address), config.data.clone());
        let (store, released) = blocking(move || Store::open(&folder, &identity)).await?;
        let setup = Setup {
            me: options.me.clone(),
            endpoint: Endpoint::new(options),
            tokens: key.map(|key| Tokens::new(key, config.zone.clone())),
            store,
            config,
        };
        let mut tasks = Tasks::new();
        let group = match setup.config.mode {
            Mode::Primary => Group::Primary(primary::Group::start(&setup, &mut tasks).await?),
            Mode::Symmetric => Group::Symmetric(symmetric::Group::start(&setup, &mut tasks).await?),
        };
        let Setup { config: ServerConfig { zone, data, .. }, .. } = &setup;
        info!(%address, %zone, data = %data.display(), "serving");

        let core = Core::new(setup, group);
        core.setup.endpoint.serve(Arc::<Core>::downgrade(&core), Some(listener));
        if let Group::Primary(group) = &core.group {
            group.begin(&mut tasks).await.inspect_err(|_| core.setup.endpoint.close())?;
        }
        tasks.spawn(Arc::clone(&core).drop_stale_uploads());
        if core.setup.tokens.is_some() {
            tasks.spawn(Arc::clone(&core).inherit());
        }
        let metrics_address = scraped.map(|(listener, address)| {
            tasks.spawn(metrics::serve(listener, Arc::downgrade(&core)));
            address
        });
        let gateways: &[Option<_>] = &[
            #[cfg(feature = "dns")]
            dns.map(|sockets| (Gateway::Dns, sockets.serve(&core, &mut tasks))),
            #[cfg(feature = "ldap")]
            ldap.map(|(listener, address)| {
                tasks.spawn(ldap::serve(listener, Arc::clone(&core), tls));
                (Gateway::Ldap, address)
            }),
        ];
        let (stop, (report, outcome)) = (core.stop.clone().drop_guard(), watch::channel(None));
        let server = Self {
            core: Arc::downgrade(&core),
            listening,
            address,
            metrics_address,
            gateways: gateways.iter().flatten().copied().collect(),
            stop,
            outcome,
        };
        tokio::spawn(async move {
            let outcome = supervise(core, tasks).await;
            // The store says nothing: it only hangs up, when its last user is done.
            let _ = released.await;
            report.send_replace(Some(outcome));
        });
        Ok(server)
    }

    /// Where it accepts connections.
    pub fn local_addr(&self) -> SocketAddr {
        self.listening
    }

    /// The address by which others know it.
    pub fn address(&self) -> &ServerAddress {
        &self.address
    }

    /// Where it serves metrics, if it does.
    pub fn metrics_addr(&self) -> Option<SocketAddr> {
        self.metrics_address
    }

    /// Where it serves this gateway, if it does.
    pub fn gateway_addr(&self, gateway: Gateway) -> Option<SocketAddr> {
        self.gateways.iter().find(|(served, _)| *served == gateway).map(|&(_, address)| address)
    }

    /// How it stands, unless it has stopped.
    pub async fn status(&self) -> Option<Status> {
        Some(self.core.upgrade()?.status().await)
    }

    /// Waits until it stops by itself, which only a failure makes it do.
    pub async fn stopped(&self) -> StopError {
        outcome(self.outcome.clone())
            .await
            .err()
            .unwrap_or(StopError::Internal("it was shut down".into()))
    }

    /// Stops, and waits until the data directory is closed.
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

async fn listen(address: &ServerAddress) -> Result<(TcpListener, SocketAddr), StartError> {
    let listener = TcpListener::bind((address.host(), address.port())).await;
    let bound = listener.and_then(|listener| listener.local_addr().map(|local| (listener, local)));
    bound.map_err(|source| StartError::Listen { address: address.clone(), source })
}

async fn supervise(core: Arc<Core>, mut tasks: Tasks) -> Result<(), StopError> {
    let stop: CancellationToken = core.stop.clone();
    let mut outcome = Ok(());
    while outcome.is_ok()
        && let Some(ended) = stop.run_until_cancelled(tasks.join_next()).await.flatten()
    {
        outcome = ended.unwrap_or_else(|panic| Err(StopError::Internal(panic.to_string())));
    }
    stop.cancel();
    core.setup.endpoint.close();
    tasks.shutdown().await;
    if let Group::Primary(group) = &core.group {
        group.shutdown().await;
    }
    // Whatever else has failed, a failure of the store is the cause.
    outcome.map_err(|error| core.setup.store.failure().map_or(error, StopError::Store))
}

async fn outcome(
    mut outcome: watch::Receiver<Option<Result<(), StopError>>>,
) -> Result<(), StopError> {
    let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
    outcome.unwrap_or_else(|| Err(StopError::Internal("the runtime has stopped".into())))
}

/// Does work that may block, on a thread of its own.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    finished(spawn_blocking(work).await).await
}

/// Passes a panic on. Work is cancelled only with the runtime, which then drops this task too.
async fn finished<T>(outcome: Result<T, tokio::task::JoinError>) -> T {
    match outcome.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
