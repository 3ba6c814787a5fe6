//! Reading a directory with one caller's rights.

pub(crate) mod access;

use alloc::vec::Vec;
use core::fmt;

use self::access::{Follow, Walk};
use super::Directory;
use crate::namespace::search::Span;
use crate::tree::Id;
use crate::weight::page_len;
use crate::{
    Authority, Cursor, Entry, Error, Name, Page, Place, Protection, Record, Rights, Scope, Search,
    ToName,
};

/// More entries than this never fit on a page.
const MAX_PAGE_SIZE: usize = 8192;

/// A [`Directory`] as one caller may see it.
///
/// No answer or error depends on an entry at which the caller has no [right](Rights). But the
/// numbers of revisions count changes that it cannot see.
pub struct View<'a, A> {
    pub(super) directory: &'a Directory<A>,
    pub(super) caller: &'a dyn Authority,
}

impl<'a, A: Clone + PartialEq> View<'a, A> {
    pub(super) fn new(directory: &'a Directory<A>, caller: &'a dyn Authority) -> Self {
        Self { directory, caller }
    }

    /// The entry with addresses that `name` leads to, through every alias and reference.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, leads to [no address](Error::NoAddress), or a right is missing.
    pub fn resolve(self, name: impl ToName) -> Result<Record<A>, Error> {
        self.resolve_at(self.walk(&*name.to_name()?, Follow::Addresses)?)
    }

    /// The entry that `name` leads to, following every alias.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, or a right is missing.
    pub fn lookup(self, name: impl ToName) -> Result<Record<A>, Error> {
        self.read_at(self.walk(&*name.to_name()?, Follow::Target)?)
    }

    /// The entry bound at `name`, even if it is an alias.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, or a right is missing.
    pub fn entry(self, name: impl ToName) -> Result<Record<A>, Error> {
        self.read_at(self.walk(&*name.to_name()?, Follow::Entry)?)
    }

    /// As [`Namespace::synonyms`](crate::Namespace::synonyms), for the aliases that the caller may
    /// list.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, or a right is missing.
    pub fn synonyms(self, name: impl ToName) -> Result<Vec<Name>, Error> {
        let id = self.locate(&*name.to_name()?, Follow::Target)?.existing(Rights::RESOLVE)?;
        let follow = |alias: Entry<'_, A>| {
            let target = self.locate(&alias.name(), Follow::Target).ok()?;
            // The target may be a hidden context: the name through the alias still leads to this
            // entry.
            let (id, depth) = target.site.deepest;
            (self.rights_to(alias).contains(Rights::READ) && depth == target.name.depth())
                .then_some(id)
        };
        Ok(self.directory.names.synonyms_by(id, follow))
    }

    /// As [`Namespace::search`](crate::Namespace::search), for the entries that the caller may list.
    /// A page also ends before it would outgrow a message.
    ///
    /// A search of a subtree stops at each delegation, with a cursor that only the delegated
    /// directory can resume, and the delegated directory's last page has a cursor that resumes in
    /// this one.
    ///
    /// # Errors
    ///
    /// If the base does not resolve, a right to it is missing, or the filter is nested too deep.
    pub fn search(self, base: impl ToName, search: &Search) -> Result<Page<Record<A>>, Error> {
        let Directory { names, top, .. } = self.directory;
        let case = names.case_rule();
        let matcher = search.filter.matcher(case)?;
        let needed = if search.scope == Scope::Base { Rights::RESOLVE } else { Rights::READ };
        let base = base.to_name()?;
        let (name, follow) = search.route(&base);
        let located = self.locate(&name, follow)?;
        let base = match &search.cursor {
            Some(cursor) => cursor.base.clone(),
            None => located.existing(needed).map(|_| located.name)?,
        };
        let came_from_above = search.scope == Scope::Subtree
            && base.depth() < top.depth()
            && top.is_within(&base, case);
        let here = if came_from_above { top } else { &base };
        let Some(id) = names.find_without_aliases(here).filter(|_| here.is_within(top, case))
        else {
            return Ok(Page { entries: Vec::new(), next: None });
        };

        let start = search.cursor.as_ref().map(|it| (it.name.key(case), it.past));
        let goes_below = search.scope == Scope::Subtree && !search.stays_in_zone;
        let end = goes_below.then(|| self.next_delegation(here, start.as_ref())).flatten();
        let span = Span { top: id, scope: search.scope, start, end };
        let size = search.page_size.clamp(1, MAX_PAGE_SIZE);
        let hits =
            names.hits(&span, &matcher, size + 1, |entry| self.rights_to(entry).contains(needed));

        let mut entries = Vec::new();
        let count = page_len(hits.iter().take(size).map(|hit| {
            entries.push(self.directory.record(hit.id()));
            entries[entries.len() - 1].weight()
        }));
        entries.truncate(count);
        let next = match hits.get(count).map(Entry::id).or(end) {
            Some(id) => Some(Cursor { base, name: self.entry_at(id).name(), past: false }),
            None => came_from_above.then(|| Cursor { base, name: top.clone(), past: true }),
        };
        Ok(Page { entries, next })
    }

    /// The delegations that the caller may list, in [order](crate#order).
    pub fn delegations(self) -> impl Iterator<Item = Record<A>> {
        let all = self.directory.delegations.values();
        all.filter(move |&&id| self.rights_to(self.entry_at(id)).contains(Rights::READ))
            .map(move |&id| self.directory.record(id))
    }

    pub(crate) fn resolve_at(self, walk: Walk) -> Result<Record<A>, Error> {
        match self.read_at(walk)? {
            record if record.addresses().is_empty() => Err(Error::NoAddress { at: record.name }),
            record => Ok(record),
        }
    }

    pub(crate) fn read_at(self, walk: Walk) -> Result<Record<A>, Error> {
        Ok(self.directory.record(self.finish_walk(walk)?.existing(Rights::RESOLVE)?))
    }

    pub(crate) fn entry_at(self, id: Id) -> Entry<'a, A> {
        Entry::new(&self.directory.names, id)
    }

    pub(crate) fn rights(self, name: &Name, protection: Option<&Protection>) -> Rights {
        let case = self.directory.names.case_rule();
        self.caller.rights(Place { name, protection, case }) & Rights::all()
    }

    pub(super) fn rights_to(self, entry: Entry<'_, A>) -> Rights {
        self.rights(&entry.name(), self.directory.protection_over(entry.id()))
    }

    /// The first delegation within `top` that the caller may list, and that a cursor has not passed.
    pub(super) fn next_delegation(self, top: &Name, start: Option<&(Name, bool)>) -> Option<Id> {
        let top = top.key(self.directory.names.case_rule());
        let from = start.map_or(&top, |(name, _)| name.max(&top));
        let later = self.directory.delegations.range(from..);
        later
            .take_while(|(key, _)| key.is_within(&top, crate::CaseRule::Sensitive))
            .filter(|(key, _)| start.is_none_or(|(name, past)| !(*past && name == *key)))
            .map(|(_, &id)| id)
            .find(|&id| self.rights_to(self.entry_at(id)).contains(Rights::READ))
    }
}

impl Search {
    /// The name whose directory has the next page, and what to follow at the end of that name.
    pub(crate) fn route(&self, base: &Name) -> (Name, Follow) {
        match (&self.cursor, self.scope) {
            (None, _) => (base.clone(), Follow::Target),
            (Some(Cursor { base, .. }), _) if self.stays_in_zone => (base.clone(), Follow::Literal),
            (Some(Cursor { name, past: false, .. }), Scope::Subtree) => {
                (name.clone(), Follow::Literal)
            }
            (Some(Cursor { name, .. }), Scope::Subtree) => {
                (name.parent().unwrap_or(Name::root()), Follow::Literal)
            }
            (Some(Cursor { base, .. }), _) => (base.clone(), Follow::Literal),
        }
    }
}

impl<A> Clone for View<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for View<'_, A> {}

impl<A> fmt::Debug for View<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("top", &self.directory.top).finish_non_exhaustive()
    }
}
