//! The LDAP gateway's connections.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::BytesMut;
use gateway_ldap::{
    Authenticate, Identity, Indexes, Next, Response, Security, ServerState, Session, message_size,
};
use name_client::Token;
use naming_core::Rights;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::TLS_HANDSHAKE;
use crate::consensus::{HostState, Member};
use crate::error::StopError;
use crate::tasks::locked;
use protocol_net::{Activity, accept};

const MAX_CONNECTIONS: usize = 512;
const MAX_IDLE: Duration = Duration::from_mins(15);

/// For a handshake, and for a client to take a part of a response.
const TIMEOUT: Duration = Duration::from_mins(1);

struct Gateway {
    member: Arc<Member>,
    indexes: Mutex<Indexes>,
}

/// Checks tokens against the member's key and its copy of the revocations.
struct TokenCheck<'a>(&'a Member, &'a HostState);

pub(super) async fn serve(listener: TcpListener, member: Arc<Member>) -> Result<(), StopError> {
    let indexes = Mutex::new(Indexes::new(member.setup.config.indexes.clone()));
    let gateway = Arc::new(Gateway { member, indexes });
    accept(listener, MAX_CONNECTIONS, |socket, peer, activity| {
        Arc::clone(&gateway).run(socket, peer, activity)
    })
    .await
}

impl Gateway {
    async fn run(
        self: Arc<Self>,
        mut socket: TcpStream,
        peer: SocketAddr,
        activity: Activity,
    ) -> io::Result<()> {
        let tls = self.member.setup.config.tls.as_ref();
        let mut session = Session::new(Security {
            is_local: peer.ip().to_canonical().is_loopback(),
            is_encrypted: false,
            offers_tls: tls.is_some(),
        });
        let mut first = [0];
        timeout(MAX_IDLE, socket.peek(&mut first)).await??;
        if (first == [TLS_HANDSHAKE]
            || self.converse(&mut session, &mut socket, &activity).await? == Next::StartTls)
            && let Some(tls) = tls
        {
            let mut stream = timeout(TIMEOUT, tls.accept_without_client_auth(socket)).await??;
            session.tls_started();
            let _ = self.converse(&mut session, &mut stream, &activity).await?;
            timeout(TIMEOUT, stream.shutdown()).await??;
        }
        Ok(())
    }

    /// Answers requests until the connection is to close or to start TLS. Bytes that were read
    /// ahead are dropped then, so they are never taken as protected.
    async fn converse(
        &self,
        session: &mut Session,
        stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
        activity: &Activity,
    ) -> io::Result<Next> {
        let (mut input, mut output) = (BytesMut::new(), Vec::new());
        loop {
            let Some(size) = message_size(&input).filter(|&size| size <= input.len()) else {
                input.reserve(1024);
                match timeout(MAX_IDLE, stream.read_buf(&mut input)).await?? {
                    0 => return Ok(Next::Close),
                    _ => continue,
                }
            };
            activity.set_busy();
            let message = input.split_to(size);
            let mut response = session.respond(&message);
            loop {
                let next = self.write_part(&mut response, &mut output).await;
                let send = async { stream.write_all(&output).await.and(stream.flush().await) };
                timeout(TIMEOUT, send).await??;
                output.clear();
                output.shrink_to(64 << 10);
                match next {
                    Next::Part => tokio::task::yield_now().await,
                    Next::Request => break,
                    Next::StartTls | Next::Close => return Ok(next),
                }
            }
            activity.set_idle();
        }
    }

    async fn write_part(&self, response: &mut Response<'_>, output: &mut Vec<u8>) -> Next {
        let (member, node) = (&*self.member, self.member.host.lock().await);
        let check = TokenCheck(member, &node);
        let source = ServerState {
            directory: member.is_recent(&node).then_some(member.directory(&node)),
            indexes: &mut locked(&self.indexes),
            tokens: member.setup.tokens.is_some().then_some(&check),
        };
        response.write_part(source, output)
    }
}

impl Authenticate for TokenCheck<'_> {
    fn authenticate(&self, token: &[u8]) -> Option<Identity> {
        let credential = Token::decode(str::from_utf8(token).ok()?).ok()?;
        let (grant, revoked_by) = self.0.admit(self.1, &credential).ok()?;
        let readable = grant.rights().contains(Rights::READ).then(|| grant.subtree().clone());
        Some(Identity { id: revoked_by.last()?.label()?.into(), readable })
    }
}
