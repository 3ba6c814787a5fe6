//! A voter's sessions, one for each run of a client.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem;

use super::ClientId;
use super::claim::Claim;
use crate::lease_quorum::Nanos;
use crate::lease_quorum::session::{ClientOp, Decision, VoterOp};
use crate::lease_quorum::stream::Stream;
use crate::named::RequestId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sessions {
    pub(super) all: BTreeMap<ClientId, Box<Session>>,
    /// Those that may have something to send.
    pub(super) due: Vec<ClientId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Session {
    pub(super) number: u64,
    pub(super) lease: Nanos,
    /// When its claims end, unless it is renewed.
    pub(super) expires: Nanos,
    /// `None` once it is closed. Its votes then run out, unless a later session takes them over.
    pub(super) open: Option<Open>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Open {
    pub(super) stream: Stream<VoterOp, ClientOp>,
    pub(super) opened_at: Nanos,
    pub(super) echo: Nanos,
    /// An answer is sent even if there is nothing to tell.
    pub(super) owes_answer: bool,
    /// It is listed as due.
    pub(super) is_due: bool,
}

impl Sessions {
    pub(super) fn open_mut(&mut self, client: ClientId) -> Option<&mut Open> {
        self.all.get_mut(&client)?.open.as_mut()
    }

    pub(super) fn tell(&mut self, request: RequestId, decision: Decision) {
        if let Some(open) = self.open_mut(request.into()) {
            open.stream.push((request.ticket, decision));
            self.mark_due(request.into());
        }
    }

    pub(super) fn tell_claim(&mut self, claim: &Claim, decision: Decision) {
        if !claim.is_stale {
            self.tell(claim.request, decision);
        }
    }

    pub(super) fn is_backlogged(&self, client: ClientId) -> bool {
        let open = self.all.get(&client).and_then(|session| session.open.as_ref());
        open.is_some_and(|open| open.stream.is_backlogged())
    }

    pub(super) fn mark_due(&mut self, client: ClientId) {
        if self.open_mut(client).is_some_and(|open| !mem::replace(&mut open.is_due, true)) {
            self.due.push(client);
        }
    }

    /// Rule 13: from when the client can no longer enter with a vote that is taken back now.
    pub(super) fn elects_until(&self, client: ClientId) -> Nanos {
        self.all.get(&client).map_or(0, |it| it.expires.saturating_sub(it.lease / 2))
    }
}

impl Open {
    pub(super) fn new(now: Nanos) -> Self {
        let (echo, owes_answer, is_due) = Default::default();
        Self { stream: Stream::new(), opened_at: now, echo, owes_answer, is_due }
    }
}
