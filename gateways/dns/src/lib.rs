#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod address;
mod answer;
mod check;
mod data;
mod file;
mod label;
mod lexer;
mod message;
mod name;
mod notify;
mod record;
mod snapshot;
mod time;
mod tsig;
mod zone;

pub use name_model;

pub use self::file::{ReadError, read};
pub use self::message::{Query, Transport};
pub use self::name::{Domain, ParseDomainError};
pub use self::notify::{Notifier, NotifyError};
pub use self::snapshot::Snapshot;
pub use self::tsig::{Keys, ParseKeysError};
pub use self::zone::{Links, Zones};

/// The attribute with the TTL of an entry and of those below it.
const TTL: &str = "dns-ttl";

/// The attribute in which an import notes the domain of its file.
const ORIGIN: &str = "dns-origin";

/// What is wrong with a part of a record. The caller adds the file and the line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct SyntaxError(std::borrow::Cow<'static, str>);

impl SyntaxError {
    fn new(reason: impl Into<std::borrow::Cow<'static, str>>) -> Self {
        Self(reason.into())
    }
}

/// The domain that an import of a zone file has noted at `context`.
pub fn imported_origin(context: &name_model::Record) -> Option<Domain> {
    context.attribute(ORIGIN)?.text()?.parse().ok()
}
