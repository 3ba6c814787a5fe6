//! Which parts of an entry an update has set. A commit cannot tell that, if a part keeps its value.

use alloc::collections::BTreeSet;

use compact_str::CompactString;

#[derive(Default)]
pub(crate) struct Written {
    /// The update has made the entry.
    pub(crate) is_new: bool,
    pub(crate) binding: bool,
    pub(crate) lease: bool,
    /// Folded keys. Of a new entry, only those that were removed are here.
    pub(crate) attributes: BTreeSet<CompactString>,
}

impl Written {
    pub(super) fn note_attribute(&mut self, folded_key: CompactString, is_removal: bool) {
        if is_removal || !self.is_new {
            self.attributes.insert(folded_key);
        }
    }
}
