//! Distributed locks for tokio, with no server of their own.
//!
//! ```
//! use mutex_algos::locks::{Config, Locks, Voters};
//! use tokio::net::TcpListener;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // A group of one voter. To survive a crash, list three, and let each of them join.
//! let listener = TcpListener::bind("127.0.0.1:0").await?;
//! let me = listener.local_addr()?.into();
//! let config = Config::new(Voters::new([&me])?).new_group();
//! let locks = Locks::join(config.clone(), &me, listener)?;
//!
//! let guard = locks.lock("invoices").await?;
//! tokio::select! {
//!     () = async { println!("at work, with token {}", guard.token()) } => {}
//!     () = guard.lost() => println!("cut off"),
//! }
//!
//! // Any number of other processes can connect without voting.
//! let client = Locks::connect(config)?;
//! assert!(client.try_lock("invoices").await.is_err());
//! guard.release().await;
//! client.try_lock("invoices").await?;
//! # Ok(())
//! # }
//! ```
//!
//! The same handle has [readers](Locks::read), [semaphores](Locks::semaphore), [multi-locks](Locks::lock_all)
//! and [elections](Locks::elect), and [`blocking`] has it all without a runtime.
//!
//! The [lease quorum](crate::lease_quorum) states the rules and what they assume. Above all, a holder
//! can be paused past its lease, so the resource must check tokens: see [`Fenced`](crate::Fenced).

mod acquire;
pub mod blocking;
mod config;
mod dispatch;
mod election;
mod error;
mod guard;
mod health;
mod holdings;
mod node_handle;
mod quorum;
mod semaphore;
mod status;
mod steer;
mod store;
mod survey;
mod voters;
#[cfg(feature = "ids")]
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use protocol_core::Group;
use protocol_net::{DialFailure, Node, ServerAddress, guest_id};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;

pub use self::config::Config;
use self::dispatch::Dispatcher;
pub use self::election::{Observer, Term};
pub use self::error::{JoinError, LockError};
pub use self::guard::Guard;
pub use self::health::Health;
use self::node_handle::NodeHandle;
use self::quorum::Quorum;
pub use self::semaphore::Semaphore;
pub use self::status::{LockSummary, Status};
use self::store::Store;
pub use self::voters::Voters;
#[cfg(feature = "ids")]
pub use self::worker::Worker;
use crate::Algorithm;
use crate::lease_quorum::{Contradiction, Member, Record, Storage};
use crate::named::PerName;
pub use crate::named::{ChangeError, Denial, Holder, Leader, NotReady, Observation};

/// A handle to this process's node in a lock group, for any number of locks. Clones share the node.
///
/// Every call takes a lock's name as any kind of string, and a voter's address as a `&ServerAddress`,
/// which parses from text and converts from a `SocketAddr`.
///
/// The node runs in a tokio task until the last clone and the last [`Guard`] are dropped. Leases are
/// renewed there, so they are lost if the runtime is blocked for most of a lease. A program that computes while it
/// holds a lock uses the [`blocking`] API, which has a thread of its own.
#[derive(Debug, Clone)]
pub struct Locks {
    node: Arc<NodeHandle>,
    give_up_after: Duration,
}

impl Locks {
    /// Listens on `address`, and [joins](Self::join) as the voter that the others know by it.
    ///
    /// # Errors
    ///
    /// As for [`join`](Self::join), and if `address` is malformed or cannot be listened on.
    pub async fn bind(config: Config, address: impl AsRef<str>) -> Result<Self, JoinError> {
        let me: ServerAddress = address.as_ref().parse()?;
        config.check_voter(&me)?;
        let listener = TcpListener::bind((me.host(), me.port())).await;
        Self::join(config, &me, listener.map_err(|error| JoinError::Listen(me.clone(), error))?)
    }

    /// Joins as the voter that the others know as `me`, and that they reach through `listener`.
    /// They need not be up yet. If the listed voters are in a group that does not have this one, it gives no
    /// vote until [`set_voters`](Self::set_voters) adds it.
    ///
    /// Only one process may be `me` at a time, or two may hold a lock. A voter dials `me` each second,
    /// and stops with [`LockError::DuplicateVoter`] if another answers.
    ///
    /// # Errors
    ///
    /// Unless `me` is one of 1, 3 or 5 voters, or if a setting or the data directory is unusable, or if they
    /// contradict each other.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with I/O and time enabled.
    pub fn join(
        config: Config,
        me: &ServerAddress,
        listener: TcpListener,
    ) -> Result<Self, JoinError> {
        let settings = config.settings()?;
        config.check_voter(me)?;
        let mut store =
            config.data.as_deref().map(|it| open(it, me, &config.voters)).transpose()?;
        let storage = store.as_mut().map_or(Storage::None, |it| Storage::Disk(it.inherited.take()));
        let save = move |records: &[Record]| match (&mut store, records.last()) {
            (Some(store), Some(latest)) => store.save(latest),
            _ => Ok(()),
        };
        let member = Member::new(me.node_id(), guest_id()?.0, settings, storage);
        let network = protocol_net::Config::mesh_server(me.clone());
        let locks = Self::in_quorum(member, config, network, Some(listener), save)?;
        tokio::spawn(health::log_changes(Arc::downgrade(&locks.node)));
        Ok(locks)
    }

    /// Connects as a client, which does not vote. The voters need not be up yet.
    ///
    /// # Errors
    ///
    /// If a setting is invalid.
    ///
    /// # Panics
    ///
    /// As for [`join`](Self::join).
    pub fn connect(config: Config) -> Result<Self, JoinError> {
        let id = guest_id()?;
        let member = Member::new(id, id.0, config.settings()?, Storage::None);
        Self::in_quorum(member, config, protocol_net::Config::mesh_guest(id), None, |_| Ok(()))
    }

    /// Joins a fixed group that runs a classic algorithm for each name, such as
    /// [`RicartAgrawala::new`](crate::RicartAgrawala::new).
    ///
    /// Nothing is granted until all members are up, or after one has left. There are no leases.
    ///
    /// # Errors
    ///
    /// If `network` is invalid.
    ///
    /// # Panics
    ///
    /// As for [`join`](Self::join).
    pub fn classic<A>(
        group: Group,
        algorithm: impl FnMut(Group) -> A + Send + 'static,
        listener: TcpListener,
        network: protocol_net::Config,
    ) -> Result<Self, JoinError>
    where
        A: Algorithm<Message: Serialize + DeserializeOwned + Send> + Send + 'static,
    {
        let (machine, shared) = Dispatcher::new(PerName::new(group, algorithm), None);
        let node = NodeHandle::spawn(Node::start(machine, listener, network)?, shared);
        Ok(Self { node, give_up_after: Duration::MAX })
    }

    /// Why voters cannot be reached.
    pub fn dial_failures(&self) -> Vec<(ServerAddress, DialFailure)> {
        self.node.quorum().map(Quorum::dial_failures).unwrap_or_default()
    }

    /// Waits until the node has stopped, which it does by itself only if its disk fails or another
    /// process has joined as the same voter.
    pub async fn stopped(&self) -> LockError {
        self.node.stopped().await
    }

    /// Delivers the releases so far, and stops the node for every clone. Locks that are still held
    /// are lost. A runtime that ends without this still sends the releases, but waits for no slow link.
    ///
    /// A voter with a directory also stores its votes, and its next start is then ready at once.
    pub async fn shutdown(self) {
        self.node.stop();
        self.node.stopped().await;
    }

    fn in_quorum(
        member: Member,
        config: Config,
        network: protocol_net::Config,
        listener: Option<TcpListener>,
        save: impl FnMut(&[Record]) -> io::Result<()> + Send + 'static,
    ) -> Result<Self, JoinError> {
        let quorum = Quorum::new(&config, &member);
        let (machine, shared) = Dispatcher::new(member, Some(Arc::clone(&quorum)));
        let give_up_after = config.give_up_after;
        let network = config.into_network(network);
        let node = Node::start_in_mesh(machine, listener, network, &quorum.mesh, save)?;
        Ok(Self { node: NodeHandle::spawn(node, shared), give_up_after })
    }
}

/// Opens the directory of the voter `me`, unless it contradicts that voter's settings.
fn open(directory: &Path, me: &ServerAddress, voters: &Voters) -> Result<Store, JoinError> {
    let (store, path) = (Store::open(directory)?, directory.to_owned());
    tracing::info!(
        "the data directory is {}",
        std::path::absolute(&path).unwrap_or_default().display()
    );
    match store.inherited.as_ref().map(|it| it.check(&voters::contact(me), &voters.contacts())) {
        Some(Err(Contradiction::OtherVoter(voter))) => {
            Err(JoinError::DataOfOtherVoter { path, voter: voter.to_string() })
        }
        Some(Err(Contradiction::OtherList(list))) => {
            Err(JoinError::DataOfOtherGroup { path, voters: Voters::of(&list) })
        }
        _ => Ok(store),
    }
}
