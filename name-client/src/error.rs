//! Why a client's request failed.

use std::fmt;
use std::iter::successors;
use std::ops::Deref;
use std::sync::Arc;

use naming_core::service::{self, Rejection};
use naming_core::{FilterError, Name, NameError};
use protocol_net::endpoint::CallError;
use serde::{Deserialize, Serialize};

use crate::ServerAddress;

/// Why a request of a [`Client`](crate::Client) failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name or a filter is not valid, or the server that holds the name refused the request. No
    /// other variant means "not found".
    #[error(transparent)]
    Refused(#[from] naming_core::Error),
    /// No server could answer in time, and nothing was changed. The field lists the servers that
    /// could not be reached, each with the cause.
    #[error("no server could answer, and nothing was changed{}", describe_causes(.0))]
    Unavailable(Vec<(ServerAddress, Cause)>),
    /// A change was sent and never acknowledged. It may or may not have been applied, but not
    /// twice.
    #[error("the change was not confirmed, and may or may not have been made")]
    OutcomeUnknown,
    /// The server requires a token, and the client has none that it accepts.
    #[error("the token is missing, expired, revoked, or not of this service")]
    Unauthenticated,
    /// Any other failure of the name service, such as a broken delegation.
    #[error(transparent)]
    Service(service::Error),
    /// The request exceeds a limit, and was not sent.
    #[error(transparent)]
    Rejected(#[from] Rejection),
    /// The members of a group could not be changed.
    #[error(transparent)]
    Membership(#[from] MembershipError),
    /// The encoded import exceeds the server's limit.
    #[error("the import takes {size} bytes, and the server's limit is {limit}")]
    ImportTooLarge {
        /// The size of the import, in bytes.
        size: usize,
        /// The server's setting `max-import`, or less if its memory is small.
        limit: usize,
    },
    /// The server dropped an import to make room for others. Nothing was changed.
    #[error("the server has too many imports under way; try again")]
    TooManyImports,
    /// The domain or base DN is published for another context.
    #[error("{0} is published for `{1}` already")]
    Published(String, Name),
    /// The domain or base DN is not published for this context.
    #[error("{0} is not published for `{1}`")]
    NotPublished(String, Name),
    /// This member of a symmetric group has not heard from all the others in time, so it may
    /// lack what they have acknowledged.
    #[error("{0} is out of touch with a member of its group, and may lack its writes")]
    OutOfTouch(ServerAddress),
    /// The revocations could not be copied to a delegated zone, so revoked tokens could work there.
    #[error("the revocations could not be copied to the servers of `{0}`")]
    RevocationsNotCopied(Name, #[source] Box<Error>),
    /// The client could not be made, as when its settings list no server.
    #[error("cannot start the client")]
    Start(#[source] Cause),
}

/// The source of an [`Error`], shared so that the error can be cloned. It dereferences to the
/// error itself, and displays that and its sources in one line. Causes that display alike are equal.
#[derive(Debug, Clone)]
pub struct Cause(Arc<dyn std::error::Error + Send + Sync>);

/// Why a member was not added or removed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
#[serde(rename_all = "snake_case")]
pub enum MembershipError {
    /// The group is symmetric, so its members cannot change.
    #[error("the members of a symmetric group are fixed")]
    Fixed,
    /// The leader's settings list no group. If it lost its data, it would start a second group.
    #[error("first start {0} again, with a group that lists it and the new members")]
    Alone(ServerAddress),
    /// The new member does not answer the leader. The text gives the reason.
    #[error("the primary cannot reach {0}: {1}")]
    Unreachable(ServerAddress, String),
    /// The new member was not started to join this group.
    #[error(
        "{0} must be started on an empty data directory, with this group's zone and mode, and with a group that lists the members and itself"
    )]
    NotWaiting(ServerAddress),
    /// The new member has been in another group.
    #[error("{0} has been in another group; start it with an empty data directory")]
    HasData(ServerAddress),
    /// The new member is still catching up. It has no vote yet.
    #[error("{0} is still catching up; add it again to give it a vote")]
    CatchingUp(ServerAddress),
    /// No member has this address.
    #[error("{0} is not a member")]
    NotAMember(ServerAddress),
    /// The remaining members would have no quorum: fewer than a majority of them are running.
    #[error("without {0}, no majority of the members would be running")]
    NoMajority(ServerAddress),
    /// Another change of membership is under way.
    #[error("another change of the members is under way")]
    Busy,
    /// The new member may not hold as many bytes as the zone takes.
    #[error("the zone takes {1} bytes, which is more than the max-zone of {0}")]
    TooSmall(ServerAddress, usize),
}

impl Error {
    /// Whether the name is not bound.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused(naming_core::Error::NotFound { .. }))
    }

    pub(crate) fn start(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Start(Cause::new(cause))
    }

    /// Converts the failure of a call that cannot have changed anything: it only reads, or was not
    /// sent.
    pub(crate) fn from_call_error(server: &ServerAddress, error: &CallError) -> Self {
        match error {
            CallError::TooLarge => Self::Service(service::Error::TooLarge),
            CallError::Unreachable(failure) => {
                Self::Unavailable(vec![(server.clone(), Cause::new(failure.clone()))])
            }
            _ => Self::Unavailable(vec![(server.clone(), Cause::new(error.clone()))]),
        }
    }
}

impl From<service::Error> for Error {
    fn from(error: service::Error) -> Self {
        match error {
            service::Error::Refused(error) => Self::Refused(error),
            service::Error::Unavailable => Self::Unavailable(Vec::new()),
            service::Error::OutcomeUnknown => Self::OutcomeUnknown,
            service::Error::Unauthenticated => Self::Unauthenticated,
            error => Self::Service(error),
        }
    }
}

impl From<NameError> for Error {
    fn from(error: NameError) -> Self {
        Self::Refused(error.into())
    }
}

impl From<FilterError> for Error {
    fn from(error: FilterError) -> Self {
        Self::Refused(error.into())
    }
}

impl Cause {
    pub(crate) fn new(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self(error.into().into())
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        successors(self.0.source(), |&error| error.source()).try_for_each(|it| write!(f, ": {it}"))
    }
}

impl Deref for Cause {
    type Target = dyn std::error::Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Cause {}

fn describe_causes(causes: &[(ServerAddress, Cause)]) -> String {
    if causes.is_empty() {
        return "; a group may have no primary, or not yet have formed, and its status and logs say why".into();
    }
    let causes = causes.iter().map(|(server, reason)| format!("; {server}: {reason}"));
    causes.collect::<Vec<_>>().concat()
}
