//! The transport that the portmapper and NIS share: ONC RPC (RFC 5531) over UDP and streams.

pub(crate) mod xdr;

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use name_client::Mirror;
use onc_rpc::auth::AuthFlavor;
use onc_rpc::{AcceptedReply, AcceptedStatus, MessageType, ReplyBody, RpcMessage};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, UdpSocket};
use tokio::time::{sleep, timeout};

pub(crate) const PORTMAPPER: u32 = 100_000;
/// The numbers by which a portmapper knows the protocols.
pub(crate) const TCP: u32 = 6;
pub(crate) const UDP: u32 = 17;

/// The longest call of either protocol, with credentials, takes 2,300 bytes.
const MAX_CALL: usize = 4096;
const MAX_CALLS_AT_ONCE: usize = 256;
const IDLE_LIMIT: Duration = Duration::from_secs(30);
const LAST_FRAGMENT: u32 = 1 << 31;

/// What to answer, or `None` for silence.
pub(crate) type Reply = Option<AcceptedStatus<Vec<u8>>>;

pub(crate) struct Call<'a> {
    pub(crate) version: u32,
    pub(crate) procedure: u32,
    pub(crate) arguments: xdr::Reader<'a>,
    pub(crate) caller: Caller,
}

#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub(crate) is_local: bool,
    /// It is root on its host, as a port below 1024 shows.
    pub(crate) is_privileged: bool,
    /// The address of a datagram may be forged, so a long reply could flood a third party.
    pub(crate) is_connected: bool,
}

impl Caller {
    fn at(address: SocketAddr, is_connected: bool) -> Self {
        let is_local = address.ip().to_canonical().is_loopback();
        Self { is_local, is_privileged: address.port() < 1024, is_connected }
    }
}

pub(crate) trait Program {
    const NUMBER: u32;

    async fn call(&self, call: Call<'_>) -> Result<Reply, xdr::Garbage>;
}

/// Serves both sockets for ever.
pub(crate) async fn serve(program: &impl Program, udp: UdpSocket, tcp: TcpListener) {
    let datagrams = repeat(async || {
        let mut bytes = vec![0; MAX_CALL];
        let (length, from) = udp.recv_from(&mut bytes).await?;
        Ok((record(&bytes[..length]), from))
    });
    let datagrams = datagrams.for_each_concurrent(MAX_CALLS_AT_ONCE, async |(call, from)| {
        if let Some(reply) = answer(program, &call, Caller::at(from, false)).await {
            let _ = udp.send_to(&reply[4..], from).await;
        }
    });
    let accept = async || tcp.accept().await.map(|(it, from)| (it, Caller::at(from, true)));
    tokio::join!(datagrams, serve_streams(program, accept));
}

pub(crate) async fn serve_streams<S: AsyncRead + AsyncWrite + Unpin>(
    program: &impl Program,
    accept: impl AsyncFn() -> io::Result<(S, Caller)>,
) {
    let connection = async |(mut stream, caller): (S, Caller)| {
        while let Ok(Some(())) = timeout(IDLE_LIMIT, exchange(program, &mut stream, caller)).await {
        }
    };
    repeat(accept).for_each_concurrent(MAX_CALLS_AT_ONCE, connection).await;
}

/// `onc-rpc` reads and writes the records of a stream. A datagram lacks their first four bytes.
pub(crate) fn record(datagram: &[u8]) -> Vec<u8> {
    let length = u32::try_from(datagram.len()).unwrap_or_default();
    [&(LAST_FRAGMENT | length).to_be_bytes(), datagram].concat()
}

/// What `next` gives, again and again. An error, such as a lack of file descriptors, may pass.
fn repeat<T>(next: impl AsyncFn() -> io::Result<T>) -> impl Stream<Item = T> {
    stream::unfold(next, async |next| {
        loop {
            match next().await {
                Ok(item) => return Some((item, next)),
                Err(_) => sleep(Duration::from_millis(10)).await,
            }
        }
    })
}

async fn exchange(
    program: &impl Program,
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    caller: Caller,
) -> Option<()> {
    // Without the bit, the length comes out too large: calls this short have one fragment.
    let length = (stream.read_u32().await.ok()? ^ LAST_FRAGMENT) as usize;
    let mut call = vec![0; Some(length).filter(|it| *it <= MAX_CALL)?];
    stream.read_exact(&mut call).await.ok()?;
    stream.write_all(&answer(program, &record(&call), caller).await?).await.ok()
}

async fn answer<P: Program>(program: &P, record: &[u8], caller: Caller) -> Option<Vec<u8>> {
    let message = RpcMessage::try_from(record).ok()?;
    let body = message.call_body()?;
    let status = if body.program() == P::NUMBER {
        let (version, procedure) = (body.program_version(), body.procedure());
        let call = Call { version, procedure, arguments: xdr::Reader(body.payload()), caller };
        program.call(call).await.unwrap_or(Some(AcceptedStatus::GarbageArgs))?
    } else {
        AcceptedStatus::ProgramUnavailable
    };
    let reply = AcceptedReply::new(AuthFlavor::<&[u8]>::AuthNone(None), status);
    RpcMessage::new(message.xid(), MessageType::Reply(ReplyBody::Accepted(reply))).serialise().ok()
}

/// Ends `serving` if the mirror stops for good, since its answers would grow ever older.
pub(crate) async fn while_following(
    mut mirror: Mirror,
    serving: impl Future<Output = ()>,
) -> Result<(), Box<dyn Error>> {
    let following = async {
        loop {
            mirror.changed().await?;
        }
    };
    tokio::select! {
        () = serving => Ok(()),
        stopped = following => stopped,
    }
}

pub(crate) fn exit_code(outcome: Result<(), Box<dyn Error>>) -> ExitCode {
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
