//! A client's session with one voter, and what it knows of that voter's health.

use protocol_core::NodeId;

use crate::lease_quorum::Nanos;
use crate::lease_quorum::membership::Seats;
use crate::lease_quorum::session::{ClientOp, Instance, VoterOp};
use crate::lease_quorum::stream::Stream;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Link {
    pub(super) node: NodeId,
    /// The seats that the membership lists for the voter.
    pub(super) listed: Seats,
    pub(super) session: Option<Session>,
    /// The voter has abstained, or has not answered for a lease. It gets only probes.
    pub(super) is_silent: bool,
    /// Rule 7.
    pub(super) admits_waiters: bool,
    pub(super) is_heartbeat_due: bool,
    /// When the oldest heartbeat was sent that nothing has followed.
    pub(super) owed_since: Option<Nanos>,
    /// The latest echo that arrived soon enough to elect a waiter.
    pub(super) heard: Option<Nanos>,
    /// The rest of the voter's recovery period, at that echo.
    pub(super) recovering: Option<Nanos>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Session {
    pub(super) number: u64,
    pub(super) stream: Stream<ClientOp, VoterOp>,
    /// `None` until the voter has answered.
    pub(super) instance: Option<Instance>,
    /// The seats in which the voter says that it votes.
    pub(super) seats: Seats,
    /// When it was opened, or last answered.
    pub(super) last_answer: Nanos,
    /// Rule 2. The voter's votes last for a lease from this time.
    pub(super) echo: Option<Nanos>,
    /// An echo that counts once this many operations have arrived.
    pending_echo: Option<(u64, Nanos)>,
    /// When the last heartbeat was sent.
    pub(super) beat_at: Nanos,
    /// The echo with which the holders were last renewed.
    pub(super) renewed_with: Nanos,
}

impl Link {
    pub(super) fn new(node: NodeId, listed: Seats) -> Self {
        Self {
            node,
            listed,
            session: None,
            is_silent: false,
            admits_waiters: true,
            is_heartbeat_due: false,
            owed_since: None,
            heard: None,
            recovering: None,
        }
    }

    pub(super) fn fall_silent(&mut self) {
        (self.session, self.is_silent, self.heard) = (None, true, None);
    }

    pub(super) fn echo(&self) -> Option<Nanos> {
        self.session.as_ref()?.echo
    }

    pub(super) fn seats(&self) -> Seats {
        self.session.as_ref().map(|session| session.seats).unwrap_or_default()
    }
}

impl Session {
    pub(super) fn new(number: u64, now: Nanos) -> Self {
        Self {
            number,
            stream: Stream::new(),
            instance: None,
            seats: Seats::default(),
            last_answer: now,
            echo: None,
            pending_echo: None,
            beat_at: now,
            renewed_with: now,
        }
    }

    /// Rule 2, for an answer that was sent when the voter had `end` operations to tell. Those that
    /// have arrived must be applied first.
    pub(super) fn take_echo(&mut self, end: u64, echo: Nanos) {
        let received = self.stream.received();
        let earlier = self.pending_echo.take_if(|&mut (end, _)| end <= received);
        self.echo = self.echo.max(earlier.map(|(_, echo)| echo));
        if end <= received {
            self.echo = self.echo.max(Some(echo));
        } else {
            // Keeping the oldest lets echoes count while the voter is always a little ahead.
            self.pending_echo.get_or_insert((end, echo));
        }
    }
}
