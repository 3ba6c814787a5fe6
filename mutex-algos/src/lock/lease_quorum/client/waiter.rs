//! A request that has not entered, and what each voter has said to it: rules 1, 3, 4, 23, 26 and 28.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::PATIENCE;
use super::electorate::{CHAIR, Electorate, VoterSet};
use super::proxies::Recent;
use crate::FencingToken;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::{ClientOp, Decision, Proxy, Vote, Waiting};
use crate::lease_quorum::timer::ClientTimer;
use crate::lease_quorum::{Nanos, nanos};
use crate::named::{Denial, LockStatus, Target, Ticket, Wait};

/// How often a waiter moves to another slot before it begins to pause between moves.
const QUICK_MOVES: u32 = 3;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Waiter {
    ticket: Ticket,
    pub(super) target: Target,
    pub(super) stamp: u64,
    wait: Wait,
    pub(super) began: Nanos,
    /// When it first asked the present voters.
    asked_at: Nanos,
    /// When the voters were last seen to be at work.
    pub(super) last_quorum_at: Nanos,
    wanted: FencingToken,
    wants_position: bool,
    accepts_proxy: bool,
    /// The slot that it asks every voter for.
    wish: Option<u16>,
    moves: u32,
    /// The slot of the latest vote that was not for its wish.
    offer: u16,
    pub(super) asked: VoterSet,
    /// In the order of the electorate.
    views: Vec<View>,
    /// Who is ahead, for the denial.
    queue: Option<Box<LockStatus>>,
    /// When its timer fires.
    pub(super) wakes_at: Option<Nanos>,
}

/// What a waiter knows of one voter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct View {
    yields: u32,
    position: Position,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Position {
    #[default]
    Unknown,
    Voted(Vote),
    /// The floor and the ceiling of its proxy.
    Proxy(FencingToken, FencingToken),
    Next,
    Queued,
    /// It has refused the claim for its number of permits.
    Mismatch,
}

/// With what a waiter enters.
pub(super) struct Election {
    pub(super) token: FencingToken,
    pub(super) slot: u16,
    pub(super) votes: VoterSet,
    /// The voters that back it only together with the chair.
    pub(super) proxies: VoterSet,
    /// A voter keeps another slot for it, which nobody can use until that voter knows.
    pub(super) has_other_slots: bool,
}

impl Waiter {
    /// A waiter that has sent nothing yet.
    pub(super) fn new(ticket: Ticket, target: Target, stamp: u64, wait: Wait, now: Nanos) -> Self {
        let (wanted, wish, moves, offer, asked, views, queue, wakes_at) = Default::default();
        Self {
            ticket,
            target,
            stamp,
            wait,
            began: now,
            asked_at: now,
            last_quorum_at: now,
            wanted,
            wants_position: wait == Wait::Try,
            accepts_proxy: false,
            wish,
            moves,
            offer,
            asked,
            views,
            queue,
            wakes_at,
        }
    }

    /// Rule 18: forgets what earlier voters have said.
    pub(super) fn turn_to(&mut self, voters: &Electorate, out: &mut Effects<'_>) {
        self.views = vec![View::default(); voters.links.len()];
        (self.asked, self.asked_at, self.accepts_proxy) = (VoterSet::default(), out.now, false);
        self.plan(voters, out);
    }

    /// Rules 1 and 26. Returns whether voters are left to ask.
    pub(super) fn ask_first(
        &mut self,
        voters: &mut Electorate,
        recent: &mut Recent,
        now: Nanos,
    ) -> bool {
        // A try cannot ask more voters later, and observers listen to all.
        let needs_all = self.wait == Wait::Try || self.target.value().is_some() || self.is_time();
        let all = voters.all().collect();
        let chosen = if needs_all { all } else { voters.first_choice(now) };
        let name = self.target.sole_name().filter(|_| chosen != all && chosen.contains(CHAIR));
        if let Some(proxies) = name.and_then(|name| recent.on_request(self.ticket, name)) {
            self.accepts_proxy = true;
            for &(voter, proxy) in proxies {
                self.take_proxy(voter, proxy);
            }
        }
        chosen.without(self.proxies()).iter().for_each(|voter| self.ask(voter, voters, now));
        chosen != all
    }

    /// Rule 1: asks the rest, and asks for votes in place of proxies.
    pub(super) fn widen(&mut self, voters: &mut Electorate, now: Nanos) {
        let has_a_vote =
            !self.proxies().is_empty() || voters.all().any(|it| self.vote(it).is_some());
        let accepted_proxy = mem::take(&mut self.accepts_proxy);
        for voter in voters.all() {
            let was_asked = self.asked.contains(voter);
            if was_asked && has_a_vote && voters.links[voter].heard < Some(self.asked_at) {
                // Its answer, or the lack of one, decides whom the next claim asks.
                voters.links[voter].is_heartbeat_due = true;
            }
            if !was_asked || (accepted_proxy && voter != CHAIR) {
                self.ask(voter, voters, now);
            }
        }
    }

    pub(super) fn ask(&mut self, voter: usize, voters: &mut Electorate, now: Nanos) {
        self.asked.insert(voter);
        if voters.links[voter].admits_waiters {
            let Self { stamp, wanted, wish, wants_position, .. } = *self;
            let (yields, accepts_proxy) =
                (self.views[voter].yields, self.accepts_proxy && voter != CHAIR);
            let waiting = Waiting { stamp, wanted, wish, yields, wants_position, accepts_proxy };
            voters.send(voter, ClientOp::Claim(self.ticket, self.target.clone(), waiting), now);
        }
    }

    pub(super) fn take_proxy(&mut self, voter: usize, Proxy { floor, ceiling, .. }: Proxy) {
        self.views[voter].position = Position::Proxy(floor, ceiling);
    }

    /// Rule 27.
    pub(super) fn drop_proxy(&mut self, voter: usize, voters: &mut Electorate, now: Nanos) {
        if self.proxies().contains(voter) {
            self.disregard(voter);
            self.ask(voter, voters, now);
        }
    }

    /// Rule 4: disregards the voter's votes so far.
    pub(super) fn disregard(&mut self, voter: usize) {
        let yields = self.views[voter].yields.wrapping_add(1);
        self.views[voter] = View { yields, position: Position::Unknown };
    }

    /// Rules 6 and 7.
    pub(super) fn withdraw(&mut self, voter: usize, voters: &mut Electorate, now: Nanos) {
        self.disregard(voter);
        if self.asked.contains(voter) {
            let release = ClientOp::Release { ticket: self.ticket, held: None };
            voters.send(voter, release, now);
        }
    }

    pub(super) fn on_decision(
        &mut self,
        voter: usize,
        decision: Decision,
        voters: &mut Electorate,
        now: Nanos,
    ) -> Result<(), Denial> {
        let view = &mut self.views[voter];
        match decision {
            Decision::Vote { yields, vote }
                if yields == view.yields && self.target.has_slot(vote.slot) =>
            {
                view.position = Position::Voted(vote);
                if self.wish != Some(vote.slot) {
                    self.offer = vote.slot;
                }
            }
            Decision::Inquiry { yields } | Decision::Dropped { yields }
                if yields == view.yields =>
            {
                self.disregard(voter);
                self.ask(voter, voters, now);
            }
            Decision::Next => view.position = Position::Next,
            Decision::Queued(queue) => {
                view.position = Position::Queued;
                let knows = |it: &LockStatus| it.holders.first().map(|it| it.token.is_some());
                if Some(knows(&queue)) >= self.queue.as_deref().map(knows) {
                    self.queue = Some(queue);
                }
            }
            // One voter may only be late to hear of a release, so it is asked a second time.
            Decision::Mismatch(name, in_use) => {
                let is_repeated =
                    mem::replace(&mut view.position, Position::Mismatch) == Position::Mismatch;
                if is_repeated || self.is_blocked_by(Position::Mismatch, voters) {
                    return Err(Denial::Mismatch { name, asked: self.target.permits(), in_use });
                }
                // Once that voter has taken the claim, it says so.
                self.wants_position = true;
            }
            _ => {}
        }
        Ok(())
    }

    /// Rule 3. `Err` has the lowest token that higher ceilings would allow, if there is one.
    pub(super) fn count(
        &self,
        voters: &Electorate,
        now: Nanos,
    ) -> Result<Election, Option<FencingToken>> {
        let fresh = self.fresh_votes(voters, now);
        if !voters.elect(fresh) {
            return Err(None);
        }
        let offers = || fresh.iter().filter_map(|voter| self.vote(voter));
        let with = |fits: &dyn Fn(Vote) -> bool| -> VoterSet {
            self.effective(fresh.iter().filter(|&it| self.vote(it).is_some_and(fits)).collect())
        };
        let is_backed = |(token, slot): (FencingToken, u16), needs_ceiling: bool| {
            voters.elect(with(&|it| {
                it.slot == slot && it.floor < token && (token <= it.ceiling || !needs_ceiling)
            }))
        };
        let lowest = |needs_ceiling: bool| {
            let tokens = offers().filter_map(|it| Some((it.floor.next().ok()?, it.slot)));
            tokens.filter(|&it| is_backed(it, needs_ceiling)).min()
        };
        // Rule 28.
        let highest =
            || offers().map(|it| (it.ceiling, it.slot)).filter(|&it| is_backed(it, true)).max();
        let chosen = if self.is_time() { highest() } else { lowest(true) };
        let (token, slot) = chosen.ok_or_else(|| lowest(false).map(|(token, _)| token))?;
        let backing = with(&|vote| vote.slot == slot);
        let full = backing.without(self.need_chair());
        let (proxies, has_other_slots) = (backing.without(full), backing != fresh);
        Ok(Election { token, slot, votes: full, proxies, has_other_slots })
    }

    /// Acts on the answers so far. Returns the election if there is one.
    pub(super) fn advance(
        &mut self,
        voters: &mut Electorate,
        out: &mut Effects<'_>,
    ) -> Result<Option<Election>, Denial> {
        let now = out.now;
        match self.count(voters, now) {
            Ok(_) if self.awaits_clocks_until(voters, now).is_some() => {}
            Ok(election) => return Ok(Some(election)),
            Err(Some(higher)) if higher > self.wanted => {
                self.wanted = higher;
                self.ask_again(voters, now);
            }
            Err(None) if self.is_split(voters, now) && self.moves < QUICK_MOVES => {
                self.change_slot(voters, now);
            }
            Err(_) => {}
        }
        if self.wait == Wait::Try && self.is_blocked_by(Position::Queued, voters) {
            return Err(self.denial(voters, now));
        }
        self.plan(voters, out);
        Ok(None)
    }

    pub(super) fn on_beat(&mut self, voters: &mut Electorate, out: &mut Effects<'_>) {
        if matches!(self.count(voters, out.now), Err(Some(_))) {
            // The ceilings may have been cut short by a wall clock, which has moved on.
            self.ask_again(voters, out.now);
        } else if voters.could_elect(self.answering(voters, out.now)) {
            self.last_quorum_at = out.now;
        }
        self.plan(voters, out);
    }

    pub(super) fn on_timer(
        &mut self,
        voters: &mut Electorate,
        out: &mut Effects<'_>,
    ) -> Result<(), Denial> {
        let now = out.now;
        self.wakes_at = None;
        let answered = self.those(|position| position != Position::Unknown);
        let has_its_answer = self.wait == Wait::Try
            && now - self.asked_at >= voters.lease / 4
            && voters.could_elect(answered)
            && !self.must_ask_again();
        if has_its_answer || now >= self.deadline(voters) {
            return Err(self.denial(voters, now));
        }
        if self.is_split(voters, now) {
            self.change_slot(voters, now);
        } else if self.wish.take().is_some() || self.must_ask_again() {
            // The slot's younger waiter may be dead. The vote that a try awaits may be with a claim that has
            // just entered, which only its announcement shows.
            self.ask_again(voters, now);
        }
        if self.last_call(voters).is_some_and(|time| now >= time) {
            self.wants_position = true;
            voters.all().for_each(|voter| self.ask(voter, voters, now));
        }
        self.plan(voters, out);
        Ok(())
    }

    /// Sets its timer, if that must fire sooner.
    fn plan(&mut self, voters: &Electorate, out: &mut Effects<'_>) {
        let (now, beat) = (out.now, voters.lease / 4);
        let deadline = Some(self.deadline(voters)).filter(|&time| {
            !matches!(self.wait, Wait::WhileReachable(_)) || time <= now.saturating_add(beat)
        });
        let is_try = self.wait == Wait::Try;
        let settles = Some(self.asked_at.saturating_add(beat)).filter(|&it| is_try && it > now);
        let pause = if self.wish.is_some() || self.is_split(voters, now) {
            Some(PATIENCE << self.moves.saturating_sub(1).min(16))
        } else {
            self.must_ask_again().then(|| PATIENCE.max((now - self.asked_at) / 2))
        };
        let retry = pause.map(|pause| now.saturating_add(pause.min(beat)));
        let times = [
            deadline,
            settles,
            retry,
            self.last_call(voters),
            self.awaits_clocks_until(voters, now),
        ];
        if let Some(time) = times.into_iter().flatten().min()
            && self.wakes_at.is_none_or(|set| time < set)
        {
            self.wakes_at = Some(time);
            out.wake_at(ClientTimer::Waiter(self.ticket), time);
        }
    }

    fn deadline(&self, voters: &Electorate) -> Nanos {
        match self.wait {
            Wait::Try => self.asked_at.saturating_add(voters.lease / 2),
            Wait::AtMost(limit) => self.began.saturating_add(nanos(limit)),
            Wait::WhileReachable(limit) => {
                self.last_quorum_at.saturating_add(nanos(limit).max(voters.lease))
            }
        }
    }

    /// When a waiter with a time limit asks who is ahead, so that its denial can tell.
    fn last_call(&self, voters: &Electorate) -> Option<Nanos> {
        let Wait::AtMost(limit) = self.wait else { return None };
        let ahead = (nanos(limit) / 2).min(voters.lease / 4);
        (!self.wants_position).then(|| self.deadline(voters).saturating_sub(ahead))
    }

    fn is_time(&self) -> bool {
        matches!(self.target, Target::Time(_))
    }

    /// Rule 28: until when it waits for more votes. With all of them, no clock that is behind has a say.
    fn awaits_clocks_until(&self, voters: &Electorate, now: Nanos) -> Option<Nanos> {
        let end = self.asked_at.saturating_add(voters.lease / 32);
        let is_missing = |voter| self.vote(voter).is_none();
        (self.is_time() && now < end && voters.all().any(is_missing)).then_some(end)
    }

    /// Rule 23: whether a quorum has voted, but not for one slot.
    fn is_split(&self, voters: &Electorate, now: Nanos) -> bool {
        self.target.permits().is_some()
            && voters.elect(self.fresh_votes(voters, now))
            && matches!(self.count(voters, now), Err(None))
    }

    /// Rule 23. All waiters first follow the same voter, so that their wishes do not cross.
    fn change_slot(&mut self, voters: &mut Electorate, now: Nanos) {
        let first = self.fresh_votes(voters, now).iter().find_map(|voter| self.vote(voter));
        let slot = first.filter(|_| self.moves == 0).map_or(self.offer, |vote| vote.slot);
        (self.wish, self.moves) = (Some(slot), self.moves.saturating_add(1));
        for voter in self.asked.iter() {
            if self.vote(voter).is_none_or(|vote| vote.slot != slot) {
                self.disregard(voter);
                self.ask(voter, voters, now);
            }
        }
    }

    fn ask_again(&mut self, voters: &mut Electorate, now: Nanos) {
        self.asked.union(self.proxies()).iter().for_each(|voter| self.ask(voter, voters, now));
    }

    /// Rule 26: a proxy is a vote for the slot that the chair names.
    fn vote(&self, voter: usize) -> Option<Vote> {
        match (self.views[voter].position, self.views[CHAIR].position) {
            (Position::Voted(vote), _) => Some(vote),
            (Position::Proxy(floor, ceiling), Position::Voted(Vote { slot, .. })) => {
                Some(Vote { floor, ceiling, slot, needs_chair: true })
            }
            _ => None,
        }
    }

    /// Rule 26: those of these votes that count.
    fn effective(&self, votes: VoterSet) -> VoterSet {
        if votes.contains(CHAIR) { votes } else { votes.without(self.need_chair()) }
    }

    fn need_chair(&self) -> VoterSet {
        self.those(|it| {
            matches!(it, Position::Proxy(..) | Position::Voted(Vote { needs_chair: true, .. }))
        })
    }

    fn proxies(&self) -> VoterSet {
        self.those(|position| matches!(position, Position::Proxy(..)))
    }

    fn those(&self, counts: impl Fn(Position) -> bool) -> VoterSet {
        (0..self.views.len()).filter(|&voter| counts(self.views[voter].position)).collect()
    }

    fn must_ask_again(&self) -> bool {
        let is_open = |position| match position {
            Position::Next => self.wait == Wait::Try,
            other => other == Position::Mismatch,
        };
        self.views.iter().any(|view| is_open(view.position))
    }

    /// Whether every quorum has a voter that has said this.
    fn is_blocked_by(&self, position: Position, voters: &Electorate) -> bool {
        let saying = self.those(|it| it == position).iter();
        voters.quorum.is_blocked_by(saying.map(|voter| voters.links[voter].listed))
    }

    fn fresh_votes(&self, voters: &Electorate, now: Nanos) -> VoterSet {
        let is_fresh = |&voter: &usize| voters.is_fresh(voters.links[voter].echo(), now);
        let voted = (0..self.views.len()).filter(|&voter| self.vote(voter).is_some());
        self.effective(voted.filter(is_fresh).collect())
    }

    fn answering(&self, voters: &Electorate, now: Nanos) -> VoterSet {
        voters.those(|link| link.heard >= Some(self.asked_at) && voters.is_recent(link.heard, now))
    }

    fn denial(&mut self, voters: &Electorate, now: Nanos) -> Denial {
        let answering = self.answering(voters, now).iter();
        let left = |voter: usize| voters.links[voter].recovering;
        let is_ready =
            voters.could_elect(answering.clone().filter(|&voter| left(voter).is_none()).collect());
        let seats = answering.clone().map(|voter| voters.links[voter].listed);
        match (voters.quorum.shortfall(seats), answering.clone().find_map(left)) {
            (Some((answering, voters)), _) => Denial::NoMajority { answering, voters },
            (_, Some(left)) if !is_ready => Denial::Recovering(Duration::from_nanos(left)),
            _ if matches!(self.count(voters, now), Err(Some(_))) => Denial::NoToken,
            _ => Denial::Busy(self.queue.take()),
        }
    }
}
