//! Takes a write to the leader, and to the next one if that fails. It is applied at most once.

use std::net::IpAddr;
use std::sync::Arc;

use bytes::Bytes;
use gateway_consul::{Contexts, Write};
use naming_core::service::{Credential, Ticket};
use protocol_core::NodeId;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Failure, Gateway, PATIENCE, RETRY_DELAY};
use crate::consensus::Group;

/// All that the leader needs to know of a write, beside the request itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) contexts: Arc<Contexts>,
    pub(super) credential: Credential,
    pub(super) host: IpAddr,
    /// Random, and the same in every retry.
    pub(super) nonce: u128,
    position: u64,
    /// Whether an earlier try may have been applied.
    pub(super) is_retry: bool,
}

impl Order {
    /// The idempotency key of the update from the `nth` plan. Each plan follows the conflict of the one
    /// before it, so at most one of them succeeds, whichever leaders make them.
    pub(super) fn ticket(&self, nth: u64) -> Ticket {
        let (agent, number) = (NodeId((self.nonce >> 64) as u64), self.nonce as u64);
        Ticket { agent, number: number.wrapping_add(nth), position: self.position }
    }
}

impl Gateway {
    /// `raw` has the method, the target and the body from which `write` was read.
    pub(super) async fn write(
        &self,
        write: Write,
        raw: (&str, &str, Bytes),
        credential: Credential,
        host: IpAddr,
    ) -> Result<Vec<u8>, Failure> {
        let mut nonce = [0; 16];
        getrandom::fill(&mut nonce).map_err(|_| Failure::Busy)?;
        let (write, contexts, nonce) =
            (Arc::new(write), Arc::clone(&self.contexts), u128::from_le_bytes(nonce));
        let mut order = Order { contexts, credential, host, nonce, position: 0, is_retry: false };
        let Group::Raft(group) = &self.member.group else {
            return self.leader.carry_out(&write, &order).await;
        };
        order.position = group.position();
        let deadline = Instant::now() + PATIENCE;
        loop {
            let outcome = if self.leader.is_me(group) {
                self.leader.carry_out(&write, &order).await
            } else {
                self.relay.write(&order, &raw).await
            };
            match outcome {
                Err(Failure::OutcomeUnknown) => order.is_retry = true,
                Err(Failure::NoLeader) => {}
                outcome => return outcome,
            }
            if Instant::now() >= deadline {
                return Err(if order.is_retry {
                    Failure::OutcomeUnknown
                } else {
                    Failure::NoLeader
                });
            }
            sleep(RETRY_DELAY).await;
        }
    }
}
