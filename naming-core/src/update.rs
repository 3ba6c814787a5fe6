//! Requests to change a directory, as values.

mod steps;

use alloc::boxed::Box;
use alloc::vec;
use core::time::Duration;

use self::steps::Steps;
use crate::{Attribute, Binding, CaseRule, Error, Name, Protection, Revision, Rights, ToName};

/// A batch of operations on a [`Directory`](crate::Directory). They take effect in order, and all
/// or none.
///
/// ```
/// use core::time::Duration;
/// use naming_core::Update;
///
/// let update = Update::new()
///     .create_context_all("/svc")?
///     .bind("/svc/db", "10.0.0.5:5432")?
///     .set_attribute("/svc/db", "role", "primary")?
///     .lease("/svc/db", Duration::from_secs(10))?;
/// # Ok::<(), naming_core::Error>(())
/// ```
///
/// An operation does what the method of the same name does in a [`Namespace`](crate::Namespace),
/// unless it says otherwise. Building fails only on a bad name or attribute. Every other error
/// comes when the update is applied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
#[must_use]
pub struct Update<A> {
    steps: Steps<A>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Action<A> {
    Expect(Option<Revision>),
    Bind(Binding<A>),
    Rebind(Binding<A>),
    CreateContextAll,
    Unbind,
    UnbindRecursive,
    Rename(Name),
    AddAddress(A),
    RemoveAddress(A),
    SetAttribute(Box<Attribute>),
    AddAttributeValues(Box<Attribute>),
    Lease(Duration),
    LeaseUntil(Duration),
    Protect(Option<Box<Protection>>),
    Overwrite(Binding<A>),
    CreateAttribute(Box<Attribute>),
    EnsureContext,
    ExpectAttribute(Box<Attribute>),
}

/// A summary of one operation of an [`Update`], for checks that need no directory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Operation<'a, A> {
    /// The name, as the caller gave it.
    pub name: Name,
    /// What the operation binds to the name, if anything.
    pub binding: Option<&'a Binding<A>>,
    /// The least rights with which the operation can change something.
    pub needs: Rights,
    /// Whether the operation can unbind the name, now or when a lease ends.
    pub removes: bool,
}

#[expect(clippy::missing_errors_doc, reason = "the type says it once for all methods")]
impl<A> Update<A> {
    /// No operations. Applying it only ends the leases that are due.
    pub fn new() -> Self {
        Self { steps: Steps::new() }
    }

    /// Fails the update with [`Error::Changed`] unless the entry at `name` has this
    /// [version](crate::Record::version), or, for `None`, unless there is no entry.
    pub fn expect(self, name: impl ToName, version: Option<Revision>) -> Result<Self, Error> {
        self.then(name, Action::Expect(version))
    }

    /// Fails the update with [`Error::Changed`] unless the entry at `name` has an attribute with
    /// just this value. Unlike [`expect`](Self::expect), it lets the rest of the entry change.
    pub fn expect_attribute(
        self,
        name: impl ToName,
        key: &str,
        value: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        let name = name.to_name()?;
        self.then(&*name, Action::ExpectAttribute(Attribute::new(key, [value], &name)?.into()))
    }

    /// Binds a free name to one address.
    pub fn bind(self, name: impl ToName, address: A) -> Result<Self, Error> {
        self.bind_to(name, Binding::Object(vec![address]))
    }

    /// Binds a free name to anything.
    pub fn bind_to(self, name: impl ToName, binding: Binding<A>) -> Result<Self, Error> {
        self.then(name, Action::Bind(binding))
    }

    /// Makes a free name an alias.
    pub fn bind_alias(self, name: impl ToName, target: impl ToName) -> Result<Self, Error> {
        self.bind_to(name, Binding::Alias(target.to_name()?.into_owned()))
    }

    /// Binds a name to one address, as [`rebind_to`](Self::rebind_to) does.
    pub fn rebind(self, name: impl ToName, address: A) -> Result<Self, Error> {
        self.rebind_to(name, Binding::Object(vec![address]))
    }

    /// Binds a name that may be taken by anything but a context. An entry keeps its attributes and
    /// protection. Its lease belonged to the old binding, and is dropped.
    pub fn rebind_to(self, name: impl ToName, binding: Binding<A>) -> Result<Self, Error> {
        self.then(name, Action::Rebind(binding))
    }

    /// Like [`rebind_to`](Self::rebind_to), but the name may also be a context. One that holds
    /// other entries stays a context, and takes the addresses of `binding` for its own.
    pub fn overwrite(self, name: impl ToName, binding: Binding<A>) -> Result<Self, Error> {
        self.then(name, Action::Overwrite(binding))
    }

    /// Creates whichever of the contexts along `name` are missing.
    pub fn create_context_all(self, name: impl ToName) -> Result<Self, Error> {
        self.then(name, Action::CreateContextAll)
    }

    /// Binds a free name to an empty context, and leaves a context as it is. Anything else there
    /// fails the update, also an alias of a context.
    pub fn ensure_context(self, name: impl ToName) -> Result<Self, Error> {
        self.then(name, Action::EnsureContext)
    }

    /// Removes an entry that holds no others.
    pub fn unbind(self, name: impl ToName) -> Result<Self, Error> {
        self.then(name, Action::Unbind)
    }

    /// Removes an entry and everything below it.
    pub fn unbind_recursive(self, name: impl ToName) -> Result<Self, Error> {
        self.then(name, Action::UnbindRecursive)
    }

    /// Moves an entry and everything below it, with leases and protections. Each entry that moves
    /// is a change, and the caller needs [`Rights::WRITE`](crate::Rights::WRITE) to it. A
    /// delegation cannot move.
    pub fn rename(self, from: impl ToName, to: impl ToName) -> Result<Self, Error> {
        self.then(from, Action::Rename(to.to_name()?.into_owned()))
    }

    /// Gives an object or a context one more address.
    pub fn add_address(self, name: impl ToName, address: A) -> Result<Self, Error> {
        self.then(name, Action::AddAddress(address))
    }

    /// Removes an address from an entry.
    pub fn remove_address(self, name: impl ToName, address: A) -> Result<Self, Error> {
        self.then(name, Action::RemoveAddress(address))
    }

    /// Gives an attribute this one value.
    pub fn set_attribute(
        self,
        name: impl ToName,
        key: &str,
        value: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        self.set_attribute_values(name, key, [value])
    }

    /// Gives an attribute these values.
    pub fn set_attribute_values(
        self,
        name: impl ToName,
        key: &str,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Self, Error> {
        let name = name.to_name()?;
        self.then(&*name, Action::SetAttribute(Attribute::new(key, values, &name)?.into()))
    }

    /// Like [`set_attribute_values`](Self::set_attribute_values), but fails with
    /// [`Error::AttributeTaken`] if the entry has the attribute already.
    pub fn create_attribute(
        self,
        name: impl ToName,
        key: &str,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Self, Error> {
        let name = name.to_name()?;
        self.then(&*name, Action::CreateAttribute(Attribute::new(key, values, &name)?.into()))
    }

    /// Adds a value to an attribute.
    pub fn add_attribute_value(
        self,
        name: impl ToName,
        key: &str,
        value: impl AsRef<[u8]>,
    ) -> Result<Self, Error> {
        let name = name.to_name()?;
        self.then(&*name, Action::AddAttributeValues(Attribute::new(key, [value], &name)?.into()))
    }

    /// Removes an attribute.
    pub fn remove_attribute(self, name: impl ToName, key: &str) -> Result<Self, Error> {
        self.set_attribute_values(name, key, [""; 0])
    }

    /// Starts or renews a lease: the entry vanishes `length` after this update, unless it is leased
    /// again by then. To renew only what is still yours, [`expect`](Self::expect) its version,
    /// which a renewal leaves as it is.
    ///
    /// A [`Directory`](crate::Directory) has no clock: the entry stays until an update succeeds at
    /// or after that time. Apply an empty one at its [`next_expiry`](crate::Directory::next_expiry).
    pub fn lease(self, name: impl ToName, length: Duration) -> Result<Self, Error> {
        self.then(name, Action::Lease(length))
    }

    /// Like [`lease`](Self::lease), up to a time on the clock by which updates are applied.
    pub fn lease_until(self, name: impl ToName, end: Duration) -> Result<Self, Error> {
        self.then(name, Action::LeaseUntil(end))
    }

    /// Sets the protection of an entry, or lets it inherit one again.
    pub fn protect(self, name: impl ToName, protection: Option<Protection>) -> Result<Self, Error> {
        self.then(name, Action::Protect(protection.map(Box::new)))
    }

    /// Adds the operations of `other` after these.
    pub fn followed_by(mut self, other: Self) -> Self {
        self.steps.append(other.steps);
        self
    }

    /// The number of operations.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether there is no operation.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Cuts the update into consecutive parts, for a [`Draft`](crate::Draft). A part has at least
    /// one operation, and otherwise takes at most `bytes` in a binary format, if an address takes at
    /// most 256.
    pub fn into_parts(self, bytes: usize) -> impl Iterator<Item = Self> {
        let mut rest = self.steps.into_operations().peekable();
        core::iter::from_fn(move || {
            let (mut part, mut weight) = (Self::new(), 0);
            while let Some((name, action)) = rest.next_if(|(name, action)| {
                weight += name.weight() + action.weight();
                weight <= bytes || part.is_empty()
            }) {
                part.steps.push(name, action);
            }
            (!part.is_empty()).then_some(part)
        })
    }

    /// The operations, in order.
    pub fn operations(&self) -> impl Iterator<Item = Operation<'_, A>> {
        use Action::{Bind, Lease, LeaseUntil, Overwrite, Rebind, Rename, Unbind, UnbindRecursive};
        self.iter().map(|(name, action)| Operation {
            name,
            binding: action.binding(),
            needs: match action {
                Action::Expect(_) | Action::ExpectAttribute(_) => Rights::empty(),
                Action::Protect(_) => Rights::ADMINISTER,
                Bind(Binding::Delegation(_))
                | Rebind(Binding::Delegation(_))
                | Overwrite(Binding::Delegation(_)) => Rights::BIND | Rights::ADMINISTER,
                _ => Rights::BIND,
            },
            removes: matches!(
                action,
                Unbind | UnbindRecursive | Rename(_) | Lease(_) | LeaseUntil(_)
            ),
        })
    }

    /// Moves the update to another subtree, by replacing the prefix `from` with `to` in its names.
    /// Both are full names. The targets of aliases stay as they are.
    pub fn rebase(
        mut self,
        from: impl ToName,
        to: impl ToName,
        case: CaseRule,
    ) -> Result<Self, Error> {
        let (from, to) = (from.to_name()?, to.to_name()?);
        let mut outcome = Ok(());
        let mut rebase = |name: &mut Name| {
            let full = name.clone().into_absolute();
            if full.is_within(&from, case) {
                match full.with_start(from.depth(), &to) {
                    Ok(moved) => *name = moved,
                    Err(error) => outcome = Err(error),
                }
            }
        };
        self.change_each(|name, action| {
            rebase(name);
            if let Action::Rename(to) = action {
                rebase(to);
            }
        });
        Ok(outcome.map(|()| self)?)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Name, &Action<A>)> {
        self.steps.iter()
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action<A>> {
        self.steps.actions()
    }

    pub(crate) fn change_each(&mut self, mut change: impl FnMut(&mut Name, &mut Action<A>)) {
        for (mut name, mut action) in core::mem::take(self).steps.into_operations() {
            change(&mut name, &mut action);
            self.steps.push(name, action);
        }
    }

    fn then(mut self, name: impl ToName, action: Action<A>) -> Result<Self, Error> {
        self.steps.push(name.to_name()?.into_owned(), action);
        Ok(self)
    }
}

impl<A> Action<A> {
    pub(crate) fn binding(&self) -> Option<&Binding<A>> {
        match self {
            Self::Bind(binding) | Self::Rebind(binding) | Self::Overwrite(binding) => Some(binding),
            _ => None,
        }
    }

    pub(crate) fn attribute(&self) -> Option<&Attribute> {
        match self {
            Self::SetAttribute(it)
            | Self::CreateAttribute(it)
            | Self::AddAttributeValues(it)
            | Self::ExpectAttribute(it) => Some(it),
            _ => None,
        }
    }
}

impl<A> Default for Update<A> {
    fn default() -> Self {
        Self::new()
    }
}
