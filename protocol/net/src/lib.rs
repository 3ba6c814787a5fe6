#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod accept;
mod address;
mod clock;
#[cfg(feature = "endpoint")]
pub mod endpoint;
mod error;
#[cfg(feature = "files")]
pub mod files;
mod guest;
#[cfg(feature = "metrics")]
pub mod metrics;
mod networked;
mod node;
#[cfg(feature = "simulation")]
pub mod simulation;
mod timers;
#[cfg(feature = "tls-core")]
mod tls;
mod transport;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use accept::{Activity, accept, open_file_limit};
pub use address::{ParseServerAddressError, ServerAddress};
pub use clock::{monotonic, now};
pub use error::{Error, StartError};
pub use guest::guest_id;
pub use networked::Networked;
pub use node::{Config, DialFailures, Mesh, MeshCounts, Node, Remote};
pub use protocol_core;
#[cfg(feature = "tls")]
pub use tls::make_certificates;
#[cfg(feature = "tls-core")]
pub use tls::{Tls, TlsError, TlsFiles};
pub use transport::{ConnectionError, DialFailure};

/// Locks `mutex`, even if a thread has panicked while holding it.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error's message and those of its sources, in one line.
fn with_sources(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
