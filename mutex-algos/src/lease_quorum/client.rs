//! All requests of one node: their stamps, and rule 6.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::time::Duration;

use lamport_clock::{HybridClock, Timestamp};
use protocol_core::NodeId;

use super::claim::{Claim, End, Origin};
use super::mail::Mail;
use super::message::{Answer, ClaimId, Kind, Release, Verdict};
use super::voter::Voter;
use super::{Config, Timer};
use crate::algorithm::expect;
use crate::named::{Command, Event, Name, Ticket};
use crate::{Error, FencingToken};

/// Stamps only order the queue, so any clock will do that leaves room to count on.
const MAX_AHEAD: Duration = Duration::from_hours(100 * 365 * 24);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Client {
    config: Config,
    run: u64,
    clock: HybridClock<()>,
    /// The clock has seen a voter's latest stamp.
    pub(super) is_in_step: bool,
    claims: BTreeMap<Ticket, Box<Claim>>,
    highest_token: FencingToken,
}

impl Client {
    pub(super) fn new(config: Config, run: u64) -> Self {
        let clock = HybridClock::new((), ()).with_max_ahead(MAX_AHEAD);
        Self {
            config,
            run,
            clock,
            is_in_step: false,
            claims: BTreeMap::new(),
            highest_token: FencingToken::default(),
        }
    }

    pub(super) fn obey(
        &mut self,
        command: Command,
        own_voter: Option<&Voter>,
        mail: &mut Mail<'_>,
    ) -> Result<(), Error> {
        let own_voter = own_voter.filter(|voter| voter.is_ready(mail));
        match command {
            Command::Acquire { ticket, .. } if self.claims.contains_key(&ticket) => {
                return Err(Error::AlreadyWaiting);
            }
            Command::Acquire { ticket, name, lease, patience } => {
                let lease = lease.map(Config::check_lease).transpose()?;
                let id = ClaimId {
                    stamp: self.clock.tick_at(mail.wall)?.counter(),
                    run: self.run,
                    ticket,
                };
                let origin =
                    Origin { has_ready_voter: own_voter.is_some(), is_in_step: self.is_in_step };
                let claim = Claim::begin(id, name, lease, patience, self.config, origin, mail);
                self.claims.insert(ticket, Box::new(claim));
            }
            Command::Release(ticket) => self.release(ticket, own_voter, mail),
            Command::Inspect { ticket, name } => {
                self.voters()
                    .for_each(|voter| mail.send(voter, Kind::Inspect(ticket, name.clone())));
            }
        }
        Ok(())
    }

    pub(super) fn on_answer(
        &mut self,
        from: NodeId,
        name: Name,
        answer: Answer,
        mail: &mut Mail<'_>,
    ) -> Result<(), Error> {
        let Answer { id, round, verdict, .. } = answer;
        if let Verdict::LeaseTooLong(max) = verdict {
            Config::check_lease(Duration::from_nanos(max))?;
        }
        let Some(claim) = self.claims.get_mut(&id.ticket).filter(|claim| claim.id == id) else {
            // What an earlier run of this node began may still be at work under its lease.
            if id.run == self.run && matches!(verdict, Verdict::Vote { .. }) {
                let release = Release { id, token: self.highest_token, heir: None };
                mail.send(from, Kind::Release(name, release));
            }
            return Ok(());
        };
        expect(claim.has_sent(round, mail.now), from)?;
        // A stamp that is absurdly far ahead is not worth catching up with.
        let _ = self.clock.observe_at(&Timestamp::new(answer.latest_stamp, ()), mail.wall);
        self.is_in_step |= matches!(verdict, Verdict::Queued | Verdict::Vote { .. });
        if claim.has_jumped_the_queue(answer) {
            claim.restamp(self.clock.tick_at(mail.wall)?.counter(), self.highest_token, mail);
            return Ok(());
        }
        let outcome = claim.on_answer(from, answer, mail);
        self.highest_token = self.highest_token.max(claim.token().unwrap_or_default());
        self.conclude(id.ticket, outcome, mail);
        Ok(())
    }

    pub(super) fn on_timer(&mut self, ticket: Ticket, mail: &mut Mail<'_>) {
        let outcome = self.claims.get_mut(&ticket).map_or(Ok(()), |claim| claim.on_timer(mail));
        self.conclude(ticket, outcome, mail);
    }

    pub(super) fn is_voter(&self, node: NodeId) -> bool {
        node.index() < self.config.voters
    }

    fn release(&mut self, ticket: Ticket, own_voter: Option<&Voter>, mail: &mut Mail<'_>) {
        if let Some(claim) = self.forget(ticket, mail) {
            let heir = own_voter.and_then(|voter| voter.heir(&claim.name, (claim.id, mail.me)));
            claim.withdraw(self.highest_token, heir, mail);
        }
    }

    fn conclude(&mut self, ticket: Ticket, outcome: Result<(), End>, mail: &mut Mail<'_>) {
        match outcome {
            Ok(()) => {}
            // No release is sent, so the votes last a moment longer for the application to stop.
            Err(End::Lost) => {
                self.forget(ticket, mail);
                mail.emit(Event::Lost(ticket));
            }
            Err(End::Denied(denial)) => {
                self.release(ticket, None, mail);
                mail.emit(Event::Denied(ticket, denial));
            }
        }
    }

    fn forget(&mut self, ticket: Ticket, mail: &mut Mail<'_>) -> Option<Box<Claim>> {
        self.claims.remove(&ticket).inspect(|_| mail.cancel(Timer::claim(ticket)))
    }

    fn voters(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.config.voters).map(NodeId::from)
    }
}
