//! What the readers of all file formats make.

use naming_core::Name;

use crate::Update;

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
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Taken {
    /// It fails as a whole.
    Fail,
    /// It binds the name anew. Names and attributes that the file does not have stay.
    Replace,
}

/// Joins the updates for single entries, each of which comes before those below it.
pub(crate) struct Plan<'a> {
    context: &'a Name,
    update: Update,
    entries: usize,
    last_parent: Option<Name>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(context: &'a Name) -> Self {
        Self { context, update: Update::new(), entries: 0, last_parent: None }
    }

    /// Puts the entry's context before it.
    pub(crate) fn add(&mut self, name: &Name, update: Update) -> Result<(), naming_core::Error> {
        let mut all = std::mem::take(&mut self.update);
        // The top of a zone has no parent there, and a context makes its own.
        let parent = name.parent().filter(|_| name != self.context);
        if let Some(parent) = parent.filter(|parent| self.last_parent.as_ref() != Some(parent)) {
            all = all.create_context_all(&parent)?;
            self.last_parent = Some(parent);
        }
        self.update = all.followed_by(update);
        self.entries += 1;
        Ok(())
    }

    pub(crate) fn finish(self, notes: impl IntoIterator<Item = String>) -> Import {
        Import { update: self.update, entries: self.entries, notes: notes.into_iter().collect() }
    }
}

#[cfg(any(feature = "dns", feature = "ldap"))]
impl Taken {
    /// The context of an import may exist, but only a replacement may change its attributes.
    pub(crate) fn set_attribute(
        self,
        update: Update,
        name: &Name,
        key: &str,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Update, naming_core::Error> {
        match self {
            Self::Fail => update.create_attribute(name, key, values),
            Self::Replace => update.set_attribute_values(name, key, values),
        }
    }
}

#[cfg(any(feature = "dns", feature = "ldap"))]
impl Plan<'_> {
    /// For a format that describes each entry in full. Only the context of the import may exist
    /// already, unless names are to be replaced.
    pub(crate) fn bind(
        &self,
        name: &Name,
        binding: naming_core::Binding<crate::Address>,
        taken: Taken,
    ) -> Result<Update, naming_core::Error> {
        if name != self.context {
            return match taken {
                Taken::Fail => Update::new().bind_to(name, binding),
                Taken::Replace => Update::new().overwrite(name, binding),
            };
        }
        let (created, addresses) = (Update::new().create_context_all(name)?, binding.addresses());
        match taken {
            Taken::Fail => {
                addresses.iter().try_fold(created, |all, it| all.add_address(name, it.clone()))
            }
            Taken::Replace => {
                created.overwrite(name, naming_core::Binding::Context(addresses.to_vec()))
            }
        }
    }
}
