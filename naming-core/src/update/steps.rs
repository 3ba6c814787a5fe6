//! The operations of an update as they are stored. Neighbours in one context share its name, so a
//! large update takes no more memory than the entries that it binds.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use compact_str::CompactString;

use super::Action;
use crate::Name;

/// To serde, this is a list of pairs of a name and an action.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Steps<A>(Vec<Step<A>>);

#[derive(Clone, PartialEq, Eq)]
struct Step<A> {
    context: Arc<Name>,
    label: Option<CompactString>,
    action: Action<A>,
}

impl<A> Steps<A> {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, mut name: Name, action: Action<A>) {
        let label = name.pop();
        let context = self.last_context_if(&name).unwrap_or_else(|| Arc::new(name));
        self.0.push(Step { context, label, action });
    }

    pub(super) fn append(&mut self, other: Self) {
        if self.0.is_empty() {
            return *self = other;
        }
        for step in other.0 {
            let context = self.last_context_if(&step.context).unwrap_or(step.context);
            self.0.push(Step { context, ..step });
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Name, &Action<A>)> {
        self.0.iter().map(|it| (it.context.with_popped(it.label.as_ref()), &it.action))
    }

    pub(super) fn actions(&self) -> impl Iterator<Item = &Action<A>> {
        self.0.iter().map(|it| &it.action)
    }

    pub(super) fn into_operations(self) -> impl Iterator<Item = (Name, Action<A>)> {
        self.0.into_iter().map(|it| (it.context.with_popped(it.label.as_ref()), it.action))
    }

    fn last_context_if(&self, context: &Name) -> Option<Arc<Name>> {
        self.0.last().filter(|it| *it.context == *context).map(|it| Arc::clone(&it.context))
    }
}

impl<A: fmt::Debug> fmt::Debug for Steps<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(feature = "serde")]
impl<A: serde::Serialize> serde::Serialize for Steps<A> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

#[cfg(feature = "serde")]
impl<'de, A: serde::Deserialize<'de>> serde::Deserialize<'de> for Steps<A> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::new())
    }
}

#[cfg(feature = "serde")]
impl<'de, A: serde::Deserialize<'de>> serde::de::Visitor<'de> for Steps<A> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of operations")
    }

    fn visit_seq<S: serde::de::SeqAccess<'de>>(mut self, mut list: S) -> Result<Self, S::Error> {
        while let Some((name, action)) = list.next_element()? {
            self.push(name, action);
        }
        Ok(self)
    }
}
