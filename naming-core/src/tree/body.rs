//! A binding as it is stored.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::{mem, slice};

use super::children::SortedChildren;
use super::extent::ChildExtents;
use crate::{Binding, Delegate, Error, Name};

#[derive(Clone)]
pub(crate) enum Body<A> {
    /// The usual object, whose one address lies in the node itself.
    Object(A),
    Objects(Vec<A>),
    Context(Box<Context<A>>),
    Alias(Box<Name>),
    Reference(Box<Name>),
    Delegation(Box<[Delegate]>),
}

#[derive(Clone)]
pub(crate) struct Context<A> {
    pub(super) children: SortedChildren,
    /// The children with a dot in their keys, sorted by those keys read backwards.
    pub(super) dotted: Option<Box<SortedChildren>>,
    pub(super) child_extents: ChildExtents,
    addresses: Vec<A>,
}

impl<A> Body<A> {
    /// `owner` is the name that an error reports.
    pub(crate) fn new(binding: Binding<A>, owner: &Name) -> Result<Self, Error> {
        binding.check(owner)?;
        Ok(match binding {
            Binding::Object(addresses) => match <[A; 1]>::try_from(addresses) {
                Ok([address]) => Self::Object(address),
                Err(addresses) => Self::Objects(addresses),
            },
            Binding::Context(addresses) => Self::context_at(addresses),
            Binding::Alias(target) => Self::Alias(Box::new(target)),
            Binding::Reference(target) => Self::Reference(Box::new(target)),
            Binding::Delegation(servers) => Self::Delegation(servers.into()),
        })
    }

    pub(crate) fn context() -> Self {
        Self::context_at(Vec::new())
    }

    pub(crate) fn to_binding<'a, B>(&'a self, convert: impl Fn(&'a A) -> B) -> Binding<B> {
        let addresses = self.addresses().iter().map(convert).collect();
        match self {
            Self::Object(_) | Self::Objects(_) => Binding::Object(addresses),
            Self::Context(_) => Binding::Context(addresses),
            Self::Alias(target) => Binding::Alias((**target).clone()),
            Self::Reference(target) => Binding::Reference((**target).clone()),
            Self::Delegation(servers) => Binding::Delegation(servers.to_vec()),
        }
    }

    #[inline]
    pub(crate) fn addresses(&self) -> &[A] {
        match self {
            Self::Object(address) => slice::from_ref(address),
            Self::Objects(addresses) => addresses,
            Self::Context(context) => &context.addresses,
            _ => &[],
        }
    }

    /// The addresses as a list that can change, if this kind of entry has any.
    pub(crate) fn addresses_mut(&mut self) -> Option<&mut Vec<A>> {
        if let Self::Object(_) = self {
            *self = Self::Objects(mem::replace(self, Self::Objects(Vec::new())).into_addresses());
        }
        match self {
            Self::Objects(addresses) => Some(addresses),
            Self::Context(context) => Some(&mut context.addresses),
            _ => None,
        }
    }

    pub(crate) fn into_addresses(self) -> Vec<A> {
        match self {
            Self::Object(address) => vec![address],
            Self::Objects(addresses) => addresses,
            Self::Context(context) => context.addresses,
            _ => Vec::new(),
        }
    }

    /// Returns the old body. If both are contexts, the children stay; if not, there must be none.
    pub(crate) fn replace(&mut self, mut new: Self) -> Self {
        if let (Self::Context(ours), Self::Context(theirs)) = (&mut *self, &mut new) {
            mem::swap(&mut ours.addresses, &mut theirs.addresses);
            return new;
        }
        mem::replace(self, new)
    }

    fn context_at(addresses: Vec<A>) -> Self {
        let (children, child_extents) = Default::default();
        Self::Context(Box::new(Context { children, dotted: None, child_extents, addresses }))
    }
}
