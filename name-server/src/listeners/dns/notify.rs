//! Sends NOTIFY to one secondary, whenever a serial changes.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use gateway_dns::Notifier;
use name_client::ServerAddress;
use tokio::net::{UdpSocket, lookup_host};
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::Gateway;
use crate::error::StopError;

const TICK: Duration = Duration::from_millis(100);

/// How often the secondary's name is resolved again, and the most often that a failure is logged.
const LONG_TICK: Duration = Duration::from_secs(30);

impl Gateway {
    /// A secondary takes a notice only from the address that it transfers from, so that is the `source`.
    pub(super) async fn notify(
        self: Arc<Self>,
        secondary: ServerAddress,
        source: IpAddr,
    ) -> Result<(), StopError> {
        let (mut notifier, mut noted, mut reply) =
            (Notifier::new(self.keys.clone()), None, [0; 1024]);
        loop {
            let (socket, until) = (connect(&secondary, source).await, Instant::now() + LONG_TICK);
            let mut has_warned = false;
            while let Some(socket) = socket.as_ref().ok().filter(|_| Instant::now() < until) {
                let node = self.member.host.lock().await;
                let (directory, now) = (self.member.directory(&node), protocol_net::now());
                if let Some(moment) = self.moment(&node, now)
                    && noted.replace((directory.revision(), moment.writes)) != noted
                {
                    notifier.note(moment.zones(directory));
                }
                drop(node);
                let (messages, mut errors) = notifier.poll(now.wall);
                for message in messages {
                    // One that is not sent is not answered, and so is sent again.
                    let _ = socket.send(&message).await;
                }
                sleep(TICK).await;
                for reply in std::iter::from_fn(|| {
                    socket.try_recv(&mut reply).ok().map(|it| reply[..it].to_vec())
                })
                .take(1024)
                {
                    errors.extend(notifier.receive(&reply).err());
                }
                if let Some(error) = errors.first().filter(|_| !has_warned) {
                    warn!(%secondary, "cannot notify a secondary: {error}");
                    has_warned = true;
                }
            }
            if let Err(error) = socket {
                warn!(%secondary, "cannot notify a secondary: {error}");
                sleep(LONG_TICK).await;
            }
        }
    }
}

async fn connect(secondary: &ServerAddress, source: IpAddr) -> io::Result<UdpSocket> {
    let mut addresses = lookup_host((secondary.host(), secondary.port())).await?;
    let target = addresses.find(|it| source.is_unspecified() || it.is_ipv4() == source.is_ipv4());
    let target = target
        .ok_or_else(|| io::Error::other("it has no address in the family of the DNS port"))?;
    let any: IpAddr =
        if target.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((if source.is_unspecified() { any } else { source }, 0)).await?;
    socket.connect(target).await.map(|()| socket)
}
