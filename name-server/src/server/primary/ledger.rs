//! Applying the log. Given the same entries, every member's directory and receipts come out the same.

use std::mem;
use std::sync::Arc;

use naming_core::{Change, Directory, Revision, Rights, service};
use openraft::EntryPayload;

use super::batch::{self, Assembly, Order};
use super::checkpoint::{Backlog, Change as Row, Mark, entry_key, receipts_key};
use super::receipts::Receipts;
use super::{Entry, LogId, Membership, Results};
use crate::publication::{listed, raise_serials, serials};
use crate::server::store::Fault;
use crate::token::Caller;
use crate::wire::encode;
use crate::{Address, CASE, Commit, Gateway, Update};

/// The replicated state beside the directory.
pub(super) struct Ledger {
    pub(super) applied: Option<LogId>,
    pub(super) membership: Arc<Membership>,
    pub(super) backlog: Backlog,
    receipts: Receipts,
    assembly: Assembly,
}

impl Ledger {
    pub(super) fn new(mark: Mark, receipts: Receipts, history: usize) -> Self {
        let Mark { applied, membership, .. } = mark;
        Self {
            applied,
            membership,
            backlog: Backlog::new(applied, history),
            receipts,
            assembly: Assembly::default(),
        }
    }

    pub(super) fn apply(
        &mut self,
        directory: &mut Directory<Address>,
        entry: Entry,
    ) -> Result<Results, Fault> {
        let (mut results, mut rows, mut bytes) = (Vec::new(), Vec::new(), 0);
        match entry.payload {
            // A new primary starts with this, so what the last one left unfinished stays so.
            EntryPayload::Blank => self.assembly = Assembly::default(),
            EntryPayload::Membership(membership) => {
                if self.membership.log_id().is_none() {
                    // The founders' ids are random, so no other group has these revisions.
                    let branch = membership.voter_ids().fold(0, |branch, id| branch ^ id);
                    let founded = mem::take(directory).restore(Revision { number: 0, branch }, []);
                    *directory = founded.map_err(Fault::content)?;
                    directory.set_branch(branch);
                }
                self.membership = Arc::new(Membership::new(Some(entry.log_id), membership));
            }
            EntryPayload::Normal(piece) => {
                if let Some(batch) = self.assembly.add(&piece) {
                    bytes = batch.len();
                    results = self.apply_batch(directory, entry.log_id.index, &batch, &mut rows)?;
                }
            }
        }
        self.applied = Some(entry.log_id);
        // A checkpoint does not hold pieces, so none may fall between them.
        if self.assembly.is_empty() {
            let mark = Mark {
                applied: self.applied,
                membership: Arc::clone(&self.membership),
                revision: directory.revision(),
                receipts_from: self.receipts.complete_from,
            };
            self.backlog.push(mark, rows, results.len(), bytes);
        }
        Ok(results)
    }

    fn apply_batch(
        &mut self,
        directory: &mut Directory<Address>,
        index: u64,
        batch: &[u8],
        rows: &mut Vec<Row>,
    ) -> Result<Results, Fault> {
        let (now, orders) = batch::decode(batch).map_err(Fault::content)?;
        // Otherwise leases would not end while all updates fail.
        let expired = directory.apply(now, &Update::new()).map_err(Fault::content)?;
        let (serials, mut changed) = (serials(directory), Vec::new());
        note(directory, expired, rows, &mut changed)?;

        let (mut results, mut issued) = (Vec::new(), Vec::new());
        for Order { ticket, grant, revoked_by, update } in orders {
            let mut receipt = ticket.and_then(|ticket| self.receipts.find(&ticket));
            if receipt.is_none() {
                let caller = Caller::new(grant, directory.top());
                let is_bound = |name| directory.view(&Rights::READ).entry(name).is_ok();
                let applied = if revoked_by.iter().any(is_bound) {
                    Err(service::Error::Unauthenticated)
                } else {
                    directory.apply_as(&caller, now, &{ update }).map_err(Into::into)
                };
                let result = match applied {
                    Ok(commit) => note(directory, commit, rows, &mut changed)
                        .map(|()| Ok(directory.revision()))?,
                    Err(error) => Err(Box::new(error)),
                };
                if let Some(key) = ticket.map(|ticket| (ticket.agent, ticket.number)) {
                    self.receipts.add(key, result.clone());
                    issued.push((key, result.clone()));
                }
                receipt = Some(result);
            }
            results.extend(receipt.map(|receipt| receipt.map_err(|error| *error)));
        }
        // It fails only where an administrator has filled a publication with attributes.
        if let Ok(commit) =
            raise_serials(directory, &serials, changed).and_then(|it| directory.apply(now, &it))
        {
            note(directory, commit, rows, &mut Vec::new())?;
        }
        if !issued.is_empty() {
            let (row, keys) = (encode(&issued), issued.into_iter().map(|(key, _)| key).collect());
            let forgotten = self.receipts.close_entry(index, keys, row.len());
            rows.push((receipts_key(index), Some(row)));
            rows.extend(forgotten.into_iter().map(|index| (receipts_key(index), None)));
        }
        Ok(results)
    }
}

/// Adds the rows that the latest commit changes, and the keys of the names that a zone transfer
/// would show differently.
fn note(
    directory: &Directory<Address>,
    commit: Commit,
    rows: &mut Vec<Row>,
    changed: &mut Vec<Vec<u8>>,
) -> Result<(), Fault> {
    let is_published = listed(directory, Gateway::Dns).any(|it| it.target().is_some());
    for change in commit.changes {
        if is_published && !matches!(change, Change::Renewed(..)) {
            changed.push(change.name().sort_key(CASE));
        }
        let value = match &change {
            Change::Put(record) => Some(encode(record)),
            Change::Removed(_) => None,
            _ => Some(encode(
                &directory.view(&Rights::READ).entry(change.name()).map_err(Fault::content)?,
            )),
        };
        rows.push((entry_key(change.name()), value));
    }
    Ok(())
}
