//! The pulls between two servers of a zone, and shipments that need several messages.
//!
//! The sender keeps such a shipment as it was when it was first asked for, so that its parts fit
//! together. The receiver pulls one part at a time.

use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use crate::service::shipment::{Item, Part, Position, Pull, Shipment};
use crate::weight::page_len;

pub(super) struct Link<A> {
    /// A pull is unanswered, so a nudge can wait for that answer.
    is_pulling: bool,
    was_nudged: bool,
    received: Option<(u64, usize)>,
    incoming: Vec<Item<A>>,
    outgoing: Vec<Part<A>>,
    last_id: u64,
    run: u64,
}

impl<A: Clone> Link<A> {
    pub(super) fn new() -> Self {
        let (incoming, outgoing) = Default::default();
        Self {
            is_pulling: false,
            was_nudged: false,
            received: None,
            incoming,
            outgoing,
            last_id: 0,
            run: 0,
        }
    }

    pub(super) fn start(&mut self, run_id: u64) {
        (self.last_id, self.run) = (run_id, run_id);
    }

    /// Gives up the shipments of an earlier term.
    pub(super) fn reset(&mut self) {
        *self = Self { last_id: self.last_id, run: self.run, ..Self::new() };
    }

    /// Returns whether to pull now.
    pub(super) fn on_nudge(&mut self) -> bool {
        self.was_nudged = true;
        !self.is_pulling
    }

    pub(super) fn pull(&mut self, position: Position, now: Duration) -> Pull {
        (self.is_pulling, self.was_nudged) = (true, self.was_nudged && !self.incoming.is_empty());
        Pull { position, received: self.received, run: self.run, asked_at: now }
    }

    pub(super) fn on_pull(
        &mut self,
        pull: &Pull,
        ship: impl FnOnce(&Position) -> Option<Shipment<A>>,
    ) -> Option<Part<A>> {
        let wanted = match (pull.received, self.outgoing.first()) {
            (Some((id, count)), Some(first)) if id == first.id => count,
            _ => 0,
        };
        if let Some(part) = self.outgoing.get(wanted).filter(|part| part.run == pull.run) {
            return Some(part.clone());
        }
        self.outgoing = self.split(ship(&pull.position)?, pull);
        if self.outgoing.len() == 1 { self.outgoing.pop() } else { self.outgoing.first().cloned() }
    }

    /// Returns the shipment that `part` completes, and whether to pull again.
    pub(super) fn on_part(&mut self, part: Part<A>) -> (Option<Shipment<A>>, bool) {
        let Part { id, index, is_last, run, mut shipment, .. } = part;
        if run != self.run {
            return (None, false);
        }
        if index == 0 && is_last {
            self.is_pulling = false;
            return (Some(shipment), self.was_nudged);
        }
        if index == 0 && self.received.is_none_or(|(current, _)| current != id) {
            self.received = Some((id, 0));
            self.incoming.clear();
        }
        if self.received != Some((id, index)) {
            return (None, false);
        }
        self.received = Some((id, index + 1));
        self.incoming.append(&mut shipment.items);
        (is_last.then(|| Shipment { items: mem::take(&mut self.incoming), ..shipment }), true)
    }

    fn split(
        &mut self,
        Shipment { from, to, items }: Shipment<A>,
        &Pull { run, asked_at, .. }: &Pull,
    ) -> Vec<Part<A>> {
        self.last_id = self.last_id.wrapping_add(1);
        let (mut rest, mut parts) = (items.into_iter(), Vec::new());
        while rest.len() > 0 || parts.is_empty() {
            let count = page_len(rest.as_slice().iter().map(Item::weight));
            let shipment = Shipment {
                from: from.clone(),
                to: to.clone(),
                items: rest.by_ref().take(count).collect(),
            };
            parts.push(Part {
                id: self.last_id,
                index: parts.len(),
                is_last: rest.len() == 0,
                run,
                asked_at,
                shipment,
            });
        }
        parts
    }
}
