//! A voter's votes on all locks, and the sessions that keep them alive: rules 8 to 15 and 22 to 27.

mod claim;
mod clients;
mod decisions;
mod listing;
mod operations;
mod proxies;
mod queue;
mod sessions;
mod stored;
mod table;
mod watches;

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem;
use core::ops::RangeInclusive;

use protocol_core::NodeId;
use smol_str::SmolStr;

use self::claim::State;
use self::clients::Clients;
use self::proxies::Proxies;
use self::sessions::{Open, Session, Sessions};
pub(super) use self::stored::StoredVotes;
use self::table::Table;
use self::watches::Watches;
use super::Nanos;
use super::effects::Effects;
use super::membership::{Epoch, Seats};
use super::message::Kind;
use super::session::{Answer, Body, Decision, Instance, Request, SessionId};
use super::timer::VotesTimer;
use crate::FencingToken;
use crate::named::{Ending, Notice, RequestId, Ticket};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Votes {
    run: u64,
    pub(super) term: Term,
    table: Table,
    sessions: Sessions,
    proxies: Proxies,
    watches: Watches,
    clients: Clients,
    /// When the last of the votes ends that it had given as this epoch began.
    pub(super) earlier_votes_end: Nanos,
    pub(super) latest_stamp: u64,
    /// The holders whose renewals are refused, and when to forget each if it has no claim here.
    broken: BTreeMap<RequestId, Nanos>,
    is_sweeping: bool,
}

/// One run of a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct ClientId {
    node: NodeId,
    run: u64,
}

/// The terms on which the voter votes. They follow from its disk and its recovery.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Term {
    pub(super) epoch: Option<Epoch>,
    pub(super) seats: Seats,
    pub(super) max_lease: Nanos,
    pub(super) gives_proxies: bool,
    pub(super) limit: Limit,
}

/// The highest ceiling that the voter's next run is sure to start above.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Limit {
    /// It gives no vote yet, and expects to from this time.
    Recovering(Nanos),
    /// Its wall time in nanoseconds, plus half its longest lease.
    WallClock,
    Reserved(FencingToken),
}

impl Votes {
    pub(super) fn new(run: u64) -> Self {
        let (term, sessions, proxies, watches, clients, earlier_votes_end, latest_stamp, broken) =
            Default::default();
        Self {
            run,
            term,
            table: Table::new(run),
            sessions,
            proxies,
            watches,
            clients,
            earlier_votes_end,
            latest_stamp,
            broken,
            is_sweeping: false,
        }
    }

    /// Rules 8, 17 and 22.
    pub(super) fn on_request(&mut self, from: NodeId, request: Request, out: &mut Effects<'_>) {
        let Request { session: id, lease, sent, .. } = request;
        let (client, term) = (ClientId { node: from, run: id.run }, self.term);
        self.clients.arrive(from);
        if term.epoch != Some(request.epoch) || !term.seats.any() || lease > term.max_lease {
            return out.send(from, self.answer(id, sent, Body::Abstention(term.epoch), out.now));
        }
        if request.opens && self.sessions.all.get(&client).is_none_or(|it| it.number < id.number) {
            self.open(client, id.number, lease, out);
        }
        let session = self.sessions.all.get_mut(&client).filter(|it| it.number == id.number);
        let Some(Session { expires, lease, open: Some(open), .. }) = session.map(|it| &mut **it)
        else {
            return out.send(from, self.answer(id, sent, Body::Closed, out.now));
        };
        *expires = out.now.saturating_add(*lease).max(*expires);
        open.echo = open.echo.max(sent);
        let was_backlogged = open.stream.is_backlogged();
        let ops = open.stream.receive(request.segment);
        if request.is_heartbeat {
            open.stream.rewind();
            open.owes_answer = true;
        }
        if open.owes_answer || open.stream.needs_acknowledgement() || was_backlogged {
            self.sessions.mark_due(client);
        }
        if was_backlogged {
            self.watches.catch_up(client, &mut self.sessions);
        }
        for op in ops {
            self.apply(client, op, out);
        }
    }

    /// Rule 12.
    pub(super) fn end(&mut self, request: RequestId, how: Ending, out: &mut Effects<'_>) {
        if how == Ending::Break {
            self.refuse(request, out);
        }
        let Some(id) = self.table.find(request) else { return };
        match how {
            Ending::Release => self.drop_claim(id),
            // One that has not entered yet is told again when it announces that.
            Ending::Break => {
                self.sessions.tell_claim(&self.table[id], Decision::Broken);
                self.table.touch(id);
            }
        }
        self.decide(out);
    }

    pub(super) fn on_timer(&mut self, timer: VotesTimer, out: &mut Effects<'_>) {
        match timer {
            VotesTimer::Expiry(client) => match self.sessions.all.get(&client) {
                Some(session) if session.expires > out.now => out.wake_at(timer, session.expires),
                _ => self.expire(client, out),
            },
            VotesTimer::SecondVote(name) => {
                self.table.find_lock(&name).into_iter().for_each(|it| self.table.touch_lock(it));
            }
            VotesTimer::Sweep => self.sweep(out),
        }
        self.decide(out);
    }

    /// Rule 8. If the client is alive, it claims again with the same stamps once it is back.
    pub(super) fn on_departure(&mut self, node: NodeId, out: &mut Effects<'_>) {
        self.clients.depart(node, out.now.saturating_add(self.term.max_lease));
        self.sweep_later(out);
        let runs = ClientId { node, run: 0 }..=ClientId { node, run: u64::MAX };
        let claims = self.sessions.all.range(runs).flat_map(|(&it, _)| self.table.claims_of(it));
        let queued: Vec<_> = claims.filter(|&id| self.table[id].is_queued()).collect();
        for id in queued {
            self.drop_claim(id);
        }
        self.decide(out);
    }

    pub(super) fn on_arrival(&mut self, node: NodeId) {
        self.clients.arrive(node);
    }

    pub(super) fn register(&mut self, node: NodeId, label: &SmolStr) {
        self.clients.register(node, label);
    }

    pub(super) fn connected(&self) -> impl Iterator<Item = NodeId> {
        self.clients.connected()
    }

    /// Takes up new terms, and sends the votes that they allow.
    pub(super) fn set_term(&mut self, term: Term, out: &mut Effects<'_>) {
        let before = mem::replace(&mut self.term, term);
        if before.epoch != term.epoch {
            self.note_earlier_votes();
            for it in self.sessions.all.keys().copied().collect::<Vec<_>>() {
                self.close(it);
            }
        }
        if before != term && self.may_vote() {
            for id in self.table.all_claims().collect::<Vec<_>>() {
                let claim = &self.table[id];
                match claim.state {
                    State::Voted { wanted }
                        if claim.ceiling <= self.table.floor_of(id).max(wanted) =>
                    {
                        self.repeat_vote(id, out);
                    }
                    _ if claim.is_queued() || claim.is_unconfirmed() => self.table.touch(id),
                    _ => {}
                }
            }
            self.watches.names().iter().for_each(|name| self.report_leader(name));
        }
        self.decide(out);
    }

    /// Sends the answers that are due to these nodes.
    pub(super) fn flush(&mut self, is_to: impl Fn(NodeId) -> bool, out: &mut Effects<'_>) {
        let mut due = mem::take(&mut self.sessions.due);
        for client in due.extract_if(.., |client| is_to(client.node)) {
            while let Some((id, echo, body)) = self.next_answer(client) {
                out.send(client.node, self.answer(id, echo, body, out.now));
            }
        }
        self.sessions.due = due;
    }

    /// The highest floor or ceiling so far.
    pub(super) fn highest(&self) -> FencingToken {
        self.table.highest
    }

    pub(super) fn raise_highest(&mut self, token: FencingToken) {
        self.table.highest = self.table.highest.max(token);
    }

    /// The floor of a lock that has no claims.
    pub(super) fn idle_floor(&self) -> FencingToken {
        self.table.idle_floor
    }

    pub(super) fn raise_floors(&mut self, floor: FencingToken) {
        self.table.raise_floors(floor);
    }

    /// The highest ceiling that it may give now. `None` while it may not vote.
    pub(super) fn token_limit(&self, out: &Effects<'_>) -> Option<FencingToken> {
        let limit = match self.term.limit {
            Limit::Recovering(_) => return None,
            Limit::WallClock => out.wall_token().saturating_add(self.term.max_lease / 2),
            Limit::Reserved(limit) => limit,
        };
        self.term.seats.any().then_some(limit)
    }

    pub(super) fn may_vote(&self) -> bool {
        self.term.seats.any() && !matches!(self.term.limit, Limit::Recovering(_))
    }

    pub(super) fn count(&self) -> u64 {
        self.table.locks().len() as u64
    }

    /// Rule 14.
    pub(super) fn store(&self, out: &Effects<'_>) -> StoredVotes {
        StoredVotes::of(self, out)
    }

    /// Rule 14.
    pub(super) fn restore(&mut self, stored: &StoredVotes, out: &mut Effects<'_>) {
        stored.restore(self, out);
        self.note_earlier_votes();
    }

    /// Rule 22. The new session takes over the votes of the client's earlier one, and its time.
    fn open(&mut self, client: ClientId, number: u64, lease: Nanos, out: &mut Effects<'_>) {
        self.close(client);
        self.decide(out);
        let earlier = self.sessions.all.get(&client).map(|session| session.expires);
        let expires = earlier.unwrap_or(out.now.saturating_add(lease));
        if earlier.is_none() {
            out.wake_at(VotesTimer::Expiry(client), expires);
        }
        let session = Session { number, lease, expires, open: Some(Open::new(out.now)) };
        self.sessions.all.insert(client, session.into());
    }

    /// Keeps only the votes that the client may count on.
    fn close(&mut self, client: ClientId) {
        if self.sessions.all.get_mut(&client).and_then(|it| it.open.take()).is_none() {
            return;
        }
        self.watches.remove_all(client);
        self.mark_proxies_stale(client);
        for id in self.table.claims_of(client).collect::<Vec<_>>() {
            if self.table[id].is_queued() {
                self.drop_claim(id);
            } else {
                self.table.update(id, |claim| claim.is_stale = true);
            }
        }
    }

    /// Rule 8.
    fn expire(&mut self, client: ClientId, out: &mut Effects<'_>) {
        self.sessions.all.remove(&client);
        self.watches.remove_all(client);
        for id in self.table.claims_of(client).collect::<Vec<_>>() {
            if !self.table[id].is_queued() {
                out.notify(Notice::Expired(self.table[self.table[id].lock].name.clone()));
            }
            self.drop_claim(id);
        }
        self.table.forget(client);
        self.mark_proxies_stale(client);
        self.drop_stale_proxies(client);
    }

    /// Rule 20.
    fn note_earlier_votes(&mut self) {
        let has_vote = |client| {
            self.table.claims_of(client).any(|id| !self.table[id].is_queued())
                || self.proxies.names_of(client).next().is_some()
        };
        let with_votes = self.sessions.all.iter().filter(|&(&client, _)| has_vote(client));
        self.earlier_votes_end = with_votes.map(|(_, session)| session.expires).max().unwrap_or(0);
    }

    fn refuse(&mut self, request: RequestId, out: &mut Effects<'_>) {
        self.broken.insert(request, out.now.saturating_add(self.term.max_lease));
        self.sweep_later(out);
    }

    fn sweep(&mut self, out: &mut Effects<'_>) {
        self.is_sweeping = false;
        self.broken.retain(|&it, &mut until| until > out.now || self.table.find(it).is_some());
        if self.clients.sweep(out.now) || !self.broken.is_empty() {
            self.sweep_later(out);
        }
    }

    fn sweep_later(&mut self, out: &mut Effects<'_>) {
        if !mem::replace(&mut self.is_sweeping, true) {
            out.wake_at(VotesTimer::Sweep, out.now.saturating_add(self.term.max_lease));
        }
    }

    fn next_answer(&mut self, client: ClientId) -> Option<(SessionId, Nanos, Body)> {
        let session = self.sessions.all.get_mut(&client)?;
        let (id, open) =
            (SessionId { run: client.run, number: session.number }, session.open.as_mut()?);
        open.is_due = mem::take(&mut open.owes_answer) || open.stream.is_due();
        open.is_due.then(|| {
            let instance = Instance { run: self.run, opened_at: open.opened_at };
            let (end, segment) = (open.stream.end(), open.stream.next_segment());
            (id, open.echo, Body::Open { instance, seats: self.term.seats, end, segment })
        })
    }

    fn answer(&self, session: SessionId, echo: Nanos, body: Body, now: Nanos) -> Kind {
        let recovering = match self.term.limit {
            Limit::Recovering(until) => Some(until.saturating_sub(now)),
            _ => None,
        };
        Kind::Answer(Answer { session, echo, latest_stamp: self.latest_stamp, recovering, body })
    }
}

impl ClientId {
    const MIN: Self = Self { node: NodeId(0), run: 0 };

    fn request(self, ticket: Ticket) -> RequestId {
        RequestId { node: self.node, run: self.run, ticket }
    }

    fn requests(self) -> RangeInclusive<RequestId> {
        self.request(0)..=self.request(Ticket::MAX)
    }
}

impl From<RequestId> for ClientId {
    fn from(RequestId { node, run, .. }: RequestId) -> Self {
        Self { node, run }
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self::Recovering(0)
    }
}
