//! The state of one connection, and the response to each of its requests.

use std::{fmt, mem};

use name_model::AnyDirectory;
use naming_core::Name;

use crate::protocol::{
    self, CHANGE_PASSWORD, Code, Operation, Outcome, Request, START_TLS, WHO_AM_I, Writer,
};
use crate::search::{Indexes, ReadView, Search};

/// The LDAP state of one connection. It answers one request at a time.
pub struct Session {
    security: Security,
    /// The token of the last bind, with its id. It is checked again for each operation.
    bound: Option<(Vec<u8>, String)>,
}

/// What protects a connection. A token is accepted only on one that is local or encrypted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Security {
    /// The client is on loopback.
    pub is_local: bool,
    /// The connection uses TLS.
    pub is_encrypted: bool,
    /// The server has a certificate, so it can grant `StartTLS`.
    pub offers_tls: bool,
}

/// Checks the token that a client gives as the password of a simple bind.
pub trait Authenticate {
    /// The holder of `token`. `None` if it is not valid, has expired or is revoked.
    fn authenticate(&self, token: &[u8]) -> Option<Identity>;
}

/// The holder of a valid token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// The answer to the "Who am I?" operation, without its prefix `u:`.
    pub id: String,
    /// The subtree in which it may read every attribute. Elsewhere it sees what is public.
    pub readable: Option<Name>,
}

/// The server's state, which is borrowed to write one part of a response.
pub struct ServerState<'a> {
    /// `None` while the server's copy is out of date. Reads then fail as `unavailable`.
    pub directory: Option<&'a AnyDirectory<'a>>,
    /// The indexes of that directory.
    pub indexes: &'a mut Indexes,
    /// `None` if the server takes no tokens.
    pub tokens: Option<&'a dyn Authenticate>,
}

/// The response to one request. A search is written in parts of about a millisecond, and the
/// directory may change between them.
#[must_use]
pub struct Response<'a> {
    session: &'a mut Session,
    /// `None` if the message is malformed.
    request: Option<Request<'a>>,
    search: Option<Result<Search<'a>, Outcome>>,
}

/// What the caller does once it has sent a part of a response.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Next {
    /// More of the response follows, so call [`Response::write_part`] again.
    Part,
    /// The response is complete. Read the next request.
    Request,
    /// Drop any bytes that were read ahead, do the TLS handshake, and call [`Session::tls_started`].
    StartTls,
    /// Close the connection.
    Close,
}

impl Session {
    /// An anonymous session.
    pub fn new(security: Security) -> Self {
        Self { security, bound: None }
    }

    /// Notes that the connection is now encrypted.
    pub fn tls_started(&mut self) {
        self.security.is_encrypted = true;
    }

    /// Parses `message`, which has [`message_size`](crate::message_size) bytes. This does not read
    /// the directory, so call it before taking any lock.
    pub fn respond<'a>(&'a mut self, message: &'a [u8]) -> Response<'a> {
        let request = Request::parse(message).ok();
        let search = request.as_ref().and_then(|request| match &request.operation {
            Operation::Search(search) => {
                Some(Search::new(request.id, search.clone(), request.page))
            }
            _ => None,
        });
        Response { session: self, request, search }
    }

    fn bind(
        &mut self,
        source: ServerState<'_>,
        version: u32,
        name: &[u8],
        password: Option<&[u8]>,
    ) -> Outcome {
        self.bound = None;
        let (token, tokens) = match (password, source.tokens) {
            _ if version != 3 => return Code::ProtocolError.because("only version 3 is spoken"),
            (None, _) => {
                return Code::AuthMethodNotSupported.because("only a simple bind is taken");
            }
            (Some([]), _) if name.is_empty() => return Code::Success.into(),
            // A program that checks passwords by binding would take the success of a bind without a
            // password for a login.
            (Some([]), _) => {
                return Code::UnwillingToPerform
                    .because("a bind with a name needs a token for its password");
            }
            _ if !self.security.is_local && !self.security.is_encrypted => {
                return Code::ConfidentialityRequired.because("beyond loopback, a token needs TLS");
            }
            (_, None) => {
                return Code::InvalidCredentials
                    .because("this server has no key for tokens; bind anonymously");
            }
            (Some(token), Some(tokens)) => (token, tokens),
        };
        let identity = self.read(source, |view| {
            // A program that checks passwords by binding would let any token's holder in as that user.
            if view.shows(name) {
                return Err(Code::InvalidCredentials
                    .because("a token is no entry's password; bind with a DN such as cn=anyone"));
            }
            tokens.authenticate(token).ok_or_else(invalid_token)
        });
        match identity {
            Ok(identity) => {
                self.bound = Some((token.into(), identity.id));
                Code::Success.into()
            }
            Err(refusal) => refusal,
        }
    }

    fn extended(&self, name: &str) -> Outcome {
        match name {
            WHO_AM_I => Outcome::from(Code::Success).with_value(
                self.bound.as_ref().map(|(_, id)| format!("u:{id}")).unwrap_or_default().into(),
            ),
            START_TLS if self.security.is_encrypted => {
                Code::OperationsError.because("TLS has started already")
            }
            START_TLS if self.security.offers_tls => Code::Success.into(),
            START_TLS => Code::Unavailable.because("this server has no certificate"),
            _ => Code::ProtocolError.because("this extended operation is not known"),
        }
    }

    /// Runs `work` with the rights that the session's token has now.
    fn read<T>(
        &self,
        ServerState { directory, indexes, tokens }: ServerState<'_>,
        work: impl FnOnce(&mut ReadView<'_>) -> Result<T, Outcome>,
    ) -> Result<T, Outcome> {
        let readable = match &self.bound {
            Some((token, _)) => {
                tokens.and_then(|it| it.authenticate(token)).ok_or_else(invalid_token)?.readable
            }
            None => None,
        };
        let directory = directory.ok_or_else(|| {
            Code::Unavailable.because("this server is out of touch with its group")
        })?;
        work(&mut ReadView {
            directory,
            indexes,
            readable: readable.as_ref(),
            offers_tls: self.security.offers_tls,
        })
    }
}

impl Response<'_> {
    /// Appends the next part of the response to `output`.
    pub fn write_part(&mut self, source: ServerState<'_>, output: &mut Vec<u8>) -> Next {
        let mut writer = Writer(mem::take(output));
        let next = self.write(source, &mut writer);
        *output = writer.0;
        next
    }

    fn write(&mut self, source: ServerState<'_>, out: &mut Writer) -> Next {
        let Self { session, request: Some(request), search } = self else {
            protocol::write_disconnection(out);
            return Next::Close;
        };
        let outcome = match (&request.operation, search) {
            (Operation::Unbind, _) => return Next::Close,
            // Requests are answered one at a time, so the operation to abandon has already ended.
            (Operation::Abandon, _) => return Next::Request,
            _ if request.has_unknown_critical_control => Code::UnavailableCriticalExtension.into(),
            (_, Some(Ok(search))) => match session.read(source, |it| search.advance(it, out)) {
                Ok(()) => return Next::Part,
                Err(outcome) => outcome,
            },
            (_, Some(Err(outcome))) => outcome.clone(),
            (&Operation::Bind { version, name, password }, _) => {
                session.bind(source, version, name, password)
            }
            (&Operation::Compare { dn, description, value }, _) => {
                let (Ok(outcome) | Err(outcome)) =
                    session.read(source, |it| it.compare(dn, description, value));
                outcome
            }
            (&Operation::Extended(name), _) if name != CHANGE_PASSWORD => session.extended(name),
            _ => Code::UnwillingToPerform
                .because("this gateway only reads; change names with `rota name`"),
        };
        request.write_outcome(out, &outcome);
        match request.operation {
            Operation::Extended(START_TLS) if outcome.code == Code::Success => Next::StartTls,
            _ => Next::Request,
        }
    }
}

/// Omits the token, which is a secret.
impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("security", &self.security).finish_non_exhaustive()
    }
}

impl fmt::Debug for ServerState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerState").field("indexes", &self.indexes).finish_non_exhaustive()
    }
}

impl fmt::Debug for Response<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").field("session", &self.session).finish_non_exhaustive()
    }
}

fn invalid_token() -> Outcome {
    Code::InvalidCredentials
        .because("the password must be a token of this service that is neither expired nor revoked")
}
