#![doc = include_str!("../README.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each of these four builds on those before it, and `server` starts them all.
mod storage;

mod access;

mod consensus;

mod listeners;

mod config;
mod error;
mod server;
mod tasks;

pub use config::{ConfigFile, Mode, Network, ServerConfig};
pub use consensus::salvage;
pub use error::{ConfigError, StartError, StopError, StoreError};
#[cfg(feature = "consul")]
pub use gateway_consul as consul;
pub use name_client::*;
pub use protocol_net::make_certificates;
pub use server::Server;
pub use storage::heap::save_address_space;
