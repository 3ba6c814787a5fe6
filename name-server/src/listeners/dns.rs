//! The DNS gateway's sockets.

#[cfg_attr(not(target_os = "linux"), path = "dns/portable.rs")]
mod datagrams;
mod notify;
mod serials;

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::path::Path;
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
pub(super) use self::serials::keep_serials;
use super::bind;
use crate::config::ServerConfig;
use crate::consensus::{Group, HostState, Member};
use crate::error::{ConfigError, StartError, StopError};
use crate::tasks::{Tasks, blocking, locked};
use gateway_dns::{Keys, Query, Transport, Zones};
use name_model::Address;
use name_model::text::read_small_file;
use naming_core::{Directory, Revision};
use protocol_core::Now;
use protocol_net::{Activity, accept};

const MAX_CONNECTIONS: usize = 256;
const MAX_TRANSFERS: usize = 2;

/// The time for a query to arrive, and for each message to leave.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A transfer keeps its snapshot in memory, and others waiting.
const TIME_FOR_A_TRANSFER: Duration = Duration::from_hours(2);

/// How often a thread that answers datagrams looks whether the server has stopped.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How often a port that the system chose for TCP is tried for UDP.
const BIND_TRIES: usize = 16;

pub(crate) struct Sockets {
    tcp: TcpListener,
    /// One for each worker.
    udp: Vec<UdpSocket>,
    keys: Keys,
    address: SocketAddr,
}

struct Gateway {
    member: Arc<Member>,
    servers: Mutex<Option<Servers>>,
    keys: Keys,
    transfers: Semaphore,
}

/// The hosts of the members, and when they were looked up. Serials rise after the members have changed, so
/// these are good for one revision at most.
struct Servers(Arc<[String]>, Duration, Revision);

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
            .with_seed(self.time.subsec_micros())
    }
}

impl Sockets {
    pub(crate) async fn bind(config: &ServerConfig) -> Result<Option<Self>, StartError> {
        let Some(wanted) = &config.dns else { return Ok(None) };
        let keys =
            config.dns_transfer_keys.as_deref().map(load_keys).transpose()?.unwrap_or_default();
        let workers = std::thread::available_parallelism().map_or(1, usize::from);
        let mut tries = if wanted.port() == 0 { BIND_TRIES } else { 1 };
        loop {
            let (tcp, address) = bind(wanted).await?;
            tries -= 1;
            let udp = datagrams::bind(address, workers);
            match udp.and_then(|udp| udp.iter().try_for_each(set_timeouts).map(|()| udp)) {
                Ok(udp) => return Ok(Some(Self { tcp, udp, keys, address })),
                Err(source) if tries == 0 => {
                    return Err(StartError::Listen { address: wanted.clone(), source });
                }
                Err(_) => {}
            }
        }
    }

    pub(crate) fn serve(self, member: &Arc<Member>, tasks: &mut Tasks) -> SocketAddr {
        let Self { tcp, udp, keys, address } = self;
        let (servers, transfers) = (Mutex::default(), Semaphore::new(MAX_TRANSFERS));
        let gateway = Arc::new(Gateway { member: Arc::clone(member), servers, keys, transfers });
        for secondary in &member.setup.config.dns_notify {
            tasks.spawn(Arc::clone(&gateway).notify(secondary.clone(), address.ip()));
        }
        for socket in udp {
            let gateway = Arc::clone(&gateway);
            tasks.spawn(async move {
                // The thread also ends when the runtime drops this task.
                let (stop, runtime) = (CancellationToken::new(), Handle::current());
                let _guard = stop.clone().drop_guard();
                blocking(move || gateway.answer_datagrams(&socket, &runtime, &stop)).await
            });
        }
        let converse = move |socket, peer: SocketAddr, activity| {
            Arc::clone(&gateway).converse(socket, peer.ip(), activity)
        };
        tasks.spawn(async move { accept(tcp, MAX_CONNECTIONS, converse).await });
        address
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
                let now = protocol_net::now().wall;
                self.with_zones(&node, |zones| {
                    batch.answer(|bytes, peer, buffer| {
                        let query = Query::parse_with_keys(bytes, &self.keys, now)?;
                        let may_transfer = self.may_transfer(peer, &query);
                        Some(query.reply(zones, Transport::Udp, may_transfer, buffer))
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
        let parse =
            |bytes: Vec<u8>| Query::parse_with_keys(&bytes, &self.keys, protocol_net::now().wall);
        while let Some(query) = parse(timeout(TIMEOUT, receive(&mut socket)).await??) {
            activity.set_busy();
            if query.is_transfer() && self.may_transfer(peer, &query) {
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
            self.moment(&node, protocol_net::now())
                .map(|moment| (moment, self.member.setup.snapshot(&node)))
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
        work(
            self.moment(node, protocol_net::now())
                .as_ref()
                .map(|it| it.zones(self.member.directory(node))),
        )
    }

    /// `None` if the member's copy is too old to answer from.
    fn moment(&self, node: &HostState, now: Now) -> Option<Moment> {
        let (member, revision) = (&*self.member, self.member.directory(node).revision());
        let writes = match &member.group {
            Group::Raft(_) => 0,
            Group::Symmetric(group) => group.writes.load(Relaxed),
        };
        let mut known = locked(&self.servers);
        known.take_if(|Servers(hosts, at, of)| {
            hosts.is_empty() || *of != revision || now.monotonic.saturating_sub(*at) > POLL_INTERVAL
        });
        let Servers(servers, ..) =
            known.get_or_insert_with(|| Servers(hosts(member), now.monotonic, revision));
        member.is_recent(node).then(|| Moment {
            time: member.lease_time(now),
            servers: Arc::clone(servers),
            writes,
        })
    }

    /// A transfer needs each of the two that the operator has set: an address, and a key.
    fn may_transfer(&self, peer: IpAddr, query: &Query) -> bool {
        let listed = &self.member.setup.config.dns_transfer;
        let is_listed = listed.iter().any(|it| it.to_canonical() == peer.to_canonical());
        if self.keys.is_empty() {
            is_listed
        } else {
            query.is_signed() && (is_listed || listed.is_empty())
        }
    }
}

fn hosts(member: &Member) -> Arc<[String]> {
    member.group_status().members.iter().map(|it| it.host().to_owned()).collect()
}

fn load_keys(path: &Path) -> Result<Keys, ConfigError> {
    let text =
        read_small_file(path).map_err(|source| ConfigError::Read { path: path.into(), source })?;
    text.parse().map_err(|source| ConfigError::TransferKeys { path: path.into(), source })
}

fn set_timeouts(socket: &UdpSocket) -> io::Result<()> {
    socket.set_read_timeout(Some(POLL_INTERVAL))?;
    socket.set_write_timeout(Some(POLL_INTERVAL))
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
