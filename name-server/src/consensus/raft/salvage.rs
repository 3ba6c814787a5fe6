//! The names in a Raft member's data directory, without its group.

use std::sync::Arc;

use naming_core::{Directory, Name};
use redb::ReadableTable;

use super::apply::AppliedState;
use super::checkpoint;
use super::format::count_through;
use crate::error::StoreError;
use crate::storage::{DbError, LOG, Store, decode};
use name_model::{Address, CASE};

pub(in crate::consensus) fn salvage(
    store: &Store,
    zone: &Name,
) -> Result<Directory<Address>, StoreError> {
    let (checkpoint, directory) = store.names.read(|stored| {
        checkpoint::load(stored, Directory::with_top(zone, CASE).map_err(DbError::content)?)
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
    Ok(Arc::unwrap_or_clone(directory))
}
