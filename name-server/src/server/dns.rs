//! The DNS gateway's sockets.

#[cfg_attr(not(target_os = "linux"), path = "dns/portable.rs")]
mod datagrams;

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::datagrams::Datagrams;
use super::accept::accept;
use super::calls::{Core, Group};
use super::desk::{Hosted, directory};
use super::{StartError, StopError, Tasks, blocking, finished, listen, locked};
use crate::ServerAddress;
use crate::dns::message::{Query, Transport};
use crate::dns::zone::Site;

const MAX_CONNECTIONS: usize = 256;
const MAX_TRANSFERS: usize = 2;

/// For a query to arrive, and for each message to leave.
const PATIENCE: Duration = Duration::from_secs(10);

/// How often the thread that answers datagrams looks whether the server has stopped.
const PULSE: Duration = Duration::from_millis(100);

/// How often a port that the system chose for TCP is tried for UDP.
const BIND_TRIES: usize = 16;

pub(super) struct Sockets {
    tcp: TcpListener,
    udp: UdpSocket,
    address: SocketAddr,
}

struct Gateway {
    core: Arc<Core>,
    /// The members of the group, and when they were looked up.
    servers: Mutex<Option<(Arc<[ServerAddress]>, Duration)>>,
    transfers: Semaphore,
}

impl Sockets {
    pub(super) async fn bind(wanted: &ServerAddress) -> Result<Self, StartError> {
        let mut tries = if wanted.port() == 0 { BIND_TRIES } else { 1 };
        loop {
            let (tcp, address) = listen(wanted).await?;
            tries -= 1;
            match UdpSocket::bind(address).and_then(|udp| prepare(&udp).map(|()| udp)) {
                Ok(udp) => return Ok(Self { tcp, udp, address }),
                Err(source) if tries == 0 => {
                    return Err(StartError::Listen { address: wanted.clone(), source });
                }
                Err(_) => {}
            }
        }
    }

    pub(super) fn serve(self, core: &Arc<Core>, tasks: &mut Tasks) -> SocketAddr {
        let (servers, transfers) = (Mutex::default(), Semaphore::new(MAX_TRANSFERS));
        let gateway = Arc::new(Gateway { core: Arc::clone(core), servers, transfers });
        let shared = Arc::clone(&gateway);
        tasks.spawn(accept(self.tcp, MAX_CONNECTIONS, move |socket, peer| {
            Arc::clone(&shared).converse(socket, peer.ip())
        }));
        tasks.spawn(async move {
            // The thread also ends when the runtime drops this task.
            let (stop, runtime) = (CancellationToken::new(), Handle::current());
            let _guard = stop.clone().drop_guard();
            blocking(move || gateway.answer_datagrams(&{ self.udp }, &runtime, &stop)).await
        });
        self.address
    }
}

impl Gateway {
    fn answer_datagrams(
        &self,
        socket: &UdpSocket,
        runtime: &Handle,
        stop: &CancellationToken,
    ) -> Result<(), StopError> {
        let mut batch =
            Datagrams::new(socket).map_err(|error| StopError::Internal(error.to_string()))?;
        while !stop.is_cancelled() {
            if batch.receive() {
                let Some(hosted) =
                    runtime.block_on(stop.run_until_cancelled(self.core.host.lock()))
                else {
                    break;
                };
                self.with_site(&hosted, |site| {
                    batch.answer(|bytes, peer, buffer| {
                        Some(Query::parse(bytes)?.reply(
                            site,
                            Transport::Udp,
                            self.may_transfer(peer),
                            buffer,
                        ))
                    });
                });
                drop(hosted);
                batch.send();
            }
        }
        Ok(())
    }

    async fn converse(self: Arc<Self>, socket: TcpStream, peer: IpAddr) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        while let Some(query) = Query::parse(&timeout(PATIENCE, receive(&mut socket)).await??) {
            let is_transfer = query.is_transfer() && self.may_transfer(peer);
            let _turn = if is_transfer { self.transfers.acquire().await.ok() } else { None };
            let gateway = Arc::clone(&self);
            let reply = move |hosted: &mut Hosted| {
                gateway.with_site(hosted, |site| match site {
                    Some(site) if is_transfer => query.transfer(site),
                    _ => vec![query.reply(site, Transport::Tcp, is_transfer, Vec::new())],
                })
            };
            let messages = if is_transfer {
                finished(self.core.host.work(reply).await).await
            } else {
                reply(&mut *self.core.host.lock().await)
            };
            for message in messages {
                let framed = [&(message.len() as u16).to_be_bytes(), &message[..]].concat();
                timeout(PATIENCE, socket.write_all(&framed)).await??;
            }
        }
        Ok(())
    }

    fn with_site<T>(&self, hosted: &Hosted, work: impl FnOnce(Option<Site<'_>>) -> T) -> T {
        let (core, now) = (&*self.core, protocol_net::now());
        let writes = match &core.group {
            Group::Primary(_) => 0,
            Group::Symmetric(group) => group.writes.load(Relaxed),
        };
        let (directory, servers) =
            (directory(hosted, &core.setup.config.zone), self.servers(hosted, now.monotonic));
        work(core.is_recent(hosted).then_some(Site {
            directory,
            servers: &servers,
            now: now.wall,
            writes,
        }))
    }

    fn servers(&self, hosted: &Hosted, now: Duration) -> Arc<[ServerAddress]> {
        let mut known = locked(&self.servers);
        known.take_if(|(servers, at)| servers.is_empty() || now.saturating_sub(*at) > PULSE);
        let members = || match &self.core.group {
            Group::Primary(group) => group.status(hosted).1,
            Group::Symmetric(group) => group.status(hosted).1,
        };
        Arc::clone(&known.get_or_insert_with(|| (members().into(), now)).0)
    }

    fn may_transfer(&self, peer: IpAddr) -> bool {
        self.core
            .setup
            .config
            .dns_transfer
            .iter()
            .any(|listed| listed.to_canonical() == peer.to_canonical())
    }
}

fn prepare(socket: &UdpSocket) -> io::Result<()> {
    socket.set_read_timeout(Some(PULSE))?;
    socket.set_write_timeout(Some(PULSE))?;
    datagrams::prepare(socket)
}

async fn receive(socket: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut message = vec![0; socket.read_u16().await?.into()];
    socket.read_exact(&mut message).await?;
    Ok(message)
}
