//! Lets a simulator stand in for the clocks of this process, and for the network of its
//! [endpoints](crate::endpoint). Until [`install`] is called, the feature changes nothing.

use std::fmt::Debug;
use std::io;
use std::net::SocketAddr;
use std::sync::OnceLock;

use protocol_core::Now;
use tokio::sync::mpsc;

use crate::ServerAddress;
use crate::endpoint::BoxFuture;
pub use crate::transport::Stream;

static WORLD: OnceLock<&dyn World> = OnceLock::new();

/// The connections that a simulated listener accepts.
pub type Incoming = mpsc::Receiver<Box<dyn Stream>>;

/// What a simulator provides. Each method is called on the runtime of the host that it concerns.
pub trait World: Debug + Sync {
    /// The host's clocks.
    fn now(&self) -> Now;

    /// Opens a connection. It counts as secure, so it gets no TLS.
    fn connect(&self, to: &ServerAddress) -> BoxFuture<'static, io::Result<Box<dyn Stream>>>;

    /// Starts to accept connections, and returns the address that it is bound to.
    fn listen(&self, at: &ServerAddress) -> BoxFuture<'static, io::Result<(Incoming, SocketAddr)>>;

    /// Takes the time of some work that would have a thread of its own. The caller then does the
    /// work in its own task.
    fn delay(&self, work: Work) -> BoxFuture<'static, ()>;
}

/// A kind of work that blocks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// A long computation.
    Compute,
    /// Reading from a disk, or writing and syncing.
    Disk,
}

/// Puts the whole process into `world`, for good. Returns `false` if it is in one already.
pub fn install(world: &'static dyn World) -> bool {
    WORLD.set(world).is_ok()
}

/// The world that has been installed, if any.
pub fn world() -> Option<&'static dyn World> {
    WORLD.get().copied()
}
