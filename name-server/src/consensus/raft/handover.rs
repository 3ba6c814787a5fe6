//! Changing the leader sooner than a timeout would.

use std::sync::Arc;

use name_client::ServerAddress;
use openraft::async_runtime::WatchReceiver;
use tokio::time::{sleep, timeout};
use tracing::info;

use super::{Group, PROMISE_HEARTBEATS};
use crate::tasks::locked;

impl Group {
    /// If this member leads, makes the most advanced follower the leader, and waits for that for a
    /// moment. Returns the follower, if there is one in touch.
    pub(crate) async fn hand_over(&self, reason: &str) -> Option<ServerAddress> {
        let (now, limit) = (protocol_net::monotonic(), self.setup.silence_limit());
        let term = self.shared.leadership.standing(now)?.term;
        let metrics = self.raft.metrics().borrow_watched().clone();
        let (_, _, successor, address) = self
            .voters(&metrics.membership_config)
            .filter_map(|(id, address)| {
                let ack = self.shared.leadership.last_ack(id).filter(|it| it.term == term)?;
                let matched = metrics.replication.as_ref()?.get(&id).copied().flatten();
                (now.saturating_sub(ack.sent_at) < limit).then_some((
                    matched,
                    ack.sent_at,
                    id,
                    address,
                ))
            })
            .max()?;
        info!(to = %address, "handing over, since {reason}");
        self.shared.leadership.hand_over(term, successor);
        self.report().await;
        let mut metrics = self.raft.server_metrics();
        let replaced = async {
            self.raft.trigger().transfer_leader(successor).await.ok()?;
            metrics
                .wait_until(|it| it.current_leader.is_some_and(|id| id != term.leader))
                .await
                .ok()
        };
        let _ = timeout(limit, replaced).await;
        self.report().await;
        Some(address)
    }

    /// A connection with `server` has ended. If that is the leader and it stays silent, its process has
    /// probably died. The followers then stand in turn as soon as their promises end, without the
    /// random wait that an election otherwise needs.
    pub(crate) fn note_lost(self: &Arc<Self>, server: &ServerAddress) {
        let (leader, membership) =
            (self.raft.server_metrics().borrow_watched().current_leader, self.membership());
        let leader = leader.filter(|&id| self.address_of(id, &membership).as_ref() == Some(server));
        let others = membership.voter_ids().filter(|&id| Some(id) != leader);
        let turn = others.into_iter().position(|id| id == self.setup.store.id);
        let (Some(_), Some(turn), Some(heard_at)) = (leader, turn, locked(&self.contact).suspect())
        else {
            return;
        };
        let heartbeat = self.setup.config.heartbeat;
        let due =
            heard_at + heartbeat * PROMISE_HEARTBEATS + heartbeat / 5 + heartbeat / 2 * turn as u32;
        let group = Arc::downgrade(self);
        tokio::spawn(async move {
            sleep(due.saturating_sub(protocol_net::monotonic())).await;
            if let Some(group) = group.upgrade().filter(|it| locked(&it.contact).is_suspected()) {
                // It fails only if Raft has stopped, which is reported elsewhere.
                let _ = group.raft.trigger().elect(true).await;
            }
        });
    }
}
