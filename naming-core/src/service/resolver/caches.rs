//! The caches of a node: answers, the servers of each zone, and the latency of each server.

use alloc::vec::Vec;
use core::iter::successors;
use core::time::Duration;

use protocol_core::NodeId;

use super::task::Task;
use crate::service::cache::Cache;
use crate::service::effects::Effects;
use crate::service::message::{Consistency, Referral};
use crate::service::{
    AddressType, Answer, Caching, Config, Credential, Error, Navigation, Request,
};
use crate::{CaseRule, Name};

/// A larger answer is not cached, so that the number of entries also bounds their memory.
const MAX_CACHED_WEIGHT: usize = 32 << 10;

const MAX_SERVERS_TIMED: usize = 1024;

/// After this long, a server that was slow or silent gets another chance.
const LATENCY_LIFETIME: Duration = Duration::from_mins(1);

/// A server forgets old results, so it cannot take an update under an old ticket.
const TICKET_LIFETIME: Duration = Duration::from_millis(100);

/// With the credential in the key, no caller is served what another was allowed to see.
type Key = (Credential, Name);

pub(super) struct Caches<A> {
    answers: Cache<Key, Result<Answer<A>, Error>>,
    holders: Cache<Key, (Name, Vec<NodeId>)>,
    /// Like `holders`, with only the server that took this node's last update, while others may lack it.
    writers: Cache<Key, (Name, Vec<NodeId>)>,
    /// The names that this node has updated, while a server may still cache their old values.
    written: Cache<Key, ()>,
    latencies: Cache<NodeId, Duration>,
    /// The servers that have last answered as only a leader or a primary can.
    leaders: Cache<NodeId, ()>,
    /// A position in a replicated log and that log's servers, by the name that routed an update there.
    tickets: Cache<Key, (u64, Referral)>,
    updates: u64,
}

impl<A: AddressType> Caches<A> {
    pub(super) fn new(config: &Config) -> Self {
        let size = |kind| {
            if [kind, Caching::Both].contains(&config.caching) { config.cache_size } else { 0 }
        };
        Self {
            answers: Cache::new(size(Caching::Address)),
            holders: Cache::new(size(Caching::Server)),
            writers: Cache::new(config.max_pending),
            written: Cache::new(config.max_pending),
            latencies: Cache::new(MAX_SERVERS_TIMED),
            leaders: Cache::new(MAX_SERVERS_TIMED),
            tickets: Cache::new(if config.reuse_tickets { MAX_SERVERS_TIMED } else { 0 }),
            updates: 0,
        }
    }

    /// A cached answer, and when it expires.
    pub(super) fn answer(
        &mut self,
        request: &Request<A>,
        credential: &Credential,
        out: &Effects<'_, A>,
    ) -> Option<(Result<Answer<A>, Error>, Duration)> {
        let (Request::Resolve(name) | Request::BadAddress(name, _)) = request else { return None };
        let key = (!self.answers.is_empty()).then(|| key(credential, name, out.config))?;
        let (result, until) = self.answers.get(&key, out.now.monotonic)?;
        match (request, result) {
            (Request::BadAddress(_, bad), Ok(answer)) if answer.addresses().contains(bad) => {
                self.answers.remove(&key);
                None
            }
            _ => Some((result.clone(), until)),
        }
    }

    /// How many of this node's updates have ended.
    pub(super) fn updates(&self) -> u64 {
        self.updates
    }

    /// Caches what a name resolved to, or forgets what an update may have changed.
    pub(super) fn learn_outcome(
        &mut self,
        task: &Task<A>,
        result: &Result<Answer<A>, Error>,
        out: &Effects<'_, A>,
    ) {
        let (config, now) = (out.config, out.now.monotonic);
        match (&task.asked, &task.request) {
            // An answer that was on its way during an update may be from before it.
            (Request::Resolve(name) | Request::BadAddress(name, _), _)
                if task.updates_before == self.updates =>
            {
                let until = task.valid_until.min(now.saturating_add(config.lifetime_of(result)));
                if until > now
                    && !result.as_ref().is_ok_and(|answer| answer.weight() > MAX_CACHED_WEIGHT)
                {
                    self.answers.insert(key(&task.credential, name, config), result.clone(), until);
                }
            }
            (Request::Update(asked), Request::Update(rewritten)) => {
                self.updates += 1;
                let rewritten = rewritten.names().take_while(|_| task.steps > 0);
                for name in asked.names().chain(rewritten) {
                    let top = key(&task.credential, &name, config);
                    let is_below =
                        |key: &Key| key.0 == top.0 && key.1.is_within(&top.1, CaseRule::Sensitive);
                    self.answers.remove_while(&top, is_below);
                    self.written.insert(top, (), now.saturating_add(config.cache_lifetime));
                }
            }
            _ => {}
        }
    }

    /// Whether a server's cache may hold an answer for `name` from before this node's own update.
    pub(super) fn has_written(
        &mut self,
        name: &Name,
        credential: &Credential,
        out: &Effects<'_, A>,
    ) -> bool {
        keys_up_to_root(credential, name, out.config)
            .any(|key| self.written.get(&key, out.now.monotonic).is_some())
    }

    /// The deepest cached zone around `name`: its top, its servers, and when the entry expires.
    ///
    /// A zone above the one that the task was `referred` to would only refer it again. For that zone
    /// itself the referral is newer than the cache, but a multicast does not follow referrals.
    pub(super) fn holder(
        &mut self,
        name: &Name,
        referred: Option<&Name>,
        task: &Task<A>,
        out: &Effects<'_, A>,
    ) -> Option<(Name, Vec<NodeId>, Duration)> {
        let (referred, now) = (referred.map(Name::depth), out.now.monotonic);
        keys_up_to_root(&task.credential, name, out.config)
            .take_while(|key| Some(key.1.depth()) >= referred)
            .find_map(|key| {
                let is_useful =
                    Some(key.1.depth()) > referred || task.navigation == Navigation::Multicast;
                // A current read gets to the writer anyway, and must not skip the zones above it.
                let writer =
                    self.writers.get(&key, now).filter(|_| task.consistency == Consistency::Stale);
                let ((zone, servers), until) = match writer {
                    None if is_useful => self.holders.get(&key, now)?,
                    writer => writer?,
                };
                Some((zone.clone(), servers.clone(), until))
            })
    }

    pub(super) fn learn_holder(
        &mut self,
        referral: &Referral,
        credential: &Credential,
        until: Duration,
        out: &Effects<'_, A>,
    ) {
        if let Some(zone) = &referral.zone
            && (1..=MAX_SERVERS_TIMED).contains(&referral.servers.len())
        {
            self.holders.insert(
                key(credential, zone, out.config),
                (zone.clone(), referral.servers.clone()),
                until,
            );
        }
    }

    pub(super) fn learn_writer(
        &mut self,
        zone: &Name,
        server: NodeId,
        credential: &Credential,
        out: &Effects<'_, A>,
    ) {
        let until = out.now.monotonic.saturating_add(out.config.sync_interval.saturating_mul(2));
        self.writers.insert(
            key(credential, zone, out.config),
            (zone.clone(), [server].into()),
            until,
        );
    }

    pub(super) fn learn_ticket(
        &mut self,
        task: &Task<A>,
        ticket: (u64, Referral),
        out: &Effects<'_, A>,
    ) {
        if out.config.reuse_tickets && task.asked == task.request {
            let until = task.hop.started.saturating_add(TICKET_LIFETIME);
            self.tickets.insert(ticket_key(task, out.config), ticket, until);
        }
    }

    /// A ticket that an update in the same context has just got.
    pub(super) fn ticket(
        &mut self,
        task: &Task<A>,
        out: &Effects<'_, A>,
    ) -> Option<(u64, Referral)> {
        let may_have_one = matches!(task.request, Request::Update(_)) && !self.tickets.is_empty();
        let key = may_have_one.then(|| ticket_key(task, out.config))?;
        self.tickets.get(&key, out.now.monotonic).map(|(ticket, _)| ticket.clone())
    }

    pub(super) fn forget_ticket(&mut self, task: &Task<A>, config: &Config) {
        self.tickets.remove(&ticket_key(task, config));
    }

    pub(super) fn learn_leader(&mut self, server: NodeId, now: Duration) {
        self.leaders.insert(server, (), now.saturating_add(LATENCY_LIFETIME));
    }

    pub(super) fn forget_leader(&mut self, server: NodeId) {
        self.leaders.remove(&server);
    }

    /// Moves the server that has last acted as the leader to the front.
    pub(super) fn put_leader_first(&mut self, servers: &mut [NodeId], now: Duration) {
        let last_led = |(index, server)| Some((self.leaders.get(server, now)?.1, index));
        if let Some((_, index)) = servers.iter().enumerate().filter_map(last_led).max() {
            servers[..=index].rotate_right(1);
        }
    }

    /// Whether `server` has lately been silent.
    pub(super) fn has_timed_out(&mut self, server: NodeId, out: &Effects<'_, A>) -> bool {
        self.latencies
            .get(&server, out.now.monotonic)
            .is_some_and(|(&it, _)| it >= out.config.timeout)
    }

    pub(super) fn forget_holder(&mut self, zone: &Name, credential: &Credential, config: &Config) {
        let key = key(credential, zone, config);
        self.writers.remove(&key);
        self.holders.remove(&key);
    }

    pub(super) fn record_latency(&mut self, server: NodeId, delay: Duration, now: Duration) {
        let smoothed =
            self.latencies.get(&server, now).map_or(delay, |(&old, _)| old / 2 + delay / 2);
        self.latencies.insert(server, smoothed, now.saturating_add(LATENCY_LIFETIME));
    }

    pub(super) fn record_timeout(&mut self, server: NodeId, now: Duration, config: &Config) {
        self.forget_leader(server);
        self.latencies.insert(server, config.timeout, now.saturating_add(LATENCY_LIFETIME));
    }

    /// A server with no measured latency comes first, so that it gets one.
    pub(super) fn sort_by_latency(&mut self, servers: &mut [NodeId], now: Duration) {
        servers
            .sort_by_cached_key(|server| self.latencies.get(server, now).map(|(&delay, _)| delay));
    }
}

fn key(credential: &Credential, name: &Name, config: &Config) -> Key {
    (credential.clone(), name.key(config.case))
}

fn ticket_key<A: AddressType>(task: &Task<A>, config: &Config) -> Key {
    key(&task.credential, &task.asked.routing_name(), config)
}

/// The keys of `name` and of each context above it, the deepest first.
fn keys_up_to_root(
    credential: &Credential,
    name: &Name,
    config: &Config,
) -> impl Iterator<Item = Key> {
    successors(Some(name.key(config.case)), Name::parent).map(|name| (credential.clone(), name))
}
