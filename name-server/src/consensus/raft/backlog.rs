//! What has been applied since the last checkpoint.
//!
//! A checkpoint writes only what has changed, so it costs what the updates did. It stops short of the
//! latest ones: a restart replays those from the log, which gives watches their history back. A large
//! commit is checkpointed at once, since it keeps two states of the directory in memory until then.

use std::collections::{BTreeMap, VecDeque};
use std::mem;

use bytes::Bytes;
use name_model::Address;
use naming_core::LargeCommit;
use redb::Table;

use super::apply::row_of;
use super::checkpoint::{Point, entry_key};
use super::format::LogId;
use crate::error::StoreError;
use crate::storage::{Db, DbError, ROWS};

/// The limit on the log and its rows that are kept so that watches can resume.
const MAX_KEPT_BYTES: usize = 32 << 20;

/// What a row takes in memory, beside its key and value.
const ROW_OVERHEAD: usize = 100;

pub(super) enum Write {
    /// A key, and its new value if it has one.
    Row(Vec<u8>, Option<Bytes>),
    Large(LargeCommit<Address>),
}

pub(super) struct Backlog {
    steps: VecDeque<(Point, Step)>,
    /// What has been added since the last point at which a checkpoint can be.
    open: Step,
    updates: usize,
    bytes: usize,
    large: usize,
    history: usize,
}

#[derive(Default)]
struct Step {
    writes: Vec<Write>,
    updates: usize,
    bytes: usize,
    large: usize,
}

/// The changes from one checkpoint to the next.
pub(super) struct Delta {
    point: Point,
    writes: Vec<Write>,
}

impl Backlog {
    pub(super) fn new(history: usize) -> Self {
        let (steps, open) = Default::default();
        Self { steps, open, updates: 0, bytes: 0, large: 0, history }
    }

    pub(super) fn add(&mut self, write: Write) {
        match &write {
            Write::Row(key, value) => {
                self.open.bytes += ROW_OVERHEAD + key.len() + value.as_ref().map_or(0, Bytes::len);
            }
            Write::Large(_) => self.open.large += 1,
        }
        self.open.writes.push(write);
    }

    /// Ends the writes of one entry. `point` is given if a checkpoint can be there.
    pub(super) fn close_entry(&mut self, point: Option<Point>, updates: usize, log_bytes: usize) {
        self.open.bytes += log_bytes;
        if let Some(point) = point {
            let step = Step { updates: updates.max(1), ..mem::take(&mut self.open) };
            self.updates += step.updates;
            self.bytes += step.bytes;
            self.large += step.large;
            self.steps.push_back((point, step));
        }
    }

    /// How many large commits wait for a checkpoint.
    pub(super) fn large_commits(&self) -> usize {
        self.large
    }

    /// Whether a checkpoint is needed to bound the memory.
    pub(super) fn is_urgent(&self) -> bool {
        self.large > 0 || self.bytes > MAX_KEPT_BYTES * 3 / 2
    }

    pub(super) fn is_due(&self) -> bool {
        self.is_urgent() || self.updates > self.history.saturating_mul(2) && self.exceeds_history()
    }

    pub(super) fn take(&mut self) -> Option<Delta> {
        let (mut last, mut writes) = (None, Vec::new());
        while (self.large > 0 || self.exceeds_history())
            && let Some((point, step)) = self.steps.pop_front()
        {
            self.updates -= step.updates;
            self.bytes -= step.bytes;
            self.large -= step.large;
            writes.extend(step.writes);
            last = Some(point);
        }
        Some(Delta { point: last?, writes })
    }

    fn exceeds_history(&self) -> bool {
        self.steps.front().is_some_and(|(_, first)| {
            self.updates - first.updates >= self.history || self.bytes > MAX_KEPT_BYTES
        })
    }
}

impl Delta {
    /// Returns the last entry that the checkpoint covers.
    pub(super) fn write(self, part: &Db) -> Result<Option<LogId>, StoreError> {
        part.write(|transaction| {
            let (mut table, mut rows) = (transaction.open_table(ROWS)?, BTreeMap::new());
            for write in self.writes {
                match write {
                    Write::Row(key, value) => drop(rows.insert(key, value)),
                    Write::Large(commit) => {
                        put_all(&mut table, mem::take(&mut rows))?;
                        let changes = commit.subtrees().flat_map(|top| commit.changes_within(top));
                        put_all(
                            &mut table,
                            changes.map(|it| (entry_key(it.name()), row_of(&commit.after, &it))),
                        )?;
                    }
                }
            }
            put_all(&mut table, rows)?;
            put_all(&mut table, self.point.rows().map(|(key, value)| (key, Some(value))))?;
            Ok(self.point.meta.applied)
        })
    }
}

fn put_all(
    table: &mut Table<'_, &[u8], &[u8]>,
    rows: impl IntoIterator<Item = (Vec<u8>, Option<impl AsRef<[u8]>>)>,
) -> Result<(), DbError> {
    for (key, value) in rows {
        match value {
            Some(value) => table.insert(&*key, value.as_ref())?,
            None => table.remove(&*key)?,
        };
    }
    Ok(())
}
