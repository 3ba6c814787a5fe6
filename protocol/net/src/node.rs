//! The driver that runs a machine in one task, and the application's handle on it.

mod busy_poll;
mod config;
mod connector;
mod driver;
#[cfg(test)]
mod golden;
mod link;
mod links;
mod mesh;
mod ready;
mod storage;
mod wire;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use futures_util::future::{Either, select};
use protocol_core::{Needs, NodeId, Protocol};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::sync::PollSender;
use tokio_util::task::AbortOnDropHandle;

pub use self::config::Config;
use self::connector::Connector;
use self::driver::{Channels, Driver, Links, Queued, Report};
use self::links::ReliableLinks;
pub use self::mesh::{Mesh, MeshCounts};
use self::storage::Append;
use crate::guest::random;
use crate::{DialFailure, Error, Networked, ServerAddress, StartError};

/// The capacity of the queue of commands, and of the queue of events.
const QUEUE: usize = 1024;

/// Each peer that a node dials and cannot reach, and why.
pub type DialFailures = BTreeMap<NodeId, DialFailure>;

/// A machine that runs in a tokio task, connected to its peers.
///
/// Dropping it stops the machine at once, as a crash would.
/// [`shutdown`](Self::shutdown) delivers its last messages first.
pub struct Node<P: Protocol> {
    id: NodeId,
    linger: Duration,
    commands: mpsc::UnboundedSender<Queued<P::Command>>,
    command_slots: Arc<Semaphore>,
    dial_failures: watch::Receiver<DialFailures>,
    reports: mpsc::Receiver<Report<P>>,
    /// `None` once its result has been passed on.
    driver: Option<DriverTask<P::Error>>,
}

type DriverTask<E> = AbortOnDropHandle<Result<(), Error<E>>>;

/// Gives a [`Node`] commands from anywhere, without waiting. It does not keep the node running.
pub struct Remote<C>(mpsc::WeakUnboundedSender<Queued<C>>);

impl<C> Clone for Remote<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<P: Networked> Node<P> {
    /// Starts `machine`, with `listener` for the peers that dial it. They need not be up yet.
    /// A guest gives `None`, since nobody dials it.
    ///
    /// # Errors
    ///
    /// If `config` is invalid, or the operating system gives no randomness.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with I/O and time enabled.
    pub fn start(
        machine: P,
        listener: impl Into<Option<TcpListener>>,
        config: Config,
    ) -> Result<Self, StartError> {
        Self::start_with_storage(machine, listener, config, |_| {
            Err(io::Error::other("the node was started without storage"))
        })
    }

    /// Like [`start`](Self::start), for a machine that persists records.
    ///
    /// `append` gets the records in order, may block, and returns once they are on stable storage.
    /// If it fails, the node stops.
    ///
    /// # Errors
    ///
    /// As for [`start`](Self::start).
    pub fn start_with_storage(
        machine: P,
        listener: impl Into<Option<TcpListener>>,
        config: Config,
        append: impl FnMut(&[P::Record]) -> io::Result<()> + Send + 'static,
    ) -> Result<Self, StartError> {
        let listener = listener.into();
        config.validate(listener.as_ref())?;
        let (connector, connections) = Connector::new(config, random()?);
        let links = ReliableLinks::new(&connector, connections, listener);
        let (config, dial_failures) =
            (connector.config.clone(), connector.dial_failures.subscribe());
        let duplicate = config.own_address.clone().map(|at| connector.find_duplicate(at));
        let node = Self::spawn(machine, links, &config, Box::new(append), duplicate);
        Ok(Self { dial_failures, ..node })
    }

    /// Like [`start_with_storage`](Self::start_with_storage), for a machine that tolerates lost
    /// messages and whose peers change. It dials those that it is given through `mesh`.
    ///
    /// If such a node or its runtime is dropped, it first carries out the queued commands, and writes what
    /// its sockets take at once.
    ///
    /// # Errors
    ///
    /// Also if the machine needs anything of its links.
    pub fn start_in_mesh(
        machine: P,
        listener: impl Into<Option<TcpListener>>,
        config: Config,
        mesh: &Mesh,
        append: impl FnMut(&[P::Record]) -> io::Result<()> + Send + 'static,
    ) -> Result<Self, StartError> {
        let listener = listener.into();
        config.validate(listener.as_ref())?;
        if machine.needs() != Needs::NOTHING {
            return Err(StartError::Setting("a machine in a mesh must need nothing of its links"));
        }
        let config = Arc::new(config);
        let (links, duplicate) = mesh.start(&config, listener)?;
        Ok(Self::spawn(machine, links, &config, Box::new(append), duplicate))
    }

    /// The node stops if `duplicate` completes.
    fn spawn(
        machine: P,
        links: impl Links<P> + Send + 'static,
        config: &Arc<Config>,
        append: Append<P::Record>,
        duplicate: Option<impl Future<Output = ServerAddress> + Send + 'static>,
    ) -> Self {
        let (commands, command_receiver) = mpsc::unbounded_channel();
        let (report_sender, reports) = mpsc::channel(QUEUE);
        let channels =
            Channels { commands: command_receiver, reports: PollSender::new(report_sender) };
        let driver = Driver::new(machine, links, config, append, channels);
        Self {
            id: config.me,
            linger: config.linger,
            commands,
            command_slots: Arc::new(Semaphore::new(QUEUE)),
            dial_failures: watch::channel(DialFailures::new()).1,
            reports,
            driver: Some(AbortOnDropHandle::new(tokio::spawn(run(driver, duplicate)))),
        }
    }

    /// Queues a command. If the machine rejects it, [`next_event`](Self::next_event) says so.
    ///
    /// This waits while 1,024 commands are queued. A machine pauses when about as many of its
    /// events are unread, so read those as you go. Commands also wait for a connected peer to
    /// catch up, once about half of [`Config::max_queued`] is queued for it.
    ///
    /// # Errors
    ///
    /// If the node has stopped.
    pub async fn send(&self, command: P::Command) -> Result<(), Error<P::Error>> {
        let slot = Arc::clone(&self.command_slots).acquire_owned().await.ok();
        self.commands.send((command, slot)).map_err(|_| Error::Stopped)
    }

    /// A way to give commands where one cannot wait, as in a destructor.
    pub fn remote(&self) -> Remote<P::Command> {
        Remote(self.commands.downgrade())
    }

    /// The peers that this node dials and cannot reach, and why. An entry goes once its peer answers.
    /// In a mesh, ask [`Mesh::dial_failures`] instead.
    pub fn troubles(&self) -> watch::Receiver<DialFailures> {
        self.dial_failures.clone()
    }

    /// Waits for the machine's next event. Nothing is lost if the wait is cancelled.
    ///
    /// # Errors
    ///
    /// Each [`Error`] comes in order with the events.
    pub async fn next_event(&mut self) -> Result<P::Event, Error<P::Error>> {
        match self.reports.recv().await {
            Some(report) => report,
            None => join(&mut self.driver).await.and(Err(Error::Stopped)),
        }
    }

    /// Carries out the queued commands, delivers what they send, and says goodbye to the peers,
    /// whose machines are told that this node is lost. Unread events are discarded.
    ///
    /// It does not wait for a peer that is lost already, nor for one that it has never met and has
    /// no message for. The latter sees no sign that this node ever ran. If the machine needs no
    /// reliable links, it waits only for connected peers.
    ///
    /// # Errors
    ///
    /// If that takes longer than [`Config::linger`], or if the node had stopped.
    pub async fn shutdown(self) -> Result<(), Error<P::Error>> {
        let Self { linger, commands, reports, mut driver, .. } = self;
        drop((commands, reports));
        let outcome = tokio::time::timeout(linger, join(&mut driver)).await;
        outcome.map_err(|_| Error::Unconfirmed(linger))?
    }

    /// This node's id.
    pub fn id(&self) -> NodeId {
        self.id
    }
}

impl<C> Remote<C> {
    /// Queues a command, however many are queued, and says whether the node is still running.
    pub fn send(&self, command: C) -> bool {
        self.0.upgrade().is_some_and(|commands| commands.send((command, None)).is_ok())
    }
}

impl<C> fmt::Debug for Remote<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

impl<P: Protocol> fmt::Debug for Node<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("id", &self.id).finish_non_exhaustive()
    }
}

async fn run<P: Networked>(
    driver: Driver<P, impl Links<P>>,
    duplicate: Option<impl Future<Output = ServerAddress> + Send + 'static>,
) -> Result<(), Error<P::Error>> {
    let Some(duplicate) = duplicate else { return driver.run().await.map_err(Error::Storage) };
    let duplicate = AbortOnDropHandle::new(tokio::spawn(duplicate));
    match select(pin!(driver.run()), duplicate).await {
        Either::Left((outcome, _)) => outcome.map_err(Error::Storage),
        Either::Right((duplicate, _)) => Err(duplicate.map_or(Error::Stopped, Error::Twin)),
    }
}

async fn join<E>(driver: &mut Option<DriverTask<E>>) -> Result<(), Error<E>> {
    let outcome = driver.as_mut().ok_or(Error::Stopped)?.await;
    *driver = None;
    outcome.map_err(|_| Error::Stopped)?
}
