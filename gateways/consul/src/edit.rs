//! Builds the update for a write.
//!
//! A write is planned on the directory as it is now, and applied a little later with the server's own
//! rights. So the update states what the plan relied on, and fails if that has changed.

use std::collections::HashSet;
use std::mem;

use name_model::{Entry, Update};
use naming_core::{EntryKind, Name};

use crate::{Error, Plan, Replication, View};

pub(crate) struct Edit<'a> {
    pub(crate) view: View<'a>,
    update: Update,
    entered: HashSet<Name>,
}

impl<'a> Edit<'a> {
    pub(crate) fn new(view: View<'a>) -> Self {
        Self { view, update: Update::new(), entered: HashSet::new() }
    }

    pub(crate) fn then(
        &mut self,
        step: impl FnOnce(Update) -> Result<Update, naming_core::Error>,
    ) -> Result<(), Error> {
        self.update = step(mem::take(&mut self.update))?;
        Ok(())
    }

    /// Adds a condition. A symmetric zone takes none, and applies a plan before any other update.
    pub(crate) fn provided(
        &mut self,
        condition: impl FnOnce(Update) -> Result<Update, naming_core::Error>,
    ) -> Result<(), Error> {
        if self.view.replication == Replication::Leader { self.then(condition) } else { Ok(()) }
    }

    /// Adds the condition that `name` is still bound to `entry` as it is now, or is still free.
    pub(crate) fn expect(&mut self, name: &Name, entry: Option<Entry<'a>>) -> Result<(), Error> {
        let version = entry.map(|it| self.view.directory.version_of(it));
        self.provided(|it| it.expect(name, version))
    }

    /// Creates the contexts above `name`, and makes sure that none of them is an alias, which would
    /// lead the update to a name where the caller may have no right.
    pub(crate) fn enter(&mut self, name: &Name) -> Result<(), Error> {
        let top = self.view.directory.top().labels().len();
        let Some(context) = name.parent().filter(|it| it.labels().len() > top) else {
            return Ok(());
        };
        if self.entered.contains(&context) {
            return Ok(());
        }
        self.enter(&context)?;
        if self.view.find(&context).is_some_and(|it| it.kind() != EntryKind::Context) {
            return Err(Error::InTheWay(context));
        }
        self.then(|it| it.ensure_context(&context))?;
        self.entered.insert(context);
        Ok(())
    }

    /// Sets an attribute, or removes it for `None`.
    pub(crate) fn set(
        &mut self,
        name: &Name,
        key: &str,
        value: Option<impl AsRef<[u8]>>,
    ) -> Result<(), Error> {
        self.then(|it| it.set_attribute_values(name, key, value))
    }

    pub(crate) fn finish(self) -> Plan {
        Plan { update: self.update, ..Plan::default() }
    }
}
