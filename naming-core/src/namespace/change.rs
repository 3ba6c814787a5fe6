//! The operations that change what is bound where. Each makes all its checks before its first write.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::limits::{MAX_DEPTH, MAX_NAME_BYTES};
use crate::tree::{Body, Extent, Id};
use crate::{Error, Name, Namespace, ToName};

impl<A> Namespace<A> {
    /// Binds `name` to `address`.
    ///
    /// # Errors
    ///
    /// If the name is [taken](Error::AlreadyBound), its context does not resolve, or a limit is
    /// exceeded.
    pub fn bind(&mut self, name: impl ToName, address: A) -> Result<(), Error> {
        self.add(&*name.to_name()?, Body::Object(address)).map(drop)
    }

    /// Binds `name` to `address`, in place of anything but a context, and returns the addresses
    /// that it had. An existing entry keeps its spelling and its attributes.
    ///
    /// # Errors
    ///
    /// If the name [is a context](Error::IsAContext), its context does not resolve, or a limit is
    /// exceeded.
    pub fn rebind(&mut self, name: impl ToName, address: A) -> Result<Vec<A>, Error> {
        self.replace(&*name.to_name()?, Body::Object(address))
    }

    /// Makes `name` an alias of `target`, which need not exist. A relative target starts from the
    /// context that holds the alias.
    ///
    /// # Errors
    ///
    /// As for [`bind`](Self::bind).
    pub fn bind_alias(&mut self, name: impl ToName, target: impl ToName) -> Result<(), Error> {
        self.add(&*name.to_name()?, alias(target)?).map(drop)
    }

    /// Like [`rebind`](Self::rebind), but makes `name` an alias of `target`.
    ///
    /// # Errors
    ///
    /// As for [`rebind`](Self::rebind).
    pub fn rebind_alias(
        &mut self,
        name: impl ToName,
        target: impl ToName,
    ) -> Result<Vec<A>, Error> {
        self.replace(&*name.to_name()?, alias(target)?)
    }

    /// Lets `name` stand for `target`, such as the name of a service's host, which
    /// [`resolve`](Self::resolve) resolves in turn. The entry is not a synonym of its target.
    ///
    /// # Errors
    ///
    /// As for [`bind`](Self::bind).
    pub fn bind_reference(&mut self, name: impl ToName, target: impl ToName) -> Result<(), Error> {
        self.add(&*name.to_name()?, reference(target)?).map(drop)
    }

    /// Like [`rebind`](Self::rebind), but makes `name` a reference to `target`.
    ///
    /// # Errors
    ///
    /// As for [`rebind`](Self::rebind).
    pub fn rebind_reference(
        &mut self,
        name: impl ToName,
        target: impl ToName,
    ) -> Result<Vec<A>, Error> {
        self.replace(&*name.to_name()?, reference(target)?)
    }

    /// Creates an empty context.
    ///
    /// # Errors
    ///
    /// As for [`bind`](Self::bind).
    pub fn create_context(&mut self, name: impl ToName) -> Result<(), Error> {
        self.add(&*name.to_name()?, Body::context()).map(drop)
    }

    /// Creates whichever of the contexts along `name` are missing, as `mkdir -p` does.
    ///
    /// # Errors
    ///
    /// If an object or a broken alias is in the way, or a limit is exceeded.
    pub fn create_context_all(&mut self, name: impl ToName) -> Result<(), Error> {
        let name = name.to_name()?;
        let existing = match self.context(&name, name.depth()) {
            Err(Error::NotFound { at }) => at.depth() - 1,
            outcome => return outcome.map(drop),
        };
        let mut parent = self.context(&name, existing)?;
        let missing = name.labels().skip(existing);
        self.check_room(missing.len())?;
        self.check_extent(parent, missing.clone().map(Extent::of_label).sum(), &name)?;
        for label in missing {
            parent = self.insert_node(parent, label, Body::context());
        }
        Ok(())
    }

    /// Removes an entry that holds no others, and returns the addresses that it had.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, is the root, or is a context that is
    /// [not empty](Error::NotEmpty).
    pub fn unbind(&mut self, name: impl ToName) -> Result<Vec<A>, Error> {
        let name = name.to_name()?;
        let id = self.find_below_root(&name)?;
        if self.tree.node(id).children().len() > 0 {
            return Err(Error::NotEmpty { at: name.into_owned() });
        }
        Ok(self.remove_node(id).into_addresses())
    }

    /// Removes an entry and everything below it, and returns how many entries that was. Aliases
    /// are removed, not followed.
    ///
    /// # Errors
    ///
    /// If the name does not resolve, or is the root.
    pub fn unbind_recursive(&mut self, name: impl ToName) -> Result<usize, Error> {
        let id = self.find_below_root(&*name.to_name()?)?;
        let before = self.len();
        self.remove_node(id);
        Ok(before - self.len())
    }

    /// Moves an entry, with its attributes and everything below it, in one step whose cost does not
    /// depend on how much moves. Aliases keep the names that they hold.
    ///
    /// Where case is ignored, this is also how to change the spelling of a label.
    ///
    /// # Errors
    ///
    /// If `from` or the context of `to` does not resolve, `from` is the root, `to` is
    /// [taken](Error::AlreadyBound) by another entry or lies [inside](Error::MoveIntoItself)
    /// `from`, or any entry that moves would exceed a limit.
    pub fn rename(&mut self, from: impl ToName, to: impl ToName) -> Result<(), Error> {
        let (from, to) = (from.to_name()?, to.to_name()?);
        let id = self.find_below_root(&from)?;
        let site = self.site(&to)?;
        if site.occupant.is_some_and(|occupant| occupant != id) {
            return Err(Error::AlreadyBound { at: to.into_owned() });
        }
        if self.tree.path_to_root(site.parent).any(|ancestor| ancestor == id) {
            return Err(Error::MoveIntoItself { at: to.into_owned() });
        }
        let subtree_extent = Extent::of_label(site.label) + self.tree.node(id).below();
        self.check_extent(site.parent, subtree_extent, &to)?;
        self.relocate(id, site.parent, site.label);
        Ok(())
    }

    pub(super) fn add(&mut self, name: &Name, body: Body<A>) -> Result<Id, Error> {
        let site = self.site(name)?;
        if site.occupant.is_some() {
            return Err(Error::AlreadyBound { at: name.clone() });
        }
        self.insert_at(&site, name, body)
    }

    fn replace(&mut self, name: &Name, body: Body<A>) -> Result<Vec<A>, Error> {
        let site = self.site(name)?;
        let Some(occupant) = site.occupant else {
            return self.insert_at(&site, name, body).map(|_| Vec::new());
        };
        if self.tree.node(occupant).is_context() {
            return Err(Error::IsAContext { at: name.clone() });
        }
        Ok(self.set_body(occupant, body).into_addresses())
    }

    fn insert_at(&mut self, site: &Site<'_>, name: &Name, body: Body<A>) -> Result<Id, Error> {
        self.check_room(1)?;
        self.check_extent(site.parent, Extent::of_label(site.label), name)?;
        Ok(self.insert_node(site.parent, site.label, body))
    }

    fn site<'n>(&self, name: &'n Name) -> Result<Site<'n>, Error> {
        let Some(label) = name.label() else {
            return Ok(Site { parent: Id::ROOT, label: "", occupant: Some(Id::ROOT) });
        };
        let parent = self.context(name, name.depth() - 1)?;
        Ok(Site { parent, label, occupant: self.child(parent, label) })
    }

    fn find_below_root(&self, name: &Name) -> Result<Id, Error> {
        match self.find(name)? {
            Id::ROOT => Err(Error::IsRoot),
            id => Ok(id),
        }
    }

    pub(crate) fn check_room(&self, entries: usize) -> Result<(), Error> {
        if entries > self.tree.room() { Err(Error::Full) } else { Ok(()) }
    }

    /// A valid `name` can still fail this: an alias or another spelling may stand for a longer one.
    pub(crate) fn check_extent(&self, parent: Id, added: Extent, name: &Name) -> Result<(), Error> {
        let Extent { depth, bytes } = self.tree.extent(parent) + added;
        if depth > MAX_DEPTH {
            Err(Error::TooDeep { at: name.clone() })
        } else if bytes > MAX_NAME_BYTES {
            Err(Error::TooLong { at: name.clone() })
        } else {
            Ok(())
        }
    }
}

/// Where a name is or would be bound.
struct Site<'n> {
    parent: Id,
    label: &'n str,
    occupant: Option<Id>,
}

fn alias<A>(target: impl ToName) -> Result<Body<A>, Error> {
    Ok(Body::Alias(Box::new(target.to_name()?.into_owned())))
}

fn reference<A>(target: impl ToName) -> Result<Body<A>, Error> {
    Ok(Body::Reference(Box::new(target.to_name()?.into_owned())))
}
