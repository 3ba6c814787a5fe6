//! The replicated state machine of a zone: what a log applies its committed entries to.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use super::dedup::{DedupTable, Row};
use super::{LogEntry, PendingRead, Proposal, ServerRun};
use crate::service::guard::admit;
use crate::service::{AddressType, Error, Guard, Zone};
use crate::{Directory, Record, Revision, Update};

/// One server's copy of a zone, lent to its log during a [`poll`](super::ReplicatedLog::poll).
///
/// Most logs need only [`apply`](Self::apply). One that discards old entries also needs
/// [`snapshot`](Self::snapshot) and [`restore`](Self::restore).
///
/// # A state machine of your own
///
/// A log with its own format for entries and snapshots uses the other methods in place of those three.
/// It changes [the directory](Self::directory_mut), keeps [the position](Self::set_position) current, and
/// finishes each [update](Self::finish_update) and [read](Self::finish_read) that it was given. It
/// must then check rights and deduplicate by itself, in the same way at every server:
///
/// - A retry gets the result that its [`Ticket`](super::Ticket) got first, even a failure.
/// - Once the result of any entry at or after a ticket's position is forgotten, an unknown ticket
///   gets [`Error::OutcomeUnknown`], and is not applied.
pub struct StateMachine<'a, A> {
    pub(in crate::service) zone: &'a Zone,
    pub(in crate::service) directory: &'a mut Arc<Directory<A>>,
    pub(in crate::service) applied: &'a mut Applied,
    pub(in crate::service) guard: Option<&'a dyn Guard>,
    pub(in crate::service) me: ServerRun,
    pub(in crate::service) finished: Vec<Finished<A>>,
}

/// The state of a [`StateMachine`] at one position, which can replace the entries before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Snapshot<A> {
    position: u64,
    revision: Revision,
    records: Vec<Record<A>>,
    results_from: u64,
    results: Vec<Row>,
}

/// The replicated state other than the directory.
#[derive(Default)]
pub(in crate::service) struct Applied {
    pub(in crate::service) position: u64,
    results: DedupTable,
}

/// A request whose client gets its reply when the poll ends.
pub(in crate::service) enum Finished<A> {
    Update(Proposal<A>, Option<Result<Revision, Error>>),
    Read(PendingRead<A>, bool),
}

impl<A: AddressType> StateMachine<'_, A> {
    /// Applies the next committed entry. If this server appended it, its client gets the reply.
    pub fn apply(&mut self, entry: LogEntry<A>) {
        match entry {
            LogEntry::Update(proposal) => {
                let result = self.apply_update(&proposal);
                if proposal.leader == self.me {
                    self.finish_update(proposal, Some(result));
                }
            }
            LogEntry::Read(read) if read.leader == self.me => self.finish_read(read, true),
            LogEntry::Read(_) => {}
            LogEntry::EndLeases(time) => {
                // An empty update cannot fail.
                _ = self.directory_mut().apply(time, &Update::new());
            }
        }
        self.applied.position = self.applied.position.saturating_add(1);
    }

    /// How many entries have been applied, counting those that a restored snapshot covers.
    pub fn position(&self) -> u64 {
        self.applied.position
    }

    /// A copy of the directory, and of the results of the last 100,000 updates.
    pub fn snapshot(&self) -> Snapshot<A> {
        let (results_from, results) = self.applied.results.to_rows();
        Snapshot {
            position: self.applied.position,
            revision: self.directory.revision(),
            records: self.directory.records().collect(),
            results_from,
            results,
        }
    }

    /// Replaces the state with a snapshot from any server of the zone. Watches from before its
    /// revision are told to start again.
    ///
    /// # Errors
    ///
    /// If a record is not valid, or lies outside the zone. Nothing has changed then.
    pub fn restore(&mut self, snapshot: Snapshot<A>) -> Result<(), crate::Error> {
        let Snapshot { position, revision, records, results_from, results } = snapshot;
        let case = self.directory.names().case_rule();
        *self.directory = self.zone.directory(case, revision, records)?.into();
        self.directory_mut().set_branch(revision.branch);
        *self.applied = Applied { position, results: DedupTable::from_rows(results_from, results) };
        Ok(())
    }

    /// The directory, for a log with its own state machine to change or replace.
    pub fn directory_mut(&mut self) -> &mut Directory<A> {
        Arc::make_mut(self.directory)
    }

    /// The directory as the node holds it. To apply a long update while the node goes on answering,
    /// take a clone of this, change it elsewhere, and put the result here in a later poll.
    pub fn shared_directory(&mut self) -> &mut Arc<Directory<A>> {
        self.directory
    }

    /// Sets how many entries a log with its own state machine has applied. New tickets carry this.
    pub fn set_position(&mut self, position: u64) {
        self.applied.position = position;
    }

    /// Replies to the client with the result of its committed update. `None` means that the log has
    /// given the update up, and makes the client retry without waiting for a timeout.
    pub fn finish_update(
        &mut self,
        proposal: Proposal<A>,
        result: Option<Result<Revision, Error>>,
    ) {
        self.finished.push(Finished::Update(proposal, result));
    }

    /// Answers a fresh read if `is_confirmed`, and otherwise makes the client retry. Confirm it only
    /// if this server was the leader at some time after the read was appended, and has applied every
    /// entry committed by then.
    pub fn finish_read(&mut self, read: PendingRead<A>, is_confirmed: bool) {
        self.finished.push(Finished::Read(read, is_confirmed));
    }

    fn apply_update(&mut self, proposal: &Proposal<A>) -> Result<Revision, Error> {
        let Proposal { ticket, credential, update, time, .. } = proposal;
        self.applied.results.apply_once(*ticket, self.applied.position, || {
            // The leader has checked this too, but a revocation may have come first in the log.
            let caller =
                admit(self.guard, credential, *time, || core::iter::once(&**self.directory));
            let caller = caller.ok_or(Error::Unauthenticated)?;
            Ok(Arc::make_mut(self.directory).apply_as(&*caller, *time, update)?.revision)
        })
    }
}

impl<A> fmt::Debug for StateMachine<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StateMachine")
            .field("zone", self.zone.top())
            .field("position", &self.applied.position)
            .finish_non_exhaustive()
    }
}
