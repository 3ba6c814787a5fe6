//! One request of a client, and what each voter has said to it: rules 1 to 7.

use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use super::mail::Mail;
use super::message::{Answer, ClaimId, Kind, Release, Request, Round, Stance, Verdict};
use super::{Config, Nanos, Timer, nanos};
use crate::FencingToken;
use crate::named::{Denial, Event, Name, Patience};

/// From entry to the first renewal. A shorter critical section costs no more messages.
const FIRST_RENEWAL: Nanos = 10_000_000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Claim {
    pub(super) id: ClaimId,
    pub(super) name: Name,
    config: Config,
    lease: Nanos,
    /// The application named no lease, so any will do.
    takes_shorter_lease: bool,
    votes_for_itself: bool,
    /// Its stamp is by the wall clock alone, which may be behind.
    may_jump_the_queue: bool,
    patience: Patience,
    began: Nanos,
    /// When a majority was last seen to answer.
    in_touch_at: Nanos,
    round: u64,
    next_refresh: Nanos,
    phase: Phase,
    voters: Vec<View>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Waiting { wanted: FencingToken },
    Holding { token: FencingToken, until: Nanos },
}

/// What the client knows of one voter.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct View {
    yielded_below: u64,
    vote: Option<Vote>,
    /// Its latest answer that came soon enough to be of use.
    heard: Option<(Round, Verdict)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Vote {
    round: Round,
    floor: FencingToken,
    ceiling: FencingToken,
}

/// How a client stands when it makes a claim.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) has_ready_voter: bool,
    pub(super) is_in_step: bool,
}

/// How a claim ends, other than by a release.
#[derive(Clone, Copy)]
pub(super) enum End {
    Lost,
    Denied(Denial),
}

impl Claim {
    /// Rule 1.
    pub(super) fn begin(
        id: ClaimId,
        name: Name,
        lease: Option<Nanos>,
        patience: Patience,
        config: Config,
        origin: Origin,
        mail: &mut Mail<'_>,
    ) -> Self {
        let mut claim = Self {
            id,
            name,
            config,
            lease: lease.unwrap_or(config.max_lease),
            takes_shorter_lease: lease.is_none(),
            votes_for_itself: origin.has_ready_voter && lease <= Some(config.max_lease),
            may_jump_the_queue: !origin.is_in_step && patience != Patience::Try,
            patience,
            began: mail.now,
            in_touch_at: mail.now,
            round: 0,
            next_refresh: mail.now,
            phase: Phase::Waiting { wanted: FencingToken::default() },
            voters: vec![View::default(); config.voters],
        };
        let may_time_out = !matches!(patience, Patience::UnlessCutOff(_));
        claim.refresh(may_time_out || claim.may_jump_the_queue, mail);
        claim
    }

    /// Whether a voter had seen a later stamp when the first round arrived.
    pub(super) fn has_jumped_the_queue(&self, answer: Answer) -> bool {
        self.may_jump_the_queue
            && self.token().is_none()
            && (answer.round.number, answer.verdict) == (1, Verdict::Queued)
            && answer.latest_stamp > self.id.stamp
    }

    /// Rule 1. To the voters, this is a withdrawal and a new claim.
    pub(super) fn restamp(&mut self, stamp: u64, used: FencingToken, mail: &mut Mail<'_>) {
        self.withdraw(used, None, mail);
        (self.id.stamp, self.may_jump_the_queue) = (stamp, false);
        self.voters.iter_mut().for_each(|view| view.vote = None);
        self.refresh(true, mail);
    }

    /// Rule 6.
    pub(super) fn withdraw(&self, token: FencingToken, heir: Option<NodeId>, mail: &mut Mail<'_>) {
        let release = Release { id: self.id, token, heir };
        for voter in 0..self.voters.len() {
            mail.send(voter.into(), Kind::Release(self.name.clone(), release));
        }
    }

    pub(super) fn token(&self) -> Option<FencingToken> {
        if let Phase::Holding { token, .. } = self.phase { Some(token) } else { None }
    }

    pub(super) fn on_timer(&mut self, mail: &mut Mail<'_>) -> Result<(), End> {
        self.check_lease(mail.now)?;
        if self.answering(mail.now).count() >= self.config.majority() {
            self.in_touch_at = mail.now;
        }
        let has_its_answer = self.patience == Patience::Try && self.in_touch_at == mail.now;
        if self.token().is_none() && (has_its_answer || mail.now >= self.deadline()) {
            return Err(End::Denied(self.why_not(mail.now)));
        }
        if mail.now < self.next_refresh {
            self.send_round(true, mail);
            self.wake_by(self.next_refresh, mail);
        } else {
            self.refresh(true, mail);
        }
        Ok(())
    }

    pub(super) fn on_answer(
        &mut self,
        from: NodeId,
        answer: Answer,
        mail: &mut Mail<'_>,
    ) -> Result<(), End> {
        self.check_lease(mail.now)?;
        // Such an answer says nothing of the rounds to come, so it is not kept.
        if let Verdict::LeaseTooLong(max) = answer.verdict
            && self.takes_shorter_lease
        {
            self.shorten(max, mail);
            return Ok(());
        }
        self.voters[from.index()].take(answer, mail.now - answer.round.sent <= self.lease / 2);
        match (self.phase, answer.verdict) {
            (Phase::Holding { token, until }, _) => self.renew(token, until, mail),
            (Phase::Waiting { wanted }, Verdict::Vote { inquiry, .. }) => {
                self.enter_if_elected(wanted, mail);
                let view = self.voters[from.index()];
                if inquiry && self.token().is_none() && answer.round.number >= view.yielded_below {
                    self.yield_to(from, mail);
                }
            }
            _ if self.is_hopeless(mail.now) => return Err(End::Denied(self.why_not(mail.now))),
            _ => {}
        }
        Ok(())
    }

    /// Whether `answer` can be to a round of this claim.
    pub(super) fn has_sent(&self, round: Round, now: Nanos) -> bool {
        round.number <= self.round && round.sent <= now
    }

    fn refresh(&mut self, wants_answer: bool, mail: &mut Mail<'_>) {
        self.send_round(wants_answer, mail);
        self.next_refresh = mail.now.saturating_add(self.lease / 4);
        self.wake_by(self.next_refresh, mail);
    }

    fn wake_by(&self, time: Nanos, mail: &mut Mail<'_>) {
        mail.wake_at(Timer::claim(self.id.ticket), time.min(self.deadline()));
    }

    /// Rules 1 and 7.
    fn send_round(&mut self, wants_answer: bool, mail: &mut Mail<'_>) {
        self.round += 1;
        let (now, patient_until) = (mail.now, self.began.saturating_add(self.lease));
        let is_in_touch =
            |view: &View| now < patient_until || view.heard_since(now, self.lease).is_some();
        let reaches_majority =
            self.voters.iter().filter(|view| is_in_touch(view)).count() >= self.config.majority();
        for (voter, view) in self.voters.iter().enumerate() {
            let probes = self.token().is_none() && !(reaches_majority && is_in_touch(view));
            self.send(voter.into(), probes, wants_answer, mail);
        }
    }

    /// Rule 3.
    fn enter_if_elected(&mut self, wanted: FencingToken, mail: &mut Mail<'_>) {
        let (now, majority) = (mail.now, self.config.majority());
        let candidates = || self.fresh_votes(now).filter_map(|vote| vote.floor.next().ok());
        let backers = |token, needs_ceiling: bool| {
            let fits =
                |vote: &Vote| vote.floor < token && (token <= vote.ceiling || !needs_ceiling);
            self.fresh_votes(now).filter(fits).count()
        };
        let lowest = |needs_ceiling| {
            candidates().filter(|&token| backers(token, needs_ceiling) >= majority).min()
        };
        if let Some(token) = lowest(true) {
            let until = self.majority_lasts_until();
            self.phase = Phase::Holding { token, until };
            // Until the other voters hear of it, their votes may be with a waiter that can die.
            self.wake_by(self.next_refresh.min(now.saturating_add(FIRST_RENEWAL)), mail);
            let until = Duration::from_nanos(until);
            mail.emit(Event::Granted { ticket: self.id.ticket, token, until });
        } else if let Some(higher) = lowest(false).filter(|&token| token > wanted) {
            self.phase = Phase::Waiting { wanted: higher };
            self.refresh(false, mail);
        }
    }

    /// Rule 4.
    fn yield_to(&mut self, voter: NodeId, mail: &mut Mail<'_>) {
        self.round += 1;
        let view = &mut self.voters[voter.index()];
        (view.yielded_below, view.vote) = (self.round, None);
        self.send(voter, false, self.patience == Patience::Try, mail);
    }

    fn renew(&mut self, token: FencingToken, until: Nanos, mail: &mut Mail<'_>) {
        let later = self.majority_lasts_until();
        if later > until {
            self.phase = Phase::Holding { token, until: later };
            mail.emit(Event::Renewed {
                ticket: self.id.ticket,
                until: Duration::from_nanos(later),
            });
        }
    }

    fn shorten(&mut self, lease: Nanos, mail: &mut Mail<'_>) {
        if lease < self.lease && self.token().is_none() {
            self.lease = lease;
            self.refresh(true, mail);
        }
    }

    /// Rule 5. It comes first in each handler, since a timer may be late.
    fn check_lease(&self, now: Nanos) -> Result<(), End> {
        if self.token().is_some() && now >= self.deadline() { Err(End::Lost) } else { Ok(()) }
    }

    fn send(&self, voter: NodeId, probes: bool, wants_answer: bool, mail: &mut Mail<'_>) {
        let request = Request {
            id: self.id,
            round: Round { number: self.round, sent: mail.now },
            lease: self.lease,
            yielded_below: self.voters[voter.index()].yielded_below,
            stance: match self.phase {
                _ if probes => Stance::Probing,
                Phase::Waiting { wanted } => Stance::Waiting(wanted),
                Phase::Holding { token, .. } => Stance::Holding(token),
            },
            wants_answer,
            votes_for_itself: self.votes_for_itself,
        };
        mail.send(voter, Kind::Claim(self.name.clone(), request));
    }

    /// Rule 2.
    fn end_of(&self, vote: Vote) -> Nanos {
        vote.round.sent.saturating_add(self.config.less_drift(self.lease))
    }

    fn fresh_votes(&self, now: Nanos) -> impl Iterator<Item = Vote> {
        let votes = self.voters.iter().filter_map(|view| view.vote);
        votes.filter(move |&vote| self.end_of(vote).saturating_sub(now) >= self.lease / 2)
    }

    fn majority_lasts_until(&self) -> Nanos {
        let ends = || self.voters.iter().filter_map(|view| view.vote).map(|vote| self.end_of(vote));
        let is_backed =
            |&end: &Nanos| ends().filter(|&other| other >= end).count() >= self.config.majority();
        ends().filter(is_backed).max().unwrap_or(0)
    }

    /// When a holder's lease ends, or a waiter's patience.
    fn deadline(&self) -> Nanos {
        match (self.phase, self.patience) {
            (Phase::Holding { until, .. }, _) => until,
            (_, Patience::Try) => self.began.saturating_add(self.lease / 2),
            (_, Patience::For(timeout)) => self.began.saturating_add(nanos(timeout)),
            (_, Patience::UnlessCutOff(limit)) => {
                self.in_touch_at.saturating_add(nanos(limit).max(self.lease))
            }
        }
    }

    /// The verdicts on the last few rounds.
    fn answering(&self, now: Nanos) -> impl Iterator<Item = Verdict> {
        self.voters.iter().filter_map(move |view| view.heard_since(now, self.lease / 4 * 3))
    }

    /// Whether so many voters have said no that waiting is pointless.
    fn is_hopeless(&self, now: Nanos) -> bool {
        let is_final = |verdict: &Verdict| match verdict {
            Verdict::Vote { .. } => false,
            Verdict::Queued | Verdict::Recovering(_) => self.patience == Patience::Try,
            Verdict::LeaseTooLong(_) => true,
        };
        self.answering(now).filter(is_final).count() >= self.config.majority()
    }

    fn why_not(&self, now: Nanos) -> Denial {
        let (mut answering, mut ready, mut obstacle) = (0, 0, None);
        for verdict in self.answering(now) {
            answering += 1;
            match verdict {
                Verdict::Vote { .. } | Verdict::Queued => ready += 1,
                Verdict::Recovering(left) => {
                    obstacle.get_or_insert(Denial::Recovering(Duration::from_nanos(left)));
                }
                Verdict::LeaseTooLong(max) => {
                    let [lease, max] = [self.lease, max].map(Duration::from_nanos);
                    obstacle = Some(Denial::LeaseTooLong { lease, max });
                }
            }
        }
        let majority = self.config.majority();
        match obstacle {
            _ if answering < majority => {
                Denial::NoMajority { answering, voters: self.voters.len() }
            }
            Some(obstacle) if ready < majority => obstacle,
            _ if self.fresh_votes(now).count() >= majority => Denial::NoToken,
            _ => Denial::Busy,
        }
    }
}

impl View {
    fn take(&mut self, Answer { round, verdict, .. }: Answer, is_prompt: bool) {
        if is_prompt && self.heard.is_none_or(|(heard, _)| heard.number <= round.number) {
            self.heard = Some((round, verdict));
        }
        if let Verdict::Vote { floor, ceiling, .. } = verdict
            && round.number >= self.vote.map_or(self.yielded_below, |vote| vote.round.number)
        {
            self.vote = Some(Vote { round, floor, ceiling });
        }
    }

    /// Its verdict on a round that was sent within the last `span`.
    fn heard_since(&self, now: Nanos, span: Nanos) -> Option<Verdict> {
        self.heard.filter(|(round, _)| now - round.sent < span).map(|(_, verdict)| verdict)
    }
}
