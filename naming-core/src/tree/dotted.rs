//! The children whose labels have dots, such as `api.v2`, found by how they end. To DNS that is the way
//! in which they are nested.

use core::hash::BuildHasher;

use compact_str::CompactString;

use super::children::{Place, SortedChildren};
use super::{Id, Tree};

impl<A, S: BuildHasher + Default> Tree<A, S> {
    /// The children of `parent` whose keys have a dot, and end with `suffix`.
    pub(crate) fn dotted_children(
        &self,
        parent: Id,
        suffix: CompactString,
    ) -> impl Iterator<Item = Id> {
        let from = self.dotted_place(parent, &suffix).map(|(all, place)| all.iter_from(place));
        from.unwrap_or_default().take_while(move |&id| self.node(id).key().ends_with(&*suffix))
    }

    pub(super) fn add_if_dotted(&mut self, id: Id) {
        let parent = self.node(id).parent();
        if self.node(id).key().contains('.') {
            self.context_mut(parent).dotted.get_or_insert_default();
            self.change_dotted(id, |all, place| all.insert(place, id));
        }
    }

    pub(super) fn remove_if_dotted(&mut self, id: Id) {
        if self.node(id).key().contains('.') {
            self.change_dotted(id, SortedChildren::remove);
        }
    }

    fn change_dotted(&mut self, id: Id, change: impl FnOnce(&mut SortedChildren, Place)) {
        let parent = self.node(id).parent();
        let place = self.dotted_place(parent, self.node(id).key()).map(|(_, place)| place);
        if let Some((all, place)) = self.context_mut(parent).dotted.as_mut().zip(place) {
            change(all, place);
        }
    }

    fn dotted_place(&self, parent: Id, key: &str) -> Option<(&SortedChildren, Place)> {
        let all = self.node(parent).context()?.dotted.as_deref()?;
        Some((all, all.search(|other| self.node(other).key().bytes().rev().lt(key.bytes().rev()))))
    }
}
