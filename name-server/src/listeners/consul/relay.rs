//! The calls from a member's gateway to the leader. A connection takes only a few calls at a time, and
//! Raft needs it too, so the requests that arrive during one call share the next.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use gateway_consul::Request;
use hyper::StatusCode;
use name_client::wire::{Call, Refusal, Reply, encode};
use protocol_net::endpoint::CallError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::leader::while_leader_stays;
use super::writes::Order;
use super::{Failure, Leader, PATIENCE, RETRY_DELAY};
use crate::consensus::{Group, Member, RaftGroup};
use crate::error::StopError;
use crate::tasks::Tasks;

/// With two, the next batch can join the leader's next commit.
const WRITE_CALLS: usize = 2;
const MAX_BATCH: usize = 128;
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct Relay {
    member: Arc<Member>,
    writes: mpsc::Sender<Job>,
    /// For default reads, and for consistent ones.
    revisions: [Mutex<Option<LastCall>>; 2],
}

/// When it began, and its answer.
type LastCall = (Instant, Option<u64>);

type Job = (Bytes, oneshot::Sender<Result<Vec<u8>, Failure>>);

#[derive(Serialize, Deserialize)]
enum Ask {
    /// Answered with the number of the leader's revision, if it is sure to lead.
    Revision { fresh: bool },
    /// Each is an [`Order`], a method, a target and a body. Answered with an [`Outcome`] for each.
    Writes(Vec<Bytes>),
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Done(Bytes),
    Refused(u16, String),
    NotLeader,
    Unknown,
}

impl Relay {
    pub(super) fn start(member: &Arc<Member>, tasks: &mut Tasks) -> Self {
        let (writes, queued) = mpsc::channel(MAX_BATCH);
        let queued = Arc::new(Mutex::new(queued));
        for _ in 0..WRITE_CALLS {
            tasks.spawn(send_writes(Arc::clone(member), Arc::clone(&queued)));
        }
        Self { member: Arc::clone(member), writes, revisions: Default::default() }
    }

    /// The number of a revision that has every write that was acknowledged before this call.
    pub(super) async fn revision(&self, fresh: bool) -> Result<u64, Failure> {
        let arrived = Instant::now();
        let ask = async {
            let mut last = self.revisions[usize::from(fresh)].lock().await;
            loop {
                match *last {
                    Some((began, Some(number))) if began > arrived => return number,
                    Some((_, None)) => sleep(RETRY_DELAY).await,
                    _ => {}
                }
                let began = Instant::now();
                *last = Some((
                    began,
                    call(&self.member, &Ask::Revision { fresh }).await.ok().flatten(),
                ));
                if let Some((_, Some(number))) = *last {
                    return number;
                }
            }
        };
        timeout(PATIENCE, ask).await.map_err(|_| Failure::NoLeader)
    }

    pub(super) async fn write(
        &self,
        order: &Order,
        raw: &(&str, &str, Bytes),
    ) -> Result<Vec<u8>, Failure> {
        let (done, outcome) = oneshot::channel();
        let place = self.writes.reserve().await.map_err(|_| Failure::NoLeader)?;
        place.send((encode(&(order, raw)).into(), done));
        outcome.await.unwrap_or(Err(Failure::OutcomeUnknown))
    }
}

impl Leader {
    /// Answers the call of another member's relay.
    pub(in crate::listeners) async fn answer_member(
        &self,
        group: &RaftGroup,
        call: &[u8],
    ) -> Result<Bytes, Refusal> {
        let reply = match postcard::from_bytes(call).map_err(|_| Refusal::UnknownCaller)? {
            Ask::Revision { fresh } if group.is_current(fresh).await => encode(&Some(
                self.member.directory(&*self.member.host.lock().await).revision().number,
            )),
            Ask::Revision { .. } => encode(&None::<u64>),
            Ask::Writes(writes) => {
                encode(&join_all(writes.iter().map(|it| self.answer_write(it))).await)
            }
        };
        Ok(reply.into())
    }

    async fn answer_write(&self, encoded: &[u8]) -> Outcome {
        let Ok((order, (method, target, body))) = postcard::from_bytes(encoded) else {
            return Outcome::NotLeader;
        };
        let outcome = match Request::parse(method, target, body) {
            Ok(Request::Write(write)) => self.carry_out(&Arc::new(write), &order).await,
            Ok(_) => return Outcome::NotLeader,
            Err(error) => Err(error.into()),
        };
        match outcome {
            Ok(body) => Outcome::Done(body.into()),
            Err(Failure::NoLeader) => Outcome::NotLeader,
            Err(Failure::OutcomeUnknown) => Outcome::Unknown,
            Err(failure) => Outcome::Refused(failure.status().into(), failure.to_string()),
        }
    }
}

async fn send_writes(
    member: Arc<Member>,
    queued: Arc<Mutex<mpsc::Receiver<Job>>>,
) -> Result<(), StopError> {
    loop {
        let (mut queue, mut batch, mut bytes) = (queued.lock().await, Vec::new(), 0);
        let Some(first) = queue.recv().await else { return Ok(()) };
        // The requests that arrived together with this one are about to be queued.
        tokio::task::yield_now().await;
        for job in [first].into_iter().chain(std::iter::from_fn(|| queue.try_recv().ok())) {
            bytes += job.0.len();
            batch.push(job);
            if batch.len() == MAX_BATCH || bytes >= BATCH_BYTES {
                break;
            }
        }
        drop(queue);
        let (writes, waiting): (_, Vec<_>) = batch.into_iter().unzip();
        let mut outcomes =
            call::<Vec<Outcome>>(&member, &Ask::Writes(writes)).await.map(Vec::into_iter);
        for done in waiting {
            let _ = done.send(match outcomes.as_mut().map(Iterator::next) {
                Ok(Some(Outcome::Done(body))) => Ok(body.into()),
                Ok(Some(Outcome::Refused(status, text))) => Err(Failure::Relayed(
                    StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY),
                    text,
                )),
                Ok(Some(Outcome::NotLeader)) => Err(Failure::NoLeader),
                Ok(Some(Outcome::Unknown) | None) => Err(Failure::OutcomeUnknown),
                Err(failure) => Err(failure.clone()),
            });
        }
    }
}

async fn call<T: DeserializeOwned>(member: &Member, ask: &Ask) -> Result<T, Failure> {
    let Group::Raft(group) = &member.group else { return Err(Failure::NoLeader) };
    while_leader_stays(group, |leader| async move {
        match member.setup.endpoint.call(&leader, &Call::Gateway(encode(ask).into())).await {
            Ok(Ok(Reply::Member(reply))) => {
                postcard::from_bytes(&reply).map_err(|_| Failure::OutcomeUnknown)
            }
            Ok(Err(Refusal::UnknownCaller)) | Err(CallError::Unreachable(_)) => {
                Err(Failure::NoLeader)
            }
            _ => Err(Failure::OutcomeUnknown),
        }
    })
    .await
}
