use core::fmt;
use core::str::FromStr;

use crate::ParseError;

/// A counter and the node that issued it, ordered by counter and then by node.
///
/// The text form is `COUNTER@NODE`. It does not sort as the stamps do; the
/// [byte form](Self::write_bytes) does.
///
/// ```
/// use lamport_clock::Timestamp;
///
/// let stamp: Timestamp<u16> = "42@7".parse()?;
/// assert_eq!(stamp, Timestamp::new(42, 7));
/// assert!(stamp < Timestamp::new(42, 8) && stamp < Timestamp::new(43, 0));
/// # Ok::<(), lamport_clock::ParseError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Timestamp<N> {
    // The derived order follows the order of these fields.
    counter: u64,
    node: N,
}

impl<N> Timestamp<N> {
    /// The stamp that `node` issues at `counter`.
    pub const fn new(counter: u64, node: N) -> Self {
        Self { counter, node }
    }

    /// The logical time. From a hybrid clock, it is in nanoseconds since the Unix epoch.
    pub const fn counter(&self) -> u64 {
        self.counter
    }

    /// The node that issued the stamp.
    pub const fn node(&self) -> &N {
        &self.node
    }

    /// The counter and the node.
    pub fn into_parts(self) -> (u64, N) {
        (self.counter, self.node)
    }
}

impl<N: fmt::Display> fmt::Display for Timestamp<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.counter, self.node)
    }
}

impl<N: FromStr> FromStr for Timestamp<N> {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        // Split at the first `@`, since the node id may contain others.
        let (counter, node) = text.split_once('@').ok_or(ParseError::MissingSeparator)?;
        let counter = counter.parse().map_err(ParseError::Counter)?;
        let node = node.parse().map_err(|_| ParseError::Node)?;
        Ok(Self::new(counter, node))
    }
}
