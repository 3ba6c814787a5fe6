//! One end of a session's two streams of operations, which arrive once and in order over any link.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

/// The most bytes of operations that are on their way in one direction.
const WINDOW: usize = 4 << 20;

/// A segment is full at this many bytes.
const SEGMENT: usize = 16 << 10;

/// An acknowledgement is sent by itself once this many bytes have arrived.
const UNANSWERED: usize = 16 << 10;

/// The least size of an operation.
pub(super) const OP_SIZE: usize = 32;

pub(super) trait Op: Clone {
    /// About how many bytes it takes in a message.
    fn size(&self) -> usize;
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Stream<Out, In> {
    /// Operations are numbered from 0, and the first of these has the number `acknowledged`.
    unacknowledged: VecDeque<Out>,
    acknowledged: u64,
    sent: u64,
    /// The size of all that is unacknowledged, and of the part that has been sent.
    backlog: usize,
    in_flight: usize,
    window: usize,
    received: u64,
    /// Those that have overtaken an earlier one.
    early: BTreeMap<u64, In>,
    /// The size of what has arrived since the last acknowledgement.
    unanswered: usize,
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

impl<Out: Op, In: Op> Stream<Out, In> {
    pub(super) fn new() -> Self {
        let (unacknowledged, acknowledged, sent, backlog, in_flight, received, early, unanswered) =
            Default::default();
        let window = WINDOW;
        Self {
            unacknowledged,
            acknowledged,
            sent,
            backlog,
            in_flight,
            window,
            received,
            early,
            unanswered,
        }
    }

    /// Lets all that is pushed go out at once.
    pub(super) fn lift_window(&mut self) {
        self.window = usize::MAX;
    }

    pub(super) fn push(&mut self, op: Out) {
        self.backlog += op.size();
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
        (self.sent, self.in_flight) = (self.acknowledged, 0);
    }

    /// Whether there are operations to send, or an acknowledgement.
    pub(super) fn is_due(&self) -> bool {
        self.in_flight < self.backlog.min(self.window) || self.needs_acknowledgement()
    }

    pub(super) fn needs_acknowledgement(&self) -> bool {
        self.unanswered >= UNANSWERED
    }

    /// Whether the other end is well behind. If it works, its acknowledgement is on its way.
    pub(super) fn is_backlogged(&self) -> bool {
        self.backlog >= 16 * UNANSWERED
    }

    pub(super) fn next_segment(&mut self) -> Segment<Out> {
        let (first, full) = (self.sent, self.window.min(self.in_flight + SEGMENT));
        let unsent = self.unacknowledged.range((first - self.acknowledged) as usize..);
        let fits = |op: &&Out| {
            let has_room = self.in_flight < full;
            self.in_flight += if has_room { op.size() } else { 0 };
            has_room
        };
        let count = unsent.clone().take_while(fits).count();
        (self.sent, self.unanswered) = (first + count as u64, 0);
        Segment { received: self.received, first, ops: unsent.take(count).cloned().collect() }
    }

    /// Returns the operations that are next in order.
    pub(super) fn receive(&mut self, Segment { received, first, mut ops }: Segment<In>) -> Vec<In> {
        self.acknowledge(received.clamp(self.acknowledged, self.end()));
        if first > self.received {
            self.early.extend((first..self.received + (WINDOW / OP_SIZE) as u64).zip(ops));
            return Vec::new();
        }
        ops.drain(..(self.received - first).min(ops.len() as u64) as usize);
        let next = |ops: &Vec<In>| self.received + ops.len() as u64;
        while let Some(entry) = self.early.first_entry().filter(|it| *it.key() <= next(&ops)) {
            let (number, op) = entry.remove_entry();
            ops.extend((number == next(&ops)).then_some(op));
        }
        self.received += ops.len() as u64;
        self.unanswered += ops.iter().map(Op::size).sum::<usize>();
        ops
    }

    fn acknowledge(&mut self, count: u64) {
        let done = self.unacknowledged.drain(..(count - self.acknowledged) as usize);
        let size: usize = done.map(|op| op.size()).sum();
        (self.backlog, self.in_flight) = (self.backlog - size, self.in_flight.saturating_sub(size));
        (self.acknowledged, self.sent) = (count, self.sent.max(count));
        if self.unacknowledged.is_empty() {
            self.unacknowledged.shrink_to(UNANSWERED / OP_SIZE);
        }
    }
}

impl<T> Segment<T> {
    pub(super) fn empty() -> Self {
        Self { received: 0, first: 0, ops: Vec::new() }
    }
}
