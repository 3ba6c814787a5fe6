//! Best-effort messages among servers that are not known in advance, and their guests.
//!
//! A [`Node`](crate::Node) keeps a reliable link with each of a fixed set of peers. An [`Endpoint`]
//! dials any [`Peer`] when there is something to send, and drops what it cannot deliver. That suits a
//! machine that [needs nothing](protocol_core::Needs::NOTHING) of its links, which a [`Host`] runs.
//!
//! | What happens | What an endpoint does |
//! | --- | --- |
//! | A connection is silent for 10 s, or takes no bytes for that long | Closes it. Each end sends a pulse after 2 s of quiet. |
//! | A guest does not read | Stops reading from it. Past 128 MiB for all guests, closes the one with the most. |
//! | More than 16 MiB await one peer | Drops further messages. |
//! | Guests send frames of over 16 KiB | Holds 32 MiB of those at a time. Each has 30 s, or 1 s while there is no room. |
//! | One more than [`Options::max_connections`] arrives | Closes the oldest that has not said hello, or else the guest that has been idle for longest. |
//! | Garbage, or another protocol | Closes that connection. |
//!
//! With TLS, a peer that says it is a server must show a certificate for the host in its address.
//! Without, it is believed.
//!
//! A frame is a big-endian `u32` length, a header in postcard, and for the last three a body in
//! postcard. The headers are hello (the protocol's name, and a server's address or a guest's id),
//! welcome, refusal (why), pulse, message, call (a number) and reply (that number).

mod endpoint;
mod frame;
#[cfg(test)]
mod golden;
mod greeting;
mod handler;
mod host;
mod options;
mod peer;

pub use endpoint::{CallError, Endpoint};
pub use handler::{Handler, Wire};
pub use host::{Host, Hosted, Surroundings};
pub use options::Options;
pub use peer::Peer;
