#![doc = include_str!("service/README.md")]

mod cache;
mod command;
mod config;
mod consensus;
mod error;
mod guard;
mod message;
mod node;
mod outlet;
mod register;
mod replica;
mod request;
mod resolver;
mod seen;
mod server;
mod shipment;
mod zone;

pub use command::{Command, Conflict, Event};
pub use config::{Caching, Config, Navigation, Replicas};
#[doc(hidden)]
pub use consensus::{HeldRead, Proposal, Standing, Ticket};
pub use error::{ConfigError, Error, NotSymmetric, Rejection};
pub use guard::{Credential, Guard};
pub use message::Message;
pub use node::Node;
pub use outlet::{Stored, Timer};
pub use request::{Answer, CacheHit, Outcome, Request};
pub use zone::Zone;

use core::fmt::Debug;

/// What the service needs of the type of an address. Every such type implements this.
///
/// Long answers are cut into pages on the assumption that an address takes at most 256 bytes.
pub trait Address: Clone + Debug + PartialEq {}

impl<A: Clone + Debug + PartialEq> Address for A {}
