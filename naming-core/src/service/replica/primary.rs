//! Replication from a primary, which is promoted by hand, to read-only secondaries.
//!
//! 1. Only the primary takes updates. It confirms one when a majority has it on disk, which a
//!    secondary reports by its next pull.
//! 2. A secondary sends its revision. If that is in the primary's history, it gets the commits
//!    since, and otherwise a snapshot.
//! 3. Every message carries its sender's term. A server adopts the highest term that it has heard
//!    of, and answers a lower one only with its own. That fences off an old primary.
//! 4. A secondary answers only if it was up to date less than `max_staleness` ago. That time
//!    is taken off the lifetime of its answers.
//! 5. A primary that starts may have been replaced meanwhile. So it waits until it has heard from
//!    each secondary, or for two ticks.
//! 6. A primary that hears of a promotion or a commit of its own that it lacks has lost its disk, or
//!    runs on an old copy. It neither serves nor replicates, so the secondaries keep what they have.
//!    Until it has caught up with another primary it makes no report, and cannot be promoted.
//! 7. A promoted server first gets reports from enough servers to meet every majority, and copies
//!    the most advanced of them. So it has every confirmed write, as after a view change of
//!    Viewstamped Replication. It does so once in a term, so that its copy only grows afterwards.
//!
//! An asynchronous zone confirms without its secondaries, and leaves out rule 7.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::mem;
use core::time::Duration;

use protocol_core::NodeId;

use super::ZoneCopy;
use super::quorum::Reports;
use crate::service::effects::Effects;
use crate::service::sync_batch::{Item, Position, Pull, SyncBatch, Term};
use crate::service::{AddressType, Error, Event, Rejection, ReplayError, Zone};
use crate::{Authority, Commit, Revision, Update};

/// How many ticks to wait, counting the one that fires at the start.
const TICKS_TO_WAIT: u8 = 3;

pub(super) struct PrimaryState {
    me: NodeId,
    term: Term,
    /// The last moment at which this secondary is known to have had all of the primary's commits.
    up_to_date_at: Option<Duration>,
    /// The peers that have not been heard from since the start, and for how many more ticks that
    /// matters.
    awaited: BTreeSet<NodeId>,
    ticks_left: u8,
    heard_since_tick: BTreeSet<NodeId>,
    disk: Disk,
    /// The term of the last batch that changed the copy, or of the last recovery.
    written_in: Term,
    reports: Reports,
    /// Whether this primary may still lack a confirmed write.
    is_recovering: bool,
}

/// A primary's term, and its number of commits after a write.
#[derive(Clone, Copy)]
pub(in crate::service) struct Write(Term, u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Disk {
    Trusted,
    /// The disk held no commit and no promotion at the start.
    NewOrLost,
    Lost,
}

impl PrimaryState {
    pub(super) fn new(me: NodeId, zone: &Zone) -> Self {
        let term = Term { epoch: 0, primary: zone.servers[0] };
        Self {
            me,
            term,
            written_in: term,
            reports: Reports::default(),
            is_recovering: false,
            up_to_date_at: None,
            awaited: zone.servers.iter().copied().filter(|&server| server != me).collect(),
            ticks_left: TICKS_TO_WAIT,
            heard_since_tick: BTreeSet::new(),
            disk: Disk::Trusted,
        }
    }

    pub(super) fn start<A: AddressType>(&mut self, copy: &ZoneCopy<A>, out: &mut Effects<'_, A>) {
        let is_empty = copy.directory.revision().number == 0 && self.term.epoch == 0;
        if is_empty && self.disk == Disk::Trusted {
            self.disk = Disk::NewOrLost;
        }
        self.begin_recovery(copy, out);
    }

    /// Takes a secondary's pull as its report, and checks it for a sign that this primary has lost
    /// its disk.
    pub(super) fn note_report<A: AddressType>(
        &mut self,
        copy: &ZoneCopy<A>,
        from: NodeId,
        pull: &Pull,
        out: &mut Effects<'_, A>,
    ) {
        let (&Position::Revision(_, theirs), Some(written_in)) = (&pull.position, pull.written_in)
        else {
            return;
        };
        if !self.is_primary() {
            return;
        }
        let is_foreign =
            theirs.number > 0 && theirs.branch != copy.directory.next_revision().branch;
        let is_ahead = written_in == self.term && theirs.number > copy.directory.revision().number;
        if is_ahead || self.disk == Disk::NewOrLost && is_foreign {
            (self.disk, self.is_recovering) = (Disk::Lost, false);
            out.persist(&copy.zone.top, self.term_record(copy));
        }
        let is_prefix = written_in == self.term || copy.directory.commits_after(theirs).is_ok();
        self.reports.add(from, written_in, theirs, is_prefix);
        self.try_to_finish_recovery(copy, out);
    }

    pub(super) fn last_write<A: AddressType>(&self, copy: &ZoneCopy<A>) -> Option<Write> {
        copy.zone.waits_for_majority.then(|| Write(self.term, copy.directory.revision().number))
    }

    /// `None` while it is still open.
    pub(super) fn is_confirmed<A>(
        &self,
        copy: &ZoneCopy<A>,
        Write(term, commits): Write,
    ) -> Option<bool> {
        if term != self.term || !self.is_primary() {
            return Some(false);
        }
        self.reports.majority_has(commits, copy.zone.servers.len()).then_some(true)
    }

    /// The server to pull from.
    pub(super) fn source<A: AddressType>(&self, copy: &ZoneCopy<A>) -> Option<NodeId> {
        self.source_to_recover(copy).or(Some(self.term.primary).filter(|&it| it != self.me))
    }

    /// The secondary that this promoted server must copy, once that is known.
    pub(super) fn source_to_recover<A: AddressType>(&self, copy: &ZoneCopy<A>) -> Option<NodeId> {
        let is_known =
            self.is_recovering && self.reports.meet_every_majority(copy.zone.servers.len());
        self.reports
            .furthest_beyond((self.written_in, copy.directory.revision().number))
            .filter(|_| is_known)
    }

    /// What this server reports, if anything.
    pub(super) fn written_in(&self) -> Option<Term> {
        (self.disk != Disk::Lost).then_some(self.written_in)
    }

    pub(super) fn term(&self) -> Term {
        self.term
    }

    pub(super) fn is_active_primary(&self) -> bool {
        self.is_primary()
            && !self.is_recovering
            && (self.awaited.is_empty() || self.ticks_left == 0)
    }

    fn is_primary(&self) -> bool {
        self.term.primary == self.me && self.disk != Disk::Lost
    }

    pub(super) fn lag(&self, now: Duration) -> Option<Duration> {
        now.checked_sub(self.up_to_date_at?)
    }

    /// Returns the secondaries that may not know of this primary.
    pub(super) fn tick(&mut self, zone: &Zone) -> Vec<NodeId> {
        self.ticks_left = self.ticks_left.saturating_sub(1);
        let heard = mem::take(&mut self.heard_since_tick);
        let is_unheard = |server: &NodeId| {
            self.term.primary == self.me && *server != self.me && !heard.contains(server)
        };
        zone.servers.iter().copied().filter(is_unheard).collect()
    }

    pub(super) fn apply<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        caller: &dyn Authority,
        update: &Update<A>,
        now: Duration,
    ) -> Result<Option<SyncBatch<A>>, Error> {
        let commit = copy.directory_mut().apply_as(caller, now, update)?;
        if !commit.changes.is_empty() {
            self.written_in = self.term;
        }
        Ok((!commit.changes.is_empty())
            .then(|| self.batch(commit.previous, commit.revision, items_of(&commit))))
    }

    pub(super) fn promote<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        epoch: u64,
        out: &mut Effects<'_, A>,
    ) -> Result<(), Rejection> {
        if epoch <= self.term.epoch {
            return Err(Rejection::OldEpoch(self.term.epoch));
        }
        if self.disk == Disk::Lost {
            return Err(Rejection::LostDisk(copy.zone.top.clone()));
        }
        (self.ticks_left, self.disk) = (0, Disk::Trusted);
        self.adopt_term(copy, Term { epoch, primary: self.me }, out);
        Ok(())
    }

    /// Adopts `term` if it is higher. Returns whether to accept the message that carried it.
    pub(super) fn observe_term<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        from: NodeId,
        term: Term,
        out: &mut Effects<'_, A>,
    ) -> bool {
        match term.cmp(&self.term) {
            Ordering::Greater if copy.zone.servers.contains(&term.primary) => {
                // A promotion is on its server's disk before any other hears of it.
                if term.primary == self.me && term.epoch > 0 {
                    self.disk = Disk::Lost;
                }
                self.adopt_term(copy, term, out);
            }
            Ordering::Equal => {}
            _ => return false,
        }
        self.awaited.remove(&from);
        self.heard_since_tick.insert(from);
        true
    }

    /// What `peer` lacks, if this server is the one to give it: the primary, or a secondary whose
    /// promoted primary asks.
    pub(super) fn batch_since<A: AddressType>(
        &self,
        copy: &ZoneCopy<A>,
        peer: NodeId,
        from: Revision,
    ) -> Option<SyncBatch<A>> {
        let is_source = self.is_primary() && !self.is_recovering || peer == self.term.primary;
        is_source.then(|| match copy.directory.commits_after(from) {
            Ok(commits) => self.batch(from, copy.directory.revision(), commits.flat_map(items_of)),
            Err(_) => self.snapshot(copy, from),
        })
    }

    /// The copy under the term in which it was written, and then a later term or a lost disk.
    pub(super) fn checkpoint<A: AddressType>(&self, copy: &ZoneCopy<A>) -> Vec<SyncBatch<A>> {
        let revision = copy.directory.revision();
        let to = Position::Revision(self.written_in, revision);
        let snapshot = SyncBatch { to, ..self.snapshot(copy, Revision::default()) };
        let has_more = self.term != self.written_in || self.disk == Disk::Lost;
        [snapshot].into_iter().chain(has_more.then(|| self.term_record(copy))).collect()
    }

    /// The current term, and where this server stands in it. Any later record ends a loss.
    fn term_record<A: AddressType>(&self, copy: &ZoneCopy<A>) -> SyncBatch<A> {
        let revision = copy.directory.revision();
        let mark = match self.disk {
            Disk::Lost => Some(Item::LostDisk),
            _ => (self.written_in == self.term).then_some(Item::Recovered),
        };
        self.batch(revision, revision, mark)
    }

    fn snapshot<A: AddressType>(&self, copy: &ZoneCopy<A>, from: Revision) -> SyncBatch<A> {
        self.batch(from, copy.directory.revision(), copy.directory.records().map(Item::Entry))
    }

    pub(super) fn receive<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        from: NodeId,
        batch: SyncBatch<A>,
        asked_at: Duration,
        out: &mut Effects<'_, A>,
    ) -> Result<(), ReplayError> {
        let before = copy.directory.revision();
        if Some(from) != self.source(copy) || batch.from != Position::Revision(self.term, before) {
            return Ok(());
        }
        let outcome = install(copy, &batch);
        if copy.directory.revision() != before {
            self.written_in = self.term;
            if let Some(Item::Entry(_)) = batch.items.first() {
                out.emit(Event::Reloaded { zone: copy.zone.top.clone(), discarded: before });
            }
            // If only some of the commits fitted, the batch does not say what the copy now is.
            let record = if outcome.is_ok() { batch } else { self.snapshot(copy, before) };
            out.persist(&copy.zone.top, record);
        }
        outcome?;
        if self.is_recovering {
            // A snapshot has replaced the directory, and the branch with it.
            let branch = copy.new_branch(out);
            copy.directory_mut().set_branch(branch);
            self.reports = Reports::default();
            self.finish_recovery(copy, out);
        } else {
            self.disk = Disk::Trusted;
            self.up_to_date_at = self.up_to_date_at.max(Some(asked_at.min(out.now.monotonic)));
        }
        Ok(())
    }

    pub(super) fn recover<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        batch: &SyncBatch<A>,
    ) -> Result<(), ReplayError> {
        match batch.to {
            Position::Revision(term, _) => self.term = term,
            Position::Vector(_) => return Err(ReplayError::OtherScheme),
        }
        self.disk = Disk::Trusted;
        match batch.items[..] {
            [] => {}
            [Item::LostDisk] => self.disk = Disk::Lost,
            _ => self.written_in = self.term,
        }
        install(copy, batch)
    }

    fn begin_recovery<A: AddressType>(&mut self, copy: &ZoneCopy<A>, out: &mut Effects<'_, A>) {
        self.is_recovering =
            self.is_primary() && copy.zone.waits_for_majority && self.written_in != self.term;
        self.try_to_finish_recovery(copy, out);
    }

    fn try_to_finish_recovery<A: AddressType>(
        &mut self,
        copy: &ZoneCopy<A>,
        out: &mut Effects<'_, A>,
    ) {
        if self.is_recovering
            && self.reports.meet_every_majority(copy.zone.servers.len())
            && self.source_to_recover(copy).is_none()
        {
            self.finish_recovery(copy, out);
        }
    }

    fn finish_recovery<A: AddressType>(&mut self, copy: &ZoneCopy<A>, out: &mut Effects<'_, A>) {
        (self.is_recovering, self.written_in) = (false, self.term);
        out.persist(&copy.zone.top, self.term_record(copy));
    }

    fn adopt_term<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        term: Term,
        out: &mut Effects<'_, A>,
    ) {
        (self.term, self.up_to_date_at, self.reports) = (term, None, Reports::default());
        let branch = copy.new_branch(out);
        copy.directory_mut().set_branch(branch);
        let zone = &copy.zone.top;
        out.persist(zone, self.term_record(copy));
        self.begin_recovery(copy, out);
        out.emit(Event::NewPrimary {
            zone: zone.clone(),
            primary: term.primary,
            epoch: term.epoch,
        });
    }

    fn batch<A>(
        &self,
        from: Revision,
        to: Revision,
        items: impl IntoIterator<Item = Item<A>>,
    ) -> SyncBatch<A> {
        SyncBatch {
            from: Position::Revision(self.term, from),
            to: Position::Revision(self.term, to),
            items: items.into_iter().collect(),
        }
    }
}

fn items_of<A: Clone>(commit: &Commit<A>) -> impl Iterator<Item = Item<A>> {
    commit.changes.iter().cloned().map(Item::Change).chain([Item::Commit(commit.revision)])
}

fn install<A: AddressType>(
    copy: &mut ZoneCopy<A>,
    batch: &SyncBatch<A>,
) -> Result<(), ReplayError> {
    let (&Position::Revision(_, from), &Position::Revision(_, to)) = (&batch.from, &batch.to)
    else {
        return Err(ReplayError::OtherScheme);
    };
    if let Some(Item::Entry(_)) = batch.items.first() {
        let records = batch.items.iter().filter_map(|item| match item {
            Item::Entry(record) => Some(record.clone()),
            _ => None,
        });
        let case = copy.directory.names().case_rule();
        copy.directory = copy.zone.directory(case, to, records)?.into();
        return Ok(());
    }
    let (mut previous, mut changes) = (from, Vec::new());
    for item in &batch.items {
        match *item {
            Item::Change(ref change) => changes.push(change.clone()),
            Item::Commit(revision) => {
                let commit = Commit { previous, revision, changes: mem::take(&mut changes) };
                copy.directory_mut().replay(&commit)?;
                previous = revision;
            }
            Item::LostDisk | Item::Recovered => {}
            _ => return Err(ReplayError::OtherScheme),
        }
    }
    if copy.directory.revision() == to { Ok(()) } else { Err(ReplayError::Gap) }
}
