#![doc = include_str!("service/README.md")]

mod cache;
mod command;
mod config;
mod conflict;
mod effects;
mod error;
mod guard;
mod log;
mod message;
mod node;
mod register;
mod replica;
mod request;
mod resolver;
mod server;
mod sync_batch;
mod zone;

pub use command::{Command, Event};
pub use config::{Caching, Config, Navigation, Replicas};
pub use conflict::{Conflict, ConflictCursor, ConflictPage, Field, MAX_CONFLICTS, Value};
pub use effects::{Stored, Timer};
pub use error::{ConfigError, Error, NotSymmetric, Rejection, ReplayError};
pub use guard::{Credential, Guard};
pub use log::{
    LogEntry, LogStatus, PendingRead, Proposal, ReplicatedLog, Snapshot, StateMachine, Ticket,
};
pub use message::Message;
pub use node::Node;
pub use request::{Answer, CacheHit, Outcome, Request};
pub use zone::Zone;

use core::fmt::Debug;

/// The bounds that the service puts on the type of an address. Every type that meets them
/// implements this.
///
/// Long answers are cut into pages on the assumption that an address takes at most 256 bytes.
pub trait AddressType: Clone + Debug + PartialEq {}

impl<A: Clone + Debug + PartialEq> AddressType for A {}
