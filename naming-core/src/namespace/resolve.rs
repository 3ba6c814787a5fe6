//! Resolution: from a name to the node it leads to.
//!
//! Labels are looked up one at a time. On meeting an alias, its target is resolved in full, from
//! the root if it is absolute and from the alias's own context if not, and the walk goes on from
//! there. Meeting an alias while its own target is being resolved is a loop; meeting it again
//! later is not. A reference is followed in the same way, but only at the end, and only when
//! addresses are wanted.

use alloc::vec::Vec;
use core::iter;

use crate::limits::MAX_ALIASES;
use crate::tree::{Body, Id};
use crate::{Error, Name, Namespace};

impl<A> Namespace<A> {
    #[inline(never)]
    pub(super) fn follow_to_addresses(&self, name: &Name) -> Result<&[A], Error> {
        let mut walk = Walk { namespace: self, aliases_followed: 0 };
        let id = walk.run_to_lowest_level(name).map_err(|stop| stop.into_error(name))?;
        match self.tree.node(id).body.addresses() {
            [] => Err(Error::NoAddress { at: name.clone() }),
            addresses => Ok(addresses),
        }
    }

    /// The entry that `name` leads to from `start`.
    pub(crate) fn follow(&self, start: Id, name: &Name) -> Result<Id, Error> {
        self.follow_prefix(start, name, name.depth())
    }

    /// The context that the first `depth` labels of `name` lead to.
    pub(super) fn context(&self, name: &Name, depth: usize) -> Result<Id, Error> {
        let id = self.follow_prefix(Id::ROOT, name, depth)?;
        if self.tree.node(id).is_context() {
            Ok(id)
        } else {
            Err(Error::NotAContext { at: name.prefix(depth) })
        }
    }

    /// The entry bound at `name`, even if it is an alias.
    pub(super) fn find(&self, name: &Name) -> Result<Id, Error> {
        let Some(label) = name.label() else { return Ok(Id::ROOT) };
        let parent = self.context(name, name.depth() - 1)?;
        self.child(parent, label).ok_or_else(|| Error::NotFound { at: name.clone() })
    }

    pub(crate) fn child(&self, parent: Id, label: &str) -> Option<Id> {
        self.tree.child(parent, self.case.key(label).as_bytes())
    }

    fn follow_prefix(&self, start: Id, name: &Name, depth: usize) -> Result<Id, Error> {
        let mut walk = Walk { namespace: self, aliases_followed: 0 };
        walk.run(start, name, depth, None).map_err(|stop| stop.into_error(name))
    }
}

struct Walk<'a, A> {
    namespace: &'a Namespace<A>,
    aliases_followed: usize,
}

/// An alias whose target is being resolved, and the one that led to it.
struct Pending<'a> {
    alias: Id,
    outer: Option<&'a Pending<'a>>,
}

impl<'a, A> Walk<'a, A> {
    fn run_to_lowest_level(&mut self, name: &Name) -> Result<Id, Stop<'a>> {
        let stop = |cause| Stop { passed: name.depth() - 1, cause };
        let mut current = self.run(Id::ROOT, name, name.depth(), None)?;
        let mut references = Vec::new();
        while let Body::Reference(target) = &self.namespace.tree.node(current).body {
            if references.contains(&current) {
                return Err(stop(Cause::Loop));
            }
            references.push(current);
            current = self.through(current, target, None).map_err(stop)?;
        }
        Ok(current)
    }

    fn run(
        &mut self,
        start: Id,
        name: &Name,
        depth: usize,
        pending: Option<&Pending<'_>>,
    ) -> Result<Id, Stop<'a>> {
        let tree = &self.namespace.tree;
        let mut current = if name.is_absolute() { Id::ROOT } else { start };
        for (passed, label) in name.labels().take(depth).enumerate() {
            let stop = |cause| Stop { passed, cause };
            let Some(child) = self.namespace.child(current, label) else {
                let in_context = tree.node(current).is_context();
                return Err(stop(if in_context { Cause::NotFound } else { Cause::NotAContext }));
            };
            current = match &tree.node(child).body {
                Body::Alias(target) => self.through(child, target, pending).map_err(stop)?,
                Body::Delegation(_) => return Err(stop(Cause::Delegated)),
                _ => child,
            };
        }
        Ok(current)
    }

    /// Recurses into `run`, at most [`MAX_ALIASES`] deep.
    fn through(
        &mut self,
        alias: Id,
        target: &'a Name,
        outer: Option<&Pending<'_>>,
    ) -> Result<Id, Cause<'a>> {
        if iter::successors(outer, |pending| pending.outer).any(|pending| pending.alias == alias) {
            return Err(Cause::Loop);
        }
        if self.aliases_followed == MAX_ALIASES {
            return Err(Cause::TooManyAliases);
        }
        self.aliases_followed += 1;
        let context = self.namespace.tree.node(alias).parent();
        self.run(context, target, target.depth(), Some(&Pending { alias, outer })).map_err(
            |Stop { passed, cause }| match cause {
                Cause::NotFound | Cause::NotAContext => Cause::Dangling { target, passed },
                cause => cause,
            },
        )
    }
}

/// Why a walk ended early, after `passed` labels had resolved.
struct Stop<'a> {
    passed: usize,
    cause: Cause<'a>,
}

enum Cause<'a> {
    NotFound,
    NotAContext,
    Dangling { target: &'a Name, passed: usize },
    Delegated,
    Loop,
    TooManyAliases,
}

impl Stop<'_> {
    #[cold]
    fn into_error(self, name: &Name) -> Error {
        let at = name.prefix(self.passed + 1);
        match self.cause {
            Cause::NotFound => Error::NotFound { at },
            Cause::NotAContext => Error::NotAContext { at: name.prefix(self.passed) },
            Cause::Dangling { target, passed } => {
                let missing = target.prefix(passed + 1);
                Error::DanglingAlias { at, target: target.clone(), missing }
            }
            Cause::Delegated => Error::Delegated { at },
            Cause::Loop => Error::AliasLoop { at },
            Cause::TooManyAliases => Error::TooManyAliases { at },
        }
    }
}
