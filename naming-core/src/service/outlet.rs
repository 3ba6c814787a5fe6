//! Where the parts of a node put their effects.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::time::Duration;

use protocol_core::{NodeId, Now};

use super::message::{AskId, Reply, Wire};
use super::shipment::Shipment;
use super::{Config, Event, Message};
use crate::Name;

/// A timer of a [`Node`](super::Node).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer(pub(super) Alarm);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alarm {
    /// Of a task.
    Retry(u64),
    /// Of an agent's task.
    Hold(NodeId, u64),
    Sync,
    Expiry,
}

/// What a server writes to stable storage. It is rebuilt from all of them, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Stored<A> {
    pub(super) zone: Name,
    pub(super) shipment: Shipment<A>,
}

/// An [`Effect`](protocol_core::Effect) that does not name the machine.
#[expect(clippy::large_enum_variant, reason = "each is passed on at once, and never stored")]
pub(super) enum Output<A> {
    Send(NodeId, Message<A>),
    Emit(Event<A>),
    Timer(Timer, Option<Duration>),
    Persist(Stored<A>),
}

/// What every part needs while one input is handled.
pub(super) struct Outlet<'a, A> {
    pub(super) me: NodeId,
    pub(super) now: Now,
    pub(super) config: &'a Config,
    pub(super) disk: &'a mut Disk<A>,
    pub(super) sink: &'a mut dyn FnMut(Output<A>),
}

/// The writes under way, and the messages that must not leave before them.
pub(super) struct Disk<A> {
    started: u64,
    completed: u64,
    held: VecDeque<(u64, NodeId, Wire<A>)>,
}

impl<A> Disk<A> {
    pub(super) fn new() -> Self {
        Self { started: 0, completed: 0, held: VecDeque::new() }
    }
}

impl<A> Outlet<'_, A> {
    pub(super) fn send(&mut self, to: NodeId, wire: Wire<A>) {
        (self.sink)(Output::Send(to, Message(Box::new(wire))));
    }

    pub(super) fn reply(&mut self, to: NodeId, id: AskId, reply: Reply<A>) {
        self.send(to, Wire::Reply(id, reply));
    }

    /// Sends once everything that has been persisted so far is on stable storage. If the disk is
    /// so slow that too much waits, the message is dropped, as a link might drop it.
    pub(super) fn send_when_durable(&mut self, to: NodeId, wire: Wire<A>) {
        if self.disk.completed == self.disk.started {
            self.send(to, wire);
        } else if self.disk.held.len() < self.config.max_pending.saturating_mul(4) {
            self.disk.held.push_back((self.disk.started, to, wire));
        }
    }

    pub(super) fn persist(&mut self, zone: &Name, shipment: Shipment<A>) {
        self.disk.started += 1;
        (self.sink)(Output::Persist(Stored { zone: zone.clone(), shipment }));
    }

    pub(super) fn on_persisted(&mut self) {
        self.disk.completed += 1;
        let completed = self.disk.completed;
        while let Some((_, to, wire)) =
            self.disk.held.pop_front_if(|(needed, ..)| *needed <= completed)
        {
            self.send(to, wire);
        }
    }

    pub(super) fn emit(&mut self, event: Event<A>) {
        (self.sink)(Output::Emit(event));
    }

    pub(super) fn set_timer(&mut self, alarm: Alarm, after: Duration) {
        (self.sink)(Output::Timer(Timer(alarm), Some(after)));
    }

    pub(super) fn cancel_timer(&mut self, alarm: Alarm) {
        (self.sink)(Output::Timer(Timer(alarm), None));
    }

    /// A number from which this run can count, and not repeat what an earlier run used.
    pub(super) fn run_id(&self) -> u64 {
        self.now.wall.as_nanos() as u64
    }
}
