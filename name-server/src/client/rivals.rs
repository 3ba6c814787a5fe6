//! Keeps a client from mixing two groups that hold one zone.
//!
//! A server is believed if its group has all the servers that the client was given. Otherwise those
//! are asked, and if one of them is its rival, its messages are dropped.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use protocol_net::open::Peer;
use tokio::time::{Instant, timeout};

use super::Client;
use crate::post::deliver;
use crate::wire::Envelope;
use crate::{Role, ServerAddress};

/// A server that is down must not hold up the others for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// For a verdict that rests on other servers.
const LIFETIME: Duration = Duration::from_secs(5);
const MOST_VERDICTS: usize = 4096;

#[derive(Default)]
pub(super) struct Verdicts {
    by_server: Mutex<HashMap<ServerAddress, Verdict>>,
    judging: tokio::sync::Mutex<()>,
}

struct Verdict {
    origin: u64,
    rival: Option<ServerAddress>,
    review_at: Option<Instant>,
}

impl Verdicts {
    /// The servers that are not believed, and why.
    pub(super) fn troubles(&self) -> Vec<(ServerAddress, String)> {
        let trouble = |(server, verdict): (&ServerAddress, &Verdict)| {
            let rival = verdict.rival.as_ref()?;
            Some((
                server.clone(),
                format!("it is not of one group with {rival}, which has the same zone"),
            ))
        };
        self.locked().iter().filter_map(trouble).collect()
    }

    fn believes(&self, server: &ServerAddress, origin: u64) -> Option<bool> {
        self.locked().get(server).filter(|it| it.origin == origin).map(|it| it.rival.is_none())
    }

    /// Says yes once.
    fn is_due(&self, server: &ServerAddress) -> bool {
        let is_due = |it: &mut Verdict| it.review_at.take_if(|at| *at <= Instant::now()).is_some();
        self.locked().get_mut(server).is_some_and(is_due)
    }

    fn locked(&self) -> MutexGuard<'_, HashMap<ServerAddress, Verdict>> {
        self.by_server.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Client {
    pub(super) async fn receive(self, from: &Peer, envelope: Envelope) {
        let (Some(server), origin) = (from.address(), envelope.origin) else { return };
        let verdicts = &self.agent.verdicts;
        let is_believed = match &*self.agent.config.servers {
            [only] if only == server => Some(true),
            _ => verdicts.believes(server, origin),
        };
        // The answers to the questions come on this connection, so they cannot be awaited here.
        let Some(is_believed) = is_believed else {
            let (from, server) = (from.clone(), server.clone());
            tokio::spawn(async move {
                let verdicts = &self.agent.verdicts;
                let turn = verdicts.judging.lock().await;
                if verdicts.believes(&server, origin).is_none() {
                    self.judge(&server, origin).await;
                }
                drop(turn);
                if verdicts.believes(&server, origin) == Some(true) {
                    let _ = deliver(&mut *self.agent.host.lock().await, &from, envelope);
                }
            });
            return;
        };
        if verdicts.is_due(server) {
            let (client, server) = (self.clone(), server.clone());
            tokio::spawn(async move { client.judge(&server, origin).await });
        }
        if is_believed {
            let _ = deliver(&mut *self.agent.host.lock().await, from, envelope);
        }
    }

    async fn judge(&self, server: &ServerAddress, origin: u64) {
        let mut verdict =
            Verdict { origin, rival: None, review_at: Some(Instant::now() + LIFETIME) };
        let inquiry = async {
            let own = self.status_at(server).await.ok().filter(|it| it.role != Role::Waiting)?;
            let mut strangers = self.agent.config.servers.clone();
            strangers.retain(|it| it != server && !own.members.contains(it));
            if strangers.is_empty() {
                verdict.review_at = None;
            }
            let ask = async |other: ServerAddress| (self.status_at(&other).await, other);
            let mut answers: FuturesUnordered<_> = strangers.iter().cloned().map(ask).collect();
            while !strangers.is_empty() {
                let (Ok(status), other) = answers.next().await? else { continue };
                if status.role != Role::Waiting && status.is_rival_of(&own) {
                    return Some(other);
                }
                // It speaks for its group.
                strangers.retain(|it| !status.members.contains(it));
            }
            None
        };
        let patience = LONGEST_WAIT.min(self.agent.config.timeout / 2);
        let rival = timeout(patience, inquiry).await.ok().flatten();
        let mut all = self.agent.verdicts.locked();
        if all.len() >= MOST_VERDICTS {
            all.clear();
        }
        all.insert(server.clone(), Verdict { rival, ..verdict });
    }
}
