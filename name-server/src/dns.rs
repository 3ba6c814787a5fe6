//! Names as DNS zones: zone files in and out, and what the gateway serves.
//!
//! ```
//! use name_server::{Taken, dns};
//!
//! let file = "$TTL 1h\nwww A 192.0.2.1\n@ MX 10 www\n";
//! let origin = "example.org".parse()?;
//! let import = dns::read(file.as_bytes(), "example.zone", "/prod", Some(&origin), Taken::Fail)?;
//! assert_eq!(import.entries, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! With `/prod` published as `example.org`, `/prod/db/primary` is `primary.db.example.org`.
//!
//! | An entry has | DNS shows |
//! | --- | --- |
//! | an IP address | A or AAAA |
//! | an address with a port | also SRV, at the name and at `_primary._tcp.db.example.org` |
//! | an alias or a reference | CNAME |
//! | a delegation | NS, with glue |
//! | the attribute `dns` | each value as a record: `[TTL] TYPE DATA` |
//! | the attribute `dns-ttl` | that TTL in place of 30 s, here and below |

mod answer;
mod data;
mod endpoint;
mod file;
mod label;
pub(crate) mod message;
mod name;
mod record;
mod snapshot;
mod time;
mod token;
pub(crate) mod zone;

pub use self::file::{ReadError, read};
pub use self::name::{Domain, ParseDomainError};
pub use self::snapshot::Snapshot;

/// The attribute with the TTL of an entry and of those below it.
const TTL: &str = "dns-ttl";

/// The attribute in which an import notes the domain of its file.
const ORIGIN: &str = "dns-origin";

/// What is wrong with a part of a record. Whoever reports it says where.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Flaw(std::borrow::Cow<'static, str>);

impl Flaw {
    fn new(reason: impl Into<std::borrow::Cow<'static, str>>) -> Self {
        Self(reason.into())
    }
}

/// The domain that an import of a zone file has noted at `context`.
pub fn imported_origin(context: &crate::Record) -> Option<Domain> {
    context.attribute(ORIGIN)?.text()?.parse().ok()
}
