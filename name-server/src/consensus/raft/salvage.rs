//! The names in a data directory, without its group.

use std::path::Path;

use naming_core::Directory;
use redb::ReadableTable;

use super::apply::AppliedState;
use super::checkpoint;
use super::format::count_through;
use crate::error::StoreError;
use crate::storage::{DbError, LOG, Store, decode};
use name_model::{CASE, Record};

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
        let (found, expected) = (identity.to_string(), "a server in primary mode".into());
        return Err(StoreError::Mismatch { path: data.to_owned(), found, expected });
    }
    let (checkpoint, directory) = store.names.read(|stored| {
        checkpoint::load(
            stored,
            Directory::with_top(&identity.zone, CASE).map_err(DbError::content)?,
        )
    })?;
    let mut state = AppliedState::new(checkpoint, &directory, 0);
    let mut directory = directory.into();
    store.log.read(|stored| {
        for row in stored.open_table(LOG)?.range(count_through(state.applied)..)? {
            let work = state.decode(decode(row?.1.value())?)?;
            state.apply(&mut directory, work)?;
            state.backlog.take();
        }
        Ok(())
    })?;
    Ok(directory.records().filter(|record| record.name.is_within(&identity.zone, CASE)).collect())
}
