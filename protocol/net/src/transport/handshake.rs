//! The start of a connection: TCP, TLS if it is on, the dialer's hello, and an answer or a refusal.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;
use tracing::{debug, warn};

use super::connection::Stream;
use super::heartbeat::TIMEOUT_TICKS;
use super::{Connection, ConnectionError, Header, race};
use crate::{DialFailure, ServerAddress, locked};

/// A driver's settings for new connections.
#[derive(Debug, Clone)]
pub(crate) struct Handshake {
    #[cfg(feature = "tls-core")]
    pub(crate) tls: Option<crate::Tls>,
    /// Whether it may dial beyond loopback without TLS.
    pub(crate) insecure: bool,
    /// The period of its [ticker](super::heartbeat::ticker).
    pub(crate) tick: Duration,
    /// The longest frame once the handshake is done.
    pub(crate) max_frame: usize,
}

/// The certificate that the other end showed.
#[derive(Clone)]
pub(crate) enum PeerCertificate {
    /// TLS is off, so every claim is believed.
    NotRequired,
    #[cfg(feature = "tls-core")]
    Shown(crate::tls::Certificate),
}

/// A connection that has just been accepted.
pub(crate) enum Socket {
    Tcp(TcpStream),
    #[cfg(feature = "simulation")]
    Simulated(Box<dyn Stream>),
}

/// Why a hello is not accepted.
pub(crate) struct Rejection {
    pub(crate) error: ConnectionError,
    /// What the dialer is told, if anything.
    pub(crate) reason: Option<String>,
}

/// Logs why accepted connections were dropped.
#[derive(Debug, Default)]
pub(crate) struct RejectionLog {
    last: Mutex<String>,
}

impl Handshake {
    /// Connects and sends `hello`. Returns the answer, unless it is a refusal.
    pub(crate) async fn dial<H: Header>(
        &self,
        address: &ServerAddress,
        hello: &H,
    ) -> Result<(Connection<H>, (H, PeerCertificate)), ConnectionError> {
        self.run(async {
            let (stream, certificate) = self.connect(address).await?;
            let mut connection = Connection::new(stream);
            connection.send(hello).await?;
            let answer: H = receive(&mut connection).await?;
            match answer.as_refusal() {
                Some(reason) => Err(ConnectionError::Refused(reason.to_owned())),
                None => Ok((connection, (answer, certificate))),
            }
        })
        .await
    }

    /// Reads a dialer's hello, and refuses it if `admit` does. Otherwise the driver must answer it.
    pub(crate) async fn accept<H: Header, T>(
        &self,
        socket: impl Into<Socket>,
        admit: impl FnOnce(H, &PeerCertificate) -> Result<T, Rejection>,
    ) -> Result<(Connection<H>, T), ConnectionError> {
        self.run(async {
            let (stream, certificate) = self.secure_incoming(socket.into()).await?;
            let mut connection = Connection::new(stream);
            match admit(receive(&mut connection).await?, &certificate) {
                Ok(peer) => Ok((connection, peer)),
                Err(Rejection { error, reason }) => {
                    if let Some(reason) = reason {
                        // The dialer may have gone, which changes nothing.
                        let _ = connection.send(&H::refusal(reason)).await;
                    }
                    Err(error)
                }
            }
        })
        .await
    }

    /// Like [`accept`](Self::accept), but answers the hello, and returns the dialer's next frame.
    pub(crate) async fn accept_and_answer<H: Header>(
        &self,
        socket: TcpStream,
        admit: impl FnOnce(H) -> Result<H, Rejection>,
    ) -> Result<(Connection<H>, (H, PeerCertificate)), ConnectionError> {
        let admit = |hello, shown: &PeerCertificate| Ok((admit(hello)?, shown.clone()));
        let (mut connection, (answer, shown)) = self.accept(socket, admit).await?;
        connection.max_frame = H::MAX_HANDSHAKE_FRAME;
        self.run(async {
            connection.send(&answer).await?;
            let next = receive(&mut connection).await?;
            Ok((connection, (next, shown)))
        })
        .await
    }

    /// Limits the time for `steps`, and then allows full-size frames.
    async fn run<H, T>(
        &self,
        steps: impl Future<Output = Result<(Connection<H>, T), ConnectionError>>,
    ) -> Result<(Connection<H>, T), ConnectionError> {
        // Boxed, or a connection's task would keep the room for a TLS handshake for its whole life.
        let outcome = timeout(self.tick * TIMEOUT_TICKS, Box::pin(steps)).await;
        let (mut connection, peer) = outcome.map_err(|_| ConnectionError::TimedOut)??;
        connection.max_frame = self.max_frame;
        Ok((connection, peer))
    }

    async fn connect(
        &self,
        address: &ServerAddress,
    ) -> Result<(Box<dyn Stream>, PeerCertificate), ConnectionError> {
        #[cfg(feature = "simulation")]
        if let Some(world) = crate::simulation::world() {
            return Ok((world.connect(address).await?, PeerCertificate::NotRequired));
        }
        let socket = race::connect(address).await?;
        socket.set_nodelay(true)?;
        #[cfg(feature = "tls-core")]
        if let Some(tls) = &self.tls {
            let (stream, certificate) = tls.connect(socket, address.host()).await?;
            return Ok((Box::new(stream), PeerCertificate::Shown(certificate)));
        }
        if self.insecure || socket.peer_addr()?.ip().to_canonical().is_loopback() {
            Ok((Box::new(socket), PeerCertificate::NotRequired))
        } else {
            Err(ConnectionError::Plaintext)
        }
    }

    #[cfg_attr(not(feature = "tls-core"), expect(clippy::unused_async))]
    async fn secure_incoming(
        &self,
        socket: Socket,
    ) -> Result<(Box<dyn Stream>, PeerCertificate), ConnectionError> {
        #[cfg_attr(not(feature = "simulation"), expect(clippy::infallible_destructuring_match))]
        let socket = match socket {
            Socket::Tcp(socket) => socket,
            #[cfg(feature = "simulation")]
            Socket::Simulated(stream) => return Ok((stream, PeerCertificate::NotRequired)),
        };
        socket.set_nodelay(true)?;
        #[cfg(feature = "tls-core")]
        if let Some(tls) = &self.tls {
            let (stream, certificate) = tls.accept(socket).await?;
            return Ok((Box::new(stream), PeerCertificate::Shown(certificate)));
        }
        Ok((Box::new(socket), PeerCertificate::NotRequired))
    }
}

impl From<TcpStream> for Socket {
    fn from(socket: TcpStream) -> Self {
        Self::Tcp(socket)
    }
}

impl PeerCertificate {
    /// Whether the other end may claim to be the server at `address`.
    #[cfg_attr(not(feature = "tls-core"), expect(unused_variables))]
    pub(crate) fn allows(&self, address: &ServerAddress) -> bool {
        match self {
            Self::NotRequired => true,
            #[cfg(feature = "tls-core")]
            Self::Shown(certificate) => certificate.is_valid_for(address.host()),
        }
    }
}

impl Rejection {
    /// For a first frame that is not a valid hello, and so gets no answer.
    pub(crate) const NO_HELLO: Self =
        Self { error: ConnectionError::UnexpectedFrame, reason: None };
}

impl RejectionLog {
    /// A port probe is no warning. Nor is a cause that repeats, since a peer that is refused keeps trying.
    pub(crate) fn record(&self, address: SocketAddr, error: ConnectionError) {
        let DialFailure { is_refusal, error, .. } = error.into();
        let cause = error.with_sources();
        if is_refusal && std::mem::replace(&mut *locked(&self.last), cause.clone()) != cause {
            warn!(%address, "dropped a connection: {cause}");
        } else {
            debug!(%address, "dropped a connection: {cause}");
        }
    }
}

/// Reads a frame that has no body.
async fn receive<H: Header>(connection: &mut Connection<H>) -> Result<H, ConnectionError> {
    let read = poll_fn(|cx| connection.poll_frame(cx).map_ok(|(it, body)| (it, body.len())));
    match read.await? {
        (header, 0) => Ok(header),
        _ => Err(ConnectionError::TrailingBytes),
    }
}
