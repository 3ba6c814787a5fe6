//! Why a request has no answer.

use hyper::StatusCode;
use naming_core::service;

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Refused(#[from] gateway_consul::Error),
    /// The leader's refusal of a write that this member has relayed.
    #[error("{1}")]
    Relayed(StatusCode, String),
    // Clients recognise the first words of this one and the next.
    #[error("ACL not found: the token is missing, expired, revoked, or not of this service")]
    Unauthenticated,
    #[error(
        "No cluster leader: this member is out of touch with its group, and nothing was changed"
    )]
    NoLeader,
    #[error("the change was not confirmed, and may or may not have been made")]
    OutcomeUnknown,
    #[error("other writes kept changing the same names, and nothing was changed; try again")]
    Contended,
    #[error("the server holds too many large requests or responses; try again")]
    Busy,
    #[error("the body did not arrive whole and in time")]
    BrokenBody,
    #[error("the primary lacks the setting token-key, and so cannot check this request's rights")]
    NoTokenKey,
    #[error("beyond loopback this port takes only HTTPS")]
    NeedsTls,
    #[error(transparent)]
    Service(service::Error),
}

impl Failure {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Refused(error) => error.status(),
            Self::Relayed(status, _) => *status,
            Self::Unauthenticated => StatusCode::FORBIDDEN,
            Self::NoLeader | Self::OutcomeUnknown | Self::Contended | Self::NoTokenKey => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::BrokenBody | Self::NeedsTls | Self::Service(_) => StatusCode::BAD_REQUEST,
        }
    }
}

impl From<service::Error> for Failure {
    fn from(error: service::Error) -> Self {
        match error {
            service::Error::Refused(error) => Self::Refused(error.into()),
            service::Error::Unauthenticated => Self::Unauthenticated,
            service::Error::Unavailable => Self::NoLeader,
            service::Error::OutcomeUnknown => Self::OutcomeUnknown,
            error => Self::Service(error),
        }
    }
}
