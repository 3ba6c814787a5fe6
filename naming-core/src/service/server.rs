//! A server: its zones, and the requests that it holds for agents.

mod log;
mod step;
mod tickets;
mod watches;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::time::Duration;

use protocol_core::NodeId;

use self::log::LogDriver;
use self::tickets::Tickets;
use self::watches::Watches;
use super::effects::{Effects, TimerKind};
use super::guard::admit;
use super::message::{Ask, Mode, Redirect, Reply};
use super::replica::Replica;
use super::sync_batch::SyncMessage;
use super::{
    AddressType, Answer, ConfigError, Credential, Error, Event, Guard, Outcome, Rejection,
};
use crate::{Authority, CaseRule, Name, Rights, Update};

/// Leases end by wall time, which can step, so it is read at least this often while there are any.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

const LONGEST_HOLD: Duration = Duration::from_mins(1);

pub(super) struct Server<A> {
    /// The zones that this server holds, by the key of each zone's top name.
    replicas: BTreeMap<Name, Replica<A>>,
    guard: Option<Box<dyn Guard>>,
    log: Option<LogDriver<A>>,
    tickets: Tickets<A>,
    watches: Watches<A>,
    requests_received: u64,
}

impl<A: AddressType> Server<A> {
    pub(super) fn new() -> Self {
        Self {
            replicas: BTreeMap::new(),
            guard: None,
            log: None,
            tickets: Tickets::new(),
            watches: Watches::new(),
            requests_received: 0,
        }
    }

    pub(super) fn add(&mut self, replica: Replica<A>, case: CaseRule) -> Result<(), ConfigError> {
        match self.replicas.insert(replica.top().key(case), replica) {
            Some(first) => Err(ConfigError::RepeatedZone(first.top().clone())),
            None => Ok(()),
        }
    }

    pub(super) fn set_guard(&mut self, guard: Box<dyn Guard>) {
        self.guard = Some(guard);
    }

    pub(super) fn holds_zones(&self) -> bool {
        !self.replicas.is_empty()
    }

    pub(super) fn replica(&self, top: &Name, case: CaseRule) -> Option<&Replica<A>> {
        self.replicas.get(&top.key(case))
    }

    pub(super) fn replica_mut(&mut self, top: &Name, case: CaseRule) -> Option<&mut Replica<A>> {
        self.replicas.get_mut(&top.key(case))
    }

    pub(super) fn replicas(&self) -> impl Iterator<Item = &Replica<A>> {
        self.replicas.values()
    }

    pub(super) fn requests_received(&self) -> u64 {
        self.requests_received
    }

    pub(super) fn start(&mut self, out: &mut Effects<'_, A>) {
        self.tickets.last = out.run_id();
        self.replicas.values_mut().for_each(|replica| replica.start(out));
        self.start_log(out);
        self.on_tick(out);
    }

    pub(super) fn on_tick(&mut self, out: &mut Effects<'_, A>) {
        self.replicas.values_mut().for_each(|replica| replica.tick(out));
        if self.replicas().any(Replica::has_peers) {
            out.set_timer(TimerKind::Sync, out.config.sync_interval);
        }
        self.on_expiry(out);
    }

    pub(super) fn on_expiry(&mut self, out: &mut Effects<'_, A>) {
        self.replicas.values_mut().for_each(|replica| replica.expire(out));
        self.after_change(out);
    }

    pub(super) fn promote(
        &mut self,
        top: Name,
        epoch: u64,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        let replica = self.replicas.get_mut(&top.key(out.config.case));
        replica.ok_or(Rejection::CannotPromote(top))?.promote(epoch, out)?;
        self.confirm_updates(out);
        self.after_change(out);
        Ok(())
    }

    pub(super) fn apply_here(
        &mut self,
        id: u64,
        top: Name,
        update: &Update<A>,
        credential: Option<&Credential>,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        let caller = match credential {
            Some(credential) => self.admit(credential, out.now.wall),
            None => Some(Box::new(Rights::all()) as Box<dyn Authority>),
        };
        let replica =
            self.replica_mut(&top, out.config.case).filter(|it| it.log_status().is_none());
        let replica = replica.ok_or(Rejection::NoSuchZone(top))?;
        let result = match (caller, replica.is_writable(out.me)) {
            (None, _) => Err(Error::Unauthenticated),
            (_, false) => Err(Error::Unavailable),
            (Some(caller), true) => replica.apply(&*caller, update, out),
        };
        let (revision, path) = (result.as_ref().ok().copied(), [out.me].into());
        let outcome = Outcome { result: result.map(Answer::Updated), path, hit: None, revision };
        out.emit(Event::Done { id, outcome });
        self.after_change(out);
        Ok(())
    }

    pub(super) fn on_sync(
        &mut self,
        from: NodeId,
        top: Name,
        sync: SyncMessage<A>,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        let replica =
            self.replicas.get_mut(&top.key(out.config.case)).filter(|it| it.is_peer(from));
        let replica = replica.ok_or(Rejection::UnknownReplica(from, top))?;
        let state = |replica: &Replica<A>| (replica.directory().revision(), replica.next_expiry());
        let before = state(replica);
        replica.on_sync(from, sync, out);
        if state(replica) != before {
            self.after_change(out);
        }
        self.confirm_updates(out);
        Ok(())
    }

    /// Replies, or returns what is left for this node's resolver to do.
    pub(super) fn on_ask(
        &mut self,
        from: NodeId,
        ask: Ask<A>,
        out: &mut Effects<'_, A>,
    ) -> Option<(Ask<A>, Redirect<A>)> {
        self.requests_received += u64::from(from != out.me);
        match ask.mode {
            _ if self.must_wait(&ask, out) => out.reply(from, ask.id, Reply::Working),
            Mode::Apply(ticket) => self.apply(from, ticket, &ask, out),
            Mode::Propose(position) => self.propose(from, position, ask, out),
            _ if self.must_confirm(&ask, out) => self.confirm_read(from, ask, out),
            _ => return self.serve(from, ask, out),
        }
        None
    }

    fn serve(
        &mut self,
        from: NodeId,
        ask: Ask<A>,
        out: &mut Effects<'_, A>,
    ) -> Option<(Ask<A>, Redirect<A>)> {
        match (ask.mode, self.answer(from, &ask, out)) {
            (Mode::Iterate | Mode::Recurse, Reply::Redirect(redirect))
                if ask.request.can_be_forwarded() =>
            {
                return Some((ask, redirect));
            }
            (
                Mode::KeepQuiet,
                Reply::Redirect(Redirect { rewritten: None, .. })
                | Reply::NotMine
                | Reply::NotNow(_),
            ) => {}
            (Mode::Hold(hold), reply) => {
                let key = (from, ask.id.task);
                if self.hold(from, ask, reply, out) {
                    out.set_timer(TimerKind::Hold(key.0, key.1), hold.min(LONGEST_HOLD));
                }
            }
            (_, reply) => out.reply(from, ask.id, reply),
        }
        None
    }

    fn answer(&mut self, from: NodeId, ask: &Ask<A>, out: &mut Effects<'_, A>) -> Reply<A> {
        if !self.holds_zones() {
            return Reply::NotMine;
        }
        let Some(caller) = self.admit(&ask.credential, out.now.wall) else {
            return Reply::failure(Error::Unauthenticated);
        };
        self.step(from, ask, &*caller, out).unwrap_or_else(Reply::failure)
    }

    pub(super) fn admit(
        &self,
        credential: &Credential,
        now: Duration,
    ) -> Option<Box<dyn Authority>> {
        admit(self.guard.as_deref(), credential, now, || self.replicas().map(Replica::directory))
    }

    fn after_change(&mut self, out: &mut Effects<'_, A>) {
        self.wake_watches(out);
        match self.replicas().filter_map(Replica::next_expiry).min() {
            Some(expiry) => {
                out.set_timer(
                    TimerKind::Expiry,
                    expiry.saturating_sub(out.now.wall).min(LONGEST_SLEEP),
                );
            }
            None => out.cancel_timer(TimerKind::Expiry),
        }
    }
}
