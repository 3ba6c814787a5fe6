//! The writes that a symmetric zone has taken and does not show.

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use lamport_clock::Timestamp;
use protocol_core::NodeId;

use crate::{Attribute, Binding, Name};

/// How many losing writes a symmetric zone keeps. Beyond that it drops the oldest.
pub const MAX_CONFLICTS: usize = 10_000;

/// A write that has lost to a concurrent one. It is kept until someone writes its field again.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Conflict<A> {
    /// The name that was written.
    pub name: Name,
    /// The part of its entry that was written.
    pub field: Field,
    /// The time of the losing write, and the server that took it.
    pub stamp: Timestamp<NodeId>,
    /// What the losing write gave the field, or `None` if it was a removal.
    pub lost: Option<Value<A>>,
    /// What the field has now, if anything. Of a binding, at most the first 4,096 addresses are here.
    pub kept: Option<Value<A>>,
}

/// A part of an entry that is merged by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Field {
    /// Whether the name is bound, and to what: its addresses, its target or its servers.
    Binding,
    /// The end of its lease.
    Lease,
    /// The attribute with this key, whose case is folded if case is ignored.
    Attribute(String),
}

/// What a [`Field`] can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Value<A> {
    /// What the name is bound to.
    Binding(Binding<A>),
    /// As in [`Record::expires`](crate::Record::expires).
    Lease(Duration),
    /// An attribute with at least one value.
    Attribute(Attribute),
}

/// Some conflicts, in the order of their names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct ConflictPage<A> {
    /// As many as fit in a message.
    pub conflicts: Vec<Conflict<A>>,
    /// Where the next page starts, if there is one.
    pub next: Option<ConflictCursor>,
}

/// A place in the list of a zone's conflicts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ConflictCursor {
    pub(super) key: Name,
    /// How many of that name's conflicts are on earlier pages.
    pub(super) skip: usize,
}

impl<A> Conflict<A> {
    pub(super) fn weight(&self) -> usize {
        let weight = |value: &Value<A>| match value {
            Value::Binding(binding) => binding.weight(),
            Value::Lease(_) => 0,
            Value::Attribute(attribute) => 2 * attribute.key().len() + attribute.weight(),
        };
        self.name.weight() + 256 + self.lost.iter().chain(&self.kept).map(weight).sum::<usize>()
    }
}
