//! The vector clock of Fidge and Mattern.
//!
//! 1. Each event raises the node's own counter.
//! 2. A receipt first takes, for each node, the maximum with the message's vector.
//!
//! Event a then happened before event b if and only if a's vector is below b's.

use crate::lamport::{after_event, after_receipt};
use crate::{DEFAULT_MAX_JUMP, Error, MAX_VECTOR_LEN, Timestamp, VersionVector};

/// A clock whose stamps tell concurrent events from ordered ones. A stamp has a counter for each
/// node that the event knows of.
///
/// ```
/// use lamport_clock::{Causality, VectorClock};
///
/// let (mut zurich, mut lisbon) = (VectorClock::new("zurich"), VectorClock::new("lisbon"));
/// let sent = zurich.tick()?.clone();
/// assert_eq!(sent.compare(lisbon.tick()?), Causality::Concurrent);
/// assert_eq!(sent.compare(lisbon.observe(&sent)?), Causality::Before);
/// # Ok::<(), lamport_clock::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VectorClock<N> {
    node: N,
    vector: VersionVector<N>,
}

impl<N> VectorClock<N> {
    /// A clock that has seen no event.
    pub const fn new(node: N) -> Self {
        Self::resume(node, VersionVector::new())
    }

    /// A clock whose stamps are all above `vector`.
    pub const fn resume(node: N, vector: VersionVector<N>) -> Self {
        Self { node, vector }
    }

    /// The node whose counter this clock raises.
    pub const fn node(&self) -> &N {
        &self.node
    }

    /// The latest stamp: the value to [resume](Self::resume) from.
    pub const fn vector(&self) -> &VersionVector<N> {
        &self.vector
    }
}

impl<N: Ord + Clone> VectorClock<N> {
    /// Stamps a local event, or the sending of a message.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] or [`Error::TooManyNodes`]. Nothing has changed then.
    pub fn tick(&mut self) -> Result<&VersionVector<N>, Error> {
        let counter = after_event(self.vector.get(&self.node))?;
        self.vector.insert(&Timestamp::new(counter, self.node.clone()))?;
        Ok(&self.vector)
    }

    /// Stamps the receipt of a message that carries the stamp `remote`.
    ///
    /// # Errors
    ///
    /// As for [`tick`](Self::tick), or [`Error::JumpTooLarge`] if `remote` would raise this node's
    /// own counter by more than [`DEFAULT_MAX_JUMP`].
    pub fn observe(&mut self, remote: &VersionVector<N>) -> Result<&VersionVector<N>, Error> {
        let (ours, theirs) = (self.vector.get(&self.node), remote.get(&self.node));
        let event =
            Timestamp::new(after_receipt(ours, theirs, DEFAULT_MAX_JUMP)?, self.node.clone());
        self.vector.merge_with_event(remote, &event)?;
        Ok(&self.vector)
    }
}

impl<N: Ord + Clone> VersionVector<N> {
    /// Merges `other` and adds `event`: both, or on an error neither.
    pub(super) fn merge_with_event(
        &mut self,
        other: &Self,
        event: &Timestamp<N>,
    ) -> Result<(), Error> {
        if self.len() + other.len() >= MAX_VECTOR_LEN {
            let mut all = self.union(other)?;
            return all.insert(event).map(|()| *self = all);
        }
        self.merge(other).and_then(|()| self.insert(event))
    }
}
