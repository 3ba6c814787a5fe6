//! Datagrams one at a time, where the system has no calls for batches.

use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};

const MAX_QUERY_BYTES: usize = 2048;

pub(crate) struct Datagrams<'a> {
    socket: &'a UdpSocket,
    query: [u8; MAX_QUERY_BYTES],
    received: Option<(usize, SocketAddr)>,
    reply: Option<Vec<u8>>,
}

/// The workers share one socket.
pub(crate) fn bind(address: SocketAddr, workers: usize) -> io::Result<Vec<UdpSocket>> {
    let socket = UdpSocket::bind(address)?;
    (0..workers).map(|_| socket.try_clone()).collect()
}

impl<'a> Datagrams<'a> {
    #[expect(clippy::unnecessary_wraps, reason = "it is the same on every system")]
    pub(crate) fn new(socket: &'a UdpSocket) -> io::Result<Self> {
        Ok(Self { socket, query: [0; MAX_QUERY_BYTES], received: None, reply: None })
    }

    pub(crate) fn receive(&mut self) -> bool {
        self.received = self.socket.recv_from(&mut self.query).ok();
        self.received.is_some()
    }

    pub(crate) fn answer(&mut self, reply: impl Fn(&[u8], IpAddr, Vec<u8>) -> Option<Vec<u8>>) {
        self.reply = self
            .received
            .and_then(|(length, peer)| reply(&self.query[..length], peer.ip(), Vec::new()));
    }

    pub(crate) fn send(&mut self) {
        if let Some((reply, (_, peer))) = self.reply.take().zip(self.received) {
            // The client asks again.
            let _ = self.socket.send_to(&reply, peer);
        }
    }
}
