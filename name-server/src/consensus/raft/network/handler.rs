//! The side that answers Raft's RPCs.

use bytes::Bytes;
use openraft::raft::{AppendEntriesRequest, AppendError, TransferLeaderRequest, VoteRequest};
use openraft::{Snapshot, SnapshotMeta};
use protocol_net::endpoint::Peer;

use super::messages::{Append, Appended, Candidacy, Identity, Page, Request, Response, Rpc};
use crate::consensus::raft::checkpoint::{Row, Rows};
use crate::consensus::raft::clock::Reading;
use crate::consensus::raft::format::{LogId, Vote, count_through};
use crate::consensus::raft::{Group, PROMISE_HEARTBEATS};
use crate::storage::decode;
use crate::tasks::locked;
use name_client::ServerAddress;
use name_client::wire::{Refusal, encode};

/// The leader's vote and the last log id of a snapshot, and the pages that have arrived.
#[derive(Default)]
pub(in crate::consensus::raft) struct IncomingSnapshot(Option<(Vote, Option<LogId>)>, Vec<Bytes>);

impl Group {
    pub(crate) async fn answer(&self, from: &Peer, request: &[u8]) -> Result<Bytes, Refusal> {
        let response = match (from.address(), postcard::from_bytes(request)) {
            (Some(from), Ok(request)) => self.respond(from, request).await,
            _ => None,
        };
        response.map(|response| encode(&response).into()).ok_or(Refusal::UnknownCaller)
    }

    async fn respond(&self, from: &ServerAddress, request: Request) -> Option<Response> {
        let (me, config) = (self.setup.store.id, &self.setup.config);
        match request {
            Request::Identify if self.knows(from) => {
                let has_joined = self.raft.is_initialized().await.ok()?;
                Some(Response::Identity(Identity {
                    id: me,
                    zone: config.zone.clone(),
                    group: config.members(),
                    has_joined,
                    branch: self.directory().await.revision().branch,
                    max_zone: self.setup.max_zone,
                }))
            }
            Request::Identify => None,
            Request::To(to, _) if to != me => {
                self.note_claim(from);
                None
            }
            Request::To(_, Rpc::Append(append)) => self.append(append).await,
            Request::To(_, Rpc::Vote(candidacy)) => self.vote(candidacy).await,
            Request::To(_, Rpc::Snapshot(page)) => {
                self.take_page(page).await.map(Response::Snapshot)
            }
            Request::To(_, Rpc::HandOver { from, to, last }) => {
                let request = TransferLeaderRequest::new(from.into(), to, last.map(Into::into));
                self.raft.handle_transfer_leader(request).await.ok()?.ok().map(|()| Response::Done)
            }
        }
    }

    async fn append(&self, append: Append) -> Option<Response> {
        let Append { vote, previous, entries, committed, clock, current_at } = append;
        let arrived = protocol_net::monotonic();
        self.shared.leadership.note_term(vote.term);
        let request = AppendEntriesRequest {
            vote: vote.into(),
            prev_log_id: previous.map(Into::into),
            entries: entries.into_iter().map(Into::into).collect(),
            leader_commit: committed.map(Into::into),
        };
        let outcome = match self.raft.append_entries(request).await.ok()? {
            Ok(_) => Appended::Stored,
            Err(AppendError::HigherVote(vote)) => Appended::HigherVote(vote.into()),
            Err(AppendError::Conflict { hint, .. }) => {
                Appended::Conflict(hint.map(|it| it.log_ids.into_iter().map(Into::into).collect()))
            }
        };
        if !matches!(outcome, Appended::HigherVote(_)) {
            // A new leader knows what is committed only once an entry of its own is.
            let is_known = committed.is_some_and(|id| id.term == vote.term);
            // A later time is from before a reboot.
            let goal = current_at.filter(|&at| is_known && at <= arrived);
            locked(&self.contact).note(arrived, goal.map(|at| (count_through(committed), at)));
            if let Reading::Steady(..) = clock {
                self.shared.clock.note(clock, arrived);
            }
        }
        let (promise, max_zone) =
            (self.setup.config.heartbeat * PROMISE_HEARTBEATS, self.setup.max_zone);
        Some(Response::Append { outcome, promise, time: protocol_net::monotonic(), max_zone })
    }

    async fn vote(
        &self,
        Candidacy { vote, last, chosen_by, is_trial }: Candidacy,
    ) -> Option<Response> {
        let mut request = VoteRequest::new(vote.into(), last.map(Into::into));
        request.leadership_transfer_from = chosen_by.map(Into::into);
        let response = if is_trial {
            self.raft.pre_vote(request).await
        } else {
            self.raft.vote(request).await
        };
        let response = response.ok()?;
        let (vote, last) = (Vote::from(response.vote), response.last_log_id.map(Into::into));
        self.shared.leadership.note_term(vote.term);
        let clock = self.shared.clock.reading(protocol_net::now());
        Some(Response::Vote { vote, last, is_granted: response.vote_granted, clock })
    }

    /// Accepts one page of a snapshot. The outer `None` means that the page is refused.
    async fn take_page(
        &self,
        Page { vote, last, members, index, rows }: Page,
    ) -> Option<Option<Vote>> {
        let pages = {
            let (mut incoming, source) = (locked(&self.incoming), Some((vote, last)));
            if index == 0 {
                *incoming = IncomingSnapshot(source, Vec::new());
            }
            if incoming.0 != source || incoming.1.len() != index {
                return None;
            }
            if let Some(rows) = rows {
                incoming.1.push(rows);
                return Some(None);
            }
            std::mem::take(&mut *incoming).1
        };
        let rows = pages.into_iter().flat_map(|page| match decode::<Vec<Row>>(&page) {
            Ok(rows) => rows.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        self.shared.leadership.note_term(vote.term);
        let meta =
            SnapshotMeta { last_log_id: last.map(Into::into), last_membership: members.into() };
        let snapshot = Snapshot { meta, snapshot: Rows(Box::new(rows)) };
        Some(Some(self.raft.install_full_snapshot(vote.into(), snapshot).await.ok()?.vote.into()))
    }
}
