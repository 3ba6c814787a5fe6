//! One observer of an election: rule 25.

use alloc::vec;
use alloc::vec::Vec;

use super::electorate::{Electorate, VoterSet};
use crate::FencingToken;
use crate::lease_quorum::Nanos;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::ClientOp;
use crate::named::{Event, Leader, Name, Observation, Ticket};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Observer {
    ticket: Ticket,
    name: Name,
    /// What each voter has reported, in the order of the electorate. `OutOfTouch` until it has.
    reports: Vec<Observation>,
    shown: Option<Observation>,
    /// The latest leader and value that it has shown.
    latest: Option<Leader>,
    agreed_at: Nanos,
}

impl Observer {
    pub(super) fn new(ticket: Ticket, name: Name, voters: &Electorate, now: Nanos) -> Self {
        let reports = vec![Observation::OutOfTouch; voters.links.len()];
        Self { ticket, name, reports, shown: None, latest: None, agreed_at: now }
    }

    pub(super) fn watch(&mut self, voter: usize, voters: &mut Electorate, now: Nanos) {
        self.reports.resize(voters.links.len(), Observation::OutOfTouch);
        self.reports[voter] = Observation::OutOfTouch;
        voters.send(voter, ClientOp::Watch(self.ticket, self.name.clone()), now);
    }

    pub(super) fn on_report(&mut self, voter: usize, leader: Option<Leader>) {
        self.reports[voter] = leader.map_or(Observation::NoLeader, Observation::Leader);
    }

    /// Shows what a quorum agrees on. Returns whether there is such a thing.
    pub(super) fn advance(&mut self, voters: &Electorate, out: &mut Effects<'_>) -> bool {
        let Some(mut agreed) = self.agreement(voters, out.now).cloned() else { return false };
        if let Observation::Leader(leader) = &mut agreed {
            match &self.latest {
                Some(latest) if latest.token > leader.token => return false,
                Some(latest) if rank(latest) > rank(leader) => leader.clone_from(latest),
                _ => self.latest = Some(leader.clone()),
            }
        }
        self.agreed_at = out.now;
        self.show(agreed, out);
        true
    }

    pub(super) fn on_beat(&mut self, voters: &Electorate, out: &mut Effects<'_>) {
        if !self.advance(voters, out) && out.now - self.agreed_at >= voters.lease / 4 {
            self.show(Observation::OutOfTouch, out);
        }
    }

    /// The report with the latest value, of those from a quorum that name one token or no leader.
    fn agreement(&self, voters: &Electorate, now: Nanos) -> Option<&Observation> {
        let in_touch = voters.those(|link| voters.is_recent(link.echo(), now)).iter();
        let reporting = in_touch.filter(|&voter| self.reports[voter] != Observation::OutOfTouch);
        let token = |report: &Observation| report.leader().map(|leader| leader.token);
        let is_agreed = |report: &&Observation| {
            let agrees = |&voter: &usize| token(&self.reports[voter]) == token(report);
            voters.elect(reporting.clone().filter(agrees).collect::<VoterSet>())
        };
        let reports = reporting.clone().map(|voter| &self.reports[voter]);
        reports.filter(is_agreed).max_by_key(|report| report.leader().map(rank))
    }

    fn show(&mut self, observation: Observation, out: &mut Effects<'_>) {
        if self.shown.as_ref() != Some(&observation) {
            self.shown = Some(observation.clone());
            out.emit(Event::Observed(self.ticket, observation));
        }
    }
}

fn rank(leader: &Leader) -> (FencingToken, u64) {
    (leader.token, leader.version)
}
