//! The names in a data directory, without its group.

use std::path::Path;

use naming_core::Directory;
use openraft::LogIdOptionExt;
use redb::ReadableTable;

use super::checkpoint;
use super::ledger::Ledger;
use crate::server::StoreError;
use crate::server::store::{Fault, LOG, Store, decode};
use crate::{CASE, Record};

/// Reads the zone in the data directory of a stopped server in primary mode, as
/// [`Client::export`](crate::Client::export) would give it. It blocks.
///
/// This is for a group that has lost a majority for good. The copy may lack the last acknowledged
/// updates, and may have some that were never acknowledged.
///
/// # Errors
///
/// If the directory is in use, damaged, or of a symmetric group.
pub fn salvage(data: impl AsRef<Path>) -> Result<Vec<Record>, StoreError> {
    let data = data.as_ref();
    let (store, identity) = Store::inspect(data)?;
    if identity.symmetric.is_some() {
        let (theirs, ours) = (identity.to_string(), "a server in primary mode".into());
        return Err(StoreError::Foreign { path: data.to_owned(), theirs, ours });
    }
    let (mark, mut directory, receipts) = store.names.read(|stored| {
        checkpoint::load(stored, Directory::with_top(&identity.zone, CASE).map_err(Fault::content)?)
    })?;
    let mut ledger = Ledger::new(mark, receipts, 0);
    store.log.read(|stored| {
        for row in stored.open_table(LOG)?.range(ledger.applied.next_index()..)? {
            ledger.apply(&mut directory, decode(row?.1.value())?)?;
        }
        Ok(())
    })?;
    Ok(directory.records().filter(|record| record.name.is_within(&identity.zone, CASE)).collect())
}
