//! Keeps the serials true where no change in a published context does. Every member runs this, with a DNS
//! port or without, since any may come to lead.

use std::sync::Arc;
use std::time::Duration;

use gateway_dns::{Links, Zones};
use name_model::{Address, Gateway, Update, publication};
use naming_core::Directory;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep, timeout};

use super::hosts;
use crate::consensus::{Group, Member, RaftGroup};
use crate::error::StopError;
use crate::tasks::blocking;

/// The attribute of the list of DNS publications that has a hash of the [`Links`]. A change to that list
/// raises every serial.
const LINKS_KEY: &str = "links";

const MIN_PAUSE: Duration = Duration::from_millis(20);
const MAX_PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Watcher {
    links: Links,
    /// The first hash that this member has seen. The zone stores one only after it has changed.
    first: Option<String>,
    next_expiry: Option<Duration>,
}

pub(in crate::listeners) async fn keep_serials(member: Arc<Member>) -> Result<(), StopError> {
    let (mut changes, mut watcher, mut seen) =
        (member.setup.changed.subscribe(), Watcher::default(), None);
    loop {
        let (node, started) = (member.host.lock().await, Instant::now());
        let directory = member.directory(&node);
        let is_needed =
            member.is_recent(&node) && publication::list(directory, Gateway::Dns).is_some();
        let state = is_needed.then(|| (directory.revision(), hosts(&member)));
        drop(node);
        if let Some((_, hosts)) =
            state.as_ref().filter(|(_, hosts)| !hosts.is_empty() && state != seen)
        {
            let is_done = match &member.group {
                Group::Raft(group) => watcher.check(&member, group, Arc::clone(hosts)).await,
                Group::Symmetric(group) => {
                    group.keep_serials(&mut watcher.next_expiry).await;
                    true
                }
            };
            seen = state.filter(|_| is_done);
        }
        sleep(MIN_PAUSE.max(started.elapsed())).await;
        // The members change with no change to the names.
        let _ = timeout(MAX_PAUSE, changes.changed()).await;
    }
}

impl Watcher {
    /// Raises the serials if the links have changed, and this member leads. Returns whether none had to rise.
    async fn check(&mut self, member: &Member, group: &RaftGroup, hosts: Arc<[String]>) -> bool {
        let (node, mut links) = (member.host.lock().await, std::mem::take(&mut self.links));
        let is_followed = links.follow(member.directory(&node));
        let is_quick = is_followed && !links.is_large();
        let hash = move |directory: &Directory<Address>| {
            let zones = Zones::new(directory, Duration::ZERO).with_name_servers(&hosts);
            if !is_followed {
                links = Links::new(zones);
            }
            let hash = Sha256::digest(links.state(zones))
                .into_iter()
                .take(8)
                .fold(0, |all, it| all << 8 | u64::from(it));
            let stored = publication::list(directory, Gateway::Dns)
                .and_then(|it| it.attribute(LINKS_KEY)?.text());
            (links, format!("{hash:016x}"), stored.map(String::from))
        };
        let (links, hash, stored) = if is_quick {
            let hashed = hash(member.directory(&node));
            drop(node);
            hashed
        } else {
            let directory = member.setup.snapshot(&node);
            drop(node);
            blocking(move || hash(&directory)).await
        };
        self.links = links;
        if *stored.as_ref().unwrap_or(self.first.get_or_insert_with(|| hash.clone())) == hash {
            return true;
        }
        let list = Gateway::Dns.list(&member.setup.config.zone).map_err(Into::into);
        group
            .maintain(
                list.and_then(|it| Update::new().set_attribute(it, LINKS_KEY, hash))
                    .unwrap_or_default(),
            )
            .await;
        false
    }
}
