//! The entries that a list or a search has found, and the revision at which it did.

use std::ops::{Deref, DerefMut};

use naming_core::Revision;

use crate::Record;

/// The answer to [`Client::list`](crate::Client::list) or [`Client::search`](crate::Client::search).
/// It can be used as the vector of its entries.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// The entries, in order.
    pub entries: Vec<Record>,
    /// The revision of the zone of the base. The entries show every commit up to it, so a watch from
    /// there misses nothing. An answer of several pages may show later commits too.
    pub revision: Revision,
}

impl Deref for Listing {
    type Target = Vec<Record>;

    fn deref(&self) -> &Vec<Record> {
        &self.entries
    }
}

impl DerefMut for Listing {
    fn deref_mut(&mut self) -> &mut Vec<Record> {
        &mut self.entries
    }
}

impl IntoIterator for Listing {
    type Item = Record;
    type IntoIter = std::vec::IntoIter<Record>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<'a> IntoIterator for &'a Listing {
    type Item = &'a Record;
    type IntoIter = std::slice::Iter<'a, Record>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.iter()
    }
}
