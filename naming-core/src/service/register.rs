//! The writes to one name in a symmetric zone that no other write has replaced.
//!
//! It is a multi-value register for each field. A write replaces the writes to its field that its
//! server has, and making or removing the entry replaces those to every field. Concurrent writes
//! stay side by side, as *siblings*. What the name shows follows from them, in [`view`].

mod view;

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::time::Duration;

use lamport_clock::Timestamp;
use protocol_core::NodeId;

pub(super) use self::view::Setting;
use super::Field;
use crate::{Attribute, Binding, CaseRule, Name, Record};

pub(super) type Stamp = Timestamp<NodeId>;
pub(super) type VersionVector = lamport_clock::VersionVector<NodeId>;

pub(super) struct Register<A> {
    pub(super) writes: Vec<Write<A>>,
}

/// What one update did to one field. Its serde form is stored, and must not change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Write<A> {
    pub(super) stamp: Stamp,
    pub(super) content: Content<A>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Content<A> {
    Binding {
        /// The name's last label, if it is spelled otherwise than its key.
        label: Option<Box<str>>,
        /// `None` for a removal.
        binding: Option<Binding<A>>,
        expires: Option<Duration>,
    },
    /// A new end for the lease of the binding with the stamp `of`.
    Renewal { of: Stamp, expires: Duration },
    /// One with no value is a removal.
    Attribute(Attribute),
    /// Writes were dropped. This has no effect, but makes the peers fetch the register.
    Trim,
}

impl<A> Register<A> {
    pub(super) const EMPTY: Self = Self { writes: Vec::new() };

    /// Takes in a peer's writes. Each side's version vector says which writes it has seen, so one that
    /// it has seen and does not have was replaced there.
    pub(super) fn merge(
        &mut self,
        writes: Vec<Write<A>>,
        [ours, theirs]: [&VersionVector; 2],
        case: CaseRule,
    ) {
        // A register that is gone had ended, by this server's clock. The peer's says otherwise.
        if self.writes.is_empty() {
            return self.writes = writes;
        }
        let id = |write: &Write<A>| (write.stamp, write.field(case));
        let kept: BTreeSet<_> =
            writes.iter().filter(|it| ours.contains(&it.stamp)).map(id).collect();
        self.writes.retain(|write| !theirs.contains(&write.stamp) || kept.contains(&id(write)));
        self.writes.extend(writes.into_iter().filter(|write| !ours.contains(&write.stamp)));
    }

    /// The latest stamp of each server that has a write here.
    pub(super) fn latest_stamps(&self) -> VersionVector {
        let mut latest = VersionVector::new();
        // The servers of a zone fit in a vector.
        self.writes.iter().for_each(|write| _ = latest.insert(&write.stamp));
        latest
    }

    /// Drops the removals of attributes that compete with no value, and the marks of trimming.
    pub(super) fn drop_tombstones(&mut self, case: CaseRule) {
        let has_value = |write: &&Write<A>| {
            matches!(write.content, Content::Attribute(_)) && !write.is_tombstone()
        };
        let set: BTreeSet<_> =
            self.writes.iter().filter(has_value).map(|it| it.field(case)).collect();
        self.writes.retain(|write| match write.content {
            Content::Attribute(_) => set.contains(&write.field(case)),
            Content::Trim => false,
            _ => true,
        });
    }
}

impl<A> Write<A> {
    /// The writes that make `record` from nothing.
    pub(super) fn all_of(stamp: Stamp, key: &Name, record: Record<A>) -> Vec<Self> {
        let binding = Self::binding(stamp, key, &record.name, Some(record.binding), record.expires);
        let attributes =
            record.attributes.into_iter().map(|it| Self { stamp, content: Content::Attribute(it) });
        [binding].into_iter().chain(attributes).collect()
    }

    pub(super) fn binding(
        stamp: Stamp,
        key: &Name,
        name: &Name,
        binding: Option<Binding<A>>,
        expires: Option<Duration>,
    ) -> Self {
        let label = name.label().filter(|_| name.label() != key.label()).map(Box::from);
        Self { stamp, content: Content::Binding { label, binding, expires } }
    }

    pub(super) fn field(&self, case: CaseRule) -> Option<Field> {
        match &self.content {
            Content::Binding { .. } => Some(Field::Binding),
            Content::Renewal { .. } => Some(Field::Lease),
            Content::Attribute(it) => Some(Field::Attribute(it.folded_key(case).into())),
            Content::Trim => None,
        }
    }

    /// Whether it is only kept until every server has seen it.
    pub(super) fn is_tombstone(&self) -> bool {
        match &self.content {
            Content::Binding { binding, .. } => binding.is_none(),
            Content::Renewal { .. } => false,
            Content::Attribute(attribute) => attribute.values().len() == 0,
            Content::Trim => true,
        }
    }

    pub(super) fn weight(&self) -> usize {
        64 + match &self.content {
            Content::Binding { label, binding, .. } => {
                label.as_deref().map_or(0, str::len) + binding.as_ref().map_or(0, Binding::weight)
            }
            Content::Attribute(attribute) => attribute.weight(),
            Content::Renewal { .. } | Content::Trim => 0,
        }
    }
}
