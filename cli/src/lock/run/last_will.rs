//! What the supervisor needs to release the lock, if `run` is killed.

use std::time::Duration;

use mutex_algos::locks::Voters;
use mutex_algos::named::RequestId;
use serde::{Deserialize, Serialize};

use crate::lock::Group;
use crate::runtime::block_on;
use crate::tls::TlsArgs;

/// After this, the lock is left to its lease.
const TIME_TO_RELEASE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct LastWill {
    pub(super) holder: RequestId,
    pub(super) tls: TlsArgs,
}

impl LastWill {
    /// Call this only once the command and all its descendants are gone.
    pub(super) fn carry_out(self, voters: Voters) {
        let Self { holder, tls } = self;
        // Nobody is left to be told of a failure.
        let _ = block_on(async {
            let locks = Group { voters, tls }.connect().ok()?;
            locks.release_for_dead_holder(holder, TIME_TO_RELEASE).await.ok()
        });
    }
}
