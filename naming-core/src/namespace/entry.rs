//! Views of what a namespace holds.

use alloc::vec;
use alloc::vec::Vec;
use core::fmt;
use core::iter::FusedIterator;

use crate::tree::{Body, Id, Ids, Node};
use crate::{Attribute, Binding, Error, Name, Namespace, ToName, unicode};

/// A view of one entry in a [`Namespace`].
pub struct Entry<'a, A> {
    namespace: &'a Namespace<A>,
    id: Id,
}

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum EntryKind {
    /// See [`Binding::Object`].
    Object,
    /// See [`Binding::Context`].
    Context,
    /// See [`Binding::Alias`].
    Alias,
    /// See [`Binding::Reference`].
    Reference,
    /// See [`Binding::Delegation`].
    Delegation,
}

impl<'a, A> Entry<'a, A> {
    pub(crate) fn new(namespace: &'a Namespace<A>, id: Id) -> Self {
        Self { namespace, id }
    }

    /// The entry's label, as it was spelled when bound. The root's is empty.
    pub fn label(&self) -> &'a str {
        self.node().label()
    }

    /// The entry's full name: absolute, spelled as bound, and through no alias.
    pub fn name(&self) -> Name {
        let tree = self.namespace.tree();
        let mut labels: Vec<_> =
            tree.path_to_root(self.id).map(|id| tree.node(id).label().into()).collect();
        labels.reverse();
        Name::of_entry(labels)
    }

    /// What the entry is.
    pub fn kind(&self) -> EntryKind {
        match self.node().body {
            Body::Object(_) | Body::Objects(_) => EntryKind::Object,
            Body::Context(_) => EntryKind::Context,
            Body::Alias(_) => EntryKind::Alias,
            Body::Reference(_) => EntryKind::Reference,
            Body::Delegation(_) => EntryKind::Delegation,
        }
    }

    /// A copy of what the entry is bound to.
    pub fn binding(&self) -> Binding<A>
    where
        A: Clone,
    {
        self.node().body.to_binding(A::clone)
    }

    /// The entry's own addresses, in the order in which they were added.
    pub fn addresses(&self) -> &'a [A] {
        self.node().body.addresses()
    }

    /// The name that the entry holds, if it is an alias or a reference.
    pub fn target(&self) -> Option<&'a Name> {
        match &self.node().body {
            Body::Alias(target) | Body::Reference(target) => Some(target),
            _ => None,
        }
    }

    /// The attribute with this key, if there is one.
    pub fn attribute(&self, key: &str) -> Option<&'a Attribute> {
        self.node().attributes().get(self.namespace.case_rule(), key)
    }

    /// The attributes, in the order of their keys.
    pub fn attributes(&self) -> impl ExactSizeIterator<Item = &'a Attribute> + use<'a, A> {
        self.node().attributes().iter()
    }

    /// The context that holds the entry. The root has none.
    pub fn parent(&self) -> Option<Self> {
        (self.id != Id::ROOT).then(|| Self::new(self.namespace, self.node().parent()))
    }

    /// The entry directly in this one that has `label`, which is taken as it is: it has no
    /// separators or escapes. No alias is followed.
    pub fn child(&self, label: &str) -> Option<Self> {
        let id = self.namespace.child(self.id, &unicode::compose(label))?;
        Some(Self::new(self.namespace, id))
    }

    /// The entries directly in this one, in [order](crate#order). Only a context has any.
    pub fn children(&self) -> Children<'a, A> {
        Children { namespace: self.namespace, ids: self.node().children() }
    }

    /// Like [`children`](Self::children), without those that come before `label` in that order.
    pub fn children_from(&self, label: &str) -> Children<'a, A> {
        let (namespace, label) = (self.namespace, unicode::compose(label));
        let key = namespace.case_rule().key(&label);
        Children { namespace, ids: namespace.tree().children_from(self.id, &key) }
    }

    /// The entries directly in this one whose labels have a dot, and end with `suffix`. They are found
    /// without a scan, and come in no useful order.
    pub fn dotted_children(&self, suffix: &str) -> impl Iterator<Item = Self> + use<'a, A> {
        let (namespace, suffix) = (self.namespace, unicode::compose(suffix));
        let suffix = compact_str::CompactString::from(namespace.case_rule().key(&suffix));
        namespace.tree().dotted_children(self.id, suffix).map(|id| Self::new(namespace, id))
    }

    /// Every entry below this one, in [order](crate#order). Aliases are listed, not followed.
    pub fn descendants(&self) -> Descendants<'a, A> {
        Descendants { levels: vec![self.children()] }
    }

    /// Like [`Namespace::lookup`], but a relative name starts from this entry.
    ///
    /// # Errors
    ///
    /// If the name does not resolve.
    pub fn lookup(&self, name: impl ToName) -> Result<Self, Error> {
        let id = self.namespace.follow(self.id, &*name.to_name()?)?;
        Ok(Self::new(self.namespace, id))
    }

    pub(crate) fn id(&self) -> Id {
        self.id
    }

    pub(crate) fn node(&self) -> &'a Node<A> {
        self.namespace.tree().node(self.id)
    }
}

impl<A> Clone for Entry<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Entry<'_, A> {}

impl<A: fmt::Debug> fmt::Debug for Entry<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name())?;
        write!(f, " = {:?}", self.node().body.to_binding(|address| address))?;
        self.attributes().try_for_each(|attribute| write!(f, " {attribute:?}"))
    }
}

/// The entries of one context, in [order](crate#order). Counting them takes constant time.
pub struct Children<'a, A> {
    namespace: &'a Namespace<A>,
    ids: Ids<'a>,
}

impl<'a, A> Iterator for Children<'a, A> {
    type Item = Entry<'a, A>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Entry::new(self.namespace, self.ids.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ids.size_hint()
    }

    fn count(self) -> usize {
        self.len()
    }
}

impl<A> ExactSizeIterator for Children<'_, A> {}

impl<A> FusedIterator for Children<'_, A> {}

impl<A> Clone for Children<'_, A> {
    fn clone(&self) -> Self {
        Self { namespace: self.namespace, ids: self.ids.clone() }
    }
}

impl<A: fmt::Debug> fmt::Debug for Children<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// Every entry below a context, in [order](crate#order).
pub struct Descendants<'a, A> {
    levels: Vec<Children<'a, A>>,
}

impl<'a, A> Descendants<'a, A> {
    /// Goes on from the middle of a walk: `levels` holds what is left of each open context.
    pub(crate) fn resume(namespace: &'a Namespace<A>, levels: Vec<Ids<'a>>) -> Self {
        Self { levels: levels.into_iter().map(|ids| Children { namespace, ids }).collect() }
    }
}

impl<'a, A> Iterator for Descendants<'a, A> {
    type Item = Entry<'a, A>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(entry) = self.levels.last_mut()?.next() {
                if entry.node().is_context() {
                    self.levels.push(entry.children());
                }
                return Some(entry);
            }
            self.levels.pop();
        }
    }
}

impl<A> FusedIterator for Descendants<'_, A> {}

impl<A> Clone for Descendants<'_, A> {
    fn clone(&self) -> Self {
        Self { levels: self.levels.clone() }
    }
}

impl<A: fmt::Debug> fmt::Debug for Descendants<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}
