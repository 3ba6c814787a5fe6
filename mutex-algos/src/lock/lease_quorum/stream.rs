//! One end of a session's two streams of operations, which arrive once and in order over any link.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

/// The most operations that are on their way in one direction.
const WINDOW: u64 = 1024;

/// A segment is full at this weight. An operation takes at most about 5 KiB for each unit of its own.
const SEGMENT_WEIGHT: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Stream<Out, In> {
    /// Operations are numbered from 0, and the first of these has the number `acknowledged`.
    unacknowledged: VecDeque<Out>,
    acknowledged: u64,
    sent: u64,
    window: u64,
    received: u64,
    /// Those that have overtaken an earlier one.
    early: BTreeMap<u64, In>,
    /// How many have arrived since the last acknowledgement.
    unanswered: u64,
}

/// The part of a message that belongs to the streams.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Segment<T> {
    /// How many operations the sender has received.
    pub(super) received: u64,
    /// The number of the first of `ops`.
    pub(super) first: u64,
    pub(super) ops: Vec<T>,
}

impl<Out: Clone, In> Stream<Out, In> {
    pub(super) fn new() -> Self {
        let (unacknowledged, acknowledged, sent, received, early, unanswered) = Default::default();
        Self { unacknowledged, acknowledged, sent, window: WINDOW, received, early, unanswered }
    }

    /// Lets all that has been pushed go out at once.
    pub(super) fn lift_window(&mut self) {
        self.window = self.window.max(self.unacknowledged.len() as u64);
    }

    pub(super) fn push(&mut self, op: Out) {
        self.unacknowledged.push_back(op);
    }

    /// How many operations have been pushed.
    pub(super) fn end(&self) -> u64 {
        self.acknowledged + self.unacknowledged.len() as u64
    }

    pub(super) fn received(&self) -> u64 {
        self.received
    }

    pub(super) fn is_delivered(&self) -> bool {
        self.unacknowledged.is_empty()
    }

    /// Sends again all that is not acknowledged.
    pub(super) fn rewind(&mut self) {
        self.sent = self.acknowledged;
    }

    /// Whether there are operations to send, or an acknowledgement.
    pub(super) fn is_due(&self) -> bool {
        self.sent < self.end().min(self.acknowledged + self.window) || self.needs_acknowledgement()
    }

    /// Whether the other end will soon be waiting for one.
    pub(super) fn needs_acknowledgement(&self) -> bool {
        self.unanswered >= WINDOW / 4
    }

    /// Whether operations wait for the other end to acknowledge earlier ones.
    pub(super) fn is_backlogged(&self) -> bool {
        self.unacknowledged.len() as u64 > self.window
    }

    pub(super) fn next_segment(&mut self, weight: impl Fn(&Out) -> usize) -> Segment<Out> {
        let (first, skipped) = (self.sent, (self.sent - self.acknowledged) as usize);
        let (unsent, mut total) = (self.unacknowledged.range(skipped..), 0);
        let fits = |op: &&Out| {
            let has_room = total < SEGMENT_WEIGHT;
            total += weight(op);
            has_room
        };
        let count = unsent.clone().take(self.window as usize - skipped).take_while(fits).count();
        let ops: Vec<_> = unsent.take(count).cloned().collect();
        (self.sent, self.unanswered) = (first + ops.len() as u64, 0);
        Segment { received: self.received, first, ops }
    }

    /// Returns the operations that are next in order.
    pub(super) fn receive(&mut self, Segment { received, first, mut ops }: Segment<In>) -> Vec<In> {
        self.acknowledge(received.clamp(self.acknowledged, self.end()));
        if first > self.received {
            self.early.extend((first..self.received + WINDOW).zip(ops));
            return Vec::new();
        }
        ops.drain(..(self.received - first).min(ops.len() as u64) as usize);
        let next = |ops: &Vec<In>| self.received + ops.len() as u64;
        while let Some(entry) = self.early.first_entry().filter(|it| *it.key() <= next(&ops)) {
            let (number, op) = entry.remove_entry();
            ops.extend((number == next(&ops)).then_some(op));
        }
        self.received += ops.len() as u64;
        self.unanswered += ops.len() as u64;
        ops
    }

    fn acknowledge(&mut self, count: u64) {
        self.unacknowledged.drain(..(count - self.acknowledged) as usize);
        (self.acknowledged, self.sent) = (count, self.sent.max(count));
        if self.unacknowledged.is_empty() {
            self.unacknowledged.shrink_to(WINDOW as usize / 4);
        }
    }
}

impl<T> Segment<T> {
    pub(super) fn empty() -> Self {
        Self { received: 0, first: 0, ops: Vec::new() }
    }
}
