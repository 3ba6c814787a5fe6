#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod attribute;
mod ber;
mod dn;
mod entry;
mod filter;
mod ldif;
mod protocol;
mod public;
mod schema;
mod search;
mod session;
mod tree;

pub use name_model;

pub use self::dn::{Dn, ParseDnError};
pub use self::ldif::{ReadError, read, write};
pub use self::protocol::message_size;
pub use self::public::Exposure;
pub use self::search::Indexes;
pub use self::session::{Authenticate, Identity, Next, Response, Security, ServerState, Session};

/// The attribute in which an import notes the base of its file.
const BASE: &str = "ldap-base";

/// The base that an import of LDIF has noted at `context`.
pub fn imported_base(context: &name_model::Record) -> Option<Dn> {
    context.attribute(BASE)?.text()?.parse().ok()
}
