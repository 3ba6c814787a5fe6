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
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::datagrams::Datagrams;
use super::bind;
use crate::consensus::{Group, HostState, Member};
use crate::error::{StartError, StopError};
use crate::tasks::{Tasks, blocking, locked};
use gateway_dns::{Query, Transport, Zones};
use name_client::ServerAddress;
use name_model::Address;
use naming_core::Directory;
use protocol_net::{Activity, accept};

const MAX_CONNECTIONS: usize = 256;
const MAX_TRANSFERS: usize = 2;

/// The time for a query to arrive, and for each message to leave.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A transfer keeps its snapshot in memory, and others waiting.
const TIME_FOR_A_TRANSFER: Duration = Duration::from_hours(2);

/// How often the thread that answers datagrams looks whether the server has stopped.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How often a port that the system chose for TCP is tried for UDP.
const BIND_TRIES: usize = 16;

pub(crate) struct Sockets {
    tcp: TcpListener,
    udp: UdpSocket,
    address: SocketAddr,
}

struct Gateway {
    member: Arc<Member>,
    /// The hosts of the members of the group, and when they were looked up.
    servers: Mutex<Option<(Arc<[String]>, Duration)>>,
    transfers: Semaphore,
}

/// What an answer needs beside the directory.
struct Moment {
    time: Duration,
    servers: Arc<[String]>,
    writes: u32,
}

impl Moment {
    fn zones<'a>(&'a self, directory: &'a Directory<Address>) -> Zones<'a> {
        Zones::new(directory, self.time)
            .with_name_servers(&self.servers)
            .with_serial_offset(self.writes)
    }
}

impl Sockets {
    pub(crate) async fn bind(wanted: &ServerAddress) -> Result<Self, StartError> {
        let mut tries = if wanted.port() == 0 { BIND_TRIES } else { 1 };
        loop {
            let (tcp, address) = bind(wanted).await?;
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

    pub(crate) fn serve(self, member: &Arc<Member>, tasks: &mut Tasks) -> SocketAddr {
        let (servers, transfers) = (Mutex::default(), Semaphore::new(MAX_TRANSFERS));
        let gateway = Arc::new(Gateway { member: Arc::clone(member), servers, transfers });
        let shared = Arc::clone(&gateway);
        let converse = move |socket, peer: SocketAddr, activity| {
            Arc::clone(&shared).converse(socket, peer.ip(), activity)
        };
        tasks.spawn(async move { accept(self.tcp, MAX_CONNECTIONS, converse).await });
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
        let mut batch = Datagrams::new(socket).map_err(StopError::internal)?;
        while !stop.is_cancelled() {
            if batch.receive() {
                let Some(node) =
                    runtime.block_on(stop.run_until_cancelled(self.member.host.lock()))
                else {
                    break;
                };
                self.with_zones(&node, |zones| {
                    batch.answer(|bytes, peer, buffer| {
                        Some(Query::parse(bytes)?.reply(
                            zones,
                            Transport::Udp,
                            self.may_transfer(peer),
                            buffer,
                        ))
                    });
                });
                drop(node);
                batch.send();
            }
        }
        Ok(())
    }

    async fn converse(
        self: Arc<Self>,
        socket: TcpStream,
        peer: IpAddr,
        activity: Activity,
    ) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        while let Some(query) = Query::parse(&timeout(TIMEOUT, receive(&mut socket)).await??) {
            activity.set_busy();
            if query.is_transfer() && self.may_transfer(peer) {
                self.transfer(query, &mut socket).await?;
            } else {
                let reply = |zones: Option<Zones<'_>>| {
                    query.reply(zones, Transport::Tcp, false, Vec::new())
                };
                let message = self.with_zones(&*self.member.host.lock().await, reply);
                send(&mut socket, &message).await?;
            }
            activity.set_idle();
        }
        Ok(())
    }

    /// Sends the messages while a thread makes them from a snapshot, so few are in memory at a time.
    async fn transfer(&self, query: Query, socket: &mut BufReader<TcpStream>) -> io::Result<()> {
        let _turn = self.transfers.acquire().await;
        let snapshot = {
            let node = self.member.host.lock().await;
            self.moment(&node).map(|moment| (moment, self.member.setup.snapshot(&node)))
        };
        let Some((moment, directory)) = snapshot else {
            return send(socket, &query.reply(None, Transport::Tcp, true, Vec::new())).await;
        };
        let (sender, mut messages) = mpsc::channel(16);
        let make = move || query.transfer(moment.zones(&directory), |it| sender.blocking_send(it));
        let send_all = async move {
            while let Some(message) = messages.recv().await {
                send(socket, &message).await?;
            }
            Ok(())
        };
        // Making fails only once sending has.
        let (_, sent) = tokio::join!(blocking(make), timeout(TIME_FOR_A_TRANSFER, send_all));
        sent?
    }

    fn with_zones<T>(&self, node: &HostState, work: impl FnOnce(Option<Zones<'_>>) -> T) -> T {
        work(self.moment(node).as_ref().map(|it| it.zones(self.member.directory(node))))
    }

    /// `None` if the member's copy is too old to answer from.
    fn moment(&self, node: &HostState) -> Option<Moment> {
        let (member, now) = (&*self.member, protocol_net::now());
        let writes = match &member.group {
            Group::Raft(_) => 0,
            Group::Symmetric(group) => group.writes.load(Relaxed),
        };
        let servers = self.servers(now.monotonic);
        member.is_recent(node).then(|| Moment { time: member.lease_time(now), servers, writes })
    }

    fn servers(&self, now: Duration) -> Arc<[String]> {
        let mut known = locked(&self.servers);
        known
            .take_if(|(servers, at)| servers.is_empty() || now.saturating_sub(*at) > POLL_INTERVAL);
        let hosts = || {
            let members = self.member.group_status().members;
            members.iter().map(|member| member.host().to_owned()).collect()
        };
        Arc::clone(&known.get_or_insert_with(|| (hosts(), now)).0)
    }

    fn may_transfer(&self, peer: IpAddr) -> bool {
        self.member
            .setup
            .config
            .dns_transfer
            .iter()
            .any(|listed| listed.to_canonical() == peer.to_canonical())
    }
}

fn prepare(socket: &UdpSocket) -> io::Result<()> {
    socket.set_read_timeout(Some(POLL_INTERVAL))?;
    socket.set_write_timeout(Some(POLL_INTERVAL))?;
    datagrams::prepare(socket)
}

async fn receive(socket: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut message = vec![0; socket.read_u16().await?.into()];
    socket.read_exact(&mut message).await?;
    Ok(message)
}

async fn send(socket: &mut BufReader<TcpStream>, message: &[u8]) -> io::Result<()> {
    let framed = [&(message.len() as u16).to_be_bytes(), message].concat();
    timeout(TIMEOUT, socket.write_all(&framed)).await?
}
