//! Background tasks, and work that blocks.

use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "simulation")]
use protocol_net::simulation;
use tokio::task::{JoinSet, spawn_blocking};

use crate::error::StopError;

/// A server's background tasks. The server stops when one of them fails.
pub(crate) type Tasks = JoinSet<Result<(), StopError>>;

/// Does a long computation, on a thread of its own.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    #[cfg(feature = "simulation")]
    if let Some(world) = simulation::world() {
        world.delay(simulation::Work::Compute).await;
        return work();
    }
    finished(spawn_blocking(work).await).await
}

/// Does work that waits for the disk, on a thread of its own.
pub(crate) async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    #[cfg(feature = "simulation")]
    if let Some(world) = simulation::world() {
        world.delay(simulation::Work::Disk).await;
        return work();
    }
    blocking(work).await
}

/// Passes a panic on. Work is cancelled only with the runtime, which then drops this task too.
pub(crate) async fn finished<T>(outcome: Result<T, tokio::task::JoinError>) -> T {
    match outcome.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
