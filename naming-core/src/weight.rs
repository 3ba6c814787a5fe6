//! The weight of a value: an estimate of the most bytes that it takes in a binary format. Weights
//! limit the size of pages, messages and histories.

use crate::update::Action;
use crate::{Attribute, Binding, Change, Commit, Name, Protection, Record};

/// The assumed size of an address, whose type is not known here.
pub(crate) const ADDRESS_WEIGHT: usize = 256;

/// A page of a long answer holds up to this weight, or a single larger item.
pub(crate) const PAGE_WEIGHT: usize = 512 << 10;

/// Escapes make a name at most this much longer.
const ESCAPE_FACTOR: usize = 6;

/// How many items fit on a page, given their weights in order.
pub(crate) fn page_len(weights: impl Iterator<Item = usize>) -> usize {
    let totals = weights.scan(0, |total, weight| {
        *total += weight;
        Some(*total)
    });
    totals.enumerate().take_while(|&(index, total)| index == 0 || total <= PAGE_WEIGHT).count()
}

impl Name {
    /// Includes the fields of fixed size that go with a name.
    pub(crate) fn weight(&self) -> usize {
        64 + ESCAPE_FACTOR * self.bytes()
    }
}

impl Attribute {
    pub(crate) fn weight(&self) -> usize {
        let lengths = self.values().len() + self.bytes() / 64 + 4;
        self.bytes() + lengths
    }
}

impl Protection {
    pub(crate) fn weight(&self) -> usize {
        self.names().map(str::len).sum()
    }
}

impl<A> Binding<A> {
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Alias(target) | Self::Reference(target) => target.weight(),
            Self::Delegation(servers) => servers.iter().map(|it| 16 + it.address.len()).sum(),
            _ => ADDRESS_WEIGHT * self.addresses().len(),
        }
    }
}

impl<A> Action<A> {
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Rename(to) => to.weight(),
            Self::AddAddress(_) | Self::RemoveAddress(_) => ADDRESS_WEIGHT,
            Self::Protect(protection) => protection.as_deref().map_or(0, Protection::weight),
            _ => self
                .binding()
                .map(Binding::weight)
                .or(self.attribute().map(Attribute::weight))
                .unwrap_or(0),
        }
    }
}

impl<A> Record<A> {
    pub(crate) fn weight(&self) -> usize {
        let attributes: usize = self.attributes.iter().map(Attribute::weight).sum();
        let protection = self.protection.as_ref().map_or(0, Protection::weight);
        self.name.weight() + self.binding.weight() + attributes + protection
    }
}

impl<A> Change<A> {
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Put(record) => record.weight(),
            _ => self.name().weight(),
        }
    }
}

impl<A> Commit<A> {
    pub(crate) fn weight(&self) -> usize {
        self.changes.iter().map(Change::weight).sum()
    }
}
