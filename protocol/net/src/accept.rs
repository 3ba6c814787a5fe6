//! A loop that accepts connections, and bounds how many it serves.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

/// No connection is closed before it has had this long, so that a burst of short ones is served.
const LEAST_TIME: Duration = Duration::from_millis(100);

/// The wait after a failure, which usually means that the process has no file descriptor left.
const BACKOFF: Duration = Duration::from_millis(100);

/// What a connection tells [`accept`] of its use. One that tells nothing is idle from its start.
#[derive(Debug, Clone)]
pub struct Activity(Arc<Mutex<Use>>);

/// The least is closed first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    IdleSince(Instant),
    BusySince(Instant),
}

/// Runs `serve` in a task of its own for each connection, until this future is dropped.
///
/// Past `limit` connections the one that has been idle for longest is closed, so idle ones cannot keep
/// a newcomer out. If all are busy, it is the one that has been so for longest.
pub async fn accept<F>(
    listener: TcpListener,
    limit: usize,
    serve: impl Fn(TcpStream, SocketAddr, Activity) -> F,
) -> !
where
    F: Future<Output: Send> + Send + 'static,
{
    let (mut open, mut is_failing) =
        (Vec::<(Activity, Instant, AbortOnDropHandle<_>)>::new(), false);
    loop {
        let (socket, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                if !std::mem::replace(&mut is_failing, true) {
                    warn!("cannot accept a connection: {error}");
                }
                sleep(BACKOFF).await;
                continue;
            }
        };
        is_failing = false;
        // Without it, the connection is only slower.
        let _ = socket.set_nodelay(true);
        let activity = Activity(Arc::new(Mutex::new(Use::IdleSince(Instant::now()))));
        let task = AbortOnDropHandle::new(tokio::spawn(serve(socket, peer, activity.clone())));
        let newcomer = (activity, Instant::now(), task);
        open.retain(|(.., task)| !task.is_finished());
        if open.len() >= limit
            && let Some(idlest) = (0..open.len()).min_by_key(|&index| *open[index].0.state())
        {
            let (_, accepted_at, task) = open.remove(idlest);
            let _ = timeout_at(accepted_at + LEAST_TIME, task).await;
        }
        open.push(newcomer);
    }
}

/// How many files this process may have open, sockets included.
pub fn open_file_limit() -> usize {
    #[cfg(target_os = "linux")]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(target_os = "linux"))]
    let limit = None::<u64>;
    limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

impl Activity {
    /// Call this when a request has arrived.
    pub fn set_busy(&self) {
        *self.state() = Use::BusySince(Instant::now());
    }

    /// Call this when it has been answered.
    pub fn set_idle(&self) {
        *self.state() = Use::IdleSince(Instant::now());
    }

    /// For how long the connection has been idle. Zero while it is busy.
    pub fn idle_for(&self) -> Duration {
        match *self.state() {
            Use::IdleSince(since) => since.elapsed(),
            Use::BusySince(_) => Duration::ZERO,
        }
    }

    fn state(&self) -> MutexGuard<'_, Use> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
