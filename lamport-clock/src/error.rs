use core::num::ParseIntError;
use core::time::Duration;

use crate::StoreError;

/// Why a clock could not issue a stamp. It stays usable, and its later stamps keep their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The next stamp would not fit in 64 bits.
    #[error("the clock's counter would overflow 64 bits")]
    Overflow,
    /// A remote stamp is too far above the counter of a plain or shared clock.
    #[error("the remote stamp is {jump} ahead of this clock, and the limit is {max_jump}")]
    JumpTooLarge {
        /// How far the stamp is above the counter.
        jump: u64,
        /// The largest jump that the clock accepts.
        max_jump: u64,
    },
    /// A remote stamp is too far ahead of a hybrid clock's wall time.
    #[error("the remote stamp is {ahead:?} ahead of wall time, and the limit is {max_ahead:?}")]
    AheadOfWallTime {
        /// How far the stamp is ahead of wall time.
        ahead: Duration,
        /// How far ahead of wall time the clock accepts a stamp.
        max_ahead: Duration,
    },
    /// The store of a [`Durable`](crate::Durable) clock failed. The next call tries it again.
    #[error("the clock cannot reserve more stamps in its store")]
    Store(#[source] StoreError),
    /// A vector would pass its limit.
    #[error("a vector holds at most 4,096 nodes")]
    TooManyNodes,
    /// A dotted version vector would pass its limit. A write that has seen its values replaces them.
    #[error("a dotted version vector holds at most 4,096 concurrent values")]
    TooManySiblings,
}

/// Why some text or bytes are not a [`Timestamp`](crate::Timestamp).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// The text has no `@`.
    #[error("a timestamp is written COUNTER@NODE, and this has no `@`")]
    MissingSeparator,
    /// The text before the `@` is not a `u64`.
    #[error("the timestamp's counter is not an unsigned 64-bit number")]
    Counter(#[source] ParseIntError),
    /// The bytes end within the counter.
    #[error("the timestamp is shorter than its 8-byte counter")]
    Truncated,
    /// What follows the counter is not a value of the node type.
    #[error("the timestamp's node id is not valid for its type")]
    Node,
}
