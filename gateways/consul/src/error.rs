//! Why a request is refused.

use http::StatusCode;
use naming_core::{Name, NameError};

/// Why a request is refused. It displays as the body of the response.
///
/// Clients recognise some errors by their status and first words, so those are Consul's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a field has a value that is not valid.
    #[error("invalid {what}: {reason}")]
    Invalid {
        /// The parameter or field.
        what: String,
        /// What is wrong with it.
        reason: String,
    },
    /// This parameter, field or use of one is not served.
    #[error("{0} is not served")]
    NotServed(String),
    /// This path is not served.
    #[error("the path {0} is not served")]
    UnknownPath(String),
    /// The path takes only these methods.
    #[error("this path takes only {0}")]
    Method(&'static str),
    /// The body is over [`MAX_BODY_BYTES`](crate::MAX_BODY_BYTES).
    #[error("the body is too large: the limit is {} bytes", crate::MAX_BODY_BYTES)]
    TooLarge,
    /// The request may come from a web page, as this header shows.
    #[error("refused for the header {0}, since a web page could have sent this request")]
    FromBrowser(&'static str),
    /// The caller lacks a right at this name.
    #[error("Permission denied: the token lacks a right at `{0}`")]
    Denied(Name),
    /// The entry with this name was not made through this API, and is in the way.
    #[error("`{0}` is bound to something else")]
    InTheWay(Name),
    /// The instance with this name is kept by a client of the native protocol.
    #[error("`{0}` was bound through the native protocol; `rota name unbind` removes it")]
    NotOurs(Name),
    /// This member's settings name other contexts than the zone has recorded.
    #[error(
        "this group has its services in `{services}` and its keys in `{keys}`. Set http-services and \
         http-keys to those; or set every member to the new ones, and unbind `{record}`"
    )]
    OtherContexts {
        /// The zone's context of services.
        services: Name,
        /// The zone's context of keys.
        keys: Name,
        /// The entry that records them.
        record: Name,
    },
    /// The answer would take too much memory.
    #[error("the answer would take over {0} MiB; ask for one service at a time")]
    AnswerTooLarge(usize),
    /// Several instances have this service or check id.
    #[error("the id {0:?} fits both `{1}` and `{2}`; give each instance ids of its own")]
    Ambiguous(String, Name, Name),
    /// The registration has no id, and would replace that of another host.
    #[error("another host has registered `{0}`; give each instance an ID of its own")]
    NeedsId(Name),
    /// The request needs a single writer.
    #[error("a symmetric group refuses {0}, since no member knows that it has every write")]
    Symmetric(&'static str),
    /// The operator has allowed no network for HTTP and TCP checks.
    #[error("HTTP and TCP checks are off until the servers have the setting http-check-networks")]
    ChecksAreOff,
    /// A check may not dial this host.
    #[error("a check may not dial {0}, which is not in the setting http-check-networks")]
    NotDialled(String),
    /// There is no such session to renew.
    #[error("Session id '{0}' not found")]
    SessionNotFound(String),
    /// There is no such session to take a lock with.
    #[error("invalid session {0:?}")]
    InvalidSession(String),
    /// A session's TTL is out of range.
    #[error("Invalid Session TTL {0:?}: it must be from 10s to 24h")]
    SessionTtl(String),
    /// There is no TTL check with this id.
    #[error("CheckID {0:?} does not have associated TTL")]
    NoTtl(String),
    /// The request names a datacenter other than ours.
    #[error("No path to datacenter {0:?}: this group is {dc}", dc = crate::DATACENTER)]
    Datacenter(String),
    /// The namespace refuses the name or the update.
    #[error(transparent)]
    Refused(#[from] naming_core::Error),
}

impl Error {
    /// The status of the response.
    pub fn status(&self) -> StatusCode {
        match self {
            Self::UnknownPath(path) if path.starts_with("/v1/") => StatusCode::NOT_IMPLEMENTED,
            Self::UnknownPath(_) | Self::SessionNotFound(_) => StatusCode::NOT_FOUND,
            Self::Method(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::FromBrowser(_) | Self::Denied(_) => StatusCode::FORBIDDEN,
            Self::InTheWay(_)
            | Self::NotOurs(_)
            | Self::OtherContexts { .. }
            | Self::Ambiguous(..)
            | Self::NeedsId(_) => StatusCode::CONFLICT,
            Self::InvalidSession(_)
            | Self::SessionTtl(_)
            | Self::NoTtl(_)
            | Self::Datacenter(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Refused(naming_core::Error::ZoneFull { .. }) => StatusCode::INSUFFICIENT_STORAGE,
            _ => StatusCode::BAD_REQUEST,
        }
    }

    pub(crate) fn invalid(what: &str, reason: impl std::fmt::Display) -> Self {
        Self::Invalid { what: what.into(), reason: reason.to_string() }
    }
}

impl From<NameError> for Error {
    fn from(error: NameError) -> Self {
        Self::invalid("name", error)
    }
}
