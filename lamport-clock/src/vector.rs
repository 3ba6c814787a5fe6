//! Vectors of counters, which tell whether one event happened before another or concurrently.

mod clock;
mod dotted;
#[cfg(feature = "serde")]
mod serialised;

use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;

pub use self::clock::VectorClock;
pub use self::dotted::DottedVersionVector;
use crate::{Error, Timestamp};

/// The most nodes in a [`VersionVector`], and the most values in a [`DottedVersionVector`].
pub const MAX_VECTOR_LEN: usize = 4096;

/// A set of events: for each node, all of its events up to a counter.
///
/// It is the stamp of a [`VectorClock`], and says which writes a replica has. One vector is below
/// another if it is a subset; if neither is, `<` and `>` are both false.
///
/// To serde it is a list of `(counter, node)`, in the order of the nodes, with no counter of 0.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct VersionVector<N> {
    // Two lists, so that vectors with the same nodes are merged in one pass over plain integers.
    nodes: Vec<N>,
    counters: Vec<u64>,
}

/// How two events, or two sets of events, are related.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Causality {
    /// The first happened before the second.
    Before,
    /// They are the same.
    Equal,
    /// The second happened before the first.
    After,
    /// Neither knew of the other.
    Concurrent,
}

impl<N> VersionVector<N> {
    /// No events.
    pub const fn new() -> Self {
        Self { nodes: Vec::new(), counters: Vec::new() }
    }

    /// Each node that has an event, in order, with its latest counter.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&N, u64)> {
        self.nodes.iter().zip(self.counters.iter().copied())
    }

    /// The number of nodes that have an event.
    pub const fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there is no event.
    pub const fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }
}

impl<N: Ord> VersionVector<N> {
    /// The latest counter of `node`, or 0.
    pub fn get(&self, node: &N) -> u64 {
        self.nodes.binary_search(node).map_or(0, |index| self.counters[index])
    }

    /// Whether the set has this event.
    pub fn contains(&self, event: &Timestamp<N>) -> bool {
        event.counter() <= self.get(event.node())
    }

    /// How this set is related to `other`.
    pub fn compare(&self, other: &Self) -> Causality {
        let has_more = |a: &Self, b: &Self| a.iter().any(|(node, counter)| counter > b.get(node));
        match (has_more(self, other), has_more(other, self)) {
            (false, true) => Causality::Before,
            (false, false) => Causality::Equal,
            (true, false) => Causality::After,
            (true, true) => Causality::Concurrent,
        }
    }
}

impl<N: Ord + Clone> VersionVector<N> {
    /// Adds `event`, and the earlier events of its node.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyNodes`].
    pub fn insert(&mut self, event: &Timestamp<N>) -> Result<(), Error> {
        match self.nodes.binary_search(event.node()) {
            Ok(index) => self.counters[index] = self.counters[index].max(event.counter()),
            Err(_) if event.counter() == 0 => {}
            Err(_) if self.len() == MAX_VECTOR_LEN => return Err(Error::TooManyNodes),
            Err(index) => {
                self.nodes.insert(index, event.node().clone());
                self.counters.insert(index, event.counter());
            }
        }
        Ok(())
    }

    /// Adds the events of `other`: the maximum for each node.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyNodes`]. Nothing has changed then.
    #[inline]
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        if self.nodes == other.nodes {
            let pairs = self.counters.iter_mut().zip(&other.counters);
            pairs.for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
        } else {
            *self = self.union(other)?;
        }
        Ok(())
    }

    /// The events that both sets have: the minimum for each node.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let lower = self.iter().map(|(node, counter)| (node, counter.min(other.get(node))));
        let shared = lower.filter(|&(_, counter)| counter > 0);
        let (nodes, counters) = shared.map(|(node, counter)| (node.clone(), counter)).unzip();
        Self { nodes, counters }
    }

    fn union(&self, other: &Self) -> Result<Self, Error> {
        let capacity = self.len().max(other.len());
        let mut all = (Vec::with_capacity(capacity), Vec::with_capacity(capacity));
        let mut push = |(node, counter): (&N, u64)| all.extend([(node.clone(), counter)]);
        let mut theirs = other.iter().peekable();
        for (node, counter) in self.iter() {
            while let Some(lower) = theirs.next_if(|&(other, _)| other < node) {
                push(lower);
            }
            let same = theirs.next_if(|&(other, _)| other == node);
            push((node, same.map_or(counter, |(_, other)| counter.max(other))));
        }
        theirs.for_each(push);
        let (nodes, counters) = all;
        if nodes.len() > MAX_VECTOR_LEN {
            Err(Error::TooManyNodes)
        } else {
            Ok(Self { nodes, counters })
        }
    }
}

impl<N> Default for VersionVector<N> {
    fn default() -> Self {
        Self::new()
    }
}

impl<N: Ord> PartialOrd for VersionVector<N> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match self.compare(other) {
            Causality::Before => Some(Ordering::Less),
            Causality::Equal => Some(Ordering::Equal),
            Causality::After => Some(Ordering::Greater),
            Causality::Concurrent => None,
        }
    }
}

impl<N: fmt::Debug> fmt::Debug for VersionVector<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
