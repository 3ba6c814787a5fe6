//! openraft's state machine. It lives in memory, and is rebuilt from the checkpoint and the log.

use std::mem;
use std::sync::{Arc, Mutex};

use naming_core::Directory;
use naming_core::service::Command;
use openraft::storage::RaftStateMachine;
use openraft::{BasicNode, LogIdOptionExt, RaftSnapshotBuilder, Snapshot, SnapshotMeta};
use protocol_core::Input;
use tokio::sync::watch;
use tracing::info;

use super::checkpoint::{self, Delta, Mark, Rows};
use super::ledger::Ledger;
use super::receipts::Receipts;
use super::{Entry, LogId, Membership, Results, StorageError, Types, locked, storage};
use crate::Address;
use crate::server::desk::{Host, Hosted, Setup};
use crate::server::store::Store;
use crate::server::{StartError, StoreError, blocking, finished};

pub(super) struct Machine {
    store: Arc<Store>,
    host: Host,
    /// With the zone's top and indexes.
    empty: Directory<Address>,
    history: usize,
    ledger: Arc<Mutex<Ledger>>,
    /// How many entries of the log the checkpoint on disk covers.
    checkpointed: watch::Sender<u64>,
}

pub(super) struct Builder {
    store: Arc<Store>,
    delta: Delta,
    checkpointed: watch::Sender<u64>,
}

impl Machine {
    /// A checkpoint leaves out the last `history` updates.
    pub(super) async fn open(
        setup: &Setup,
        host: Host,
        history: usize,
    ) -> Result<Self, StartError> {
        let machine = Self {
            store: Arc::clone(&setup.store),
            host,
            empty: setup.empty_directory()?,
            history,
            ledger: Arc::new(Mutex::new(Ledger::new(
                Mark::default(),
                Receipts::default(),
                history,
            ))),
            checkpointed: watch::Sender::new(0),
        };
        machine.load().await?;
        Ok(machine)
    }

    pub(super) fn ledger(&self) -> Arc<Mutex<Ledger>> {
        Arc::clone(&self.ledger)
    }

    pub(super) fn checkpointed(&self) -> watch::Receiver<u64> {
        self.checkpointed.subscribe()
    }

    async fn load(&self) -> Result<(), StoreError> {
        let (store, empty) = (Arc::clone(&self.store), self.empty.clone());
        let (mark, directory, receipts) =
            blocking(move || store.names.read(|it| checkpoint::load(it, empty))).await?;
        let covered = mark.applied.next_index();
        let ledger = Ledger::new(mark, receipts, self.history);
        let replaced = self
            .change(|old_ledger, old| {
                (mem::replace(old_ledger, ledger), mem::replace(old, directory))
            })
            .await;
        blocking(|| drop(replaced)).await;
        self.checkpointed.send_replace(covered);
        Ok(())
    }

    /// A single entry can take seconds, which must not hold up the heartbeats.
    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Ledger, &mut Directory<Address>) -> T + Send + 'static,
    ) -> T {
        let (ledger, zone) = (self.ledger(), self.empty.top().clone());
        let work = self.host.work(move |hosted: &mut Hosted| {
            let mut ledger = locked(&ledger);
            let outcome = change(
                &mut ledger,
                hosted.machine.directory_mut(&zone).expect("it is under consensus"),
            );
            let standing = &mut hosted.surroundings.owner.standing;
            standing.position = ledger.applied.next_index();
            let report = Command::report(zone, standing.clone());
            hosted.offer(Input::Command(report));
            outcome
        });
        finished(work.await).await
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotBuilder = Builder;

    async fn applied_state(&mut self) -> Result<(Option<LogId>, Membership), StorageError> {
        let ledger = locked(&self.ledger);
        Ok((ledger.applied, Membership::clone(&ledger.membership)))
    }

    async fn apply<I>(&mut self, entries: I) -> Result<Vec<Results>, StorageError>
    where
        I: IntoIterator<Item = Entry, IntoIter: Send> + Send,
    {
        let entries: Vec<_> = entries.into_iter().collect();
        let results = self.change(|ledger, directory| {
            entries
                .into_iter()
                .map(|entry| ledger.apply(directory, entry))
                .collect::<Result<_, _>>()
        });
        results.await.map_err(|fault| storage(self.store.log.failed(fault)))
    }

    async fn get_snapshot_builder(&mut self) -> Builder {
        let delta = locked(&self.ledger).backlog.take();
        Builder { store: Arc::clone(&self.store), delta, checkpointed: self.checkpointed.clone() }
    }

    async fn begin_receiving_snapshot(&mut self) -> Result<Box<Rows>, StorageError> {
        Ok(Box::new(Rows::none()))
    }

    async fn install_snapshot(
        &mut self,
        _: &SnapshotMeta<u64, BasicNode>,
        rows: Box<Rows>,
    ) -> Result<(), StorageError> {
        let store = Arc::clone(&self.store);
        blocking(move || rows.replace_all(&store.names)).await.map_err(storage)?;
        self.load().await.map_err(storage)?;
        info!("caught up from a snapshot");
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> Result<Option<Snapshot<Types>>, StorageError> {
        let store = Arc::clone(&self.store);
        let snapshot = blocking(move || current(&store)).await.map_err(storage)?;
        Ok(snapshot.meta.last_log_id.is_some().then_some(snapshot))
    }
}

impl RaftSnapshotBuilder<Types> for Builder {
    async fn build_snapshot(&mut self) -> Result<Snapshot<Types>, StorageError> {
        let (store, delta) = (Arc::clone(&self.store), mem::take(&mut self.delta));
        let snapshot = blocking(move || delta.write(&store.names).and_then(|()| current(&store)));
        let snapshot = snapshot.await.map_err(storage)?;
        self.checkpointed
            .send_modify(|covered| *covered = snapshot.meta.last_log_id.next_index().max(*covered));
        Ok(snapshot)
    }
}

fn current(store: &Store) -> Result<Snapshot<Types>, StoreError> {
    let (meta, rows) = store.names.read(Rows::current)?;
    Ok(Snapshot { meta, snapshot: Box::new(rows) })
}
