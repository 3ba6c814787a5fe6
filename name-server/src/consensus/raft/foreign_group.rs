//! Detects that another group has a member at this address. Such a group is said to claim it.
//!
//! A member that has lost its disk, and is started without its group, looks like a new server. If it
//! served by itself, clients would take its acknowledgements for the group's.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tracing::error;

use super::Group;
use crate::error::StopError;
use crate::storage::{set, setting};
use crate::tasks::on_disk;
use name_client::ServerAddress;

/// With the default heartbeat, a group calls on each member at least once a second.
const LISTENING: Duration = Duration::from_millis(1500);

const MOST_CLAIMANTS: usize = 16;

/// The stored setting that spares a server the wait at its next start.
const UNCLAIMED: &str = "unclaimed";

/// The servers that have claimed this address. While there are any, a lone server does not serve.
pub(super) struct Claims {
    is_listening: bool,
    pub(super) by: Vec<ServerAddress>,
}

impl Claims {
    pub(super) fn new() -> Self {
        Self { is_listening: true, by: Vec::new() }
    }

    pub(super) fn allow_serving_alone(&self) -> bool {
        !self.is_listening && self.by.is_empty()
    }
}

impl Group {
    /// `by` has treated this server as a member of its group, which it is not.
    pub(crate) fn note_claim(&self, by: &ServerAddress) {
        let has_peers = self.membership().nodes().nth(1).is_some();
        if self.setup.config.group.len() > 1 || has_peers {
            return;
        }
        self.claims.send_if_modified(|claims| {
            if claims.by.is_empty() {
                error!(
                    "the group of {by} has a member at this address, so this server takes nothing. \
                     If it is that member, stop it, save any names with `rota name export --data`, \
                     and start it with that group's settings on a new directory. If it is not, \
                     remove the address from that group, and restart this server"
                );
            }
            let is_new = !claims.by.contains(by) && claims.by.len() < MOST_CLAIMANTS;
            claims.by.extend(is_new.then(|| by.clone()));
            is_new
        });
    }

    /// Waits for a claim, unless no group can know of this address. Returns whether none came.
    pub(super) async fn listen_for_claims(&self) -> Result<bool, StopError> {
        let (config, store) = (&self.setup.config, Arc::clone(&self.setup.store));
        let has_fixed_address = config.listen.port() != 0 || config.advertise.is_some();
        let was_unclaimed = on_disk(move || store.log.read(|it| setting(it, UNCLAIMED))).await?;
        if config.group.is_empty() && has_fixed_address && was_unclaimed != Some(true) {
            let mut claims = self.claims.subscribe();
            if timeout(LISTENING, claims.wait_for(|it| !it.by.is_empty())).await.is_err() {
                self.store_unclaimed(true).await?;
            }
        }
        self.claims.send_modify(|claims| claims.is_listening = false);
        Ok(self.claims.borrow().allow_serving_alone())
    }

    /// Records on disk that another group claims this address, so that the next start checks again.
    pub(super) async fn remember_claim(self: Arc<Self>) -> Result<(), StopError> {
        self.await_claim().await;
        self.store_unclaimed(false).await
    }

    pub(super) async fn await_claim(&self) {
        let _ = self.claims.subscribe().wait_for(|it| !it.by.is_empty()).await;
    }

    async fn store_unclaimed(&self, is_unclaimed: bool) -> Result<(), StopError> {
        let store = Arc::clone(&self.setup.store);
        Ok(on_disk(move || store.log.write(|it| set(it, UNCLAIMED, &is_unclaimed))).await?)
    }
}
