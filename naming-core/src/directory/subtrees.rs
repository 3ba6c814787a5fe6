//! A summary of many names: a few subtrees that hold them all.

use alloc::collections::BTreeSet;

use crate::{CaseRule, Name};

const MAX_TOPS: usize = 1024;

/// The keys of the tops of the subtrees. None lies within another.
#[derive(Clone, Default)]
pub(super) struct Subtrees(BTreeSet<Name>);

impl Subtrees {
    pub(super) fn tops(&self) -> impl Iterator<Item = &Name> {
        self.0.iter()
    }

    pub(super) fn add(&mut self, key: Name) {
        self.insert(key);
        while self.0.len() > MAX_TOPS {
            let deepest = self.tops().map(Name::depth).max().unwrap_or(0);
            for top in core::mem::take(&mut self.0) {
                self.insert(top.prefix(top.depth().min(deepest - 1)));
            }
        }
    }

    /// Whether any of the subtrees holds `key`, or lies below it.
    pub(super) fn overlap(&self, key: &Name) -> bool {
        self.hold(key) || self.first_within(key).is_some()
    }

    fn insert(&mut self, key: Name) {
        if !self.hold(&key) {
            while let Some(inner) = self.first_within(&key).cloned() {
                self.0.remove(&inner);
            }
            self.0.insert(key);
        }
    }

    fn hold(&self, key: &Name) -> bool {
        self.0.range(..=key).next_back().is_some_and(|top| key.is_within(top, CaseRule::Sensitive))
    }

    fn first_within(&self, key: &Name) -> Option<&Name> {
        self.0.range(key..).next().filter(|top| top.is_within(key, CaseRule::Sensitive))
    }
}
