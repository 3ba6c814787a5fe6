//! Applying the log. Given the same entries, every member gets the same directory and the same
//! results.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use name_client::wire::encode;
use name_model::{Address, Commit, Update};
use naming_core::service::{self, Ticket};
use naming_core::{Authority, Change, Directory, Draft, Error, Name, Revision, Rights};

use super::Results;
use super::backlog::{Backlog, Write};
use super::batch::{self, LoggedUpdate, Reassembly};
use super::checkpoint::{Checkpoint, Point, entry_key, part_key, results_key};
use super::clock::{Setting, shifted};
use super::dedup::{DedupTable, Key, StoredResult};
use super::format::{Entry, Import, LogId, LoggedMembers, Members, Payload};
use crate::access::Caller;
use crate::consensus::decode_part;
use crate::consensus::publications::Publications;
use crate::storage::DbError;

/// An entry of up to this [cost](Directory::estimate_cost) is applied in place. Readers wait for it,
/// for a few milliseconds at most.
const QUICK_COST: usize = 1 << 20;

/// An update of more than this cost is applied as a [`Draft`]. Its changes would not fit in a message
/// to a watch.
const LARGE_COST: usize = 8 << 20;

/// The parts into which an update is cut for a draft, in bytes at most.
const PART_BYTES: usize = 512 << 10;

pub(super) type SharedDirectory = Arc<Directory<Address>>;

/// The replicated state beside the directory.
pub(super) struct AppliedState {
    pub(super) applied: Option<LogId>,
    pub(super) members: Arc<LoggedMembers>,
    pub(super) clock: Setting,
    pub(super) dedup: DedupTable,
    pub(super) publications: Publications,
    pub(super) backlog: Backlog,
    /// The leader's own draft of the import with this id. It only saves building that again.
    pub(super) prepared: Option<(u64, Draft<Address>)>,
    assembly: Reassembly,
    /// The staged parts, by import and index.
    parts: BTreeMap<(u64, u64), Bytes>,
    /// How many updates have changed something, since this was last taken.
    pub(super) commits: u64,
}

/// An entry with its updates decoded.
pub(super) struct Work {
    id: LogId,
    bytes: usize,
    job: Job,
}

enum Job {
    Batch(Duration, Vec<LoggedUpdate>),
    Other(Payload),
}

impl AppliedState {
    pub(super) fn new(
        checkpoint: Checkpoint,
        directory: &Directory<Address>,
        history: usize,
    ) -> Self {
        let Checkpoint { point: Point { meta, clock }, dedup, parts } = checkpoint;
        Self {
            applied: meta.applied,
            members: meta.members,
            clock,
            dedup,
            publications: Publications::new(directory),
            backlog: Backlog::new(history),
            prepared: None,
            assembly: Reassembly::default(),
            parts,
            commits: 0,
        }
    }

    /// The first step of applying an entry. [`apply`](Self::apply) must follow.
    pub(super) fn decode(&mut self, Entry { id, payload }: Entry) -> Result<Work, DbError> {
        let batch =
            if let Payload::Chunk(chunk) = &payload { self.assembly.add(chunk) } else { None };
        let bytes = payload.bytes();
        let job = match batch.map(|it| batch::decode(&it)).transpose().map_err(DbError::content)? {
            Some((time, updates)) => Job::Batch(time, updates),
            None => Job::Other(payload),
        };
        Ok(Work { id, bytes, job })
    }

    pub(super) fn apply(
        &mut self,
        directory: &mut SharedDirectory,
        work: Work,
    ) -> Result<Results, DbError> {
        let (Work { id, bytes, job }, mut results, mut issued) = (work, Vec::new(), Vec::new());
        match job {
            Job::Batch(time, updates) => {
                self.start_at(directory, time)?;
                for LoggedUpdate { ticket, grant, revoked_by, update } in updates {
                    results.push(self.once(ticket, &mut issued, |state| {
                        check_revocations(directory, &revoked_by)?;
                        let (caller, before) =
                            (Caller::new(grant, directory.top()), directory.revision());
                        state.update(directory, &caller, time, update)?;
                        state.commits += u64::from(directory.revision() != before);
                        Ok(directory.revision())
                    }));
                }
            }
            Job::Other(Payload::Import(import)) => {
                let parts = self.take_parts().into_iter().filter(|((of, _), _)| *of == import.id);
                let parts: Vec<_> = parts.map(|(_, bytes)| bytes).collect();
                self.start_at(directory, import.time)?;
                results.push(self.import(directory, *import, &parts));
            }
            Job::Other(Payload::ZoneFull { ticket, limit }) => {
                let refuse = |_: &mut Self| Err(Error::ZoneFull { limit }.into());
                results.push(self.once(Some(ticket), &mut issued, refuse));
            }
            Job::Other(Payload::Part { import, index, bytes }) => {
                self.backlog.add(Write::Row(part_key(import, index), Some(bytes.clone())));
                self.parts.insert((import, index), bytes);
            }
            Job::Other(Payload::Blank) => {
                self.assembly = Reassembly::default();
                (self.prepared, _) = (None, self.take_parts());
            }
            Job::Other(Payload::Abort) => (self.prepared, _) = (None, self.take_parts()),
            Job::Other(Payload::Clock { offset, time }) => {
                self.set_clock(directory, Setting { offset, time })?;
            }
            Job::Other(Payload::Members(members)) => self.set_members(directory, id, members)?,
            Job::Other(Payload::Chunk(_)) => {}
        }
        let serials = self.publications.settle(directory);
        // It fails only where an administrator has filled a publication with attributes.
        if !serials.is_empty()
            && let Ok(commit) = Arc::make_mut(directory).apply(Duration::ZERO, &serials)
        {
            self.store_rows(directory, commit);
        }
        self.finish(directory, id, issued, results.len(), bytes);
        Ok(results)
    }

    fn finish(
        &mut self,
        directory: &Directory<Address>,
        id: LogId,
        issued: Vec<(Key, StoredResult)>,
        updates: usize,
        bytes: usize,
    ) {
        if !issued.is_empty() {
            let (row, keys) = (encode(&issued), issued.into_iter().map(|(key, _)| key).collect());
            let forgotten = self.dedup.close_entry(id.index, keys, row.len());
            self.backlog.add(Write::Row(results_key(id.index), Some(row.into())));
            for index in forgotten {
                self.backlog.add(Write::Row(results_key(index), None));
            }
        }
        self.applied = Some(id);
        // A checkpoint does not hold chunks, so none may fall between them.
        let point = self.assembly.is_empty().then(|| Point::new(self, directory.revision()));
        self.backlog.close_entry(point, updates, bytes);
    }

    /// Calls `apply`, unless the ticket's update has a result already.
    fn once(
        &mut self,
        ticket: Option<Ticket>,
        issued: &mut Vec<(Key, StoredResult)>,
        apply: impl FnOnce(&mut Self) -> Result<Revision, service::Error>,
    ) -> Result<Revision, service::Error> {
        if let Some(stored) = ticket.and_then(|it| self.dedup.find(&it)) {
            return stored.map_err(|error| *error);
        }
        let result = apply(self);
        if let Some(key) = ticket.map(|it| (it.agent, it.number)) {
            let stored = result.clone().map_err(Box::new);
            self.dedup.add(key, stored.clone());
            issued.push((key, stored));
        }
        result
    }

    /// Ends the leases that are due, which they otherwise would not while all updates fail.
    fn start_at(&mut self, directory: &mut SharedDirectory, time: Duration) -> Result<(), DbError> {
        if !time.is_zero() {
            self.clock.time = time;
        }
        if directory.next_expiry().is_none_or(|end| end > time) {
            return Ok(());
        }
        self.update(directory, &Rights::all(), time, Update::new()).map_err(DbError::content)
    }

    fn update(
        &mut self,
        directory: &mut SharedDirectory,
        caller: &dyn Authority,
        time: Duration,
        mut update: Update,
    ) -> Result<(), Error> {
        if directory.estimate_cost(time, &update, LARGE_COST) > LARGE_COST {
            let parts: Vec<_> = update.into_parts(PART_BYTES).collect();
            let draft = Draft::new(Arc::clone(directory)).expire(time);
            let draft = parts.iter().try_fold(draft, |it, part| it.apply_as(caller, time, part))?;
            if self.finish_if_large(directory, draft) {
                return Ok(());
            }
            update = parts.into_iter().fold(Update::new(), Update::followed_by);
        }
        self.apply_in_place(directory, caller, time, &update)
    }

    fn import(
        &mut self,
        directory: &mut SharedDirectory,
        Import { id, parts: count, time, grant, revoked_by }: Import,
        parts: &[Bytes],
    ) -> Result<Revision, service::Error> {
        let prepared = self.prepared.take().filter(|(of, _)| *of == id);
        if parts.len() != count {
            return Err(service::Error::Unavailable);
        }
        check_revocations(directory, &revoked_by)?;
        let (caller, before) = (Caller::new(grant, directory.top()), directory.revision());
        // The leader has decoded each part before it logged any.
        let parts = || parts.iter().map(|it| decode_part(it));
        let draft = match prepared.and_then(|(_, draft)| draft.rebase(Arc::clone(directory))) {
            Some(draft) => draft,
            None => parts().try_fold(Draft::new(Arc::clone(directory)), |draft, part| {
                Ok::<_, service::Error>(draft.apply_as(&caller, time, &part?)?)
            })?,
        };
        if !self.finish_if_large(directory, draft) {
            let whole =
                parts().try_fold(Update::new(), |all, part| part.map(|it| all.followed_by(it)))?;
            self.apply_in_place(directory, &caller, time, &whole)?;
        }
        self.commits += u64::from(directory.revision() != before);
        Ok(directory.revision())
    }

    /// A small draft is dropped, since watches get a commit only if it is applied in place.
    fn finish_if_large(&mut self, directory: &mut SharedDirectory, draft: Draft<Address>) -> bool {
        let is_large = draft.cost() > LARGE_COST;
        if is_large {
            let commit = draft.finish();
            *directory = Arc::clone(&commit.after);
            self.publications.note_large(&commit);
            self.backlog.add(Write::Large(commit));
        }
        is_large
    }

    fn apply_in_place(
        &mut self,
        directory: &mut SharedDirectory,
        caller: &dyn Authority,
        time: Duration,
        update: &Update,
    ) -> Result<(), Error> {
        let commit = Arc::make_mut(directory).apply_as(caller, time, update)?;
        self.publications.note(&commit);
        self.store_rows(directory, commit);
        Ok(())
    }

    fn store_rows(&mut self, directory: &Directory<Address>, commit: Commit) {
        for change in commit.changes {
            let row = row_of(directory, &change);
            self.backlog.add(Write::Row(entry_key(change.name()), row.map(Into::into)));
        }
    }

    fn take_parts(&mut self) -> BTreeMap<(u64, u64), Bytes> {
        for &(import, index) in self.parts.keys() {
            self.backlog.add(Write::Row(part_key(import, index), None));
        }
        mem::take(&mut self.parts)
    }

    fn set_clock(&mut self, directory: &mut SharedDirectory, new: Setting) -> Result<(), DbError> {
        let step = new.offset.saturating_sub(mem::replace(&mut self.clock, new).offset);
        let mut leases = directory.leases().map(|(it, end)| (it.name(), shifted(end, step)));
        let update = leases.try_fold(Update::new(), |all, (name, end)| all.lease_until(name, end));
        drop(leases);
        // No lease ends at this time.
        let moved =
            update.and_then(|it| self.update(directory, &Rights::all(), Duration::ZERO, it));
        moved.map_err(DbError::content)
    }

    fn set_members(
        &mut self,
        directory: &mut SharedDirectory,
        id: LogId,
        members: Members,
    ) -> Result<(), DbError> {
        if self.members.id.is_none() {
            // The founders' ids are random, so no other group has these revisions.
            let branch = members.voters.iter().flatten().fold(0, |branch, id| branch ^ id);
            let founded = Directory::clone(directory).restore(Revision { number: 0, branch }, []);
            let mut founded = founded.map_err(DbError::content)?;
            founded.set_branch(branch);
            *directory = Arc::new(founded);
        }
        self.members = Arc::new(LoggedMembers { id: Some(id), members });
        Ok(())
    }
}

impl Work {
    /// Whether readers may be kept waiting while it is applied.
    pub(super) fn is_quick(&self, directory: &SharedDirectory) -> bool {
        match &self.job {
            Job::Batch(time, updates) => {
                let (nothing, mut cost) = (Update::new(), 0);
                let mut all = updates
                    .iter()
                    .map(|it| (Duration::ZERO, &it.update))
                    .chain([(*time, &nothing)]);
                // While a snapshot shares the directory, the first change clones it.
                Arc::strong_count(directory) == 1
                    && all.all(|(time, update)| {
                        cost =
                            directory.estimate_cost(time, update, QUICK_COST).saturating_add(cost);
                        cost <= QUICK_COST && !publishes(update)
                    })
            }
            Job::Other(payload) => !matches!(payload, Payload::Import(_) | Payload::Clock { .. }),
        }
    }
}

/// A change to the publications raises the serial of every DNS zone.
fn publishes(update: &Update) -> bool {
    update
        .operations()
        .any(|it| it.name.labels().any(|label| label == name_model::reserved::PUBLICATIONS))
}

/// The encoded record that `change` leaves in `directory`, if any.
pub(super) fn row_of(directory: &Directory<Address>, change: &Change<Address>) -> Option<Vec<u8>> {
    match change {
        Change::Put(record) => Some(encode(record)),
        Change::Removed(_) => None,
        _ => directory.view(&Rights::READ).entry(change.name()).ok().map(|it| encode(&it)),
    }
}

fn check_revocations(directory: &Directory<Address>, names: &[Name]) -> Result<(), service::Error> {
    let is_bound = |name| directory.view(&Rights::READ).entry(name).is_ok();
    if names.iter().any(is_bound) { Err(service::Error::Unauthenticated) } else { Ok(()) }
}
