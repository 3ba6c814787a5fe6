//! Dotted version vectors, after Preguiça, Baquero, Almeida and others, for a value with replicas.
//!
//! Each write has a *dot*: a counter and the replica that took it. The *context* is the set of all
//! writes that a replica knows of.
//!
//! 1. A write replaces the values whose dots its writer had seen. The rest stay, as *siblings*.
//! 2. A merge keeps a value if both sides have it, or if the other side does not know of it.
//!
//! So a vector grows with the replicas, and not with the clients.

use alloc::vec::Vec;

use crate::lamport::after_receipt;
use crate::{Causality, DEFAULT_MAX_JUMP, Error, MAX_VECTOR_LEN, Timestamp, VersionVector};

/// One replica's copy of a value, which keeps concurrent writes side by side.
///
/// A client reads the [values](Self::values) with their [context](Self::context), and gives that
/// context back with its write.
///
/// ```
/// use lamport_clock::DottedVersionVector;
///
/// let mut cart = DottedVersionVector::new();
/// let empty = cart.context().clone();
/// cart.write("east", &empty, "milk")?;
/// cart.write("east", &empty, "eggs")?; // by a client that has not seen the milk
/// assert!(cart.values().eq(&["milk", "eggs"]));
///
/// let seen = cart.context().clone();
/// let mut copy = cart.clone();
/// copy.write("west", &seen, "milk, eggs")?;
/// cart.merge(&copy)?;
/// assert!(cart.values().eq(&["milk, eggs"]));
/// # Ok::<(), lamport_clock::Error>(())
/// ```
///
/// To serde it is a pair: the context, and a list of `(counter, node, value)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DottedVersionVector<N, V> {
    pub(super) context: VersionVector<N>,
    /// In the order of the dots, which are all in the context.
    pub(super) siblings: Vec<(Timestamp<N>, V)>,
}

impl<N, V> DottedVersionVector<N, V> {
    /// A copy that knows of no write.
    pub const fn new() -> Self {
        Self { context: VersionVector::new(), siblings: Vec::new() }
    }

    /// Every write that this copy knows of.
    pub const fn context(&self) -> &VersionVector<N> {
        &self.context
    }

    /// The values that no write has replaced, in the same order at every replica.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &V> {
        self.siblings.iter().map(|(_, value)| value)
    }

    /// The same values, each with its dot.
    pub fn siblings(&self) -> &[(Timestamp<N>, V)] {
        &self.siblings
    }
}

impl<N: Ord + Clone, V> DottedVersionVector<N, V> {
    /// Rule 1: writes `value` at `replica`, which must be the one that holds this copy, for a client
    /// that has `seen` these writes. Returns the dot.
    ///
    /// # Errors
    ///
    /// As for [`VectorClock::observe`](crate::VectorClock::observe), or [`Error::TooManySiblings`].
    /// Nothing has changed then.
    pub fn write(
        &mut self,
        replica: N,
        seen: &VersionVector<N>,
        value: V,
    ) -> Result<Timestamp<N>, Error> {
        let (ours, theirs) = (self.context.get(&replica), seen.get(&replica));
        let dot = Timestamp::new(after_receipt(ours, theirs, DEFAULT_MAX_JUMP)?, replica);
        let is_unseen = |(dot, _): &(Timestamp<N>, V)| !seen.contains(dot);
        if self.siblings.len() == MAX_VECTOR_LEN && self.siblings.iter().all(is_unseen) {
            return Err(Error::TooManySiblings);
        }
        self.context.merge_with_event(seen, &dot)?;
        self.siblings.retain(is_unseen);
        let index = self.siblings.partition_point(|(other, _)| *other < dot);
        self.siblings.insert(index, (dot.clone(), value));
        Ok(dot)
    }

    /// Rule 2: takes in another replica's copy.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyNodes`] or [`Error::TooManySiblings`]. Nothing has changed then.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error>
    where
        V: Clone,
    {
        let stays = |(dot, _): &(Timestamp<N>, V)| {
            !other.context.contains(dot)
                || other.siblings.binary_search_by(|it| it.0.cmp(dot)).is_ok()
        };
        let new: Vec<_> =
            other.siblings.iter().filter(|it| !self.context.contains(&it.0)).collect();
        if self.siblings.iter().filter(|it| stays(it)).count() + new.len() > MAX_VECTOR_LEN {
            return Err(Error::TooManySiblings);
        }
        self.context.merge(&other.context)?;
        self.siblings.retain(stays);
        self.siblings.extend(new.into_iter().cloned());
        self.siblings.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(())
    }

    /// How the writes that this copy knows of are related to those of `other`.
    pub fn compare(&self, other: &Self) -> Causality {
        self.context.compare(&other.context)
    }
}

impl<N, V> Default for DottedVersionVector<N, V> {
    fn default() -> Self {
        Self::new()
    }
}
