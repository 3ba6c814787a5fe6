//! What a task does with each reply, and when it learns that none will come.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use super::task::{Hop, Origin, Purpose, Task};
use super::{Next, Resolver};
use crate::service::effects::{Effects, TimerKind};
use crate::service::message::{AskId, Done, Mode, Redirect, Referral, Reply};
use crate::service::{AddressType, Answer, Error, Event, Outcome, Request};

/// How often a watch asks the server that it has been using, before it turns to the others.
const WATCH_TRIES: usize = 4;

/// While its request is held, a watch cannot tell a lost server from one that has no changes.
const LONGEST_HOLD: Duration = Duration::from_secs(2);

impl<A: AddressType> Resolver<A> {
    pub(in crate::service) fn on_reply(
        &mut self,
        from: NodeId,
        id: AskId,
        reply: Reply<A>,
        out: &mut Effects<'_, A>,
    ) {
        let is_awaited = |task: &Task<A>| task.id == id && task.hop.servers.contains(&from);
        let Some(mut task) = self
            .tasks
            .get(&id.task)
            .is_some_and(is_awaited)
            .then(|| self.tasks.remove(&id.task))
            .flatten()
        else {
            return;
        };
        if let Some(sent) = task.hop.sent_once_to(from) {
            self.caches.record_latency(
                from,
                out.now.monotonic.saturating_sub(sent),
                out.now.monotonic,
            );
        }
        let next = match reply {
            Reply::Done(done)
                if done.is_out_of_touch
                    && !task.needs_writer()
                    && matches!(task.purpose, Purpose::Answer) =>
            {
                // It goes behind the servers that are in touch, and before those that are silent.
                self.caches.record_latency(from, out.config.retry_after, out.now.monotonic);
                task.fallback.get_or_insert_with(|| Box::new((from, done)));
                if task.hop.is_awaiting(from) { self.move_on(task, &[], out) } else { Some(task) }
            }
            // The ticket was for another zone, so the update is routed after all.
            Reply::Done(Done {
                outcome: Outcome { result: Err(Error::SpansZones(_)), .. },
                ..
            }) if task.has_reused_ticket => {
                self.caches.forget_ticket(&task, out.config);
                out.cancel_timer(TimerKind::Retry(task.id.task));
                let task = self.new_task(task.origin, task.asked, task.credential, out);
                self.start_next_hop(task, None, out)
            }
            Reply::Done(done) => self.on_answer(task, from, done, out),
            Reply::Redirect(redirect) => self.on_referral(task, from, redirect, out),
            Reply::Here if task.hop.mode.is_none() => {
                self.discovered = Some(from);
                let hop = Hop::new(Some(task.unicast_mode()), None, [from].into());
                Some(task.start_hop(hop, out))
            }
            Reply::Ticket(ticket)
                if matches!(task.request, Request::Update(_)) && !task.is_applying() =>
            {
                Some(task.start_hop(Hop::new(Some(Mode::Apply(ticket)), None, [from].into()), out))
            }
            Reply::SharedTicket(position, mut referral)
                if matches!(task.request, Request::Update(_)) && !task.is_applying() =>
            {
                referral.servers.retain(|&server| server != from);
                referral.servers.insert(0, from);
                self.caches.learn_leader(from, out.now.monotonic);
                self.caches.learn_ticket(&task, (position, referral.clone()), out);
                Some(self.propose(task, position, referral, out))
            }
            Reply::NotAdmitted if task.is_applying() => {
                // Otherwise an earlier copy may have been admitted.
                let is_only_copy = task.has_reused_ticket && task.hop.is_first_try();
                self.caches.forget_ticket(&task, out.config);
                let error =
                    if is_only_copy { Error::Unauthenticated } else { Error::OutcomeUnknown };
                self.fail(task, error, out)
            }
            Reply::Working
                if matches!(task.origin, Origin::Application(_)) && task.needs_writer() =>
            {
                task.keep_waiting_for(from, out);
                Some(task)
            }
            // Only a ticket that is good at one server alone is known to be unused by now.
            Reply::NotMine | Reply::NotNow(_) if matches!(task.hop.mode, Some(Mode::Apply(_))) => {
                task.steps += 1;
                task.hop = Hop::default();
                self.start_next_hop(task, None, out)
            }
            Reply::NotMine if !task.is_applying() => self.on_not_mine(task, from, out),
            Reply::NotNow(better) => {
                task.stop_recursing();
                self.caches.forget_leader(from);
                if task.hop.is_awaiting(from) {
                    self.move_on(task, &better, out)
                } else {
                    Some(task)
                }
            }
            _ => Some(task),
        };
        self.tasks.extend(next.map(|task| (task.id.task, task)));
    }

    /// The link to `server` is down, so no task need wait for its timeout.
    pub(in crate::service) fn on_lost(&mut self, server: NodeId, out: &mut Effects<'_, A>) {
        self.caches.record_timeout(server, out.now.monotonic, out.config);
        let waiting = self.tasks.extract_if(.., |_, task| task.hop.is_last_asked(server));
        for (key, task) in waiting.collect::<Vec<_>>() {
            let next = self.move_on(task, &[], out);
            self.tasks.extend(next.map(|task| (key, task)));
        }
    }

    /// Asks the next server, or if none is worth asking, settles for an answer that is out of touch.
    pub(super) fn move_on(
        &mut self,
        mut task: Task<A>,
        better: &[NodeId],
        out: &mut Effects<'_, A>,
    ) -> Next<A> {
        let is_last_chance = |_: &mut _| {
            out.now.monotonic >= task.deadline
                || task.hop.unasked().iter().all(|&it| self.caches.has_timed_out(it, out))
        };
        if let Some(fallback) = task.fallback.take_if(is_last_chance) {
            return self.on_answer(task, fallback.0, fallback.1, out);
        }
        task.move_on(better, out);
        Some(task)
    }

    fn on_not_mine(
        &mut self,
        mut task: Task<A>,
        from: NodeId,
        out: &mut Effects<'_, A>,
    ) -> Next<A> {
        let was_awaited = task.hop.is_last_asked(from);
        task.hop.remove_server(from);
        if !task.hop.servers.is_empty() {
            if was_awaited && !task.hop.has_asked_all() {
                task.send(out);
            }
            Some(task)
        } else if task.hop.cached_route.is_some() {
            self.retry_without_cache(task, out)
        } else {
            let error = task.hop.zone.take().map_or(Error::Unavailable, Error::BrokenDelegation);
            self.fail(task, error, out)
        }
    }

    fn on_referral(
        &mut self,
        mut task: Task<A>,
        from: NodeId,
        redirect: Redirect<A>,
        out: &mut Effects<'_, A>,
    ) -> Next<A> {
        if task.is_applying() {
            return Some(task);
        }
        task.note_progress(from, Vec::new(), redirect.lifetime);
        task.steps = redirect.steps.max(task.steps + 1);
        if let Some(request) = redirect.rewritten {
            task.request = request;
        }
        self.learn_holder(&task, &redirect.referral, out);
        self.start_next_hop(task, Some(redirect.referral), out)
    }

    fn on_answer(
        &mut self,
        mut task: Task<A>,
        from: NodeId,
        done: Done<A>,
        out: &mut Effects<'_, A>,
    ) -> Next<A> {
        let Done { outcome: Outcome { result, path, hit, revision }, lifetime, holder, .. } = done;
        if task.needs_writer() && path.is_empty() && holder.is_some() {
            self.caches.learn_leader(from, out.now.monotonic);
        }
        task.note_progress(from, path, lifetime);
        (task.hit, task.revision) = (task.hit.max(hit), revision);
        let holder = holder.map(|holder| Referral {
            lifetime: self.learn_holder(&task, &holder, out).saturating_sub(out.now.monotonic),
            ..holder
        });
        if let (Ok(Answer::Updated(_)), Some(Referral { zone: Some(zone), .. })) =
            (&result, &holder)
        {
            self.caches.learn_writer(zone, from, &task.credential, out);
        }
        match (&mut task.purpose, result) {
            (Purpose::Watch { is_live, is_stalled }, Ok(Answer::Changes(changes))) => {
                task.request = Request::Changes(changes.name.clone(), Some(changes.revision));
                if let Origin::Application(id) = task.origin
                    && (!*is_live || !changes.commits.is_empty())
                {
                    out.emit(Event::Changed { id, changes });
                }
                (*is_live, *is_stalled) = (true, false);
                // Revisions of a symmetric zone mean something only to the server that gave them.
                let hold = out.config.timeout.min(LONGEST_HOLD);
                let hop = Hop::new(Some(Mode::Hold(hold)), None, [from; WATCH_TRIES].into());
                task.restart(hold.saturating_add(out.config.timeout), out);
                Some(task.start_hop(hop.with_cached_route(Duration::MAX, None), out))
            }
            (_, result) => {
                self.caches.learn_outcome(&task, &result, out);
                self.finish(task, result, holder, out)
            }
        }
    }

    /// Returns when the referral expires. One that was learnt through a cache entry expires with
    /// that entry, or a server that has lost its zone could keep itself in the cache for good.
    fn learn_holder(
        &mut self,
        task: &Task<A>,
        referral: &Referral,
        out: &Effects<'_, A>,
    ) -> Duration {
        let lifetime = referral.lifetime.min(out.config.cache_lifetime);
        let until = task.hop.started.saturating_add(lifetime).min(task.trusted_until);
        self.caches.learn_holder(referral, &task.credential, until, out);
        until
    }
}
