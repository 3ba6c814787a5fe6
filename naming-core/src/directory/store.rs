//! Reading and writing entries as records, while keeping the tables of versions, leases,
//! protections and delegations in step.

use core::time::Duration;

use super::Directory;
use crate::attributes::Attributes;
use crate::tree::{Body, Extent, Id};
use crate::{Binding, Entry, Error, Name, Protection, Record, Revision};

impl<A: Clone + PartialEq> Directory<A> {
    pub(crate) fn record(&self, id: Id) -> Record<A> {
        let entry = Entry::new(&self.names, id);
        Record {
            name: entry.name(),
            binding: entry.binding(),
            attributes: entry.attributes().cloned().collect(),
            protection: self.protections.get(&id).cloned(),
            expires: self.leases.get(&id).copied(),
            version: self.version(id),
        }
    }

    pub(super) fn version(&self, id: Id) -> Revision {
        self.versions[id.0 as usize]
    }

    /// The nearest protection at or above an entry.
    pub(super) fn protection_over(&self, id: Id) -> Option<&Protection> {
        if self.protections.is_empty() {
            return None;
        }
        self.names
            .tree()
            .path_to_root(id)
            .chain([Id::ROOT])
            .find_map(|id| self.protections.get(&id))
    }

    /// Creates or replaces an entry, after every check. Its name leads through no alias.
    pub(super) fn store(&mut self, record: Record<A>) -> Result<Id, Error> {
        let (name, case) = (&record.name, self.names.case_rule());
        if !name.is_within(&self.top, case) {
            return Err(Error::Outside { at: name.clone() });
        }
        let attributes = record.check(case)?;
        let existing = self.names.find_without_aliases(name);
        let must_be_context =
            |id| id == self.top_id || self.names.tree().node(id).children().len() > 0;
        if existing.is_some_and(must_be_context) && !matches!(record.binding, Binding::Context(_)) {
            return Err(Error::IsAContext { at: name.clone() });
        }
        if let (Some(above), Some(label)) = (name.parent(), name.label()) {
            let Some(parent) = self.names.find_without_aliases(&above) else {
                return Err(Error::NotFound { at: above });
            };
            if !self.names.tree().node(parent).is_context() {
                return Err(Error::NotAContext { at: above });
            }
            self.names.check_room(usize::from(existing.is_none()))?;
            self.names.check_extent(parent, Extent::of_label(label), name)?;
        }
        Ok(self.write(record, attributes))
    }

    /// Restores a record that this directory held earlier.
    pub(super) fn store_again(&mut self, record: Record<A>) {
        let attributes = record.check(self.names.case_rule()).expect("it was stored before");
        self.write(record, attributes);
    }

    /// Removes an entry that holds no others. `key` is that of its full name.
    pub(super) fn erase(&mut self, id: Id, key: &Name) {
        self.set_lease(id, None);
        self.set_protection(id, None);
        self.delegations.remove(key);
        self.names.remove_node(id);
    }

    pub(super) fn set_version(&mut self, id: Id, version: Revision) {
        match id.0 as usize {
            index if index < self.versions.len() => self.versions[index] = version,
            _ => self.versions.push(version),
        }
    }

    pub(super) fn set_lease(&mut self, id: Id, expires: Option<Duration>) {
        if let Some(old) = self.leases.remove(&id) {
            self.deadlines.remove(&(old, id));
        }
        if let Some(new) = expires {
            self.leases.insert(id, new);
            self.deadlines.insert((new, id));
        }
    }

    pub(super) fn set_protection(&mut self, id: Id, protection: Option<Protection>) {
        match protection {
            Some(protection) => self.protections.insert(id, protection),
            None => self.protections.remove(&id),
        };
    }

    /// The binding must be checked, and an entry that holds others must stay a context.
    pub(super) fn set_binding(&mut self, id: Id, name: &Name, binding: Binding<A>) {
        let body = Body::new(binding, name).expect("the binding is checked");
        if let Body::Delegation(_) = self.names.set_body(id, body) {
            self.delegations.remove(&name.key(self.names.case_rule()));
        }
        self.note_delegation(id, name);
    }

    fn note_delegation(&mut self, id: Id, name: &Name) {
        if let Body::Delegation(_) = self.names.tree().node(id).body {
            self.delegations.insert(name.key(self.names.case_rule()), id);
        }
    }

    fn write(&mut self, record: Record<A>, attributes: Attributes) -> Id {
        let Record { name, binding, protection, expires, version, .. } = record;
        let label = name.label().unwrap_or_default();
        let id = if let Some(id) = self.names.find_without_aliases(&name) {
            if self.names.tree().node(id).label() != label {
                self.names.relocate(id, self.names.tree().node(id).parent(), label);
            }
            self.set_binding(id, &name, binding);
            id
        } else {
            let parent = self.names.find_without_aliases(&name.prefix(name.depth() - 1));
            let body = Body::new(binding, &name).expect("the record is checked");
            let id = self.names.insert_node(parent.expect("the parent is checked"), label, body);
            self.note_delegation(id, &name);
            id
        };
        self.names.set_attributes(id, attributes);
        self.set_protection(id, protection);
        self.set_lease(id, expires);
        self.set_version(id, version);
        id
    }
}
