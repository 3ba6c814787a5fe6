//! Datagrams in batches, with one system call to receive them and one to send the replies.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;

use nix::libc::{in_pktinfo, in6_pktinfo};
use nix::sys::socket::{
    self, AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, MultiHeaders, SockFlag,
    SockType, SockaddrStorage, recvmmsg, sendmmsg, setsockopt, sockopt,
};

const BATCH: usize = 32;

/// A longer query is cut, and so is malformed.
const MAX_QUERY_BYTES: usize = 2048;

/// Room for a burst while an update has the directory. The system may give less.
const RECEIVE_BUFFER: usize = 4 << 20;

pub(crate) struct Datagrams<'a> {
    socket: &'a UdpSocket,
    incoming: MultiHeaders<SockaddrStorage>,
    outgoing: MultiHeaders<SockaddrStorage>,
    queries: Box<[[u8; MAX_QUERY_BYTES]]>,
    received: Vec<(usize, Route)>,
    /// One buffer for each query. Those at the start hold replies.
    buffers: Vec<Vec<u8>>,
    replies: Vec<Route>,
}

#[derive(Clone, Copy)]
struct Route {
    peer: Option<SockaddrStorage>,
    source: Option<Source>,
}

/// On a socket for every interface, the address that was asked. The reply must come from there.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    V4(in_pktinfo),
    V6(in6_pktinfo),
}

/// A socket for each worker. The system gives each client's datagrams to one of them.
pub(crate) fn bind(address: SocketAddr, workers: usize) -> io::Result<Vec<UdpSocket>> {
    // The first is shared only once it is bound, so a port that is in use stays an error.
    let mut sockets = vec![UdpSocket::bind(address)?];
    setsockopt(&sockets[0], sockopt::ReusePort, &true)?;
    while sockets.len() < workers {
        let family = if address.is_ipv4() { AddressFamily::Inet } else { AddressFamily::Inet6 };
        let other = socket::socket(family, SockType::Datagram, SockFlag::SOCK_CLOEXEC, None)?;
        setsockopt(&other, sockopt::ReusePort, &true)?;
        socket::bind(other.as_raw_fd(), &SockaddrStorage::from(address))?;
        sockets.push(other.into());
    }
    sockets.iter().try_for_each(prepare).map(|()| sockets)
}

fn prepare(socket: &UdpSocket) -> io::Result<()> {
    match socket.local_addr()?.ip() {
        IpAddr::V4(ip) if ip.is_unspecified() => {
            setsockopt(socket, sockopt::Ipv4PacketInfo, &true)?;
        }
        IpAddr::V6(ip) if ip.is_unspecified() => {
            setsockopt(socket, sockopt::Ipv6RecvPacketInfo, &true)?;
        }
        _ => {}
    }
    Ok(setsockopt(socket, sockopt::RcvBuf, &RECEIVE_BUFFER)?)
}

impl<'a> Datagrams<'a> {
    pub(crate) fn new(socket: &'a UdpSocket) -> io::Result<Self> {
        let ip = socket.local_addr()?.ip();
        let control = || {
            if ip.is_ipv4() { nix::cmsg_space!(in_pktinfo) } else { nix::cmsg_space!(in6_pktinfo) }
        };
        let headers = || MultiHeaders::preallocate(BATCH, ip.is_unspecified().then(control));
        Ok(Self {
            socket,
            incoming: headers(),
            outgoing: headers(),
            queries: vec![[0; MAX_QUERY_BYTES]; BATCH].into(),
            received: Vec::new(),
            buffers: vec![Vec::new(); BATCH],
            replies: Vec::new(),
        })
    }

    /// Waits for one datagram, and takes those behind it too. Returns whether any came.
    pub(crate) fn receive(&mut self) -> bool {
        let mut queries = self.queries.iter_mut();
        let mut slices: [_; BATCH] =
            std::array::from_fn(|_| [IoSliceMut::new(queries.next().map_or(&mut [], |it| it))]);
        let messages = recvmmsg(
            self.socket.as_raw_fd(),
            &mut self.incoming,
            &mut slices,
            MsgFlags::MSG_WAITFORONE,
            None,
        );
        self.received.clear();
        self.received.extend(messages.into_iter().flatten().map(|message| {
            let source = message.cmsgs().into_iter().flatten().find_map(|it| Source::of(&it));
            (message.bytes, Route { peer: message.address, source })
        }));
        !self.received.is_empty()
    }

    /// `reply` gets a query, who sent it, and a buffer.
    pub(crate) fn answer(&mut self, reply: impl Fn(&[u8], IpAddr, Vec<u8>) -> Option<Vec<u8>>) {
        self.replies.clear();
        for (query, &(length, route)) in self.queries.iter().zip(&self.received) {
            let buffer = &mut self.buffers[self.replies.len()];
            if let Some(bytes) = route
                .peer_ip()
                .and_then(|peer| reply(&query[..length], peer, std::mem::take(buffer)))
            {
                *buffer = bytes;
                self.replies.push(route);
            }
        }
    }

    pub(crate) fn send(&mut self) {
        let slices: [_; BATCH] = std::array::from_fn(|index| [IoSlice::new(&self.buffers[index])]);
        let mut done = 0;
        // One call can name only one source.
        while let Some(routes) = self.replies[done..].chunk_by(|a, b| a.source == b.source).next() {
            let peers: Vec<_> = routes.iter().map(|route| route.peer).collect();
            let control = routes[0].source.as_ref().map(Source::as_control);
            let sent = sendmmsg(
                self.socket.as_raw_fd(),
                &mut self.outgoing,
                &slices[done..],
                peers,
                control.as_slice(),
                MsgFlags::empty(),
            );
            // One that cannot be sent is dropped, and its client asks again.
            done += sent.map_or(0, Iterator::count).max(1);
        }
    }
}

impl Route {
    fn peer_ip(&self) -> Option<IpAddr> {
        let peer = self.peer.as_ref()?;
        peer.as_sockaddr_in()
            .map(|it| it.ip().into())
            .or_else(|| Some(peer.as_sockaddr_in6()?.ip().into()))
    }
}

impl Source {
    /// The routing table picks the interface. A link-local peer's address has its own.
    fn of(control: &ControlMessageOwned) -> Option<Self> {
        match *control {
            ControlMessageOwned::Ipv4PacketInfo(info) => {
                Some(Self::V4(in_pktinfo { ipi_ifindex: 0, ..info }))
            }
            ControlMessageOwned::Ipv6PacketInfo(info) => {
                Some(Self::V6(in6_pktinfo { ipi6_ifindex: 0, ..info }))
            }
            _ => None,
        }
    }

    fn as_control(&self) -> ControlMessage<'_> {
        match self {
            Self::V4(info) => ControlMessage::Ipv4PacketInfo(info),
            Self::V6(info) => ControlMessage::Ipv6PacketInfo(info),
        }
    }
}
