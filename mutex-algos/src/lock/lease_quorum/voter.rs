//! A node's voter: it ties its votes to its place in the group, and both to its disk.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use protocol_core::NodeId;

use super::admission::{Admission, Source};
use super::discovery::Discovery;
use super::effects::Effects;
use super::membership::Epoch;
use super::message::{Inspection, Kind, Query, QueryId, Report, Step};
use super::record::State;
use super::session::{ClientOp, Request};
use super::timer::TimerKind;
use super::votes::{Limit, Term, Votes};
use super::{Config, Contact, Membership, Record, Storage, nanos};
use crate::error::expect;
use crate::named::{Event, LockStatus, NotReady, Target, Ticket, VoterStatus};
use crate::{Error, FencingToken};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Voter {
    pub(super) admission: Admission,
    pub(super) votes: Votes,
    /// The highest token that a client has asked for, or that another voter has reached.
    needed: FencingToken,
    /// Its floor at the end of the recovery. It votes once its disk has reserved tokens above that.
    first_floor: FencingToken,
    /// The queries to answer again once the disk is idle.
    unanswered: BTreeMap<NodeId, QueryId>,
    /// What it last told everyone: its epoch, whether it has pledged, and whether it has recovered.
    announced: (Option<Epoch>, bool, bool),
    phase: Phase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Running,
    Stopping(Ticket),
    Stopped,
}

impl Voter {
    pub(super) fn new(me: Contact, run: u64, config: Config, storage: Storage) -> Self {
        let (needed, first_floor, unanswered, announced) = Default::default();
        let votes = Votes::new(run);
        let admission = Admission::new(me, run, config, storage);
        Self { admission, votes, needed, first_floor, unanswered, announced, phase: Phase::Running }
    }

    pub(super) fn start(&mut self, out: &mut Effects<'_>) {
        self.admission.start(out.now, nanos(out.wall));
        if !self.admission.has_recovered {
            self.votes.raise_floors(self.admission.disk.stored.tokens);
        }
        self.update_term(out);
        if let Some(stored) = self.admission.disk.stored.votes.clone() {
            self.votes.restore(&stored, out);
        }
    }

    /// Joins a group that has never run before, as if all that had been stored.
    #[cfg(feature = "sim")]
    pub(super) fn found_with(&mut self, membership: Arc<Membership>) {
        let lease = membership.longest_lease();
        self.announced = (Some(membership.epoch), true, true);
        self.admission.adopt(membership, 0);
        let Admission { disk, has_recovered, .. } = &mut self.admission;
        (*has_recovered, disk.latest.is_used, disk.latest.max_lease) = (true, true, lease);
        disk.latest.tokens = disk.latest.tokens.saturating_add(lease / 2 * u64::from(disk.is_real));
        disk.stored = disk.latest.clone();
    }

    pub(super) fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    /// The membership that it acts on.
    pub(super) fn membership(&self) -> Option<&Arc<Membership>> {
        self.admission.disk.stored.membership.as_ref()
    }

    pub(super) fn on_request(
        &mut self,
        from: NodeId,
        mut request: Request,
        out: &mut Effects<'_>,
    ) -> Result<(), Error> {
        expect(request.is_valid(), from)?;
        // Rule 28.
        for op in &mut request.segment.ops {
            if let ClientOp::Claim(_, Target::Time(_), waiting) = op {
                let lead = nanos(Target::lead(Duration::from_nanos(request.lease)));
                waiting.wanted = waiting.wanted.max(out.wall_token().saturating_add(lead));
            }
        }
        let ops = &request.segment.ops;
        self.needed = ops.iter().map(ClientOp::token).fold(self.needed, FencingToken::max);
        let is_claim = |op: &ClientOp| matches!(op, ClientOp::Claim(..) | ClientOp::Announce(..));
        let is_use = self.votes.term.epoch == Some(request.epoch) && ops.iter().any(is_claim);
        self.votes.on_request(from, request, out);
        let state = &mut self.admission.disk.latest;
        let is_first_use = is_use && !state.is_used;
        state.is_used |= is_first_use;
        if self.reserve() || is_first_use {
            self.flush(out);
        }
        Ok(())
    }

    pub(super) fn on_inspect(
        &mut self,
        inspection: &Inspection,
        out: &mut Effects<'_>,
    ) -> VoterStatus {
        let listed = match inspection {
            Inspection::Look(name) => self.votes.list(name.as_ref(), out.now),
            Inspection::End(requests, how) => {
                for &request in requests {
                    self.votes.end(request, *how, out);
                }
                Vec::new()
            }
        };
        self.status(listed, out)
    }

    /// Returns whether it has learned a membership from it.
    pub(super) fn on_query(&mut self, from: NodeId, query: &Query, out: &mut Effects<'_>) -> bool {
        let epoch = |it: &Admission| it.disk.latest.membership.as_ref().map(|it| it.epoch);
        let before = epoch(&self.admission);
        self.votes.register(from, &query.label);
        if let Some(theirs) = &query.membership {
            let source = match query.step {
                Step::Invite => Source::Invitation,
                _ if query.is_from_voter => Source::Voter,
                _ => Source::Client,
            };
            self.admission.learn(theirs, source, out.now);
            self.admission.on_step(theirs, &query.step);
        }
        self.flush(out);
        if !self.admission.disk.is_idle() {
            self.unanswered.insert(from, query.id);
        }
        self.send_report([(from, Some(query.id))], out);
        epoch(&self.admission) != before
    }

    pub(super) fn on_report(&mut self, report: &Report, out: &Effects<'_>) {
        if let Some(theirs) = &report.membership {
            self.admission.learn(theirs, Source::Voter, out.now);
        }
        // Rule 14. Tokens of an unrelated group say nothing of this voter's.
        let state = &self.admission.disk.latest;
        let is_related = |theirs: &Arc<Membership>| {
            let mine = state.membership.as_ref();
            theirs.lists(out.me) || mine.is_some_and(|it| it.epoch.group == theirs.epoch.group)
        };
        if report.membership.as_ref().is_some_and(is_related) {
            self.needed = self.needed.max(report.highest);
            if !self.admission.has_recovered {
                self.votes.raise_highest(report.highest);
            }
        }
    }

    pub(super) fn on_persisted(&mut self, record: Record, out: &mut Effects<'_>) {
        self.admission.disk.on_persisted(record);
        self.on_stored(out);
        self.flush(out);
    }

    /// Does what the time and the other voters' reports call for.
    pub(super) fn consult(&mut self, peers: &Discovery, out: &mut Effects<'_>) {
        self.admission.consult(peers, out.now);
        let (ready_at, admission) = (self.admission.ready_at(), &mut self.admission);
        if !admission.has_recovered && admission.disk.latest.membership.is_some() {
            if out.now < ready_at {
                out.wake_at(TimerKind::EndOfRecovery, ready_at);
            } else {
                // Rule 14. The wall clock is above the tokens of any run without this disk.
                self.first_floor = self.votes.highest().max(out.wall_token());
                self.votes.raise_floors(self.first_floor);
                (admission.has_recovered, admission.disk.latest.votes) = (true, None);
                admission.consult(peers, out.now);
            }
        }
        self.reserve();
        self.flush(out);
        self.on_stored(out);
    }

    /// Rule 14. A voter that is still recovering has no votes to store that its disk does not have.
    pub(super) fn stop(&mut self, ticket: Ticket, out: &mut Effects<'_>) {
        let Admission { disk, has_recovered, .. } = &mut self.admission;
        if self.phase == Phase::Running && *has_recovered && disk.is_real {
            disk.latest.votes = Some(self.votes.store(out).into());
            disk.latest.tokens = self.votes.highest();
        }
        self.phase = Phase::Stopping(ticket);
        self.flush(out);
        self.on_stored(out);
    }

    pub(super) fn status(&self, listed: Vec<LockStatus>, out: &Effects<'_>) -> VoterStatus {
        VoterStatus {
            voter: self.admission.me.clone(),
            group: self.votes.term.epoch.map(|epoch| epoch.group),
            not_ready: self.not_ready(out),
            max_lease: Duration::from_nanos(self.votes.term.max_lease),
            locks: self.votes.count(),
            listed,
        }
    }

    fn not_ready(&self, out: &Effects<'_>) -> Option<NotReady> {
        let Some(limit) = self.votes.token_limit(out) else {
            return Some(self.admission.not_ready(out.now));
        };
        let behind = self.votes.idle_floor().get().checked_sub(limit.get())?;
        let follows_clock = self.votes.term.limit == Limit::WallClock;
        follows_clock.then_some(NotReady::ClockBehind(Duration::from_nanos(behind)))
    }

    /// Rule 11. Returns whether a write is due.
    ///
    /// One write reserves as many tokens as half a lease has nanoseconds. A crash skips those, and costs a
    /// whole lease, so tokens do not outrun the wall clock.
    fn reserve(&mut self) -> bool {
        let Admission { disk, has_recovered, .. } = &mut self.admission;
        let (needed, ahead) =
            (self.needed.max(self.votes.highest()), self.votes.term.max_lease / 2);
        let is_due =
            disk.is_real && *has_recovered && disk.latest.tokens < needed.saturating_add(ahead / 2);
        if is_due {
            disk.latest.tokens = needed.saturating_add(ahead);
        }
        is_due
    }

    fn flush(&mut self, out: &mut Effects<'_>) {
        if self.admission.disk.flush(out) {
            self.on_stored(out);
        }
    }

    /// Acts on what is on the disk now, and tells those who need to know.
    fn on_stored(&mut self, out: &mut Effects<'_>) {
        let is_idle = self.admission.disk.is_idle();
        match self.phase {
            Phase::Running => self.update_term(out),
            Phase::Stopping(ticket) if is_idle => {
                self.phase = Phase::Stopped;
                return out.emit(Event::Stopped(ticket));
            }
            _ => return,
        }
        let has_pledged = !self.admission.disk.stored.lists.is_empty();
        let news = (self.votes.term.epoch, has_pledged, self.admission.has_recovered);
        if mem::replace(&mut self.announced, news) != news {
            self.send_report(self.votes.connected().map(|client| (client, None)), out);
        }
        if is_idle {
            let unanswered = mem::take(&mut self.unanswered);
            self.send_report(unanswered.into_iter().map(|(asker, id)| (asker, Some(id))), out);
        }
    }

    /// Rules 14, 17 and 20.
    fn update_term(&mut self, out: &mut Effects<'_>) {
        let Admission { disk, has_recovered, config, .. } = &self.admission;
        let is_reserved = disk.stored.votes.is_none() && disk.stored.tokens > self.first_floor;
        let limit = match (has_recovered, disk.is_real) {
            (true, false) => Limit::WallClock,
            (true, true) if is_reserved => Limit::Reserved(disk.stored.tokens),
            _ => Limit::Recovering(self.admission.ready_at()),
        };
        let mut term = Term { max_lease: config.own_lease(), limit, ..Term::default() };
        if let Some(membership) = &disk.stored.membership {
            term.epoch = Some(membership.epoch);
            term.seats = self.admission.seats_in(membership);
            term.gives_proxies = !membership.is_joint();
            term.max_lease = membership.longest_lease();
            if term.epoch != self.votes.term.epoch {
                self.votes.raise_floors(membership.floor);
            }
        }
        self.votes.set_term(term, out);
    }

    /// A voter has no report until its id is on its disk.
    fn send_report(
        &self,
        to: impl IntoIterator<Item = (NodeId, Option<QueryId>)>,
        out: &mut Effects<'_>,
    ) {
        let mut report = None;
        for (node, query) in to {
            if let Some(report) = report.get_or_insert_with(|| self.report(out).map(Arc::new)) {
                out.send(node, Kind::Report(query, report.clone()));
            }
        }
    }

    fn report(&self, out: &Effects<'_>) -> Option<Report> {
        let Admission { me, config, disk, has_recovered, heard_of, .. } = &self.admission;
        let stored = &disk.stored;
        let group = |state: &State| state.membership.as_ref().map(|it| it.epoch.group);
        Some(Report {
            contact: me.clone(),
            id: stored.id?,
            has_disk: disk.is_real,
            max_lease: config.max_lease,
            list: config.voters.to_vec(),
            has_pledged: stored.lists.iter().any(|list| **list == *config.voters),
            membership: stored.membership.clone().or(heard_of.clone()),
            is_in_group: stored.membership.is_some(),
            // While it writes down a move to another group, `latest` is about that one.
            is_used: disk.latest.is_used && group(&disk.latest) == group(stored),
            has_recovered: *has_recovered,
            vouches: self.admission.vouches(out.now),
            not_ready: self.not_ready(out),
            acceptor: stored.acceptor.clone(),
            highest: self.votes.highest(),
            earlier_votes_left: self.votes.earlier_votes_end.saturating_sub(out.now),
            latest_stamp: self.votes.latest_stamp,
        })
    }
}
