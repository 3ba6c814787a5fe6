//! What the drivers share: framing, the handshake, and keep-alive.
//!
//! A driver brings only its frame [`Header`], and its rule for whom to admit.

mod connection;
mod error;
pub(crate) mod frame;
mod handshake;
pub(crate) mod heartbeat;
mod race;

pub(crate) use connection::Connection;
pub use error::{ConnectionError, DialFailure};
pub(crate) use frame::Header;
pub(crate) use handshake::{Handshake, PeerCertificate, Rejection, RejectionLog};

#[cfg(feature = "simulation")]
pub use self::connection::Stream;
#[cfg(feature = "endpoint")]
pub(crate) use self::handshake::Socket;
