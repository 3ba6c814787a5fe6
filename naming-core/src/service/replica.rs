//! One server's copy of one zone, and how it keeps up with the others.
//!
//! Under consensus that is the engine's job. The other two modes pull. A server says how far it is, and its peer ships what lies between. It does so
//! at each tick and whenever the peer nudges it, so any message may be lost. Nothing is shipped or
//! claimed before it is on stable storage, and what is stored is a shipment too.

mod link;
mod primary;
mod symmetric;

use alloc::collections::BTreeMap;
use core::time::Duration;

use protocol_core::NodeId;

use self::link::Link;
use self::primary::Log;
use self::symmetric::Registers;
use super::message::Wire;
use super::outlet::Outlet;
use super::seen::Seen;
use super::shipment::{Position, Sync};
use super::zone::Replication;
use super::{Address, Config, ConfigError, Error, Rejection, Request, Standing, Stored, Zone};
use crate::{Authority, Directory, Name, Revision, Update};

pub(super) struct Replica<A> {
    copy: ZoneCopy<A>,
    scheme: Scheme,
    links: BTreeMap<NodeId, Link<A>>,
}

/// What both modes work on.
struct ZoneCopy<A> {
    zone: Zone,
    directory: Directory<A>,
}

enum Scheme {
    Primary(Log),
    Symmetric(Registers),
    /// The standing, and the revision at which it was reported.
    Consensus(Standing, Revision),
}

/// A shipment does not fit the copy that it was meant for.
struct Misfit;

impl<A: Address> Replica<A> {
    pub(super) fn recover(
        me: NodeId,
        zone: Zone,
        config: &Config,
        records: &[Stored<A>],
    ) -> Result<Self, ConfigError> {
        if !zone.servers.contains(&me) {
            return Err(ConfigError::NotAServer(zone.top));
        }
        let is_peer =
            |server: &&NodeId| **server != me && zone.replication != Replication::Consensus;
        let links = zone.servers.iter().filter(is_peer).map(|&peer| (peer, Link::new())).collect();
        let mut scheme = match zone.replication {
            Replication::Primary => Scheme::Primary(Log::new(me, &zone)),
            Replication::Symmetric => Scheme::Symmetric(Registers::new(me, config)),
            Replication::Consensus => Scheme::Consensus(Standing::default(), Revision::default()),
        };
        let mut copy = ZoneCopy { directory: zone.first_directory(config.case)?, zone };
        let key = copy.zone.top.key(config.case);
        for Stored { shipment, .. } in records.iter().filter(|it| it.zone.key(config.case) == key) {
            let outcome = match &mut scheme {
                Scheme::Primary(log) => log.recover(&mut copy, shipment),
                Scheme::Symmetric(registers) => registers.recover(&mut copy, shipment, config),
                Scheme::Consensus(..) => Err(Misfit),
            };
            outcome.map_err(|Misfit| ConfigError::BadRecords(copy.zone.top.clone()))?;
        }
        Ok(Self { copy, scheme, links })
    }

    pub(super) fn zone(&self) -> &Zone {
        &self.copy.zone
    }

    pub(super) fn top(&self) -> &Name {
        &self.copy.zone.top
    }

    pub(super) fn directory(&self) -> &Directory<A> {
        &self.copy.directory
    }

    pub(super) fn is_peer(&self, node: NodeId) -> bool {
        self.links.contains_key(&node)
    }

    pub(super) fn has_peers(&self) -> bool {
        !self.links.is_empty()
    }

    pub(super) fn term(&self) -> Option<(NodeId, u64)> {
        self.log().map(|log| (log.term().primary, log.term().epoch))
    }

    pub(super) fn primary(&self) -> Option<NodeId> {
        self.standing().map_or(self.term().map(|(primary, _)| primary), |it| it.primary)
    }

    pub(super) fn tombstones(&self) -> usize {
        self.registers().map_or(0, Registers::tombstones)
    }

    pub(super) fn synced_at(&self, peer: NodeId) -> Option<Duration> {
        self.registers()?.synced_at(peer)
    }

    pub(super) fn checkpoint(&self) -> Option<Stored<A>> {
        let shipment = match &self.scheme {
            Scheme::Primary(log) => log.snapshot(&self.copy, Revision::default()),
            Scheme::Symmetric(registers) => registers.ship(&self.copy, &Seen::default()),
            Scheme::Consensus(..) => return None,
        };
        Some(Stored { zone: self.top().clone(), shipment })
    }

    /// How far this copy may lag its primary, unless that is too far for it to answer `request`.
    pub(super) fn lag(
        &self,
        request: &Request<A>,
        is_fresh: bool,
        out: &Outlet<'_, A>,
    ) -> Option<Duration> {
        if let Some(standing) = self.standing() {
            return self.lag_under_consensus(standing, request, is_fresh, out);
        }
        let Some(log) = self.log().filter(|log| !log.is_leading()) else {
            return Some(Duration::ZERO);
        };
        match request {
            _ if is_fresh => None,
            // Only the primary can tell a revision that is on its way from one that was lost.
            Request::Changes(_, Some(after))
                if after.number > self.directory().revision().number =>
            {
                None
            }
            _ => log.lag(out.now.monotonic).filter(|&lag| lag <= out.config.max_staleness),
        }
    }

    fn lag_under_consensus(
        &self,
        standing: &Standing,
        request: &Request<A>,
        is_fresh: bool,
        out: &Outlet<'_, A>,
    ) -> Option<Duration> {
        let revision = self.directory().revision();
        let limit = match request {
            _ if is_fresh && standing.primary != Some(out.me) => return None,
            // Consensus loses no commit, so that one is on its way.
            Request::Changes(_, Some(after))
                if after.branch == revision.branch && after.number > revision.number =>
            {
                return None;
            }
            // A watch would hear nothing from a server that is cut off, and not know why.
            Request::Changes(..) => out.config.sync_interval.saturating_mul(2),
            _ => Duration::MAX,
        };
        let lag = out.now.monotonic.saturating_sub(standing.fresh_at?);
        (lag <= limit.min(out.config.max_staleness)).then_some(lag)
    }

    /// The error names the primary.
    pub(super) fn check_writable(&self, me: NodeId) -> Result<(), Option<NodeId>> {
        match &self.scheme {
            Scheme::Primary(log) if !log.is_leading() => Err(Some(log.term().primary)),
            Scheme::Consensus(standing, _) if standing.primary != Some(me) => Err(standing.primary),
            _ => Ok(()),
        }
    }

    /// When this server must next end a lease. A secondary leaves that to its primary, and a zone
    /// with consensus to the engine.
    pub(super) fn next_expiry(&self) -> Option<Duration> {
        match &self.scheme {
            Scheme::Primary(log) if !log.is_leading() => None,
            Scheme::Consensus(..) => None,
            _ => self.copy.directory.next_expiry(),
        }
    }

    pub(super) fn standing(&self) -> Option<&Standing> {
        match &self.scheme {
            Scheme::Consensus(standing, _) => Some(standing),
            _ => None,
        }
    }

    pub(super) fn directory_mut(&mut self) -> Option<&mut Directory<A>> {
        self.standing().is_some().then_some(&mut self.copy.directory)
    }

    /// Returns whether the copy has changed since the last report.
    pub(super) fn report(&mut self, standing: Standing) -> Option<bool> {
        let &Scheme::Consensus(_, before) = &self.scheme else { return None };
        let revision = self.copy.directory.revision();
        self.copy.zone.servers.clone_from(&standing.servers);
        self.scheme = Scheme::Consensus(standing, revision);
        Some(revision != before)
    }

    pub(super) fn start(&mut self, out: &Outlet<'_, A>) {
        self.links.values_mut().for_each(|link| link.start(out.run_id()));
        let branch = self.copy.new_branch(out);
        match &mut self.scheme {
            Scheme::Primary(log) => {
                log.start(self.copy.directory.revision());
                self.copy.directory.set_branch(branch);
            }
            // Revisions are not stored, so recovery has given ones that may have been used before.
            Scheme::Symmetric(_) => self.copy.directory.restart_history(branch),
            Scheme::Consensus(..) => {}
        }
    }

    pub(super) fn apply(
        &mut self,
        caller: &dyn Authority,
        update: &Update<A>,
        out: &mut Outlet<'_, A>,
    ) -> Result<Revision, Error> {
        let shipment = match &mut self.scheme {
            Scheme::Primary(log) => log.apply(&mut self.copy, caller, update, out.now.wall),
            Scheme::Symmetric(registers) => {
                registers.apply(&mut self.copy, caller, update, out.now.wall)
            }
            Scheme::Consensus(..) => Err(Error::Unavailable),
        };
        if let Some(shipment) = shipment.map_err(Error::of_update)? {
            out.persist(self.top(), shipment);
            self.links.keys().for_each(|&peer| self.nudge(peer, out));
        }
        Ok(self.copy.directory.revision())
    }

    pub(super) fn expire(&mut self, out: &mut Outlet<'_, A>) {
        if self.next_expiry().is_some_and(|expiry| expiry <= out.now.wall) {
            self.apply(&crate::Rights::all(), &Update::new(), out)
                .expect("an empty update has nothing to fail");
        }
    }

    pub(super) fn promote(&mut self, epoch: u64, out: &mut Outlet<'_, A>) -> Result<(), Rejection> {
        let Scheme::Primary(log) = &mut self.scheme else {
            return Err(Rejection::CannotPromote(self.top().clone()));
        };
        log.promote(&mut self.copy, epoch, out)?;
        self.links.values_mut().for_each(Link::reset);
        self.links.keys().for_each(|&peer| self.nudge(peer, out));
        Ok(())
    }

    pub(super) fn tick(&mut self, out: &mut Outlet<'_, A>) {
        let unheard = match &mut self.scheme {
            Scheme::Primary(log) => log.tick(&self.copy.zone),
            Scheme::Symmetric(registers) => {
                registers.collect_tombstones(&self.copy);
                alloc::vec::Vec::new()
            }
            Scheme::Consensus(..) => return,
        };
        for peer in unheard {
            self.nudge(peer, out);
        }
        for peer in self.copy.zone.servers.clone() {
            self.pull(peer, out);
        }
    }

    /// `from` must be a peer.
    pub(super) fn on_sync(&mut self, from: NodeId, sync: Sync<A>, out: &mut Outlet<'_, A>) {
        if let Scheme::Primary(log) = &mut self.scheme {
            let before = log.term();
            match sync.term().map(|term| log.hear(&mut self.copy, from, term, out)) {
                Some(true) if log.term() != before => self.links.values_mut().for_each(Link::reset),
                Some(true) => {}
                Some(false) => return self.nudge(from, out),
                None => return,
            }
        }
        let Some(link) = self.links.get_mut(&from) else { return };
        match sync {
            Sync::Nudge(_) => {
                if link.on_nudge() {
                    self.pull(from, out);
                }
            }
            Sync::Pull(pull) => {
                if let (Scheme::Primary(log), &Position::Log(_, theirs)) =
                    (&mut self.scheme, &pull.position)
                {
                    log.note_position(&self.copy, theirs);
                }
                let ship = |position: &Position| match (&self.scheme, position) {
                    (Scheme::Primary(log), &Position::Log(_, revision)) => {
                        log.ship(&self.copy, revision)
                    }
                    (Scheme::Symmetric(registers), Position::Seen(seen)) => {
                        Some(registers.ship(&self.copy, seen))
                    }
                    _ => None,
                };
                if let Some(part) = link.on_pull(&pull, ship) {
                    self.send(from, Sync::Part(part), out);
                }
            }
            Sync::Part(part) => {
                let asked_at = part.asked_at;
                let (shipment, wants_more) = link.on_part(part);
                let outcome = match (&mut self.scheme, shipment) {
                    (Scheme::Primary(log), Some(shipment)) => {
                        log.receive(&mut self.copy, from, shipment, asked_at, out)
                    }
                    (Scheme::Symmetric(registers), Some(shipment)) => {
                        registers.receive(&mut self.copy, from, shipment, asked_at, out)
                    }
                    _ => Ok(()),
                };
                // What was refused would come again, so that waits for the next tick.
                if wants_more && outcome.is_ok() {
                    self.pull(from, out);
                }
            }
        }
    }

    /// Asks `peer` for what this server lacks, if it is one to ask.
    fn pull(&mut self, peer: NodeId, out: &mut Outlet<'_, A>) {
        let position = match &self.scheme {
            Scheme::Primary(log) if log.term().primary != peer => return,
            Scheme::Primary(log) => Position::Log(log.term(), self.copy.directory.revision()),
            Scheme::Symmetric(registers) => Position::Seen(registers.seen().clone()),
            Scheme::Consensus(..) => return,
        };
        if let Some(link) = self.links.get_mut(&peer) {
            let pull = link.pull(position, out.now.monotonic);
            self.send(peer, Sync::Pull(pull), out);
        }
    }

    fn nudge(&self, peer: NodeId, out: &mut Outlet<'_, A>) {
        self.send(peer, Sync::Nudge(self.log().map(Log::term)), out);
    }

    fn send(&self, peer: NodeId, sync: Sync<A>, out: &mut Outlet<'_, A>) {
        out.send_when_durable(peer, Wire::Sync(self.top().clone(), sync));
    }

    fn log(&self) -> Option<&Log> {
        match &self.scheme {
            Scheme::Primary(log) => Some(log),
            _ => None,
        }
    }

    fn registers(&self) -> Option<&Registers> {
        match &self.scheme {
            Scheme::Symmetric(registers) => Some(registers),
            _ => None,
        }
    }
}

impl<A> ZoneCopy<A> {
    /// A branch that no other server, and no other moment of this one, gives.
    fn new_branch(&self, out: &Outlet<'_, A>) -> u64 {
        self.zone.branch(out.config.case, &[out.me.0, out.run_id()])
    }
}
