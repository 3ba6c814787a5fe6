//! An endpoint's frame headers, and what it says and checks in a handshake.

use std::time::Duration;

use protocol_core::NodeId;
use serde::{Deserialize, Serialize};

use super::{Options, Peer};
use crate::transport::{self, Handshake, Header, Rejection, Socket};
use crate::{ConnectionError, ServerAddress};

pub(super) const MAX_FRAME: usize = 4 << 20;
pub(super) const TICK: Duration = Duration::from_secs(1);

pub(super) type Connection = transport::Connection<Frame>;

/// The last three have a body in postcard. A call and its reply have the same number.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Frame {
    Hello { protocol: String, from: Dialer },
    Welcome,
    Refusal(String),
    Heartbeat,
    Message,
    Call(u64),
    Reply(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Dialer {
    Server(ServerAddress),
    Guest(NodeId),
}

impl Header for Frame {
    const VERSION: Option<u8> = None;
    const MAX_HANDSHAKE_FRAME: usize = 1024;
    const TICKS_PER_HEARTBEAT: u32 = 2;

    fn refusal(reason: String) -> Self {
        Self::Refusal(reason)
    }

    fn as_refusal(&self) -> Option<&str> {
        if let Self::Refusal(reason) = self { Some(reason) } else { None }
    }
}

pub(super) async fn dial(
    address: &ServerAddress,
    protocol: &str,
    options: &Options,
) -> Result<Connection, ConnectionError> {
    let me = &options.me;
    let from = me.address().cloned().map_or(Dialer::Guest(me.id()), Dialer::Server);
    let hello = Frame::Hello { protocol: protocol.into(), from };
    match handshake(options).dial(address, &hello).await? {
        (connection, (Frame::Welcome, _)) => Ok(connection),
        _ => Err(ConnectionError::UnexpectedFrame),
    }
}

/// The welcome is left in the output buffer, and goes out with the first flush.
pub(super) async fn accept(
    socket: Socket,
    protocol: &str,
    options: &Options,
) -> Result<(Connection, Peer), ConnectionError> {
    let handshake = handshake(options);
    let accepting = handshake.accept(socket, |frame, certificate| match frame {
        Frame::Hello { protocol: theirs, .. } if theirs != protocol => Err(Rejection {
            error: ConnectionError::OtherProtocol(theirs),
            reason: Some(format!("it speaks {protocol}")),
        }),
        Frame::Hello { from: Dialer::Server(address), .. } if !certificate.allows(&address) => {
            let error = ConnectionError::NotCertifiedAsServer(address);
            Err(Rejection { reason: Some(error.to_string()), error })
        }
        Frame::Hello { from: Dialer::Server(address), .. } => Ok(Peer::server(address)),
        Frame::Hello { from: Dialer::Guest(id), .. } => Peer::guest(id).ok_or(Rejection::NO_HELLO),
        _ => Err(Rejection::NO_HELLO),
    });
    let (mut connection, peer) = accepting.await?;
    connection.push(&Frame::Welcome, &[]);
    Ok((connection, peer))
}

fn handshake(Options { tls, insecure, .. }: &Options) -> Handshake {
    Handshake { tls: tls.clone(), insecure: *insecure, tick: TICK, max_frame: MAX_FRAME }
}
