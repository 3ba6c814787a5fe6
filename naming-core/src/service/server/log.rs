//! A server whose zone has a replicated log. Each waiting request travels in its log entry, so the
//! server keeps no table of them.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::time::Duration;

use protocol_core::NodeId;

use super::Server;
use crate::service::effects::{Effects, TimerKind};
use crate::service::log::{Applied, Finished, ServerRun};
use crate::service::message::{Ask, Consistency, Mode, Reply};
use crate::service::replica::Replica;
use crate::service::{
    AddressType, Answer, Error, LogEntry, PendingRead, Proposal, ReplicatedLog, Request,
    StateMachine, Ticket,
};
use crate::{Name, Revision};

const POLLS_PER_SYNC_INTERVAL: u32 = 4;

/// The log of a server's only zone.
pub(super) struct LogDriver<A> {
    log: Box<dyn AnyLog<A>>,
    /// The key of the zone's top.
    zone: Name,
    pub(super) applied: Applied,
    run: u64,
    /// The lease time of the last `EndLeases` entry.
    leases_ended_to: Duration,
    /// The monotonic time from which that entry counts as lost.
    retry_ending_at: Duration,
}

/// `Any` as a supertrait of the public trait would require addresses to be `'static`.
trait AnyLog<A>: ReplicatedLog<A> {
    fn as_any(&mut self) -> &mut dyn Any;
}

impl<A, L: ReplicatedLog<A> + 'static> AnyLog<A> for L {
    fn as_any(&mut self) -> &mut dyn Any {
        self
    }
}

impl<A: AddressType> Server<A> {
    pub(in crate::service) fn set_log(&mut self, zone: Name, log: impl ReplicatedLog<A> + 'static) {
        let (log, (applied, run, leases_ended_to, retry_ending_at)) =
            (Box::new(log), Default::default());
        self.log = Some(LogDriver { log, zone, applied, run, leases_ended_to, retry_ending_at });
    }

    pub(in crate::service) fn log_mut(&mut self) -> Option<&mut dyn Any> {
        Some(self.log.as_mut()?.log.as_any())
    }

    pub(super) fn start_log(&mut self, out: &mut Effects<'_, A>) {
        if let Some(driver) = &mut self.log {
            driver.run = out.run_id();
            self.on_log_timer(out);
        }
    }

    pub(in crate::service) fn on_log_timer(&mut self, out: &mut Effects<'_, A>) {
        let interval = out.config.sync_interval / POLLS_PER_SYNC_INTERVAL;
        out.set_timer(TimerKind::PollLog, interval.max(Duration::from_millis(1)));
        self.poll_log(out);
    }

    /// Lets the log apply its entries, and then replies to the watches and requests that they finish.
    pub(in crate::service) fn poll_log(&mut self, out: &mut Effects<'_, A>) {
        let Some(driver) = &mut self.log else { return };
        let replica = self.replicas.get_mut(&driver.zone).expect("the log's zone is held");
        let (zone, directory) = replica.zone_and_directory_mut();
        let before = directory.revision();
        let mut state = StateMachine {
            zone,
            directory,
            applied: &mut driver.applied,
            guard: self.guard.as_deref(),
            me: ServerRun { server: out.me, run: driver.run },
            finished: Vec::new(),
        };
        let status = driver.log.poll(out.now, &mut state);
        let finished = state.finished;
        let now = driver.log.lease_time(out.now);
        let due = replica.directory().next_expiry().filter(|&end| end <= now);
        let must_end_leases = status.leader == Some(out.me)
            && due.is_some_and(|end| {
                end > driver.leases_ended_to || driver.retry_ending_at <= out.now.monotonic
            });
        if must_end_leases {
            driver.leases_ended_to = now;
            driver.retry_ending_at = out.now.monotonic.saturating_add(out.config.retry_after);
        }
        replica.set_log_status(status);

        if replica.directory().revision() != before {
            self.after_change(out);
        }
        for request in finished {
            match request {
                Finished::Update(proposal, result) => self.reply_to_update(&proposal, result, out),
                Finished::Read(read, is_confirmed) => self.reply_to_read(&read, is_confirmed, out),
            }
        }
        // If the clock is at its limit, `retry_ending_at` cannot bound this recursion.
        if must_end_leases && out.now.monotonic < Duration::MAX {
            self.append(LogEntry::EndLeases(now), out);
        }
    }

    /// The names are not routed again, since an earlier copy of the update may have changed an alias
    /// or a delegation on their way.
    pub(super) fn propose(
        &mut self,
        agent: NodeId,
        position: u64,
        ask: Ask<A>,
        out: &mut Effects<'_, A>,
    ) {
        let Ask { id, request: Request::Update(update), credential, zone: Some(zone), .. } = ask
        else {
            return;
        };
        let replica = self.replica(&zone, out.config.case).filter(|_| self.log.is_some());
        let refusal = match replica {
            None => Reply::NotNow(Vec::new()),
            Some(it) if !it.is_writable(out.me) => Reply::NotNow(it.better_servers(out.me)),
            Some(_) if self.admit(&credential, out.now.wall).is_none() => Reply::NotAdmitted,
            Some(_) => {
                if self.log.as_ref().is_some_and(|it| it.log.is_busy()) {
                    out.reply(agent, id, Reply::Working);
                }
                let ticket = Ticket { agent, number: id.task, position };
                let (time, leader) = (self.lease_time(out), self.this_run(out));
                let proposal = Proposal { ticket, credential, update, time, id, leader };
                return self.append(LogEntry::Update(proposal), out);
            }
        };
        out.reply(agent, id, refusal);
    }

    pub(super) fn lease_time(&self, out: &Effects<'_, A>) -> Duration {
        self.log.as_ref().map_or(out.now.wall, |it| it.log.lease_time(out.now))
    }

    /// Whether `ask` must wait for a long job of this leader. The client will send it again.
    pub(super) fn must_wait(&self, ask: &Ask<A>, out: &Effects<'_, A>) -> bool {
        let is_busy = self.log.as_ref().is_some_and(|it| it.log.is_busy()) && self.is_leader(out);
        let has_no_copy =
            || self.replicas().any(|it| it.lag(&ask.request, ask.consistency, out).is_none());
        is_busy
            && ask.mode != Mode::KeepQuiet
            && (matches!(ask.request, Request::Update(_)) && has_no_copy()
                || self.must_confirm(ask, out))
    }

    /// Whether `ask` is a read for which the leader must first prove that it still leads. A follower
    /// refuses one at once.
    pub(super) fn must_confirm(&self, ask: &Ask<A>, out: &Effects<'_, A>) -> bool {
        let needs_proof = |driver: &LogDriver<A>| match ask.consistency {
            Consistency::Stale => false,
            Consistency::Current => !driver.log.holds_read_lease(out.now),
            Consistency::Fresh => true,
        };
        self.log.as_ref().is_some_and(needs_proof)
            && !matches!(ask.request, Request::Update(_))
            && self.is_leader(out)
            && self.admit(&ask.credential, out.now.wall).is_some()
    }

    fn is_leader(&self, out: &Effects<'_, A>) -> bool {
        self.replicas().find_map(Replica::log_status).is_some_and(|it| it.leader == Some(out.me))
    }

    pub(super) fn confirm_read(&mut self, from: NodeId, ask: Ask<A>, out: &mut Effects<'_, A>) {
        let read = PendingRead { from, ask: Box::new(ask), leader: self.this_run(out) };
        self.append(LogEntry::Read(read), out);
    }

    fn append(&mut self, entry: LogEntry<A>, out: &mut Effects<'_, A>) {
        if let Some(driver) = &mut self.log {
            driver.log.append(entry);
            self.poll_log(out);
        }
    }

    fn reply_to_update(
        &self,
        proposal: &Proposal<A>,
        result: Option<Result<Revision, Error>>,
        out: &mut Effects<'_, A>,
    ) {
        let Some(LogDriver { zone, .. }) = &self.log else { return };
        let reply = match result {
            Some(result) => {
                let result = result.map(Answer::Updated).map_err(Error::of_update);
                self.done(zone, result, Duration::ZERO, out)
            }
            None => Reply::NotNow(self.replicas[zone].better_servers(out.me)),
        };
        out.reply(proposal.ticket.agent, proposal.id, reply);
    }

    fn reply_to_read(
        &mut self,
        PendingRead { from, ask, .. }: &PendingRead<A>,
        is_confirmed: bool,
        out: &mut Effects<'_, A>,
    ) {
        let reply = if is_confirmed {
            self.answer(*from, ask, out)
        } else {
            Reply::NotNow(self.replicas().flat_map(|it| it.better_servers(out.me)).collect())
        };
        out.reply(*from, ask.id, reply);
    }

    fn this_run(&self, out: &Effects<'_, A>) -> ServerRun {
        ServerRun { server: out.me, run: self.log.as_ref().map_or(0, |driver| driver.run) }
    }
}
