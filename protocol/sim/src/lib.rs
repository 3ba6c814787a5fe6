#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod clock;
mod config;
#[cfg(feature = "diagram")]
pub mod diagram;
mod error;
mod event_queue;
#[cfg(feature = "exhaustive")]
pub mod exhaustive;
mod fault;
mod fifo;
mod host;
mod network;
mod random_faults;
mod scenario;
mod shiviz;
mod simulation;
mod trace;

pub use config::{Config, ConfigError, MAX_NODES};
pub use error::Error;
pub use fault::Fault;
pub use network::Counts;
pub use protocol_core;
pub use random_faults::{RandomFaults, RandomRun};
pub use scenario::{Cluster, Counterexample, Finding, NextCommand, Scenario};
pub use shiviz::LogTooLong;
pub use simulation::{Emitted, Simulation};
pub use trace::{Action, Step, Trace};
