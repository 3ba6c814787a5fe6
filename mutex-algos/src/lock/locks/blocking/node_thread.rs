//! The thread that runs the node of the blocking API.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, Handle};

use super::{Guard, Term};
use crate::locks::{self, JoinError, LockError};

#[derive(Debug)]
pub(super) struct NodeThread {
    pub(super) locks: locks::Locks,
    runtime: Handle,
    /// Dropping it lets the thread end.
    keep_running: Option<tokio::sync::oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl NodeThread {
    pub(super) fn start(
        join: impl AsyncFnOnce() -> Result<locks::Locks, JoinError> + Send + 'static,
    ) -> Result<Arc<Self>, JoinError> {
        let ((report, joined), (keep_running, dropped)) =
            (mpsc::channel(), tokio::sync::oneshot::channel());
        let run = move || match Builder::new_current_thread().enable_all().build() {
            Err(error) => drop(report.send(Err(JoinError::Thread(error)))),
            Ok(runtime) => runtime.block_on(async {
                let outcome = join().await;
                let locks = outcome.as_ref().ok().cloned();
                let _ = report.send(outcome.map(|locks| (locks, Handle::current())));
                // The runtime outlives a node that stops by itself, since callers still use its timers.
                let _ = dropped.await;
                if let Some(locks) = locks {
                    locks.shutdown().await;
                }
            }),
        };
        let thread = thread::Builder::new().name("rota-locks".into()).spawn(run);
        let thread = Some(thread.map_err(JoinError::Thread)?);
        let joined = joined.recv().map_err(|error| JoinError::Thread(std::io::Error::other(error)));
        let (locks, runtime) = joined??;
        Ok(Arc::new(Self { locks, runtime, keep_running: Some(keep_running), thread }))
    }

    /// Unlike tokio's `block_on`, this also works in an async task, whose budget it ignores.
    pub(super) fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        let _timers = self.runtime.enter();
        pollster::block_on(tokio::task::unconstrained(future))
    }

    pub(super) fn guard(
        self: &Arc<Self>,
        acquire: impl Future<Output = Result<locks::Guard, LockError>>,
    ) -> Result<Guard, LockError> {
        Ok(Guard { inner: self.wait(acquire)?, node: Arc::clone(self) })
    }

    pub(super) fn term(
        self: &Arc<Self>,
        elect: impl Future<Output = Result<locks::Term, LockError>>,
    ) -> Result<Term, LockError> {
        self.guard(async { elect.await.map(|term| term.0) }).map(Term)
    }
}

impl Drop for NodeThread {
    fn drop(&mut self) {
        self.keep_running = None;
        if let Some(thread) = self.thread.take() {
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}
