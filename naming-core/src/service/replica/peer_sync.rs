//! The pulls between two servers of a zone, and batches that need several messages.
//!
//! The sender keeps such a batch as it was when it was first asked for, so that its parts fit
//! together. The receiver pulls one part at a time.

use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use crate::service::sync_batch::{Item, Part, Position, Pull, SyncBatch, Term};
use crate::weight::page_len;

pub(super) struct PeerSync<A> {
    /// A pull is unanswered, so a notification can wait for that answer.
    is_pulling: bool,
    was_notified: bool,
    received: Option<(u64, usize)>,
    incoming: Vec<Item<A>>,
    outgoing: Vec<Part<A>>,
    last_id: u64,
    run: u64,
}

impl<A: Clone> PeerSync<A> {
    pub(super) fn new() -> Self {
        let (incoming, outgoing) = Default::default();
        Self {
            is_pulling: false,
            was_notified: false,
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

    /// Abandons the batches of an earlier term.
    pub(super) fn reset(&mut self) {
        *self = Self { last_id: self.last_id, run: self.run, ..Self::new() };
    }

    /// Returns whether to pull now.
    pub(super) fn on_notify(&mut self) -> bool {
        self.was_notified = true;
        !self.is_pulling
    }

    pub(super) fn pull(
        &mut self,
        position: Position,
        written_in: Option<Term>,
        now: Duration,
    ) -> Pull {
        (self.is_pulling, self.was_notified) =
            (true, self.was_notified && !self.incoming.is_empty());
        Pull { position, written_in, received: self.received, run: self.run, asked_at: now }
    }

    pub(super) fn on_pull(
        &mut self,
        pull: &Pull,
        batch_since: impl FnOnce(&Position) -> Option<SyncBatch<A>>,
    ) -> Option<Part<A>> {
        let wanted = match (pull.received, self.outgoing.first()) {
            (Some((id, count)), Some(first)) if id == first.id => count,
            _ => 0,
        };
        if let Some(part) = self.outgoing.get(wanted).filter(|part| part.run == pull.run) {
            return Some(part.clone());
        }
        self.outgoing = self.split(batch_since(&pull.position)?, pull);
        if self.outgoing.len() == 1 { self.outgoing.pop() } else { self.outgoing.first().cloned() }
    }

    /// Returns the batch that `part` completes, and whether to pull again.
    pub(super) fn on_part(&mut self, part: Part<A>) -> (Option<SyncBatch<A>>, bool) {
        let Part { id, index, is_last, run, mut batch, .. } = part;
        if run != self.run {
            return (None, false);
        }
        if index == 0 && is_last {
            self.is_pulling = false;
            return (Some(batch), self.was_notified);
        }
        if index == 0 && self.received.is_none_or(|(current, _)| current != id) {
            self.received = Some((id, 0));
            self.incoming.clear();
        }
        if self.received != Some((id, index)) {
            return (None, false);
        }
        self.received = Some((id, index + 1));
        self.incoming.append(&mut batch.items);
        (is_last.then(|| SyncBatch { items: mem::take(&mut self.incoming), ..batch }), true)
    }

    fn split(
        &mut self,
        SyncBatch { from, to, items }: SyncBatch<A>,
        &Pull { run, asked_at, .. }: &Pull,
    ) -> Vec<Part<A>> {
        self.last_id = self.last_id.wrapping_add(1);
        let (mut rest, mut parts) = (items.into_iter(), Vec::new());
        while rest.len() > 0 || parts.is_empty() {
            let count = page_len(rest.as_slice().iter().map(Item::weight));
            let batch = SyncBatch {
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
                batch,
            });
        }
        parts
    }
}
