//! The namespace, and the operations that read it.

mod change;
mod content;
#[cfg(test)]
mod cost_tests;
mod entry;
mod fast_path;
#[cfg(feature = "fresh")]
mod fresh;
mod resolve;
pub(crate) mod search;
#[cfg(feature = "serde")]
mod snapshot;
mod store;
mod synonyms;

use alloc::collections::BTreeSet;
use core::{fmt, iter};

pub use self::entry::{Children, Descendants, Entry, EntryKind};
#[cfg(feature = "fresh")]
pub use self::fresh::FreshError;
use crate::index::Indexes;
use crate::tree::{Id, Tree};
use crate::{CaseRule, Error, ToName};

/// A tree of contexts that binds names to addresses of type `A`.
///
/// Operations take a name as text in path order or as a [`Name`](crate::Name). A relative name
/// starts at the root. An operation that fails changes nothing.
///
/// Two namespaces are equal if they have the same case rule and the same entries, spelled the
/// same, with the same attributes. Neither their indexes nor the operations that built them matter.
#[derive(Clone)]
pub struct Namespace<A> {
    case: CaseRule,
    tree: Tree<A>,
    indexes: Indexes,
    aliases: BTreeSet<Id>,
}

impl<A> Namespace<A> {
    /// An empty namespace in which letter case matters.
    pub fn new() -> Self {
        Self::with_case_rule(CaseRule::default())
    }

    /// An empty namespace that applies `case` in every operation.
    pub fn with_case_rule(case: CaseRule) -> Self {
        Self { case, tree: Tree::new(), indexes: Indexes::default(), aliases: BTreeSet::new() }
    }

    /// The rule chosen when the namespace was made.
    pub fn case_rule(&self) -> CaseRule {
        self.case
    }

    /// The number of entries, not counting the root.
    pub fn len(&self) -> usize {
        self.tree.len()
    }

    /// Whether the root holds no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The one or more addresses that `name` leads to, through every alias and reference.
    ///
    /// Nothing is allocated if the name is found, and is plain ASCII with no alias on its way.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, or leads to [no address](Error::NoAddress).
    #[inline]
    pub fn resolve(&self, name: impl ToName) -> Result<&[A], Error> {
        let plain = name.unparsed().and_then(|text| self.find_plain(text));
        match plain.map(|id| self.tree.node(id).body.addresses()) {
            Some(addresses @ [_, ..]) => Ok(addresses),
            _ => self.follow_to_addresses(&*name.to_name()?),
        }
    }

    /// The entry that `name` leads to, following every alias.
    ///
    /// # Errors
    ///
    /// If the name does not resolve.
    pub fn lookup(&self, name: impl ToName) -> Result<Entry<'_, A>, Error> {
        self.root().lookup(name)
    }

    /// The entry bound at `name`. If that is an alias, it is returned and not followed.
    ///
    /// # Errors
    ///
    /// If the name does not resolve.
    pub fn entry(&self, name: impl ToName) -> Result<Entry<'_, A>, Error> {
        Ok(Entry::new(self, self.find(&*name.to_name()?)?))
    }

    /// The entries of the context that `name` leads to, in [order](crate#order).
    ///
    /// # Errors
    ///
    /// If the name does not resolve, or leads to [an object](Error::NotAContext).
    pub fn list(&self, name: impl ToName) -> Result<Children<'_, A>, Error> {
        let name = name.to_name()?;
        Ok(Entry::new(self, self.context(&name, name.depth())?).children())
    }

    /// The root context.
    pub fn root(&self) -> Entry<'_, A> {
        Entry::new(self, Id::ROOT)
    }

    /// Every entry but the root, in [order](crate#order).
    pub fn iter(&self) -> Descendants<'_, A> {
        self.root().descendants()
    }

    pub(crate) fn tree(&self) -> &Tree<A> {
        &self.tree
    }

    /// From now on, clones share the entries that neither has changed.
    pub(crate) fn share(&mut self)
    where
        A: Clone,
    {
        self.tree.share();
    }

    pub(crate) fn has_aliases(&self) -> bool {
        !self.aliases.is_empty()
    }

    pub(crate) fn is_indexed(&self, key: &str) -> bool {
        !self.indexes.is_empty() && self.indexes.contains(&self.case.key(key))
    }

    fn iter_with_root(&self) -> impl Iterator<Item = Entry<'_, A>> {
        iter::once(self.root()).chain(self)
    }
}

impl<A> Default for Namespace<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, A> IntoIterator for &'a Namespace<A> {
    type Item = Entry<'a, A>;
    type IntoIter = Descendants<'a, A>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<A: PartialEq> PartialEq for Namespace<A> {
    fn eq(&self, other: &Self) -> bool {
        // In a depth-first walk, the numbers of children fix the shape of the tree.
        self.case == other.case
            && self.len() == other.len()
            && self.iter_with_root().zip(other.iter_with_root()).all(|(ours, theirs)| {
                ours.label() == theirs.label()
                    && ours.children().len() == theirs.children().len()
                    && ours.node().body.to_binding(|address| address)
                        == theirs.node().body.to_binding(|address| address)
                    && ours.attributes().eq(theirs.attributes())
            })
    }
}

impl<A: Eq> Eq for Namespace<A> {}

impl<A: fmt::Debug> fmt::Debug for Namespace<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Namespace({:?}) ", self.case)?;
        f.debug_list().entries(self.iter_with_root()).finish()
    }
}
