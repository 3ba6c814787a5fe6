//! Comparing a context with what an import would make of it.

use std::iter::Peekable;
use std::time::Duration;

use name_model::CASE;
use name_model::publication::SERIAL_KEY;
use name_model::reserved::{HOLDER, is_reserved};
use naming_core::{Attribute, Binding, Directory, Name, ToName};

use super::export::{Pages, directory_above};
use super::import::PART_BYTES;
use super::{Client, absolute};
use crate::{Address, DEFAULT_SERVER, Error, Record, Update};

/// What becomes of the names and attributes that an import does not have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leftovers {
    /// They stay, as with [`Client::import`].
    Keep,
    /// They are removed, so the context has just what the import has. Revocations stay, and so
    /// does each publication whose context stays.
    Prune,
}

/// How an entry differs from what an import would make of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Difference {
    /// The import adds it.
    Added,
    /// The import changes its binding, attributes, protection or lease.
    Changed,
    /// The import removes it.
    Removed,
}

/// Goes through the entries that there are, beside those that there should be.
struct Comparison<I: Iterator, F> {
    wanted: Peekable<I>,
    /// Removals come first, so that they make room.
    removals: Update,
    last_removed: Option<Name>,
    writes: Update,
    report: F,
}

impl Client {
    /// Compares `context` as it is now with what `update` would make of it, and passes each name that
    /// differs to `report`, in order. Nothing is changed. Returns the update that makes these changes
    /// and no others, for [`import`](Self::import).
    ///
    /// That update is not tied to this moment. A name that is bound afterwards stays unless its context
    /// is removed, and so does a later change to an entry that the update leaves alone.
    ///
    /// # Errors
    ///
    /// As for [`export`](Self::export), or the error with which the update would fail. The right to
    /// make it, and the size of the zone, are not checked.
    pub async fn plan_import(
        &self,
        context: impl ToName,
        update: Update,
        leftovers: Leftovers,
        report: impl FnMut(Difference, &Name),
    ) -> Result<Update, Error> {
        let (server, context, update) = self.route_import(absolute(context)?, update).await?;
        self.await_peers(&server).await?;
        if self.entry(&context).await.is_ok_and(|it| matches!(it.binding, Binding::Alias(_))) {
            return Err(naming_core::Error::NotAContext { at: context }.into());
        }
        let existing = match leftovers {
            Leftovers::Keep => Some(Pages::new(self, &server, &context).into_directory().await?.0),
            Leftovers::Prune => None,
        };
        let mut wanted = existing.clone().map_or_else(|| directory_above(&context), Ok)?;
        for part in update.into_parts(PART_BYTES) {
            wanted.apply(Duration::ZERO, &part)?;
        }
        if wanted.names().entry(&context).is_err() {
            wanted.apply(Duration::ZERO, &Update::new().ensure_context(&context)?)?;
        }
        let mut comparison = Comparison::new(records_within(&wanted, &context), report);
        if let Some(existing) = &existing {
            records_within(existing, &context).try_for_each(|it| comparison.add(&it))?;
        } else {
            let mut pages = Pages::new(self, &server, &context);
            while let Some(page) = pages.next_if_bound().await? {
                page.iter().try_for_each(|it| comparison.add(it))?;
            }
        }
        let [removals, writes] = comparison.finish(&context)?;
        drop((wanted, existing));
        Ok(removals.followed_by(writes))
    }
}

impl<I: Iterator<Item = Record>, F: FnMut(Difference, &Name)> Comparison<I, F> {
    fn new(wanted: I, report: F) -> Self {
        Self {
            wanted: wanted.peekable(),
            removals: Update::new(),
            last_removed: None,
            writes: Update::new(),
            report,
        }
    }

    /// Takes the next entry that there is.
    fn add(&mut self, old: &Record) -> Result<(), Error> {
        let key = old.name.sort_key(CASE);
        while let Some(new) = self.wanted.next_if(|it| it.name.sort_key(CASE) < key) {
            self.write(Difference::Added, &new, None)?;
        }
        match self.wanted.next_if(|it| it.name.sort_key(CASE) == key) {
            Some(new) if is_same(old, &new) => Ok(()),
            Some(new) if can_edit(old, &new) => self.write(Difference::Changed, &new, Some(old)),
            Some(new) => {
                self.remove(old).and_then(|()| self.write(Difference::Changed, &new, None))
            }
            None if old.name.labels().any(is_reserved) && !self.is_removed(old) => Ok(()),
            None => {
                (self.report)(Difference::Removed, &old.name);
                self.remove(old)
            }
        }
    }

    /// The removals and the writes.
    fn finish(mut self, context: &Name) -> Result<[Update; 2], Error> {
        let is_new = self.wanted.peek().is_some_and(|it| context.is_within(&it.name, CASE));
        if let Some(parent) = context.parent().filter(|_| is_new) {
            self.removals = self.removals.create_context_all(parent)?;
        }
        while let Some(new) = self.wanted.next() {
            self.write(Difference::Added, &new, None)?;
        }
        Ok([self.removals, self.writes])
    }

    fn is_removed(&self, old: &Record) -> bool {
        self.last_removed.as_ref().is_some_and(|top| old.name.is_within(top, CASE))
    }

    fn remove(&mut self, old: &Record) -> Result<(), Error> {
        if !self.is_removed(old) {
            let mut update = std::mem::take(&mut self.removals);
            // Its lease may end before the import, which must not fail then.
            if old.expires.is_some() {
                update = update.rebind_to(&old.name, old.binding.clone())?;
            }
            (self.removals, self.last_removed) =
                (update.unbind_recursive(&old.name)?, Some(old.name.clone()));
        }
        Ok(())
    }

    fn write(
        &mut self,
        difference: Difference,
        new: &Record,
        old: Option<&Record>,
    ) -> Result<(), Error> {
        let (name, mut update) = (&new.name, std::mem::take(&mut self.writes));
        update = match &new.binding {
            // An operation on a delegation enters it, so an object stands in until the end.
            Binding::Delegation(_) => update.rebind(name, DEFAULT_SERVER.into())?,
            Binding::Context(_) => update.overwrite(name, new.binding.clone())?,
            binding => update.rebind_to(name, binding.clone())?,
        };
        for attribute in old.into_iter().flat_map(compared_attributes) {
            update = update.remove_attribute(name, attribute.key())?;
        }
        for attribute in &new.attributes {
            update = update.set_attribute_values(name, attribute.key(), attribute.values())?;
        }
        if old.and_then(|it| it.protection.as_ref()) != new.protection.as_ref() {
            update = update.protect(name, new.protection.clone())?;
        }
        if let Some(end) = new.expires {
            update = update.lease_until(name, end)?;
        }
        if let Binding::Delegation(_) = new.binding {
            update = update.rebind_to(name, new.binding.clone())?;
        }
        self.writes = update;
        (self.report)(difference, name);
        Ok(())
    }
}

fn records_within<'a>(
    directory: &'a Directory<Address>,
    top: &'a Name,
) -> impl Iterator<Item = Record> {
    directory.records().filter(|it| it.name.is_within(top, CASE))
}

/// The letter case of a name makes no difference.
fn is_same(old: &Record, new: &Record) -> bool {
    (&old.binding, &old.protection, old.expires) == (&new.binding, &new.protection, new.expires)
        && compared_attributes(old).eq(compared_attributes(new))
}

/// All but the mark of a registration and the serial of a publication, which no file decides.
fn compared_attributes(record: &Record) -> impl Iterator<Item = &Attribute> {
    let is_serial = |key| key == SERIAL_KEY && record.name.labels().any(is_reserved);
    record.attributes.iter().filter(move |it| it.key() != HOLDER && !is_serial(it.key()))
}

/// A context cannot be rebound, and an operation on a delegation would enter it.
fn can_edit(old: &Record, new: &Record) -> bool {
    matches!(old.binding, Binding::Context(_)) == matches!(new.binding, Binding::Context(_))
}
