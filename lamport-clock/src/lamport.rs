//! The clock of Lamport's "Time, Clocks, and the Ordering of Events in a Distributed System" (1978).
//!
//! - IR1: a node's counter rises between any two of its events.
//! - IR2: on receiving a message, the counter rises above the message's stamp as well.

use crate::{Clock, Counter, Error, Timestamp};

/// How far above its own counter a plain or shared clock accepts a stamp, by default.
///
/// A new node can still join a group that has counted a million events a second for eight years,
/// and one bad stamp uses up at most 1/65,536 of the counter's range.
pub const DEFAULT_MAX_JUMP: u64 = 1 << 48;

/// A Lamport clock with one owner.
///
/// A clone issues the same stamps as the original, so only one of the two may stay in use.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LamportClock<N> {
    node: N,
    counter: u64,
    max_jump: u64,
}

impl<N> LamportClock<N> {
    /// A clock whose first tick has counter 1.
    pub const fn new(node: N) -> Self {
        Self::resume(node, 0)
    }

    /// A clock whose stamps are all above `counter`.
    pub const fn resume(node: N, counter: u64) -> Self {
        Self { node, counter, max_jump: DEFAULT_MAX_JUMP }
    }

    /// Refuses a remote stamp more than `max_jump` above this clock's counter, in place of
    /// [`DEFAULT_MAX_JUMP`]. With `u64::MAX` there is no bound.
    #[must_use]
    pub const fn with_max_jump(mut self, max_jump: u64) -> Self {
        self.max_jump = max_jump;
        self
    }

    /// The node id in this clock's stamps.
    pub const fn node(&self) -> &N {
        &self.node
    }

    /// The counter of the latest stamp: the value to [resume](Self::resume) from.
    pub const fn counter(&self) -> u64 {
        self.counter
    }
}

impl<N: Clone> Clock for LamportClock<N> {
    type Node = N;

    fn tick(&mut self) -> Result<Timestamp<N>, Error> {
        self.counter = after_event(self.counter)?;
        Ok(Timestamp::new(self.counter, self.node.clone()))
    }

    fn observe(&mut self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
        self.counter = after_receipt(self.counter, remote.counter(), self.max_jump)?;
        Ok(Timestamp::new(self.counter, self.node.clone()))
    }
}

impl<N> Counter for LamportClock<N> {
    fn counter(&self) -> u64 {
        self.counter
    }

    fn advance_to(&mut self, counter: u64) {
        self.counter = self.counter.max(counter);
    }
}

/// IR1: the counter after a local event.
#[inline]
pub(crate) fn after_event(counter: u64) -> Result<u64, Error> {
    counter.checked_add(1).ok_or(Error::Overflow)
}

/// IR2: the counter after a receipt. The bound keeps one bad stamp from exhausting the counter.
#[inline]
pub(crate) fn after_receipt(counter: u64, remote: u64, max_jump: u64) -> Result<u64, Error> {
    let jump = remote.saturating_sub(counter);
    if jump > max_jump {
        return Err(Error::JumpTooLarge { jump, max_jump });
    }
    after_event(counter.max(remote))
}
