//! The blocking queries that wait, by the subtrees that they depend on. A commit costs nothing for those
//! that it does not concern.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use name_model::reserved::REVOCATIONS;
use name_model::{Address, CASE};
use naming_core::{Change, Directory, Name, Revision};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval};

use super::{Gateway, PATIENCE};
use crate::consensus::{Group, key_prefixes};
use crate::error::StopError;
use crate::tasks::locked;

const TICK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Waiters {
    /// By sort key. Dropping a sender wakes its receivers.
    by_subtree: Mutex<HashMap<Vec<u8>, watch::Sender<()>>>,
    /// The revision up to which waiters have been woken.
    pub(super) revision: watch::Sender<Revision>,
}

impl Waiters {
    /// A channel that closes once something may have changed at or below `subtree`. Call this while the
    /// node is locked.
    pub(super) fn add(&self, subtree: &Name) -> watch::Receiver<()> {
        locked(&self.by_subtree).entry(subtree.sort_key(CASE)).or_default().subscribe()
    }

    /// Call this while the node is locked.
    pub(super) fn catch_up(&self, directory: &Directory<Address>) {
        let (before, mut waiters) = (*self.revision.borrow(), locked(&self.by_subtree));
        if before == directory.revision() {
            return;
        }
        match directory.commits_after(before) {
            _ if waiters.is_empty() => {}
            Ok(commits) => {
                let changes = commits.flat_map(|commit| &commit.changes);
                for change in changes.filter(|it| !matches!(it, Change::Renewed(..))) {
                    if change.name().labels().any(|it| it == REVOCATIONS) {
                        waiters.clear();
                    }
                    let key = change.name().sort_key(CASE);
                    key_prefixes(&key).for_each(|subtree| drop(waiters.remove(subtree)));
                }
            }
            Err(_) => waiters.clear(),
        }
        self.revision.send_replace(directory.revision());
    }
}

impl Gateway {
    pub(super) async fn wake_waiters(self: Arc<Self>) -> Result<(), StopError> {
        let (member, mut ticks) = (&*self.member, interval(TICK));
        let mut changes = member.setup.changed.subscribe();
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let is_tick = tokio::select! {
                _ = changes.changed() => false,
                _ = ticks.tick() => true,
            };
            let node = member.host.lock().await;
            self.waiters.catch_up(member.directory(&node));
            if is_tick {
                // A client that waits for the loss of its lock must not wait at a member that would not hear
                // of it.
                let is_cut_off =
                    matches!(member.group, Group::Raft(_)) && self.lag(&node) > PATIENCE;
                locked(&self.waiters.by_subtree).retain(|_, it| !is_cut_off && !it.is_closed());
            }
        }
    }
}
