//! Storage: a tree that knows nothing of aliases, case rules or errors.
//!
//! Nodes lie in one vector and refer to each other by index, so a subtree moves without touching
//! its descendants, and nothing recurses to clone or drop it. One hash table, keyed by parent and
//! label, finds a child. It is never iterated, so its seed shows in no result: order comes from
//! each context's own sorted list. That list also finds whatever the table has no room for, so
//! labels that collide cost a binary search and never more.

mod body;
mod children;
mod dotted;
mod extent;
mod node;
mod shortcuts;
mod table;

use alloc::vec::Vec;
use core::hash::{BuildHasher, Hasher};
use core::iter;

use foldhash::fast::RandomState;

pub(crate) use body::Body;
use body::Context;
pub(crate) use children::Ids;
use children::{Place, SortedChildren};
pub(crate) use extent::Extent;
pub(crate) use node::Node;
use shortcuts::Shortcuts;
use table::{Probe, Table};

use crate::chunked::ChunkedVec;

/// The index of a node. It is reused once the node is removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub(crate) u32);

impl Id {
    pub(crate) const ROOT: Self = Self(0);
}

#[derive(Clone)]
pub(crate) struct Tree<A, S = RandomState> {
    slots: ChunkedVec<Option<Node<A>>>,
    vacant: Vec<Id>,
    table: Table,
    /// The step into each context that has children, if its label is short and plain.
    shortcuts: Shortcuts,
    seed: S,
}

impl<A, S: BuildHasher + Default> Tree<A, S> {
    pub(crate) fn new() -> Self {
        let mut slots = ChunkedVec::new();
        slots.push(Some(Node::new(Id::ROOT, "", "", Body::context())));
        Self {
            slots,
            vacant: Vec::new(),
            table: Table::for_len(0),
            shortcuts: Shortcuts::default(),
            seed: S::default(),
        }
    }

    /// From now on, clones share the nodes that neither has changed.
    pub(crate) fn share(&mut self)
    where
        A: Clone,
    {
        self.slots.share();
    }

    /// Whether this many more nodes would make the hash table grow.
    pub(crate) fn rehashes_within(&self, more: usize) -> bool {
        !self.table.has_room_for(self.len() + more)
    }

    /// The number of nodes besides the root.
    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.vacant.len() - 1
    }

    /// How many more nodes can have an id.
    pub(crate) fn room(&self) -> usize {
        u32::MAX as usize - self.len()
    }

    pub(crate) fn node(&self, id: Id) -> &Node<A> {
        #[cfg(test)]
        crate::steps::add(1);
        self.slots[id.0 as usize].as_ref().expect("an id in use has a node")
    }

    pub(crate) fn node_mut(&mut self, id: Id) -> &mut Node<A> {
        self.slots[id.0 as usize].as_mut().expect("an id in use has a node")
    }

    #[expect(
        clippy::inline_always,
        reason = "a shorter look-up lets the next one start its cache misses"
    )]
    #[inline(always)]
    pub(crate) fn child(&self, parent: Id, key: &[u8]) -> Option<Id> {
        let is_match =
            |id| self.node(id).parent() == parent && self.node(id).key().as_bytes() == key;
        match self.table.find(self.hash(parent, key), is_match) {
            Probe::Found(id) => Some(id),
            Probe::Absent => None,
            Probe::MayBeLeftOut => self.search_children(parent, key),
        }
    }

    /// Passes the first contexts of a path that starts at the root, and returns the rest of it.
    #[inline]
    pub(crate) fn take_shortcuts<'p>(&self, path: &'p [u8]) -> (Id, &'p [u8]) {
        self.shortcuts.follow(path)
    }

    /// The children of `parent` whose keys are not before `key`.
    pub(crate) fn children_from(&self, parent: Id, key: &str) -> Ids<'_> {
        let found = self.place(parent, key.as_bytes());
        found.map(|(children, place)| children.iter_from(place)).unwrap_or_default()
    }

    /// `id` and its ancestors, innermost first, without the root.
    pub(crate) fn path_to_root(&self, id: Id) -> impl Iterator<Item = Id> {
        iter::successors(Some(id), |&id| Some(self.node(id).parent()))
            .take_while(|&id| id != Id::ROOT)
    }

    /// The size of the node's full name.
    pub(crate) fn extent(&self, id: Id) -> Extent {
        self.path_to_root(id).map(|id| Extent::of_label(self.node(id).label())).sum()
    }

    /// Adds a node. `parent` must be a context without this key, and there must be room.
    pub(crate) fn insert(&mut self, parent: Id, label: &str, key: &str, body: Body<A>) -> Id {
        if !self.table.has_room_for(self.len() + 1) {
            self.grow_table();
        }
        let id = self.vacant.pop().unwrap_or_else(|| self.add_slot());
        self.slots[id.0 as usize] = Some(Node::new(parent, label, key, body));
        self.attach(id);
        id
    }

    /// Moves a node with its subtree. `parent` must be a context outside it, without this key.
    pub(crate) fn relocate(&mut self, id: Id, parent: Id, label: &str, key: &str) {
        self.detach(id);
        self.node_mut(id).set_place(parent, label, key);
        self.attach(id);
    }

    /// Removes a node other than the root, with its subtree, and returns its body. `on_removal`
    /// sees each node that is removed.
    pub(crate) fn remove(&mut self, id: Id, mut on_removal: impl FnMut(Id, &Node<A>)) -> Body<A> {
        self.detach(id);
        let top = self.release(id);
        on_removal(id, &top);
        let mut to_remove: Vec<Id> = top.children().collect();
        while let Some(id) = to_remove.pop() {
            self.table.remove(self.hash_of(id), id);
            self.remove_shortcut(id);
            let node = self.release(id);
            on_removal(id, &node);
            to_remove.extend(node.children());
        }
        top.body
    }

    fn attach(&mut self, id: Id) {
        self.table.insert(self.hash_of(id), id);
        let (parent, place) = self.place_of(id);
        self.context_mut(parent).children.insert(place, id);
        self.add_if_dotted(id);
        self.add_shortcut(id);
        if self.node(parent).children().len() == 1 {
            self.add_shortcut(parent);
        }
        self.update_extents(parent, None, Some(self.node(id).subtree_extent()));
    }

    fn detach(&mut self, id: Id) {
        self.table.remove(self.hash_of(id), id);
        let (parent, place) = self.place_of(id);
        self.remove_shortcut(id);
        if self.node(parent).children().len() == 1 {
            self.remove_shortcut(parent);
        }
        self.context_mut(parent).children.remove(place);
        self.remove_if_dotted(id);
        self.update_extents(parent, Some(self.node(id).subtree_extent()), None);
    }

    fn add_slot(&mut self) -> Id {
        let id = Id(u32::try_from(self.slots.len()).expect("room is checked before inserting"));
        self.slots.push(None);
        id
    }

    fn release(&mut self, id: Id) -> Node<A> {
        self.vacant.push(id);
        self.slots[id.0 as usize].take().expect("an id in use has a node")
    }

    fn add_shortcut(&mut self, id: Id) {
        if let Some(node) = non_empty_context(&self.slots, id) {
            self.shortcuts.insert(node.parent(), node.key(), id);
        }
    }

    fn remove_shortcut(&mut self, id: Id) {
        if let Some(node) = non_empty_context(&self.slots, id) {
            self.shortcuts.remove(node.parent(), node.key());
        }
    }

    fn grow_table(&mut self) {
        self.table = Table::for_len(self.len());
        for index in 1..self.slots.len() {
            if self.slots[index].is_some() {
                let id = Id(index as u32);
                self.table.insert(self.hash_of(id), id);
            }
        }
    }

    #[cold]
    fn search_children(&self, parent: Id, key: &[u8]) -> Option<Id> {
        let (children, place) = self.place(parent, key)?;
        children.get(place).filter(|&id| self.node(id).key().as_bytes() == key)
    }

    /// The sorted children of `parent`, if it is a context, and where in it `key` is or belongs.
    fn place(&self, parent: Id, key: &[u8]) -> Option<(&SortedChildren, Place)> {
        let children = &self.node(parent).context()?.children;
        Some((children, children.search(|other| self.node(other).key().as_bytes() < key)))
    }

    fn place_of(&self, id: Id) -> (Id, Place) {
        let node = self.node(id);
        let found = self.place(node.parent(), node.key().as_bytes());
        (node.parent(), found.expect("a parent is a context").1)
    }

    /// Records that the extent of a child's subtree went from `old` to `new`, as far up as that
    /// changes anything.
    fn update_extents(&mut self, mut id: Id, mut old: Option<Extent>, mut new: Option<Extent>) {
        while id != Id::ROOT && old != new {
            let before = self.node(id).subtree_extent();
            self.context_mut(id).child_extents.replace(old, new);
            let node = self.node(id);
            (id, old, new) = (node.parent(), Some(before), Some(node.subtree_extent()));
        }
    }

    fn context_mut(&mut self, id: Id) -> &mut Context<A> {
        self.node_mut(id).context_mut().expect("a parent is a context")
    }

    fn hash_of(&self, id: Id) -> u64 {
        self.hash(self.node(id).parent(), self.node(id).key().as_bytes())
    }

    #[inline]
    fn hash(&self, parent: Id, key: &[u8]) -> u64 {
        let mut hasher = self.seed.build_hasher();
        hasher.write(key);
        hasher.write_u32(parent.0);
        hasher.finish()
    }
}

/// The node, if a path can lead through it to another.
fn non_empty_context<A>(slots: &ChunkedVec<Option<Node<A>>>, id: Id) -> Option<&Node<A>> {
    slots[id.0 as usize].as_ref().filter(|node| id != Id::ROOT && node.children().len() > 0)
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;
    use core::hash::BuildHasherDefault;

    use super::*;

    #[derive(Default)]
    struct Colliding;

    impl Hasher for Colliding {
        fn write(&mut self, _: &[u8]) {}

        fn finish(&self) -> u64 {
            7
        }
    }

    #[test]
    fn labels_that_all_collide_are_found_by_binary_search() {
        let mut tree = Tree::<u32, BuildHasherDefault<Colliding>>::new();
        let labels = || (0..20_000).map(|number: u32| (number, number.to_string()));
        for (number, label) in labels() {
            tree.insert(Id::ROOT, &label, &label, Body::Object(number));
        }
        for (_, label) in labels().step_by(2) {
            tree.remove(tree.child(Id::ROOT, label.as_bytes()).unwrap(), |_, _| ());
        }
        for (number, label) in labels() {
            let (found, cost) = crate::steps::count(|| tree.child(Id::ROOT, label.as_bytes()));
            assert!(cost < 64, "{cost} steps");
            let address = found.map(|id| tree.node(id).body.addresses()[0]);
            assert_eq!(address, (number % 2 == 1).then_some(number));
        }
    }

    #[test]
    fn removed_nodes_give_their_slots_to_new_ones() {
        let mut tree = Tree::<_>::new();
        for _ in 0..100 {
            let context = tree.insert(Id::ROOT, "a", "a", Body::context());
            tree.insert(context, "b", "b", Body::Object(1));
            tree.remove(context, |_, _| ());
        }
        assert_eq!((tree.len(), tree.slots.len()), (0, 3));
    }

    #[test]
    #[cfg(target_pointer_width = "64")]
    fn a_name_with_a_socket_address_fits_in_72_bytes() {
        assert_eq!(size_of::<Option<Node<core::net::SocketAddr>>>(), 72);
    }
}
