//! The same locks for programs without a runtime.
//!
//! [`Locks`] owns a thread, which renews the leases while the caller computes.
//!
//! ```
//! use mutex_algos::locks::{Config, Voters, blocking::Locks};
//!
//! let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
//! let me = listener.local_addr()?.into();
//! let locks = Locks::join(Config::new(Voters::new([&me])?).new_group(), &me, listener)?;
//!
//! let guard = locks.lock("report")?;
//! for page in 0..3 {
//!     guard.check()?;
//!     println!("page {page}, with token {}", guard.token());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each call does what its [async twin](super::Locks) does, and fails in the same ways. One that waits blocks its
//! thread, also in an async task.

#![expect(clippy::missing_errors_doc, reason = "each links to its twin, which lists them")]

mod handles;
mod node_thread;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use protocol_net::ServerAddress;

#[cfg(feature = "ids")]
pub use self::handles::Worker;
pub use self::handles::{Guard, Observer, Semaphore, Term};
use self::node_thread::NodeThread;
use super::{Config, JoinError, LockError};

/// A handle to this process's node in a lock group. Clones share the node.
///
/// The last clone, guard or observer to be dropped stops the node, and waits until its releases are delivered.
#[derive(Debug, Clone)]
pub struct Locks(Arc<NodeThread>);

impl Locks {
    /// Connects as a client: see [`Locks::connect`](super::Locks::connect).
    pub fn connect(config: Config) -> Result<Self, JoinError> {
        NodeThread::start(async || super::Locks::connect(config)).map(Self)
    }

    /// Joins as the voter at `address`: see [`Locks::bind`](super::Locks::bind).
    pub fn bind(config: Config, address: impl AsRef<str>) -> Result<Self, JoinError> {
        let address = address.as_ref().to_owned();
        NodeThread::start(async || super::Locks::bind(config, address).await).map(Self)
    }

    /// Joins as a voter with a listener of your own: see [`Locks::join`](super::Locks::join).
    pub fn join(
        config: Config,
        me: &ServerAddress,
        listener: TcpListener,
    ) -> Result<Self, JoinError> {
        let me = me.clone();
        let join = async move || {
            let listener = listener.set_nonblocking(true).and_then(|()| listener.try_into());
            let listener = listener.map_err(|error| JoinError::Listen(me.clone(), error))?;
            super::Locks::join(config, &me, listener)
        };
        NodeThread::start(join).map(Self)
    }

    /// Waits for the lock: see [`Locks::lock`](super::Locks::lock).
    pub fn lock(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.lock(name))
    }

    /// Like [`lock`](Self::lock), but waits only for the voters' answers.
    pub fn try_lock(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.try_lock(name))
    }

    /// Like [`lock`](Self::lock), but waits at most `limit`.
    pub fn lock_within(&self, name: impl AsRef<str>, limit: Duration) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.lock_within(name, limit))
    }

    /// Waits for the lock as a reader: see [`Locks::read`](super::Locks::read).
    pub fn read(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.read(name))
    }

    /// Like [`read`](Self::read), but waits only for the voters' answers.
    pub fn try_read(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.try_read(name))
    }

    /// Like [`read`](Self::read), but waits at most `limit`.
    pub fn read_within(&self, name: impl AsRef<str>, limit: Duration) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.read_within(name, limit))
    }

    /// Waits for all these locks: see [`Locks::lock_all`](super::Locks::lock_all).
    pub fn lock_all(&self, names: impl IntoIterator<Item: AsRef<str>>) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.lock_all(names))
    }

    /// Like [`lock_all`](Self::lock_all), but waits only for the voters' answers.
    pub fn try_lock_all(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.try_lock_all(names))
    }

    /// Like [`lock_all`](Self::lock_all), but waits at most `limit`.
    pub fn lock_all_within(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
        limit: Duration,
    ) -> Result<Guard, LockError> {
        self.0.guard(self.0.locks.lock_all_within(names, limit))
    }

    /// The semaphore `name`: see [`Locks::semaphore`](super::Locks::semaphore).
    pub fn semaphore(&self, name: impl AsRef<str>, permits: usize) -> Semaphore {
        Semaphore { inner: self.0.locks.semaphore(name, permits), node: Arc::clone(&self.0) }
    }

    /// Waits to become the leader: see [`Locks::elect`](super::Locks::elect).
    pub fn elect(&self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Result<Term, LockError> {
        self.0.term(self.0.locks.elect(name, value))
    }

    /// Like [`elect`](Self::elect), but waits only for the voters' answers.
    pub fn try_elect(
        &self,
        name: impl AsRef<str>,
        value: impl AsRef<[u8]>,
    ) -> Result<Term, LockError> {
        self.0.term(self.0.locks.try_elect(name, value))
    }

    /// Like [`elect`](Self::elect), but waits at most `limit`.
    pub fn elect_within(
        &self,
        name: impl AsRef<str>,
        value: impl AsRef<[u8]>,
        limit: Duration,
    ) -> Result<Term, LockError> {
        self.0.term(self.0.locks.elect_within(name, value, limit))
    }

    /// Follows an election: see [`Locks::observe`](super::Locks::observe).
    pub fn observe(&self, name: impl AsRef<str>) -> Result<Observer, LockError> {
        Ok(Observer { inner: self.0.locks.observe(name)?, node: Arc::clone(&self.0) })
    }

    /// Delivers the releases so far, and stops the node for every clone and thread: see
    /// [`Locks::shutdown`](super::Locks::shutdown).
    pub fn shutdown(self) {
        self.0.wait(self.0.locks.clone().shutdown());
    }

    /// Makes any other call of the async API, such as `locks.call(async |it| it.status(limit).await)`.
    pub fn call<T>(&self, call: impl AsyncFnOnce(&super::Locks) -> T) -> T {
        self.0.wait(call(&self.0.locks))
    }
}
