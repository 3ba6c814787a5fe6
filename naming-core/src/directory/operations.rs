//! What each operation of an update does, and the rights that it needs.

use alloc::vec::Vec;
use core::time::Duration;

use super::Directory;
use super::transaction::Transaction;
use super::view::access::{Follow, Located};
use crate::limits::MAX_CONTEXT_MOVES;
use crate::record::check_protection;
use crate::tree::Id;
use crate::update::Action;
use crate::{
    Attribute, Authority, Binding, Entry, EntryKind, Error, Name, Record, Revision, Rights, Update,
};

const LARGE_WEIGHT: usize = 8 << 10;

impl<A: Clone + PartialEq> Transaction<'_, A> {
    pub(super) fn apply(
        &mut self,
        caller: &dyn Authority,
        now: Duration,
        update: &Update<A>,
    ) -> Result<(), Error> {
        self.expire(now);
        self.perform(caller, now, update)?;
        self.check_size()
    }

    pub(super) fn perform(
        &mut self,
        caller: &dyn Authority,
        now: Duration,
        update: &Update<A>,
    ) -> Result<(), Error> {
        let mut session = Session { transaction: self, caller };
        update.iter().try_for_each(|(name, action)| session.perform(now, &name, action))
    }
}

struct Session<'a, 't, A> {
    transaction: &'a mut Transaction<'t, A>,
    caller: &'a dyn Authority,
}

impl<A: Clone + PartialEq> Session<'_, '_, A> {
    fn perform(&mut self, now: Duration, name: &Name, action: &Action<A>) -> Result<(), Error> {
        match action {
            Action::Expect(version) => self.expect(name, *version),
            Action::ExpectAttribute(attribute) => self.expect_attribute(name, attribute),
            Action::Bind(binding) => self.bind(name, binding),
            Action::Rebind(binding) => self.rebind(name, binding),
            Action::Overwrite(binding) => self.overwrite(name, binding),
            Action::CreateContextAll => self.create_context_all(name),
            Action::EnsureContext => self.ensure_context(name),
            Action::Unbind => self.unbind(name, false),
            Action::UnbindRecursive => self.unbind(name, true),
            Action::Rename(to) => self.rename(name, to),
            Action::AddAddress(address) => {
                let (id, name) = self.existing(name, Rights::BIND)?;
                self.edit_binding(id, &name).names.add_address(&name, address.clone()).map(drop)
            }
            Action::RemoveAddress(address) => {
                let (id, name) = self.existing(name, Rights::BIND)?;
                self.edit_binding(id, &name).names.remove_address(&name, address).map(drop)
            }
            Action::SetAttribute(attribute) | Action::CreateAttribute(attribute) => {
                let (id, name) = self.existing(name, Rights::BIND)?;
                if matches!(action, Action::CreateAttribute(_))
                    && self.transaction.entry(id).attribute(attribute.key()).is_some()
                {
                    return Err(Error::AttributeTaken { at: name, key: attribute.key().into() });
                }
                self.edit_attribute(id, &name, attribute)
                    .names
                    .put_attribute(&name, Attribute::clone(attribute))
                    .map(drop)
            }
            Action::AddAttributeValues(attribute) => {
                let (id, name) = self.existing(name, Rights::BIND)?;
                let names = &mut self.edit_attribute(id, &name, attribute).names;
                attribute.values().try_for_each(|it| {
                    names.add_attribute_value(&name, attribute.key(), it).map(drop)
                })
            }
            Action::Lease(length) => self.lease(name, now.saturating_add(*length)),
            Action::LeaseUntil(end) => self.lease(name, *end),
            Action::Protect(protection) => {
                let (id, name) = self.existing(name, Rights::ADMINISTER)?;
                check_protection(protection.as_deref(), &name)?;
                self.transaction.edit(id, &name).set_protection(id, protection.as_deref().cloned());
                Ok(())
            }
        }
    }

    fn expect(&mut self, name: &Name, version: Option<Revision>) -> Result<(), Error> {
        let (id, name) = self.subject_of_condition(name, Rights::empty())?;
        let found = id.map(|id| self.transaction.directory.version(id));
        if found == version { Ok(()) } else { Err(Error::Changed { at: name }) }
    }

    fn expect_attribute(&mut self, name: &Name, expected: &Attribute) -> Result<(), Error> {
        let (id, name) = self.subject_of_condition(name, Rights::RESOLVE)?;
        let found = id.and_then(|id| self.transaction.entry(id).attribute(expected.key()));
        let holds = found.is_some_and(|it| it.values().eq(expected.values()));
        if holds { Ok(()) } else { Err(Error::Changed { at: name }) }
    }

    fn subject_of_condition(
        &mut self,
        name: &Name,
        needed: Rights,
    ) -> Result<(Option<Id>, Name), Error> {
        let located = self.locate(name, Follow::Entry)?;
        let id = match located.existing(needed) {
            Ok(id) => Some(id),
            Err(Error::NotFound { .. } | Error::NotAContext { .. }) => None,
            Err(error) => return Err(error),
        };
        let name = located.name;
        self.transaction.depend_on(&name);
        Ok((id, name))
    }

    fn bind(&mut self, name: &Name, binding: &Binding<A>) -> Result<(), Error> {
        let located = self.locate(name, Follow::Parent)?;
        located.check_vacant(rights_to_bind(binding))?;
        self.transaction.put(Record::new(located.name, binding.clone()))
    }

    fn rebind(&mut self, name: &Name, binding: &Binding<A>) -> Result<(), Error> {
        let located = self.locate(name, Follow::Parent)?;
        let Some(id) = located.visible() else { return self.bind(name, binding) };
        let old = self.transaction.entry(id).binding();
        located.existing(rights_to_bind(binding) | rights_to_bind(&old))?;
        let name = located.name;
        if let Binding::Context(_) = old {
            return Err(Error::IsAContext { at: name });
        }
        binding.check(&name)?;
        let directory = self.edit_binding(id, &name);
        directory.set_lease(id, None);
        directory.set_binding(id, &name, binding.clone());
        Ok(())
    }

    fn overwrite(&mut self, name: &Name, binding: &Binding<A>) -> Result<(), Error> {
        let located = self.locate(name, Follow::Entry)?;
        let entry = located.visible().map(|id| self.transaction.entry(id));
        let Some(context) = entry.filter(|entry| entry.kind() == EntryKind::Context) else {
            return self.rebind(name, binding);
        };
        let (id, name) = (located.existing(rights_to_bind(binding))?, located.name);
        let must_stay = context.children().len() > 0 || id == self.transaction.directory.top_id;
        binding.check(&name)?;
        let binding = match binding {
            Binding::Object(addresses) if must_stay => Binding::Context(addresses.clone()),
            Binding::Context(_) => binding.clone(),
            _ if must_stay => return Err(Error::IsAContext { at: name }),
            _ => binding.clone(),
        };
        self.edit_binding(id, &name).set_binding(id, &name, binding);
        Ok(())
    }

    fn lease(&mut self, name: &Name, end: Duration) -> Result<(), Error> {
        let (id, _) = self.existing(name, Rights::BIND)?;
        // A lease removes the entry later, so it needs the rights of a removal.
        self.check_each(id, Rights::BIND)?;
        self.transaction.lease(id, end)
    }

    fn create_context_all(&mut self, name: &Name) -> Result<(), Error> {
        let located = self.locate(name, Follow::Target)?;
        if let Some(id) = located.visible() {
            let is_context = self.transaction.entry(id).kind() == EntryKind::Context;
            return if is_context { Ok(()) } else { Err(Error::NotAContext { at: located.name }) };
        }
        // A hidden entry in the way gets the answer that a missing right would.
        let refusal = match located.not_found_error() {
            error @ Error::NotAContext { .. } => return Err(error),
            _ => located.denied(),
        };
        let (name, (_, existing)) = (located.name, located.site.deepest);
        if existing == name.depth() {
            return Err(refusal);
        }
        for depth in existing + 1..=name.depth() {
            let located = self.locate(&name.prefix(depth), Follow::Parent);
            let vacant = located.and_then(|it| it.check_vacant(Rights::BIND).map(|()| it.name));
            let Ok(prefix) = vacant else { return Err(refusal) };
            self.transaction.put(Record::new(prefix, Binding::Context(Vec::new())))?;
        }
        Ok(())
    }

    fn ensure_context(&mut self, name: &Name) -> Result<(), Error> {
        let located = self.locate(name, Follow::Entry)?;
        match located.visible().map(|id| self.transaction.entry(id).kind()) {
            Some(EntryKind::Context) => Ok(()),
            Some(_) => Err(Error::NotAContext { at: located.name }),
            None => self.bind(name, &Binding::Context(Vec::new())),
        }
    }

    fn unbind(&mut self, name: &Name, recursive: bool) -> Result<(), Error> {
        let (id, name) = self.removable(name)?;
        if !recursive && self.transaction.entry(id).children().len() > 0 {
            return Err(Error::NotEmpty { at: name });
        }
        for id in self.check_each(id, Rights::BIND)?.into_iter().rev() {
            self.transaction.erase(id);
        }
        Ok(())
    }

    fn rename(&mut self, from: &Name, to: &Name) -> Result<(), Error> {
        let (id, from) = self.removable(from)?;
        let located = self.locate(to, Follow::Parent)?;
        let case = self.transaction.directory.names.case_rule();
        if located.visible() != Some(id) {
            located.check_vacant(Rights::BIND)?;
            if located.name.is_within(&from, case) {
                return Err(Error::MoveIntoItself { at: located.name });
            }
        }
        let to =
            located.name.prefix(located.name.depth() - 1).child(to.label().unwrap_or_default())?;
        self.transaction.tally.costly_moves += usize::from(self.is_costly_to_move(id));
        if self.transaction.tally.costly_moves > MAX_CONTEXT_MOVES {
            return Err(Error::TooManyMoves);
        }
        let ids = self.check_each(id, Rights::WRITE)?;
        for entry in ids.iter().map(|&id| self.transaction.entry(id)) {
            if entry.kind() == EntryKind::Delegation {
                return Err(Error::Delegated { at: entry.name() });
            }
            entry.name().with_start(from.depth(), &to).map_err(|error| match error {
                crate::NameError::TooDeep => Error::TooDeep { at: to.clone() },
                _ => Error::TooLong { at: to.clone() },
            })?;
        }
        self.transaction.move_subtree(&ids, &from, &to)
    }

    /// A move copies what it moves, so an update could otherwise copy much more than there is.
    fn is_costly_to_move(&self, id: Id) -> bool {
        let Transaction { directory, revision, .. } = &*self.transaction;
        self.transaction.entry(id).kind() == EntryKind::Context
            || directory.version(id) == *revision && directory.record(id).weight() > LARGE_WEIGHT
    }

    fn edit_binding(&mut self, id: Id, name: &Name) -> &mut Directory<A> {
        self.transaction.note(name, |it| it.binding = true);
        self.transaction.edit(id, name)
    }

    fn edit_attribute(&mut self, id: Id, name: &Name, attribute: &Attribute) -> &mut Directory<A> {
        let (case, is_removal) =
            (self.transaction.directory.names.case_rule(), attribute.values().len() == 0);
        self.transaction.note(name, |it| it.note_attribute(attribute.folded_key(case), is_removal));
        self.transaction.edit(id, name)
    }

    fn locate(&self, name: &Name, follow: Follow) -> Result<Located<'_, A>, Error> {
        self.transaction.directory.view(self.caller).locate(name, follow)
    }

    fn existing(&self, name: &Name, needed: Rights) -> Result<(Id, Name), Error> {
        let located = self.locate(name, Follow::Entry)?;
        Ok((located.existing(needed)?, located.name))
    }

    fn removable(&self, name: &Name) -> Result<(Id, Name), Error> {
        let located = self.locate(name, Follow::Parent)?;
        match located.existing(Rights::BIND)? {
            Id::ROOT => Err(Error::IsRoot),
            id => Ok((id, located.name)),
        }
    }

    /// The entries of a subtree, in order, if the caller may remove each of them.
    fn check_each(&self, top: Id, needed: Rights) -> Result<Vec<Id>, Error> {
        let directory = &*self.transaction.directory;
        let check = |entry: Entry<'_, A>| {
            let is_special = directory.protections.contains_key(&entry.id())
                || entry.kind() == EntryKind::Delegation;
            let needed = if is_special { needed | Rights::ADMINISTER } else { needed };
            directory.view(self.caller).rights_to(entry).contains(needed).then(|| entry.id())
        };
        let ids: Option<_> = directory.subtree(top).map(check).collect();
        ids.ok_or_else(|| Error::Denied { at: self.transaction.entry(top).name() })
    }
}

fn rights_to_bind<A>(binding: &Binding<A>) -> Rights {
    match binding {
        Binding::Delegation(_) => Rights::BIND | Rights::ADMINISTER,
        _ => Rights::BIND,
    }
}
