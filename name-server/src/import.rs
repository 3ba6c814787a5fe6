//! What the readers of all file formats make.

use naming_core::{Binding, Error, Name};

use crate::{Address, CASE, Update};

/// What a file holds, ready to be bound.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Import {
    /// For [`Client::import`](crate::Client::import).
    pub update: Update,
    /// How many entries it binds, beside the contexts that only lead to them.
    pub entries: usize,
    /// What the reader has assumed or left out, for whoever gave it the file.
    pub notes: Vec<String>,
}

/// What an import does at a name that is bound already.
///
/// Either way, the context of the import and those that only lead to entries may exist. An alias in
/// place of one is not followed, and fails the import.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Taken {
    /// It fails as a whole.
    Fail,
    /// It binds the name anew, as [`Update::overwrite`] does. Names and attributes that the file
    /// does not have stay. A delegation gives way only to another, and a context not to one.
    Replace,
}

/// Joins the updates for single entries, each of which comes before those below it.
pub(crate) struct Plan<'a> {
    context: &'a Name,
    update: Update,
    entries: usize,
    /// All names from the context down to this one are contexts by now.
    reached: Option<Name>,
}

impl Taken {
    /// The context of an import may exist, but only a replacement may change its attributes.
    pub(crate) fn set_attribute(
        self,
        update: Update,
        name: &Name,
        key: &str,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Update, Error> {
        match self {
            Self::Fail => update.create_attribute(name, key, values),
            Self::Replace => update.set_attribute_values(name, key, values),
        }
    }
}

impl<'a> Plan<'a> {
    pub(crate) fn new(context: &'a Name) -> Self {
        Self { context, update: Update::new(), entries: 0, reached: None }
    }

    pub(crate) fn context(&self) -> &'a Name {
        self.context
    }

    /// What gives one entry its binding.
    pub(crate) fn bind(
        &self,
        name: &Name,
        binding: Binding<Address>,
        taken: Taken,
    ) -> Result<Update, Error> {
        let is_top = self.context.is_within(name, CASE);
        match (binding, taken) {
            (Binding::Context(addresses), Taken::Fail) if is_top => {
                addresses.into_iter().try_fold(self.open()?, |all, it| all.add_address(name, it))
            }
            (binding @ Binding::Context(_), Taken::Replace) if is_top => {
                self.open()?.overwrite(name, binding)
            }
            (binding, Taken::Fail) => Update::new().bind_to(name, binding),
            // An overwrite would enter a delegation that is there.
            (binding @ Binding::Delegation(_), Taken::Replace) => {
                Update::new().rebind_to(name, binding)
            }
            (binding, Taken::Replace) => Update::new().overwrite(name, binding),
        }
    }

    /// Puts the contexts that lead to the entry before it.
    pub(crate) fn add(&mut self, name: &Name, update: Update) -> Result<(), Error> {
        let mut way = Update::new();
        // The top of a zone has no parent there, and a context makes its own.
        if let Some(parent) = name.parent().filter(|it| it.is_within(self.context, CASE)) {
            way = self.way_to(&parent)?;
            self.reached = Some(parent);
        }
        self.update = std::mem::take(&mut self.update).followed_by(way).followed_by(update);
        self.entries += 1;
        Ok(())
    }

    pub(crate) fn finish(self, notes: impl IntoIterator<Item = String>) -> Import {
        Import { update: self.update, entries: self.entries, notes: notes.into_iter().collect() }
    }

    fn way_to(&self, context: &Name) -> Result<Update, Error> {
        if self.reached.as_ref().is_some_and(|reached| reached.is_within(context, CASE)) {
            return Ok(Update::new());
        }
        match context.parent().filter(|it| it.is_within(self.context, CASE)) {
            Some(parent) => self.way_to(&parent)?.ensure_context(context),
            None => self.open(),
        }
    }

    fn open(&self) -> Result<Update, Error> {
        Update::new().create_context_all(self.context)?.ensure_context(self.context)
    }
}
