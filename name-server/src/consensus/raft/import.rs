//! Updates that are sized before they are logged: imports, and whatever may not fit in the zone.
//!
//! The leader builds an import as a draft, beside the directory. If that succeeds and fits, it logs the
//! parts between other updates, and then one entry that applies them all. For that entry it moves its
//! draft onto the directory as it is by then, so other updates hardly wait. Followers build their own.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use name_client::Role;
use name_client::wire::Refusal;
use name_model::{Address, CASE, Update};
use naming_core::service::{self, Credential};
use naming_core::{Draft, Error, Name};
use tokio::time::timeout;

use super::Group;
use super::apply::SharedDirectory;
use super::format::{Import, Payload};
use crate::access::{Caller, Tokens};
use crate::consensus::decode_part;
use crate::consensus::queues::raft::Job;
use crate::tasks::blocking;

/// How many parts are on their way to the followers at a time. Other updates queue behind them.
const PARTS_IN_FLIGHT: usize = 4;

/// The size is checked after each part of this many bytes, so a draft passes the limit only by little.
const SIZING_BYTES: usize = 64 << 10;

/// An import is given up when this member has not been the primary for so many silence limits.
const PATIENCE: u32 = 5;

impl Group {
    /// `parts` are encoded updates. This waits for as long as the member stays the primary.
    pub(crate) async fn import(
        &self,
        credential: &Credential,
        parts: Vec<Bytes>,
    ) -> Result<(), Refusal> {
        if *self.role.borrow() != Role::Primary {
            return Err(Refusal::NotLeader(None));
        }
        let mut role = self.role.subscribe();
        let deposed = async {
            let limit = PATIENCE * self.setup.silence_limit();
            while role.wait_for(|it| *it != Role::Primary).await.is_ok()
                && timeout(limit, role.wait_for(|it| *it == Role::Primary)).await.is_ok()
            {
            }
        };
        tokio::select! {
            biased;
            outcome = self.run_import(credential, parts) => Ok(outcome?),
            () = deposed => Err(service::Error::OutcomeUnknown.into()),
        }
    }

    /// The lowest limit of any member, since all hold the same names.
    pub(super) fn max_zone(&self) -> usize {
        let membership = self.membership();
        let acks = membership.voter_ids().filter_map(|id| self.shared.leadership.last_ack(id));
        acks.fold(self.setup.max_zone, |lowest, ack| lowest.min(ack.max_zone))
    }

    /// Whether `job` would take `directory` past `limit`, if both are given.
    pub(super) async fn find_too_large(
        &self,
        directory: Option<SharedDirectory>,
        job: Option<&Job>,
        time: Duration,
        limit: usize,
    ) -> bool {
        let Some((directory, encoded)) = directory.zip(job.and_then(|it| it.logged.as_ref().ok()))
        else {
            return false;
        };
        let caller = Caller::new(encoded.logged.grant.clone(), directory.top());
        let update = encoded.logged.update.clone();
        let is_within = |top: &Name| update.operations().all(|it| it.name.is_within(top, CASE));
        let reserve = self.setup.reserve().filter(|(top, _)| is_within(top));
        let limit = limit.saturating_add(reserve.map_or(0, |(_, bytes)| bytes));
        let build = move || {
            build(Draft::new(directory).expire(time), &caller, time, [Ok(update)], limit).err()
        };
        matches!(blocking(build).await, Some(service::Error::Refused(Error::ZoneFull { .. })))
    }

    async fn run_import(
        &self,
        credential: &Credential,
        parts: Vec<Bytes>,
    ) -> Result<(), service::Error> {
        if let [only] = &*parts {
            let update = self.queues.encode(None, credential, decode_part(only)?)?;
            return self.submit(update).await.ok_or(service::Error::OutcomeUnknown)?.map(drop);
        }
        let _only_one = self.importing.lock().await;
        let (grant, revoked_by) = Tokens::grant(self.setup.tokens.as_ref(), credential)
            .ok_or(service::Error::Unauthenticated)?;
        // This also ends the leases that are due, whose names the import may want.
        self.maintain(Update::new()).await;
        let (base, limit) = (self.directory().await, self.max_zone());
        let (caller, time) =
            (Caller::new(grant.clone(), base.top()), self.shared.clock.time(protocol_net::now()));
        let encoded = parts.clone();
        let build = move || {
            build(Draft::new(base), &caller, time, encoded.iter().map(|it| decode_part(it)), limit)
        };
        let draft = blocking(build).await?;
        let growth = draft.size().saturating_sub(draft.base().size());

        // No other import of this leader or a later one has this id.
        let id = self.log.len();
        let count = parts.len();
        let draft = self.stage(id, parts, draft).await?;
        let turn = self.take_turn().await.ok_or(service::Error::Unavailable)?;
        if growth > 0 && self.directory().await.size() + growth > limit {
            self.commit([Payload::Abort]).await;
            return Err(Error::ZoneFull { limit }.into());
        }
        self.machine.0.state.lock().await.prepared = draft.map(|it| (id, it));
        let import = Import { id, parts: count, time: turn.time, grant, revoked_by };
        let results = self.commit([Payload::Import(Box::new(import))]).await;
        self.run_maintenance(turn.time).await;
        results.and_then(|mut it| it.pop()).ok_or(service::Error::OutcomeUnknown)?.map(drop)
    }

    /// Logs the parts. Returns the draft, if it has kept up with the updates in between.
    async fn stage(
        &self,
        import: u64,
        parts: Vec<Bytes>,
        draft: Draft<Address>,
    ) -> Result<Option<Draft<Address>>, service::Error> {
        // An earlier import may have been given up with its parts in the log.
        self.commit([Payload::Abort]).await.ok_or(service::Error::Unavailable)?;
        let log = |(index, bytes)| self.commit([Payload::Part { import, index, bytes }]);
        let mut logged = stream::iter((0..).zip(parts)).map(log).buffer_unordered(PARTS_IN_FLIGHT);
        let (mut draft, most_behind) = (Some(draft), (self.setup.config.history / 4) as u64);
        while let Some(results) = logged.next().await {
            results.ok_or(service::Error::Unavailable)?;
            let current = self.directory().await;
            let is_behind = |it: &mut Draft<_>| {
                current.revision().number - it.base().revision().number > most_behind
            };
            if let Some(behind) = draft.take_if(is_behind) {
                let current = Arc::clone(&current);
                draft = blocking(|| behind.rebase(current)).await;
            }
        }
        Ok(draft)
    }
}

/// Applies the parts to `draft`, and stops as soon as they have raised its size above `limit`.
fn build(
    mut draft: Draft<Address>,
    caller: &Caller,
    time: Duration,
    parts: impl IntoIterator<Item = Result<Update, service::Error>>,
    limit: usize,
) -> Result<Draft<Address>, service::Error> {
    let most = limit.max(draft.size());
    for part in parts {
        for piece in part?.into_parts(SIZING_BYTES) {
            caller.check(&piece)?;
            draft = draft.apply_as(caller, time, &piece)?;
            if draft.size() > most {
                return Err(Error::ZoneFull { limit }.into());
            }
        }
    }
    Ok(draft)
}
