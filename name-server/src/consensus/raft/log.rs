//! Raft's log and vote. They are read from memory, and written behind, in order, by one task. So the
//! leader's disk and its followers' work at the same time.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use name_client::wire::encode;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use redb::{ReadableTable, WriteTransaction};
use tokio::sync::{mpsc, oneshot, watch};

use super::format::{Entry, LogId, Vote, count_through};
use super::{RaftEntry, RaftLogId, RaftVote, Types};
use crate::error::{StopError, StoreError};
use crate::storage::{DbError, LOG, Store, decode, heap, set, setting};
use crate::tasks::{Tasks, locked, on_disk};

/// The most bytes of entries that are read for one call.
const MAX_READ_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Log {
    memory: Arc<Mutex<Memory>>,
    writes: mpsc::UnboundedSender<(Write, Done)>,
    pub(super) disk: Disk,
}

/// Tells whether the disk answers.
#[derive(Clone, Default)]
pub(super) struct Disk(Arc<Mutex<Option<Duration>>>);

struct Memory {
    entries: BTreeMap<u64, Entry>,
    vote: Option<Vote>,
    purged: Option<LogId>,
}

enum Write {
    Append(Vec<Entry>),
    Vote(Vote),
    /// Removes the entries from this index on.
    Truncate(u64),
    Purge(LogId),
}

/// Called once a write is on disk.
type Done = Box<dyn FnOnce() + Send>;

impl Log {
    /// `checkpointed` says how many entries the checkpoint covers, and so can be purged.
    pub(super) async fn open(
        store: Arc<Store>,
        checkpointed: watch::Receiver<u64>,
        tasks: &mut Tasks,
    ) -> Result<Self, StoreError> {
        let reading = Arc::clone(&store);
        let read = move || {
            reading.log.read(|stored| {
                let mut entries = BTreeMap::new();
                for row in stored.open_table(LOG)?.iter()? {
                    let (index, entry) = row?;
                    entries.insert(index.value(), decode(entry.value())?);
                }
                Ok(Memory {
                    entries,
                    vote: setting(stored, "vote")?,
                    purged: setting(stored, "purged")?,
                })
            })
        };
        let memory = on_disk(read).await?;
        if count_through(memory.purged) > *checkpointed.borrow() {
            return Err(store.names.failed(DbError::content("it is older than the log")));
        }
        let ((writes, queued), disk) = (mpsc::unbounded_channel(), Disk::default());
        tasks.spawn(write_queued(store, queued, checkpointed, disk.clone()));
        Ok(Self { memory: Arc::new(Mutex::new(memory)), writes, disk })
    }

    /// How many entries it has had.
    pub(super) fn len(&self) -> u64 {
        count_through(locked(&self.memory).last())
    }

    fn start(&self, write: Write, done: impl FnOnce() + Send + 'static) -> io::Result<()> {
        self.writes.send((write, Box::new(done))).map_err(|_| stopped())
    }

    async fn write(&self, write: Write) -> io::Result<()> {
        let (done, written) = oneshot::channel();
        self.start(write, || _ = done.send(()))?;
        written.await.map_err(|_| stopped())
    }

    fn read_up_to(&self, range: &impl RangeBounds<u64>, mut room: usize) -> Vec<RaftEntry> {
        let memory = locked(&self.memory);
        let from_start = memory.entries.range((range.start_bound(), Bound::Unbounded));
        let wanted = from_start.take_while(|(index, entry)| {
            let has_room = room > 0;
            room = room.saturating_sub(entry.payload.bytes());
            has_room && range.contains(*index)
        });
        wanted.map(|(_, entry)| entry.clone().into()).collect()
    }
}

impl Memory {
    fn last(&self) -> Option<LogId> {
        self.entries.last_key_value().map(|(_, entry)| entry.id).or(self.purged)
    }
}

impl Disk {
    /// How long the write that is under way has taken.
    pub(super) fn stalled_for(&self) -> Duration {
        locked(&self.0)
            .map_or(Duration::ZERO, |since| protocol_net::monotonic().saturating_sub(since))
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let memory = locked(&self.memory);
        let [last_purged_log_id, last_log_id] =
            [memory.purged, memory.last()].map(|it| it.map(Into::into));
        Ok(LogState { last_purged_log_id, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, &vote: &RaftVote) -> io::Result<()> {
        self.write(Write::Vote(vote.into())).await?;
        locked(&self.memory).vote = Some(vote.into());
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = RaftEntry, IntoIter: Send> + Send,
    {
        let entries: Vec<Entry> = entries.into_iter().map(Into::into).collect();
        locked(&self.memory).entries.extend(entries.iter().map(|it| (it.id.index, it.clone())));
        self.start(Write::Append(entries), || flushed.io_completed(Ok(())))
    }

    async fn truncate_after(&mut self, last: Option<RaftLogId>) -> io::Result<()> {
        locked(&self.memory).entries.split_off(&last.next_index());
        self.write(Write::Truncate(last.next_index())).await
    }

    async fn purge(&mut self, upto: RaftLogId) -> io::Result<()> {
        let mut memory = locked(&self.memory);
        memory.purged = Some(upto.into());
        let purged = memory.entries.extract_if(..=upto.index, |_, _| true);
        let bytes = purged.map(|(_, entry)| entry.payload.bytes()).sum();
        self.start(Write::Purge(upto.into()), move || drop(tokio::spawn(heap::shrink_after(bytes))))
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<RaftEntry>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        Ok(self.read_up_to(&range, usize::MAX))
    }

    async fn limited_get_log_entries(
        &mut self,
        start: u64,
        end: u64,
    ) -> io::Result<Vec<RaftEntry>> {
        Ok(self.read_up_to(&(start..end), MAX_READ_BYTES))
    }

    async fn read_vote(&mut self) -> io::Result<Option<RaftVote>> {
        Ok(locked(&self.memory).vote.map(Into::into))
    }
}

/// Makes one transaction of all the writes that have come during the last one.
async fn write_queued(
    store: Arc<Store>,
    mut queued: mpsc::UnboundedReceiver<(Write, Done)>,
    mut checkpointed: watch::Receiver<u64>,
    disk: Disk,
) -> Result<(), StopError> {
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, 256).await > 0 {
        let (writes, callbacks): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        for write in &writes {
            // openraft purges while a snapshot is still being installed. A crash then would lose both.
            if let Write::Purge(upto) = write {
                let covered = checkpointed.wait_for(|&covered| covered > upto.index).await;
                covered.map(drop).map_err(StopError::internal)?;
            }
        }
        let store = Arc::clone(&store);
        *locked(&disk.0) = Some(protocol_net::monotonic());
        on_disk(move || store.log.write(|log| writes.iter().try_for_each(|it| it.perform(log))))
            .await?;
        *locked(&disk.0) = None;
        for done in callbacks {
            done();
        }
    }
    Ok(())
}

impl Write {
    fn perform(&self, transaction: &WriteTransaction) -> Result<(), DbError> {
        let mut log = transaction.open_table(LOG)?;
        match self {
            Self::Append(entries) => Ok(entries
                .iter()
                .try_for_each(|it| log.insert(it.id.index, &*encode(it)).map(drop))?),
            Self::Vote(vote) => set(transaction, "vote", vote),
            Self::Truncate(first) => Ok(log.retain_in(first.., |_, _| false)?),
            Self::Purge(upto) => {
                log.retain_in(..=upto.index, |_, _| false)?;
                set(transaction, "purged", upto)
            }
        }
    }
}

fn stopped() -> io::Error {
    io::Error::other("the log is no longer written")
}
