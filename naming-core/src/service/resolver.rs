//! Navigation: taking a request from server to server until one answers.
//!
//! An agent does this for its application, and a server for an agent. Each request is a task, and
//! each step of it a hop. A hop tries the servers of one zone in turn until one replies:
//!
//! - An answer ends the task, and fills the caches.
//! - A referral starts the next hop, unless a cache knows of servers nearer to the name.
//! - If cached servers deny holding the name or stay silent, the task takes the route that it would
//!   have taken without the cache.
//! - Silence until the deadline is "unavailable". Only a server can say "not found".

mod caches;
mod replies;
mod task;

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use self::caches::Caches;
use self::task::{Hop, Origin, Purpose, Task};
use super::effects::{Effects, TimerKind};
use super::guard::MAX_CREDENTIAL_BYTES;
use super::message::{Ask, Consistency, Done, MAX_WEIGHT, Mode, Redirect, Referral, Reply};
use super::{
    AddressType, Answer, CacheHit, Config, Credential, Error, Event, Navigation, Outcome,
    Rejection, Request,
};
use crate::limits::MAX_ALIASES;
use crate::{Name, Revision};

pub(super) struct Resolver<A> {
    tasks: BTreeMap<u64, Task<A>>,
    by_origin: BTreeMap<Origin, u64>,
    last_task: u64,
    caches: Caches<A>,
    /// The server that answered the last broadcast first.
    discovered: Option<NodeId>,
}

/// The task, if it is not finished. A task is taken out of the table while it handles an input.
type Next<A> = Option<Task<A>>;

impl<A: AddressType> Resolver<A> {
    pub(super) fn new(config: &Config) -> Self {
        let (tasks, by_origin) = Default::default();
        Self { tasks, by_origin, last_task: 0, caches: Caches::new(config), discovered: None }
    }

    pub(super) fn start(&mut self, out: &Effects<'_, A>) {
        self.last_task = out.run_id();
    }

    pub(super) fn ask(
        &mut self,
        id: u64,
        request: Request<A>,
        credential: Credential,
        consistency: Consistency,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        let mut task = self.admit(id, request, credential, out)?;
        if !matches!(task.request, Request::Update(_)) {
            task.consistency = consistency;
        }
        // A server consults its cache only when it looks up on an agent's behalf.
        if let Request::Resolve(name) | Request::BadAddress(name, _) = &task.request
            && task.unicast_mode() != Mode::Refer
            && self.caches.has_written(name, &task.credential, out)
        {
            task.navigation = Navigation::Iterative;
        }
        self.begin(task, None, out);
        Ok(())
    }

    pub(super) fn watch(
        &mut self,
        id: u64,
        name: Name,
        after: Option<Revision>,
        credential: Credential,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        let task = self.admit(id, Request::Changes(name, after), credential, out)?;
        self.begin(
            Task { purpose: Purpose::Watch { is_live: false, is_stalled: false }, ..task },
            None,
            out,
        );
        Ok(())
    }

    pub(super) fn cancel(&mut self, id: u64, out: &mut Effects<'_, A>) {
        if let Some(task) = self.by_origin.remove(&Origin::Application(id)) {
            self.tasks.remove(&task);
            out.cancel_timer(TimerKind::Retry(task));
        }
    }

    /// Forwards a request that this server cannot finish from its own zones.
    pub(super) fn forward(
        &mut self,
        from: NodeId,
        ask: Ask<A>,
        redirect: Redirect<A>,
        out: &mut Effects<'_, A>,
    ) {
        let origin = Origin::Remote(from, ask.id);
        if self.by_origin.contains_key(&origin) {
            return;
        }
        if self.tasks.len() >= out.config.max_pending {
            return out.reply(from, ask.id, Reply::NotNow(Vec::new()));
        }
        let recurses = ask.mode == Mode::Recurse && redirect.rewritten.is_none();
        let request = redirect.rewritten.unwrap_or(ask.request);
        let mut task = self.new_task(origin, request, ask.credential, out);
        let now = out.now.monotonic;
        task.navigation = if recurses { Navigation::Recursive } else { Navigation::Iterative };
        task.deadline = task.deadline.min(now.saturating_add(ask.time_left));
        task.valid_until = now.saturating_add(redirect.lifetime);
        (task.steps, task.consistency) = (redirect.steps, ask.consistency);
        self.begin(task, Some(redirect.referral), out);
    }

    pub(super) fn on_timeout(&mut self, key: u64, out: &mut Effects<'_, A>) {
        let Some(mut task) = self.tasks.remove(&key) else { return };
        let now = out.now.monotonic;
        if let Some(silent) = task.hop.only_one_asked() {
            self.caches.record_timeout(silent, now, out.config);
        }
        task.stop_recursing();
        let next = if task.fallback.is_some() && (now >= task.deadline || task.hop.has_asked_all())
        {
            self.move_on(task, &[], out)
        } else if now >= task.deadline {
            let error = if task.is_applying() { Error::OutcomeUnknown } else { Error::Unavailable };
            self.fail(task, error, out)
        } else if task.hop.servers.is_empty() {
            self.start_next_hop(task, None, out)
        } else if task.hop.has_asked_all() && task.hop.cached_route.is_some() {
            self.retry_without_cache(task, out)
        } else {
            task.send(out);
            Some(task)
        };
        self.tasks.extend(next.map(|task| (key, task)));
    }

    fn admit(
        &mut self,
        id: u64,
        request: Request<A>,
        credential: Credential,
        out: &Effects<'_, A>,
    ) -> Result<Task<A>, Rejection> {
        match &request {
            _ if self.by_origin.contains_key(&Origin::Application(id)) => {
                return Err(Rejection::IdInUse(id));
            }
            _ if self.tasks.len() >= out.config.max_pending => {
                return Err(Rejection::Busy(self.tasks.len()));
            }
            _ if credential.as_bytes().len() > MAX_CREDENTIAL_BYTES => {
                return Err(Rejection::TooLarge);
            }
            Request::Update(update) if update.weight() > MAX_WEIGHT => {
                return Err(Rejection::TooLarge);
            }
            Request::Search(_, search) => search.filter.check()?,
            _ => {}
        }
        Ok(self.new_task(Origin::Application(id), request, credential, out))
    }

    fn new_task(
        &mut self,
        origin: Origin,
        request: Request<A>,
        credential: Credential,
        out: &Effects<'_, A>,
    ) -> Task<A> {
        self.last_task = self.last_task.wrapping_add(1);
        self.by_origin.insert(origin, self.last_task);
        Task::new(self.last_task, origin, request, credential, out)
    }

    fn begin(&mut self, mut task: Task<A>, referral: Option<Referral>, out: &mut Effects<'_, A>) {
        task.updates_before = self.caches.updates();
        let next = if task.may_use_caches()
            && let Some((result, until)) = self.caches.answer(&task.request, &task.credential, out)
        {
            task.hit = Some(CacheHit::Address);
            task.valid_until = task.valid_until.min(until);
            self.finish(task, result, None, out)
        } else if let Some((position, referral)) = self.caches.ticket(&task, out) {
            task.has_reused_ticket = true;
            Some(self.propose(task, position, referral, out))
        } else {
            self.start_next_hop(task, referral, out)
        };
        self.tasks.extend(next.map(|task| (task.id.task, task)));
    }

    /// Starts the next hop: to cached servers, if they are nearer to the name than those of the
    /// referral, or else to those, or else to where every look-up starts.
    fn start_next_hop(
        &mut self,
        task: Task<A>,
        referral: Option<Referral>,
        out: &mut Effects<'_, A>,
    ) -> Next<A> {
        if task.steps > MAX_ALIASES {
            return self.fail(task, Error::TooManySteps, out);
        }
        let (config, routing_name) = (out.config, task.request.routing_name());
        let referred = referral.as_ref().and_then(|it| it.zone.as_ref());
        let holder = task
            .may_use_caches()
            .then(|| self.caches.holder(&routing_name, referred, &task, out))
            .flatten();
        let referral = referral.filter(|_| task.navigation != Navigation::Multicast);
        let mode = Some(task.unicast_mode());
        let mut hop = match (holder, referral) {
            (Some((zone, servers, until)), referral) => {
                Hop::new(mode, Some(zone), servers).with_cached_route(until, referral)
            }
            (None, Some(Referral { servers, .. })) if servers.is_empty() => {
                return self.fail(task, Error::NoServer(routing_name), out);
            }
            (None, Some(Referral { zone, servers, .. })) => Hop::new(mode, zone, servers),
            (None, None) if task.navigation == Navigation::Multicast => {
                Hop::new(Some(Mode::KeepQuiet), None, config.broadcast.clone())
            }
            (None, None) if !config.servers.is_empty() => {
                Hop::new(mode, None, config.servers.clone())
            }
            (None, None) => match self.discovered {
                Some(server) => {
                    Hop::new(mode, None, [server].into()).with_cached_route(Duration::MAX, None)
                }
                None => Hop::new(None, None, config.broadcast.clone()),
            },
        };
        self.caches.sort_by_latency(&mut hop.servers, out.now.monotonic);
        if task.needs_writer() {
            self.caches.put_leader_first(&mut hop.servers, out.now.monotonic);
        }
        Some(task.start_hop(hop, out))
    }

    fn propose(
        &mut self,
        task: Task<A>,
        position: u64,
        Referral { zone, mut servers, .. }: Referral,
        out: &mut Effects<'_, A>,
    ) -> Task<A> {
        self.caches.put_leader_first(&mut servers, out.now.monotonic);
        task.start_hop(Hop::new(Some(Mode::Propose(position)), zone, servers), out)
    }

    /// Drops the cache entry that led to this hop, and takes the uncached route.
    fn retry_without_cache(&mut self, mut task: Task<A>, out: &mut Effects<'_, A>) -> Next<A> {
        match &task.hop.zone {
            Some(zone) => self.caches.forget_holder(zone, &task.credential, out.config),
            None => {
                self.discovered =
                    self.discovered.filter(|server| !task.hop.servers.contains(server));
            }
        }
        let referral = task.hop.cached_route.take().and_then(|cached_route| cached_route.fallback);
        self.start_next_hop(task, referral, out)
    }

    fn fail(&mut self, mut task: Task<A>, error: Error, out: &mut Effects<'_, A>) -> Next<A> {
        if let (
            Purpose::Watch { is_live, is_stalled },
            Origin::Application(id),
            Error::Unavailable,
        ) = (&mut task.purpose, task.origin, &error)
        {
            if !*is_stalled {
                out.emit(Event::WatchStalled { id });
            }
            (*is_live, *is_stalled) = (false, true);
            task.pause(out);
            return Some(task);
        }
        task.valid_until = Duration::ZERO;
        let result = Err(error);
        self.caches.learn_outcome(&task, &result, out);
        self.finish(task, result, None, out)
    }

    fn finish(
        &mut self,
        task: Task<A>,
        result: Result<Answer<A>, Error>,
        holder: Option<Referral>,
        out: &mut Effects<'_, A>,
    ) -> Next<A> {
        self.by_origin.remove(&task.origin);
        out.cancel_timer(TimerKind::Retry(task.id.task));
        let outcome = Outcome { result, path: task.path, hit: task.hit, revision: task.revision };
        match (task.origin, task.purpose) {
            (Origin::Application(id), Purpose::Answer) => out.emit(Event::Done { id, outcome }),
            (Origin::Application(id), Purpose::Watch { .. }) => {
                out.emit(Event::WatchEnded {
                    id,
                    error: outcome.result.err().unwrap_or(Error::Unavailable),
                });
            }
            // The requester may yet get through by way of another server.
            (Origin::Remote(requester, id), _) if outcome.result == Err(Error::Unavailable) => {
                out.reply(requester, id, Reply::NotNow(Vec::new()));
            }
            (Origin::Remote(requester, id), _) => {
                let lifetime = task.valid_until.saturating_sub(out.now.monotonic);
                out.reply(
                    requester,
                    id,
                    Reply::Done(Done { outcome, lifetime, holder, is_out_of_touch: false }),
                );
            }
        }
        None
    }
}
