//! openraft's state machine. It lives in memory, and is rebuilt from the checkpoint and the log.
//!
//! Readers never wait for more than a quick entry. Any other is applied to a clone of the directory on
//! a thread of its own, and the clone then takes the directory's place.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{io, mem};

use futures_util::{Stream, TryStreamExt};
use name_model::Address;
use naming_core::Directory;
use openraft::alias::{SnapshotMetaOf, SnapshotOf};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{RaftSnapshotBuilder, Snapshot, SnapshotMeta};
use tokio::sync::{Mutex, Notify, watch};
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::apply::{AppliedState, SharedDirectory};
use super::backlog::Backlog;
use super::checkpoint::{self, Checkpoint, Rows};
use super::format::{Entry, LoggedMembers, count_through};
use super::{Group, Membership, RaftLogId, Results, Shared, Types};
use crate::consensus::dispatch::{Host, HostState, Setup};
use crate::consensus::raft_log::with_state;
use crate::error::{StartError, StopError, StoreError};
use crate::storage::{DbError, heap};
use crate::tasks::{blocking, on_disk};

/// Each waiting large commit may hold a whole state of the directory, so applying waits at this many.
const MAX_WAITING_LARGE_COMMITS: usize = 2;

/// For how long a wait for a checkpoint counts as progress.
const TIME_FOR_A_CHECKPOINT: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub(super) struct StateMachine(pub(super) Arc<Parts>);

pub(super) struct Parts {
    setup: Setup,
    host: Host,
    shared: Arc<Shared>,
    /// An empty directory with the zone's top and indexes, to load a checkpoint into.
    empty: Directory<Address>,
    history: usize,
    /// It is locked before the node.
    pub(super) state: Arc<Mutex<AppliedState>>,
    /// How many entries of the log the checkpoint on disk covers.
    pub(super) checkpointed: watch::Sender<u64>,
    /// How many large commits are not yet in it.
    large_commits: watch::Sender<usize>,
    checkpoint_is_due: Notify,
    /// Held while a checkpoint is written. It is locked before the state.
    checkpointing: Mutex<()>,
    pub(super) stopping: CancellationToken,
}

impl StateMachine {
    /// A checkpoint leaves out the last `history` updates.
    pub(super) async fn open(
        setup: &Setup,
        host: Host,
        shared: Arc<Shared>,
        history: usize,
    ) -> Result<Self, StartError> {
        let empty = setup.empty_directory()?;
        let state = Arc::new(Mutex::new(AppliedState::new(Checkpoint::default(), &empty, history)));
        let (checkpointed, large_commits, checkpoint_is_due, checkpointing) = Default::default();
        let setup = setup.clone();
        let parts = Parts {
            setup,
            host,
            shared,
            empty,
            history,
            state,
            checkpointed,
            large_commits,
            checkpoint_is_due,
            checkpointing,
            stopping: CancellationToken::new(),
        };
        parts.load().await?;
        Ok(Self(Arc::new(parts)))
    }
}

impl Parts {
    async fn load(&self) -> Result<(), StoreError> {
        let (store, empty, history) =
            (Arc::clone(&self.setup.store), self.empty.clone(), self.history);
        let load = move || {
            let (checkpoint, directory) = store.names.read(|it| checkpoint::load(it, empty))?;
            Ok((AppliedState::new(checkpoint, &directory, history), directory))
        };
        let (new, directory) = on_disk(load).await?;
        let mut state = self.state.lock().await;
        self.large_commits.send_modify(|count| *count -= state.backlog.large_commits());
        let old = mem::replace(&mut *state, new);
        let replaced = self.publish(&mut *self.host.lock().await, &state, Arc::new(directory));
        self.checkpointed.send_replace(count_through(state.applied));
        drop(state);
        blocking(|| drop((old, replaced))).await;
        Ok(())
    }

    /// Fails if the server stops meanwhile, since no checkpoint is written any more.
    async fn await_room(&self) -> io::Result<()> {
        if *self.large_commits.borrow() < MAX_WAITING_LARGE_COMMITS {
            return Ok(());
        }
        self.shared.leadership.set_busy_for(TIME_FOR_A_CHECKPOINT);
        let mut count = self.large_commits.subscribe();
        let room = count.wait_for(|&it| it < MAX_WAITING_LARGE_COMMITS);
        let has_room = self.stopping.run_until_cancelled(room).await.is_some();
        self.shared.leadership.set_busy_for(Duration::ZERO);
        if has_room { Ok(()) } else { Err(io::Error::other("the server is stopping")) }
    }

    async fn apply(&self, entry: Entry) -> Result<Results, DbError> {
        let mut state = Arc::clone(&self.state).lock_owned().await;
        let (index, large_before) = (entry.id.index, state.backlog.large_commits());
        let (work, shared) = (state.decode(entry)?, Arc::clone(&self.shared));
        let tried = with_state(&mut *self.host.lock().await, move |machine| {
            let directory = machine.shared_directory();
            if !work.is_quick(directory) {
                return Err((Arc::clone(directory), work, state));
            }
            let results = state.apply(directory, work);
            machine.set_position(count_through(state.applied));
            shared.note_applied(&state);
            Ok((results, state))
        });
        let (results, mut state) = match tried {
            Ok(applied) => applied,
            Err((mut directory, work, mut state)) => {
                self.shared.leadership.set_busy_for(Duration::MAX);
                let apply = move || (state.apply(&mut directory, work), directory, state);
                let (results, directory, state) = blocking(apply).await;
                let replaced = self.publish(&mut *self.host.lock().await, &state, directory);
                self.shared.leadership.set_busy_for(Duration::ZERO);
                tokio::spawn(blocking(|| drop(replaced)));
                (results, state)
            }
        };
        self.setup.changed.send_replace(());
        let commits = mem::take(&mut state.commits);
        if index >= self.shared.first_new_entry.load(Relaxed) {
            self.shared.commits.fetch_add(commits, Relaxed);
        }
        if state.backlog.is_due() {
            self.large_commits
                .send_modify(|count| *count += state.backlog.large_commits() - large_before);
            self.checkpoint_is_due.notify_one();
        }
        results
    }

    /// Shows `directory` to the readers, and returns the one that they saw so far.
    fn publish(
        &self,
        node: &mut HostState,
        state: &AppliedState,
        directory: SharedDirectory,
    ) -> SharedDirectory {
        let position = count_through(state.applied);
        // The node's lock is held, so nobody sees the clock before the leases that go with it.
        self.shared.note_applied(state);
        with_state(node, move |machine| {
            machine.set_position(position);
            mem::replace(machine.shared_directory(), directory)
        })
    }

    /// Returns whether one was due.
    async fn write_checkpoint(
        &self,
        is_due: impl FnOnce(&Backlog) -> bool,
    ) -> Result<bool, StoreError> {
        let _in_order = self.checkpointing.lock().await;
        let mut state = self.state.lock().await;
        let large = state.backlog.large_commits();
        let Some(delta) = is_due(&state.backlog).then(|| state.backlog.take()).flatten() else {
            return Ok(false);
        };
        drop(state);
        let store = Arc::clone(&self.setup.store);
        let covered = count_through(on_disk(move || delta.write(&store.names)).await?);
        self.checkpointed.send_modify(|it| *it = covered.max(*it));
        self.large_commits.send_modify(|count| *count -= large);
        if large > 0 {
            tokio::spawn(heap::shrink());
        }
        Ok(true)
    }

    async fn snapshot(&self) -> io::Result<SnapshotOf<Types, Rows>> {
        let store = Arc::clone(&self.setup.store);
        let (meta, snapshot) =
            on_disk(move || store.names.read(Rows::current)).await.map_err(io::Error::other)?;
        let last_membership = LoggedMembers::clone(&meta.members).into();
        let meta = SnapshotMeta { last_log_id: meta.applied.map(Into::into), last_membership };
        Ok(Snapshot { meta, snapshot })
    }
}

impl Group {
    pub(super) async fn write_checkpoints(self: Arc<Self>) -> Result<(), StopError> {
        let machine = &self.machine.0;
        loop {
            machine.checkpoint_is_due.notified().await;
            // A member that gets a snapshot needs the log from there on, or it must start again.
            let is_log_needed = Arc::strong_count(&self.shared.snapshots_being_sent) > 1;
            let is_due = |it: &Backlog| it.is_urgent() || it.is_due() && !is_log_needed;
            if machine.write_checkpoint(is_due).await? {
                // This lets openraft purge the log.
                self.raft.trigger().snapshot().await.map_err(StopError::internal)?;
            }
        }
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Rows;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<RaftLogId>, Membership)> {
        let state = self.0.state.lock().await;
        Ok((state.applied.map(Into::into), LoggedMembers::clone(&state.members).into()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.0.await_room().await?;
            let results = self.0.apply(entry.into()).await;
            let results =
                results.map_err(|error| io::Error::other(self.0.setup.store.log.failed(error)))?;
            if let Some(responder) = responder {
                responder.send(results);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMetaOf<Types>, rows: Rows) -> io::Result<()> {
        let (store, _in_order) =
            (Arc::clone(&self.0.setup.store), self.0.checkpointing.lock().await);
        on_disk(move || rows.replace_all(&store.names)).await.map_err(io::Error::other)?;
        self.0.load().await.map_err(io::Error::other)?;
        info!("caught up from a snapshot");
        heap::shrink().await;
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Rows>>> {
        Ok(Some(self.0.snapshot().await?).filter(|it| it.meta.last_log_id.is_some()))
    }
}

/// Checkpoints are written by a task of their own, so there is seldom anything left to build.
impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = Rows;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Rows>> {
        self.0.write_checkpoint(Backlog::is_due).await.map_err(io::Error::other)?;
        self.0.snapshot().await
    }
}
