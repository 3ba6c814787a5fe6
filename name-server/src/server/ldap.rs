//! The LDAP gateway's connections: TLS, binds, and one operation after another.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::BytesMut;
use naming_core::service::Credential;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::accept::accept;
use super::calls::Core;
use super::desk::directory;
use super::{StopError, locked};
use crate::ldap::protocol::{
    self, CHANGE_PASSWORD, Code, Operation, Outcome, Request, START_TLS, WHO_AM_I, Writer,
};
use crate::ldap::search::{Reading, Search, Unindexed};
use crate::{Tls, Token};

const MAX_CONNECTIONS: usize = 512;
const MAX_IDLE: Duration = Duration::from_mins(15);

/// For a handshake, and for a client to take a part of a response.
const PATIENCE: Duration = Duration::from_mins(1);

/// A message of LDAP starts with 0x30.
const TLS_HANDSHAKE: u8 = 0x16;

struct Gateway {
    core: Arc<Core>,
    tls: Option<Tls>,
    unindexed: Mutex<Unindexed>,
}

struct Session {
    gateway: Arc<Gateway>,
    is_local: bool,
    is_encrypted: bool,
    /// With the token's id. It is checked anew for each operation.
    bound: Option<(Credential, String)>,
    out: Writer,
}

#[derive(PartialEq, Eq)]
enum End {
    Closed,
    StartTls,
}

pub(super) async fn serve(
    listener: TcpListener,
    core: Arc<Core>,
    tls: Option<Tls>,
) -> Result<(), StopError> {
    let gateway = Arc::new(Gateway { core, tls, unindexed: Mutex::default() });
    let session = |socket, peer: std::net::SocketAddr| {
        let (gateway, is_local) = (Arc::clone(&gateway), peer.ip().to_canonical().is_loopback());
        Session { gateway, is_local, is_encrypted: false, bound: None, out: Writer::default() }
            .run(socket)
    };
    accept(listener, MAX_CONNECTIONS, session).await
}

impl Session {
    async fn run(mut self, mut socket: TcpStream) -> io::Result<()> {
        let mut first = [0];
        timeout(MAX_IDLE, socket.peek(&mut first)).await??;
        if (first == [TLS_HANDSHAKE] || self.converse(&mut socket).await? == End::StartTls)
            && let Some(tls) = &self.gateway.tls
        {
            let mut stream = timeout(PATIENCE, tls.accept_anyone(socket)).await??;
            self.is_encrypted = true;
            self.converse(&mut stream).await?;
            timeout(PATIENCE, stream.shutdown()).await??;
        }
        Ok(())
    }

    /// What it has read ahead is dropped when TLS starts, and so is never taken as protected.
    async fn converse(
        &mut self,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    ) -> io::Result<End> {
        let mut input = BytesMut::new();
        loop {
            let message = match protocol::message_size(&input) {
                Ok(Some(size)) if size <= input.len() => input.split_to(size),
                Ok(_) => {
                    input.reserve(1024);
                    match timeout(MAX_IDLE, stream.read_buf(&mut input)).await?? {
                        0 => return Ok(End::Closed),
                        _ => continue,
                    }
                }
                Err(_) => break,
            };
            let Ok(request) = Request::parse(&message) else { break };
            let outcome = match &request.operation {
                Operation::Unbind => return Ok(End::Closed),
                // The operation that it means has ended.
                Operation::Abandon => continue,
                _ if request.needs_unknown_control => Code::UnavailableCriticalExtension.into(),
                &Operation::Bind { version, name, password } => {
                    self.bind(version, name, password).await
                }
                Operation::Search(search) => self.search(&request, search, stream).await?,
                &Operation::Compare { dn, description, value } => {
                    let (Ok(outcome) | Err(outcome)) =
                        self.read(|it, _| it.compare(dn, description, value)).await;
                    outcome
                }
                Operation::Write | Operation::Extended(CHANGE_PASSWORD) => Code::UnwillingToPerform
                    .because("this gateway only reads; change names with `rota name`"),
                Operation::Extended(name) => self.extended(name),
            };
            request.write_outcome(&mut self.out, &outcome);
            self.flush(stream).await?;
            if matches!(request.operation, Operation::Extended(START_TLS))
                && outcome.code == Code::Success
            {
                return Ok(End::StartTls);
            }
        }
        protocol::write_disconnection(&mut self.out);
        self.flush(stream).await.map(|()| End::Closed)
    }

    async fn bind(&mut self, version: u32, name: &[u8], password: Option<&[u8]>) -> Outcome {
        self.bound = None;
        let core = &self.gateway.core;
        let token = match password {
            _ if version != 3 => return Code::ProtocolError.because("only version 3 is spoken"),
            None => return Code::AuthMethodNotSupported.because("only a simple bind is taken"),
            Some([]) if name.is_empty() => return Code::Success.into(),
            // A program that checks passwords by binding would take it for a success.
            Some([]) => {
                return Code::UnwillingToPerform
                    .because("a bind with a name needs a token for its password");
            }
            Some(_) if !self.is_local && !self.is_encrypted => {
                return Code::ConfidentialityRequired.because("beyond loopback, a token needs TLS");
            }
            Some(_) if core.setup.tokens.is_none() => {
                return Code::InvalidCredentials
                    .because("this server has no key for tokens; bind anonymously");
            }
            Some(password) => str::from_utf8(password).ok().and_then(|it| it.parse::<Token>().ok()),
        };
        self.bound = token.map(|token| (token.credential().clone(), token.id().to_string()));
        let admit = |reading: &mut Reading<'_>, _: &mut Writer| {
            // A program that checks passwords by binding would let any token's holder in as that user.
            if reading.shows(name) {
                return Err(Code::InvalidCredentials
                    .because("a token is no entry's password; bind with a DN such as cn=anyone"));
            }
            reading.grant.map(drop).ok_or_else(not_admitted)
        };
        match self.read(admit).await {
            Ok(()) => Code::Success.into(),
            Err(refusal) => {
                self.bound = None;
                refusal
            }
        }
    }

    fn extended(&self, name: &str) -> Outcome {
        match name {
            WHO_AM_I => Outcome::from(Code::Success).with_value(
                self.bound.as_ref().map(|(_, id)| format!("u:{id}")).unwrap_or_default().into(),
            ),
            START_TLS if self.is_encrypted => {
                Code::OperationsError.because("TLS has started already")
            }
            START_TLS if self.gateway.tls.is_some() => Code::Success.into(),
            START_TLS => Code::Unavailable.because("this server has no certificate"),
            _ => Code::ProtocolError.because("this extended operation is not known"),
        }
    }

    async fn search(
        &mut self,
        request: &Request<'_>,
        search: &protocol::Search<'_>,
        stream: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<Outcome> {
        let mut search = match Search::new(request.id, search, request.page) {
            Ok(search) => search,
            Err(outcome) => return Ok(outcome),
        };
        loop {
            if let Err(outcome) = self.read(|reading, out| search.advance(reading, out)).await {
                return Ok(outcome);
            }
            self.flush(stream).await?;
            tokio::task::yield_now().await;
        }
    }

    async fn read<T>(
        &mut self,
        work: impl FnOnce(&mut Reading<'_>, &mut Writer) -> Result<T, Outcome>,
    ) -> Result<T, Outcome> {
        let Gateway { core, unindexed, .. } = &*self.gateway;
        let grant = match &self.bound {
            Some((credential, _)) => {
                Some(core.admit(credential).await.map_err(|_| not_admitted())?)
            }
            None => None,
        };
        let (config, hosted) = (&core.setup.config, core.host.lock().await);
        if !core.is_recent(&hosted) {
            return Err(Code::Unavailable.because("this server is out of touch with its group"));
        }
        let (directory, unindexed) = (directory(&hosted, &config.zone), &mut locked(unindexed));
        work(
            &mut Reading { directory, indexes: &config.indexes, unindexed, grant: grant.as_ref() },
            &mut self.out,
        )
    }

    async fn flush(&mut self, stream: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        timeout(PATIENCE, async { stream.write_all(&self.out.0).await.and(stream.flush().await) })
            .await??;
        self.out.0.clear();
        self.out.0.shrink_to(64 << 10);
        Ok(())
    }
}

fn not_admitted() -> Outcome {
    Code::InvalidCredentials
        .because("the password must be a token of this service that is neither expired nor revoked")
}
