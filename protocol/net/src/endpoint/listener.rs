//! Where an endpoint accepts connections.

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpListener;

use crate::ServerAddress;
use crate::transport::Socket;

/// A bound port, for [`Endpoint::listen`](super::Endpoint::listen).
#[derive(Debug)]
pub struct Listener(Source);

#[derive(Debug)]
enum Source {
    Tcp(TcpListener),
    #[cfg(feature = "simulation")]
    Simulated(crate::simulation::Incoming),
}

impl Listener {
    /// Binds `address`, and also returns the socket address that it got.
    ///
    /// # Errors
    ///
    /// If the host does not resolve, or the port cannot be used.
    pub async fn bind(address: &ServerAddress) -> io::Result<(Self, SocketAddr)> {
        #[cfg(feature = "simulation")]
        if let Some(world) = crate::simulation::world() {
            let (incoming, local) = world.listen(address).await?;
            return Ok((Self(Source::Simulated(incoming)), local));
        }
        let listener = TcpListener::bind((address.host(), address.port())).await?;
        let local = listener.local_addr()?;
        Ok((listener.into(), local))
    }

    pub(super) async fn accept(&mut self) -> io::Result<Socket> {
        match &mut self.0 {
            Source::Tcp(listener) => Ok(listener.accept().await?.0.into()),
            #[cfg(feature = "simulation")]
            Source::Simulated(incoming) => {
                incoming.recv().await.map(Socket::Simulated).ok_or(io::ErrorKind::BrokenPipe.into())
            }
        }
    }
}

impl From<TcpListener> for Listener {
    fn from(listener: TcpListener) -> Self {
        Self(Source::Tcp(listener))
    }
}
