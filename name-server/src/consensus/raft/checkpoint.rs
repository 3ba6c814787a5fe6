//! The replicated state on disk, as rows of one table. That table is also Raft's snapshot.
//!
//! | Key | Value |
//! | --- | --- |
//! | 0 | the [`Meta`] |
//! | 1, and the sort key of a name | its record |
//! | 2, and a big-endian log index | the results of that entry, for retries |
//! | 3 | the [`Setting`] of the lease clock |
//! | 4, and a big-endian id and index | a staged part of an import |

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use name_client::wire::encode;
use name_model::{Address, CASE};
use naming_core::{Directory, Name, Revision};
use redb::{ReadTransaction, ReadableTable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::apply::AppliedState;
use super::clock::Setting;
use super::dedup::{DedupTable, Key, StoredResult};
use super::format::{LogId, LoggedMembers};
use crate::error::StoreError;
use crate::storage::{Db, DbError, ROWS, decode};

const META: &[u8] = &[0];
const ENTRIES: &[u8] = &[1];
const RESULTS: &[u8] = &[2];
const CLOCK: &[u8] = &[3];
const PARTS: &[u8] = &[4];

pub(super) type Row = (Vec<u8>, Vec<u8>);

/// All rows of a checkpoint, in order.
pub(crate) struct Rows(pub(super) Box<dyn Iterator<Item = Result<Row, DbError>> + Send + Sync>);

/// All of a checkpoint but the directory.
#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) point: Point,
    pub(super) dedup: DedupTable,
    pub(super) parts: BTreeMap<(u64, u64), Bytes>,
}

/// The rows that every checkpoint writes.
#[derive(Default)]
pub(super) struct Point {
    pub(super) meta: Meta,
    pub(super) clock: Setting,
}

/// The place in the log that a checkpoint stands for.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Meta {
    pub(super) applied: Option<LogId>,
    pub(super) members: Arc<LoggedMembers>,
    revision: Revision,
    results_from: u64,
}

pub(super) fn entry_key(name: &Name) -> Vec<u8> {
    [ENTRIES, &name.sort_key(CASE)].concat()
}

pub(super) fn results_key(index: u64) -> Vec<u8> {
    [RESULTS, &index.to_be_bytes()].concat()
}

pub(super) fn part_key(import: u64, index: u64) -> Vec<u8> {
    [PARTS, &import.to_be_bytes(), &index.to_be_bytes()].concat()
}

impl Point {
    pub(super) fn new(state: &AppliedState, revision: Revision) -> Self {
        let (members, results_from) = (Arc::clone(&state.members), state.dedup.complete_from);
        Self {
            meta: Meta { applied: state.applied, members, revision, results_from },
            clock: state.clock,
        }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Row> {
        [(META.into(), encode(&self.meta)), (CLOCK.into(), encode(&self.clock))].into_iter()
    }
}

impl Rows {
    /// The rows as they are now. Later writes do not show in them.
    pub(super) fn current(stored: &ReadTransaction) -> Result<(Meta, Self), DbError> {
        let table = stored.open_table(ROWS)?;
        let rows = table.range_owned(META..)?.map(|row| {
            let (key, value) = row?;
            Ok((key.value().to_vec(), value.value().to_vec()))
        });
        Ok((read_meta(&table)?, Self(Box::new(rows))))
    }

    pub(super) fn replace_all(self, part: &Db) -> Result<(), StoreError> {
        part.write(|transaction| {
            transaction.delete_table(ROWS)?;
            let mut table = transaction.open_table(ROWS)?;
            for row in self.0 {
                let (key, value) = row?;
                table.insert(&*key, &*value)?;
            }
            Ok(())
        })
    }
}

pub(super) fn load(
    stored: &ReadTransaction,
    empty: Directory<Address>,
) -> Result<(Checkpoint, Directory<Address>), DbError> {
    let table = stored.open_table(ROWS)?;
    let (meta, mut error) = (read_meta(&table)?, None);
    let records = table.range(ENTRIES..RESULTS)?.map(|row| decode(row?.1.value()));
    let records = records.map_while(|record| record.map_err(|it| error = Some(it)).ok());
    let mut directory = empty.restore(meta.revision, records).map_err(DbError::content)?;
    error.map_or(Ok(()), Err)?;
    directory.set_branch(meta.revision.branch);

    let mut dedup = DedupTable::default();
    dedup.complete_from = meta.results_from;
    for row in table.range(RESULTS..CLOCK)? {
        let (key, value) = row?;
        let index = key.value()[RESULTS.len()..].try_into().map_err(DbError::content)?;
        let issued: Vec<(Key, StoredResult)> = decode(value.value())?;
        let keys = issued.iter().map(|(key, _)| *key).collect();
        for (key, stored) in issued {
            dedup.add(key, stored);
        }
        dedup.close_entry(u64::from_be_bytes(index), keys, value.value().len());
    }

    let mut parts = BTreeMap::new();
    for row in table.range(PARTS..)? {
        let (key, value) = row?;
        let key =
            u128::from_be_bytes(key.value()[PARTS.len()..].try_into().map_err(DbError::content)?);
        parts.insert(((key >> 64) as u64, key as u64), Bytes::copy_from_slice(value.value()));
    }
    let point = Point { meta, clock: read_or_default(&table, CLOCK)? };
    Ok((Checkpoint { point, dedup, parts }, directory))
}

fn read_meta(table: &impl ReadableTable<&'static [u8], &'static [u8]>) -> Result<Meta, DbError> {
    read_or_default(table, META)
}

fn read_or_default<T: DeserializeOwned + Default>(
    table: &impl ReadableTable<&'static [u8], &'static [u8]>,
    key: &[u8],
) -> Result<T, DbError> {
    table.get(key)?.map_or_else(|| Ok(T::default()), |value| decode(value.value()))
}
