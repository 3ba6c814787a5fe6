//! The effects of a node: messages, events, timers and writes to stable storage.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::time::Duration;

use protocol_core::{NodeId, Now};

use super::message::{AskId, Reply, Wire};
use super::sync_batch::SyncBatch;
use super::{Config, Event, Message};
use crate::Name;

/// A timer of a [`Node`](super::Node).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(pub(super) TimerKind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TimerKind {
    /// The timeout of the task with this number.
    Retry(u64),
    /// The end of the long poll for this agent's watch.
    Hold(NodeId, u64),
    /// The periodic timer of replication.
    Sync,
    /// The end of the next lease.
    Expiry,
    PollLog,
}

/// A record that a server writes to stable storage. At its next start, the server is rebuilt from
/// all of its records, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Stored<A> {
    pub(super) zone: Name,
    #[cfg_attr(feature = "serde", serde(rename = "shipment"))]
    pub(super) batch: SyncBatch<A>,
}

/// An [`Effect`](protocol_core::Effect) without the type of the machine as a parameter.
pub(super) enum Output<A> {
    Send(NodeId, Message<A>),
    Emit(Event<A>),
    Timer(Timer, Option<Duration>),
    Persist(Stored<A>),
}

/// The sink for the effects of one input, with the time and the settings.
pub(super) struct Effects<'a, A> {
    pub(super) me: NodeId,
    pub(super) now: Now,
    pub(super) config: &'a Config,
    pub(super) writes: &'a mut PendingWrites<A>,
    pub(super) sink: &'a mut dyn FnMut(Output<A>),
}

/// The writes under way, and the messages that must not leave before them.
pub(super) struct PendingWrites<A> {
    started: u64,
    completed: u64,
    held: VecDeque<(u64, NodeId, Wire<A>)>,
}

impl<A> PendingWrites<A> {
    pub(super) fn new() -> Self {
        Self { started: 0, completed: 0, held: VecDeque::new() }
    }
}

impl<A> Effects<'_, A> {
    pub(super) fn send(&mut self, to: NodeId, wire: Wire<A>) {
        (self.sink)(Output::Send(to, Message(Box::new(wire))));
    }

    pub(super) fn reply(&mut self, to: NodeId, id: AskId, reply: Reply<A>) {
        self.send(to, Wire::Reply(id, reply));
    }

    /// Sends once everything that has been persisted so far is on stable storage. If the disk is
    /// so slow that too much waits, the message is dropped, as a link might drop it.
    pub(super) fn send_when_durable(&mut self, to: NodeId, wire: Wire<A>) {
        if self.writes.completed == self.writes.started {
            self.send(to, wire);
        } else if self.writes.held.len() < self.config.max_pending.saturating_mul(4) {
            self.writes.held.push_back((self.writes.started, to, wire));
        }
    }

    pub(super) fn persist(&mut self, zone: &Name, batch: SyncBatch<A>) {
        self.writes.started += 1;
        (self.sink)(Output::Persist(Stored { zone: zone.clone(), batch }));
    }

    pub(super) fn on_persisted(&mut self) {
        self.writes.completed += 1;
        let completed = self.writes.completed;
        while let Some((_, to, wire)) =
            self.writes.held.pop_front_if(|(needed, ..)| *needed <= completed)
        {
            self.send(to, wire);
        }
    }

    pub(super) fn emit(&mut self, event: Event<A>) {
        (self.sink)(Output::Emit(event));
    }

    pub(super) fn set_timer(&mut self, kind: TimerKind, after: Duration) {
        (self.sink)(Output::Timer(Timer(kind), Some(after)));
    }

    pub(super) fn cancel_timer(&mut self, kind: TimerKind) {
        (self.sink)(Output::Timer(Timer(kind), None));
    }

    /// A start for this run's counters, so that they repeat no number of an earlier run.
    pub(super) fn run_id(&self) -> u64 {
        self.now.wall.as_nanos() as u64
    }
}
