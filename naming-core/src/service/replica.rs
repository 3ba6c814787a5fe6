//! One server's copy of one zone, and how it keeps up with the others.
//!
//! With a replicated log, that is the log's job. The other two schemes pull: a server sends its
//! position, and its peer replies with a batch of what came after. A server pulls at each tick and
//! whenever a peer notifies it, so any message may be lost. It sends neither a batch nor a position
//! before its own writes are on stable storage. The disk log and the replication stream share one
//! format.

mod peer_sync;
mod primary;
mod quorum;
mod symmetric;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use self::peer_sync::PeerSync;
use self::primary::PrimaryState;
pub(super) use self::primary::Write;
pub(super) use self::symmetric::OldWrite;
use self::symmetric::Registers;
use super::effects::Effects;
use super::message::{Consistency, Wire};
use super::register::VersionVector;
use super::sync_batch::{Position, SyncMessage};
use super::zone::Replication;
use super::{
    AddressType, Config, ConfigError, ConflictCursor, ConflictPage, Error, LogStatus, Rejection,
    ReplayError, Request, Stored, Zone,
};
use crate::{Authority, Directory, Name, Revision, Update};

pub(super) struct Replica<A> {
    copy: ZoneCopy<A>,
    scheme: Scheme<A>,
    peers: BTreeMap<NodeId, PeerSync<A>>,
}

/// The state that every scheme of replication shares.
struct ZoneCopy<A> {
    zone: Zone,
    directory: Arc<Directory<A>>,
}

enum Scheme<A> {
    Primary(PrimaryState),
    Symmetric(Box<Registers<A>>),
    /// Replicated by a log, whose status at the last poll is kept here.
    Log(LogStatus),
}

impl<A: AddressType> Replica<A> {
    pub(super) fn recover(
        me: NodeId,
        zone: Zone,
        config: &Config,
        records: &[Stored<A>],
    ) -> Result<Self, ConfigError> {
        if !zone.servers.contains(&me) {
            return Err(ConfigError::NotAServer(zone.top));
        }
        let is_peer = |server: &&NodeId| **server != me && zone.replication != Replication::Log;
        let peers =
            zone.servers.iter().filter(is_peer).map(|&peer| (peer, PeerSync::new())).collect();
        let mut scheme = match zone.replication {
            Replication::Primary => Scheme::Primary(PrimaryState::new(me, &zone)),
            Replication::Symmetric if zone.servers.len() > lamport_clock::MAX_VECTOR_LEN => {
                return Err(ConfigError::TooManyServers(zone.top));
            }
            Replication::Symmetric => Scheme::Symmetric(Registers::new(me, config).into()),
            Replication::Log => Scheme::Log(LogStatus::default()),
        };
        let mut copy = ZoneCopy { directory: zone.first_directory(config.case)?.into(), zone };
        let key = copy.zone.top.key(config.case);
        let own = records.iter().filter(|it| it.zone.key(config.case) == key);
        let mut batches = own.map(|it| &it.batch);
        let outcome = match &mut scheme {
            Scheme::Primary(primary) => batches.try_for_each(|it| primary.recover(&mut copy, it)),
            Scheme::Symmetric(registers) => {
                registers.recover(&mut copy, &batches.collect::<Vec<_>>())
            }
            Scheme::Log(_) => batches.try_for_each(|_| Err(ReplayError::OtherScheme)),
        };
        outcome
            .map_err(|source| ConfigError::BadRecords { zone: copy.zone.top.clone(), source })?;
        Ok(Self { copy, scheme, peers })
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

    pub(super) fn snapshot(&self) -> Arc<Directory<A>> {
        Arc::clone(&self.copy.directory)
    }

    pub(super) fn limit_size(
        &mut self,
        bytes: usize,
        heap_bytes: fn(&A) -> usize,
        reserve: Option<(Name, usize)>,
    ) {
        if self.registers().is_some() {
            let directory = self.copy.directory_mut();
            directory.measure_addresses(heap_bytes);
            directory.limit_size(bytes);
            if let Some((context, bytes)) = reserve {
                directory.reserve_size(&context, bytes);
            }
        }
    }

    pub(super) fn change_size_limit(&mut self, bytes: usize) {
        if self.registers().is_some() {
            self.copy.directory_mut().limit_size(bytes);
        }
    }

    pub(super) fn is_peer(&self, node: NodeId) -> bool {
        self.peers.contains_key(&node)
    }

    pub(super) fn has_peers(&self) -> bool {
        !self.peers.is_empty()
    }

    pub(super) fn term(&self) -> Option<(NodeId, u64)> {
        self.primary_state().map(|primary| (primary.term().primary, primary.term().epoch))
    }

    /// Where to send a client that this server cannot serve: to the leader or the primary, or if none
    /// is known, to the others.
    pub(super) fn better_servers(&self, me: NodeId) -> Vec<NodeId> {
        match self.log_status().map_or(self.term().map(|(primary, _)| primary), |it| it.leader) {
            Some(writer) => [writer].into(),
            None => self.copy.zone.servers.iter().copied().filter(|&it| it != me).collect(),
        }
    }

    /// The primary's latest write, if updates must wait for its secondaries.
    pub(super) fn last_write(&self) -> Option<Write> {
        self.primary_state()?.last_write(&self.copy)
    }

    /// `None` while it is still open.
    pub(super) fn is_confirmed(&self, write: Write) -> Option<bool> {
        self.primary_state()?.is_confirmed(&self.copy, write)
    }

    pub(super) fn tombstones(&self) -> usize {
        self.registers().map_or(0, |registers| registers.tombstones(&self.copy))
    }

    /// Only a symmetric zone has any.
    pub(super) fn conflicts(
        &self,
        start: (&Name, Option<&ConflictCursor>),
        may_read: impl Fn(&Name) -> bool,
        now: Duration,
    ) -> Option<ConflictPage<A>> {
        self.registers().map(|registers| registers.conflicts(&self.copy, start, may_read, now))
    }

    pub(super) fn synced_at(&self, peer: NodeId) -> Option<Duration> {
        self.registers()?.synced_at(peer)
    }

    pub(super) fn checkpoint(&self) -> impl Iterator<Item = Stored<A>> {
        let batches = match &self.scheme {
            Scheme::Primary(primary) => primary.checkpoint(&self.copy),
            Scheme::Symmetric(registers) => [registers.batch_since(&VersionVector::new())].into(),
            Scheme::Log(_) => Vec::new(),
        };
        batches.into_iter().map(|batch| Stored { zone: self.top().clone(), batch })
    }

    /// Whether this server of a replicated log is further behind than its log explains.
    pub(super) fn is_out_of_touch(&self, out: &Effects<'_, A>) -> bool {
        let since = self.log_status().and_then(|it| it.up_to_date_at);
        since.is_some_and(|at| out.now.monotonic.saturating_sub(at) > out.config.sync_interval)
    }

    /// How far this copy may lag its primary or leader, or `None` if that is too far for it to
    /// answer `request`.
    pub(super) fn lag(
        &self,
        request: &Request<A>,
        consistency: Consistency,
        out: &Effects<'_, A>,
    ) -> Option<Duration> {
        let needs_writer = consistency != Consistency::Stale;
        if let Some(status) = self.log_status() {
            return self.lag_with_log(status, request, needs_writer, out);
        }
        let Some(primary) = self.primary_state().filter(|primary| !primary.is_active_primary())
        else {
            return Some(Duration::ZERO);
        };
        match request {
            _ if needs_writer => None,
            // Only the primary can tell a revision that is on its way from one that was lost.
            Request::Changes(_, Some(after))
                if after.number > self.directory().revision().number =>
            {
                None
            }
            _ => primary.lag(out.now.monotonic).filter(|&lag| lag <= out.config.max_staleness),
        }
    }

    fn lag_with_log(
        &self,
        status: &LogStatus,
        request: &Request<A>,
        needs_writer: bool,
        out: &Effects<'_, A>,
    ) -> Option<Duration> {
        let revision = self.directory().revision();
        let limit = match request {
            _ if needs_writer && status.leader != Some(out.me) => return None,
            // A replicated log loses no commit, so this follower has yet to apply that revision.
            Request::Changes(_, Some(after))
                if after.branch == revision.branch && after.number > revision.number =>
            {
                return None;
            }
            // A watch would hear nothing from a server that is cut off, and not know why.
            Request::Changes(..) => out.config.sync_interval.saturating_mul(2),
            _ => Duration::MAX,
        };
        let lag = out.now.monotonic.saturating_sub(status.up_to_date_at?);
        (lag <= limit.min(out.config.max_staleness)).then_some(lag)
    }

    pub(super) fn is_writable(&self, me: NodeId) -> bool {
        match &self.scheme {
            Scheme::Primary(primary) => primary.is_active_primary(),
            Scheme::Symmetric(_) => true,
            Scheme::Log(status) => status.leader == Some(me),
        }
    }

    /// When this server must next end a lease. A secondary leaves that to its primary, and with a
    /// replicated log, leases end by entries of the log.
    pub(super) fn next_expiry(&self) -> Option<Duration> {
        match &self.scheme {
            Scheme::Primary(primary) if !primary.is_active_primary() => None,
            Scheme::Log(_) => None,
            _ => self.copy.directory.next_expiry(),
        }
    }

    pub(super) fn log_status(&self) -> Option<&LogStatus> {
        match &self.scheme {
            Scheme::Log(status) => Some(status),
            _ => None,
        }
    }

    /// Records the status of the zone's log. The zone must have one.
    pub(super) fn set_log_status(&mut self, status: LogStatus) {
        self.copy.zone.servers.clone_from(&status.servers);
        self.scheme = Scheme::Log(status);
    }

    /// Only a log may change the directory in this way.
    pub(super) fn zone_and_directory_mut(&mut self) -> (&Zone, &mut Arc<Directory<A>>) {
        (&self.copy.zone, &mut self.copy.directory)
    }

    pub(super) fn start(&mut self, out: &mut Effects<'_, A>) {
        self.peers.values_mut().for_each(|peer_sync| peer_sync.start(out.run_id()));
        let branch = self.copy.new_branch(out);
        match &mut self.scheme {
            Scheme::Primary(primary) => {
                primary.start(&self.copy, out);
                self.copy.directory_mut().set_branch(branch);
            }
            // Revisions are not stored, so recovery has given ones that may have been used before.
            Scheme::Symmetric(_) => self.copy.directory_mut().restart_history(branch),
            // Every server must give the same revisions, so all stay on the zone's first branch.
            Scheme::Log(_) => {
                let first = self.copy.zone.branch(out.config.case, &[]);
                self.copy.directory_mut().set_branch(first);
            }
        }
    }

    pub(super) fn apply(
        &mut self,
        caller: &dyn Authority,
        update: &Update<A>,
        out: &mut Effects<'_, A>,
    ) -> Result<Revision, Error> {
        let batch = match &mut self.scheme {
            Scheme::Primary(primary) => primary.apply(&mut self.copy, caller, update, out.now.wall),
            Scheme::Symmetric(registers) => {
                registers.apply(&mut self.copy, caller, update, out.now)
            }
            Scheme::Log(_) => Err(Error::Unavailable),
        };
        if let Some(batch) = batch.map_err(Error::of_update)? {
            out.persist(self.top(), batch);
            self.peers.keys().for_each(|&peer| self.notify(peer, out));
        }
        Ok(self.copy.directory.revision())
    }

    pub(super) fn expire(&mut self, out: &mut Effects<'_, A>) {
        if self.next_expiry().is_some_and(|expiry| expiry <= out.now.wall) {
            self.apply(&crate::Rights::all(), &Update::new(), out)
                .expect("an empty update has nothing to fail");
        }
    }

    pub(super) fn promote(
        &mut self,
        epoch: u64,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        let Scheme::Primary(primary) = &mut self.scheme else {
            return Err(Rejection::CannotPromote(self.top().clone()));
        };
        primary.promote(&mut self.copy, epoch, out)?;
        self.peers.values_mut().for_each(PeerSync::reset);
        self.peers.keys().for_each(|&peer| self.notify(peer, out));
        Ok(())
    }

    pub(super) fn tick(&mut self, out: &mut Effects<'_, A>) {
        let unheard = match &mut self.scheme {
            Scheme::Primary(primary) => primary.tick(&self.copy.zone),
            Scheme::Symmetric(registers) => {
                if let Some(batch) = registers.tick(&mut self.copy, out.now) {
                    out.persist(&self.copy.zone.top, batch);
                }
                Vec::new()
            }
            Scheme::Log(_) => return,
        };
        for peer in unheard {
            self.notify(peer, out);
        }
        for peer in self.copy.zone.servers.clone() {
            self.pull(peer, out);
        }
    }

    /// Handles a replication message. `from` must be a replica of this zone.
    pub(super) fn on_sync(&mut self, from: NodeId, sync: SyncMessage<A>, out: &mut Effects<'_, A>) {
        if let Scheme::Primary(primary) = &mut self.scheme {
            let before = primary.term();
            match sync.term().map(|term| primary.observe_term(&mut self.copy, from, term, out)) {
                Some(true) if primary.term() != before => {
                    self.peers.values_mut().for_each(PeerSync::reset);
                }
                Some(true) => {}
                Some(false) => return self.notify(from, out),
                None => return,
            }
        }
        let Some(peer_sync) = self.peers.get_mut(&from) else { return };
        match sync {
            SyncMessage::Notify(_) => {
                if peer_sync.on_notify() {
                    self.pull(from, out);
                }
            }
            SyncMessage::Pull(pull) => {
                if let Scheme::Primary(primary) = &mut self.scheme {
                    primary.note_report(&self.copy, from, &pull, out);
                }
                let batch_since = |position: &Position| match (&mut self.scheme, position) {
                    (Scheme::Primary(primary), &Position::Revision(_, revision)) => {
                        primary.batch_since(&self.copy, from, revision)
                    }
                    (Scheme::Symmetric(registers), Position::Vector(version_vector)) => {
                        registers.answer(from, version_vector)
                    }
                    _ => None,
                };
                if let Some(part) = peer_sync.on_pull(&pull, batch_since) {
                    self.send(from, SyncMessage::Part(part), out);
                }
                // The report may have shown a promoted server where the confirmed writes are.
                let source = self.primary_state().and_then(|it| it.source_to_recover(&self.copy));
                if let Some(source) = source {
                    self.pull(source, out);
                }
            }
            SyncMessage::Part(part) => {
                let asked_at = part.asked_at;
                let before = self.copy.directory.revision();
                let (batch, wants_more) = peer_sync.on_part(part);
                let is_accepted = match (&mut self.scheme, batch) {
                    (Scheme::Primary(primary), Some(batch)) => {
                        primary.receive(&mut self.copy, from, batch, asked_at, out).is_ok()
                    }
                    (Scheme::Symmetric(registers), Some(batch)) => {
                        registers.receive(&mut self.copy, from, batch, asked_at, out)
                    }
                    _ => true,
                };
                // A refused batch would only come again, so the next pull waits for a tick.
                // A secondary's next pull also tells its primary that it has the batch.
                let must_report = self.primary_state().is_some()
                    && self.copy.zone.waits_for_majority
                    && self.copy.directory.revision() != before;
                if (wants_more || must_report) && is_accepted {
                    self.pull(from, out);
                }
            }
        }
    }

    /// Asks `peer` for the writes that this server lacks. With a primary, only one can have them.
    fn pull(&mut self, peer: NodeId, out: &mut Effects<'_, A>) {
        let position = match &self.scheme {
            Scheme::Primary(primary) if primary.source(&self.copy) != Some(peer) => return,
            Scheme::Primary(primary) => {
                Position::Revision(primary.term(), self.copy.directory.revision())
            }
            Scheme::Symmetric(registers) => Position::Vector(registers.position(peer)),
            Scheme::Log(_) => return,
        };
        let written_in = self.primary_state().and_then(PrimaryState::written_in);
        if let Some(peer_sync) = self.peers.get_mut(&peer) {
            let pull = peer_sync.pull(position, written_in, out.now.monotonic);
            self.send(peer, SyncMessage::Pull(pull), out);
        }
    }

    fn notify(&self, peer: NodeId, out: &mut Effects<'_, A>) {
        self.send(peer, SyncMessage::Notify(self.primary_state().map(PrimaryState::term)), out);
    }

    fn send(&self, peer: NodeId, sync: SyncMessage<A>, out: &mut Effects<'_, A>) {
        out.send_when_durable(peer, Wire::Sync(self.top().clone(), sync));
    }

    fn primary_state(&self) -> Option<&PrimaryState> {
        match &self.scheme {
            Scheme::Primary(primary) => Some(primary),
            _ => None,
        }
    }

    fn registers(&self) -> Option<&Registers<A>> {
        match &self.scheme {
            Scheme::Symmetric(registers) => Some(registers),
            _ => None,
        }
    }
}

impl<A: AddressType> ZoneCopy<A> {
    fn directory_mut(&mut self) -> &mut Directory<A> {
        Arc::make_mut(&mut self.directory)
    }

    /// A branch that is unique to this server and this moment.
    fn new_branch(&self, out: &Effects<'_, A>) -> u64 {
        self.zone.branch(out.config.case, &[out.me.0, out.run_id()])
    }
}
