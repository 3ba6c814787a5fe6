//! Names as an LDAP directory: LDIF in and out, and what the gateway serves.
//!
//! ```
//! use name_server::{Taken, ldap};
//!
//! let file = "dn: uid=amy,ou=people,dc=example,dc=org\nobjectClass: account\nuid: amy\n";
//! let import = ldap::read(file.as_bytes(), "/staff", None, Taken::Fail)?;
//! assert_eq!(import.notes, ["the base is dc=example,dc=org"]);
//! # Ok::<(), ldap::ReadError>(())
//! ```
//!
//! With `/staff` published as `dc=example,dc=org`, `/staff/ou=people/Amy Wong` is
//! `cn=Amy Wong,ou=people,dc=example,dc=org`: a label that is written as an RDN is that RDN, and any
//! other is a `cn`.

mod attribute;
mod ber;
mod dn;
mod entry;
mod filter;
mod ldif;
pub(crate) mod protocol;
mod public;
pub(crate) mod search;
pub(crate) mod tree;

pub use self::dn::{Dn, ParseDnError};
pub use self::ldif::{ReadError, read, write};
pub use self::public::Exposure;

/// The attribute in which an import notes the base of its file.
const BASE: &str = "ldap-base";

/// The base that an import of LDIF has noted at `context`.
pub fn imported_base(context: &crate::Record) -> Option<Dn> {
    context.attribute(BASE)?.text()?.parse().ok()
}
