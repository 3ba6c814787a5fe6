//! Raft's RPCs between members, and the side that sends them.
//!
//! Each call names the Raft id that it is meant for. A member tells its id only to servers that it
//! lists, so no other server can take part, and no call reaches a member that has lost its data.

#[cfg(test)]
mod golden;
mod handler;
mod messages;

use std::io;
use std::iter::repeat;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use name_client::ServerAddress;
use name_client::wire::{Call, Endpoint, Reply, encode};
use openraft::alias::SnapshotOf;
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse,
    TransferLeaderRequest, TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{BasicNode, RaftNetworkFactory, RaftNetworkV2, Snapshot};
use protocol_net::ConnectionError;
use protocol_net::endpoint::{CallError, Peer};
use tokio::time::{Instant, timeout};

pub(super) use self::handler::IncomingSnapshot;
use self::messages::{Append, Appended, Candidacy, Identity, Page, Request, Response, Rpc};
use super::checkpoint::Rows;
use super::format::{Entry, LogId, LoggedMembers, Vote};
use super::leadership::Ack;
use super::{Group, RaftVote, Shared, Types};
use crate::consensus::dispatch::Setup;
use crate::storage::DbError;
use crate::tasks::on_disk;

/// The bytes in a call stay within this range, so with the largest row they still fit in a message.
const MIN_CALL_BYTES: usize = 16 << 10;
const MAX_CALL_BYTES: usize = 1 << 20;
const TIME_FOR_A_CALL: Duration = Duration::from_secs(30);
const TIME_TO_INSTALL: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub(super) struct Network {
    endpoint: Endpoint,
    heartbeat: Duration,
    time_to_identify: Duration,
    shared: Arc<Shared>,
}

pub(super) struct Link {
    network: Network,
    id: u64,
    peer: Option<Peer>,
    /// How many bytes a call may carry. Heartbeats queue behind it, so on a slow link it shrinks until
    /// a call takes about one heartbeat more than the quickest did.
    call_bytes: usize,
    quickest: Duration,
}

impl Group {
    pub(super) fn network(&self) -> Network {
        Network::new(&self.setup, Arc::clone(&self.shared))
    }
}

impl Network {
    pub(super) fn new(setup: &Setup, shared: Arc<Shared>) -> Self {
        let (endpoint, heartbeat) = (setup.endpoint.clone(), setup.config.heartbeat);
        Self { endpoint, heartbeat, time_to_identify: 20 * heartbeat, shared }
    }

    pub(super) fn patient(self) -> Self {
        Self { time_to_identify: self.time_to_identify.max(TIME_FOR_A_CALL), ..self }
    }

    /// `None` from a server that does not list this one, or is symmetric.
    pub(super) async fn identify(
        &self,
        server: &ServerAddress,
    ) -> Result<Option<Identity>, CallError> {
        match self
            .call(&Peer::server(server.clone()), &Request::Identify, self.time_to_identify)
            .await?
        {
            Some(Response::Identity(identity)) => Ok(Some(identity)),
            _ => Ok(None),
        }
    }

    async fn call(
        &self,
        peer: &Peer,
        request: &Request,
        limit: Duration,
    ) -> Result<Option<Response>, CallError> {
        let call = Call::Member(encode(request).into());
        match timeout(limit, self.endpoint.call(peer, &call)).await {
            Ok(Ok(Ok(Reply::Member(response)))) => Ok(postcard::from_bytes(&response).ok()),
            Ok(outcome) => outcome.map(|_| None),
            Err(_) => Err(CallError::Unreachable(ConnectionError::TimedOut.into())),
        }
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, id: u64, node: &BasicNode) -> Link {
        Link {
            network: self.clone(),
            id,
            peer: node.addr.parse::<ServerAddress>().ok().map(Peer::server),
            call_bytes: MIN_CALL_BYTES,
            quickest: Duration::MAX,
        }
    }
}

impl Link {
    async fn call(&self, rpc: Rpc, limit: Duration) -> io::Result<Response> {
        let (peer, request) = (self.peer.as_ref().ok_or_else(refused)?, Request::To(self.id, rpc));
        self.network
            .call(peer, &request, limit)
            .await
            .map_err(io::Error::other)?
            .ok_or_else(refused)
    }

    /// Like [`call`](Self::call), for one that carries `bytes`.
    async fn carry(&mut self, rpc: Rpc, bytes: usize, limit: Duration) -> io::Result<Response> {
        let started = Instant::now();
        let (response, time) = (self.call(rpc, limit).await?, started.elapsed());
        self.quickest = self.quickest.min(time);
        let extra = time.saturating_sub(self.quickest);
        if extra > self.network.heartbeat {
            self.call_bytes = (self.call_bytes / 2).max(MIN_CALL_BYTES);
        } else if bytes >= self.call_bytes && extra < self.network.heartbeat / 2 {
            self.call_bytes = (self.call_bytes * 2).min(MAX_CALL_BYTES);
        }
        Ok(response)
    }

    async fn ask_for_vote(
        &self,
        request: VoteRequest<Types>,
        is_trial: bool,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        let candidacy = Candidacy {
            vote: request.vote.into(),
            last: request.last_log_id.map(Into::into),
            chosen_by: request.leadership_transfer_from.map(Into::into),
            is_trial,
        };
        let response =
            self.call(Rpc::Vote(candidacy), TIME_FOR_A_CALL).await.map_err(unreachable)?;
        let Response::Vote { vote, last, is_granted, clock } = response else {
            return Err(unreachable(refused()).into());
        };
        if is_granted {
            self.network.shared.clock.note(clock, protocol_net::monotonic());
        }
        Ok(VoteResponse::new(RaftVote::from(vote), last.map(Into::into), is_granted))
    }

    async fn send_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, Rows>,
    ) -> io::Result<Vote> {
        let _sending = Arc::clone(&self.network.shared.snapshots_being_sent);
        let Snapshot { meta, snapshot: mut rest } = snapshot;
        let (last, members) =
            (meta.last_log_id.map(Into::into), LoggedMembers::from(&meta.last_membership));
        for index in 0.. {
            let bytes = self.call_bytes;
            let rows;
            (rows, rest) = on_disk(move || (next_page(&mut rest, bytes), rest)).await;
            let page = Page { vote, last, members: members.clone(), index, rows: rows? };
            match self.carry(Rpc::Snapshot(page), bytes, TIME_TO_INSTALL).await? {
                Response::Snapshot(Some(vote)) => return Ok(vote),
                Response::Snapshot(None) => {}
                _ => break,
            }
        }
        Err(refused())
    }
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Rows;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let (shared, now, mut bytes) = (Arc::clone(&self.network.shared), protocol_net::now(), 0);
        let mut entries: Vec<Entry> = request.entries.into_iter().map(Into::into).collect();
        entries.retain(|entry| {
            let has_room = bytes < self.call_bytes;
            bytes += if has_room { entry.payload.bytes() } else { 0 };
            has_room
        });
        let (vote, previous) = (Vote::from(request.vote), request.prev_log_id.map(LogId::from));
        let last = entries.last().map(|it| it.id).or(previous);
        let standing = shared.leadership.standing(now.monotonic).filter(|it| it.term == vote.term);
        // The follower cannot know how long this call takes, but it was sent after its last answer.
        let current_at =
            standing.zip(shared.leadership.last_ack(self.id)).and_then(|(standing, ack)| {
                ack.its_time.checked_sub(now.monotonic.saturating_sub(standing.confirmed_at))
            });
        let (committed, clock) = (request.leader_commit.map(Into::into), shared.clock.reading(now));
        let append = Append { vote, previous, entries, committed, clock, current_at };
        let response =
            self.carry(Rpc::Append(append), bytes, TIME_FOR_A_CALL).await.map_err(unreachable)?;
        let Response::Append { outcome, promise, time, max_zone } = response else {
            return Err(unreachable(refused()).into());
        };
        let result = match outcome {
            Appended::HigherVote(vote) => return Ok(Err(AppendError::HigherVote(vote.into()))),
            Appended::Stored => Ok(last.map(Into::into)),
            Appended::Conflict(hint) => Err(AppendError::Conflict {
                log_id: previous.ok_or_else(|| unreachable(refused()))?.into(),
                hint: hint.map(|ids| ConflictHint::new(ids.into_iter().map(Into::into).collect())),
            }),
        };
        let ack =
            Ack { term: vote.term, sent_at: now.monotonic, promise, its_time: time, max_zone };
        shared.leadership.note_ack(self.id, ack);
        Ok(result)
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(request, false).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.ask_for_vote(request, true).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        let (from, to) = (Vote::from(*request.from_leader()), *request.to_node_id());
        self.network.shared.leadership.hand_over(from.term, to);
        let rpc = Rpc::HandOver { from, to, last: request.last_log_id().map(|&it| it.into()) };
        self.call(rpc, TIME_FOR_A_CALL).await.map_err(unreachable)?;
        Ok(Ok(()))
    }

    async fn full_snapshot(
        &mut self,
        vote: RaftVote,
        snapshot: SnapshotOf<Types, Rows>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            biased;
            closed = cancel => Err(closed.into()),
            vote = self.send_snapshot(vote.into(), snapshot) => Ok(SnapshotResponse::new(vote.map_err(unreachable)?.into())),
        }
    }

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(repeat(self.network.heartbeat)))
    }
}

fn next_page(rest: &mut Rows, enough: usize) -> io::Result<Option<Bytes>> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while bytes < enough
        && let Some(row) = rest.0.next()
    {
        let (key, value) =
            row.map_err(|_: DbError| io::Error::other("cannot read the checkpoint"))?;
        bytes += key.len() + value.len();
        rows.push((key, value));
    }
    Ok((!rows.is_empty()).then(|| encode(&rows).into()))
}

fn refused() -> io::Error {
    io::Error::other("the server there is not that member")
}

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
fn unreachable(error: io::Error) -> Unreachable<Types> {
    Unreachable::new(&error)
}
