//! The latest commits, with no gap between them.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::subtrees::Subtrees;
use crate::{CaseRule, Change, Commit, Error, Name, Protection, Revision};

const DEFAULT_LIMIT: usize = 10_000;
const MAX_WEIGHT: usize = 32 << 20;

/// A heavier commit is kept as a summary, so that it does not push out all the others.
const MAX_COMMIT_WEIGHT: usize = MAX_WEIGHT / 2;

#[derive(Clone)]
pub(super) struct History<A> {
    commits: VecDeque<Arc<Logged<A>>>,
    weight: usize,
    limit: usize,
}

pub(super) struct Logged<A> {
    pub(super) commit: Commit<A>,
    /// One item for each change of the commit, or none if no protection is involved.
    pub(super) protections: Vec<ProtectionChange>,
    /// Where the changes were, if the commit is kept without them.
    pub(super) summary: Option<Subtrees>,
    weight: usize,
}

/// The protection over an entry before and after a change. It decides who may learn of the change,
/// even once the entry is gone.
#[derive(Clone, PartialEq)]
pub(super) struct ProtectionChange {
    pub(super) before: Option<Protection>,
    pub(super) after: Option<Protection>,
}

impl ProtectionChange {
    pub(super) const NONE: Self = Self { before: None, after: None };

    pub(super) fn unchanged(protection: Option<Protection>) -> Self {
        Self { before: protection.clone(), after: protection }
    }
}

impl<A> History<A> {
    pub(super) fn new() -> Self {
        Self { commits: VecDeque::new(), weight: 0, limit: DEFAULT_LIMIT }
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
        self.trim();
    }

    pub(super) fn clear(&mut self) {
        *self = Self { limit: self.limit, ..Self::new() };
    }

    pub(super) fn push(
        &mut self,
        commit: &Commit<A>,
        mut protections: Vec<ProtectionChange>,
        case: CaseRule,
    ) where
        A: Clone,
    {
        if protections.iter().all(|it| *it == ProtectionChange::NONE) {
            protections = Vec::new();
        }
        let weight = commit.weight() + size_of_val(&*protections);
        if weight > MAX_COMMIT_WEIGHT {
            let mut subtrees = Subtrees::default();
            commit.changes.iter().for_each(|it| subtrees.add(it.name().key(case)));
            return self.push_summary(commit.previous, commit.revision, subtrees);
        }
        self.add(Logged { commit: commit.clone(), protections, summary: None, weight });
    }

    pub(super) fn push_summary(&mut self, previous: Revision, revision: Revision, at: Subtrees) {
        let (commit, weight) =
            (Commit { previous, revision, changes: Vec::new() }, at.tops().map(Name::weight).sum());
        self.add(Logged { commit, protections: Vec::new(), summary: Some(at), weight });
    }

    /// `latest` is the directory's revision, which is valid even if no commit is kept.
    pub(super) fn after(
        &self,
        revision: Revision,
        latest: Revision,
    ) -> Result<impl Iterator<Item = &Logged<A>> + Clone, Error> {
        let index = self.commits.partition_point(|it| it.commit.previous.number < revision.number);
        if self.commits.get(index).map_or(latest, |it| it.commit.previous) != revision {
            return Err(Error::StartAgain);
        }
        Ok(self.commits.range(index..).map(|it| &**it))
    }

    fn add(&mut self, logged: Logged<A>) {
        self.weight += logged.weight;
        self.commits.push_back(Arc::new(logged));
        self.trim();
    }

    fn trim(&mut self) {
        while (self.commits.len() > self.limit || self.weight > MAX_WEIGHT)
            && let Some(oldest) = self.commits.pop_front()
        {
            self.weight -= oldest.weight;
        }
    }
}

impl<A> Logged<A> {
    /// Names at or below which all the changes lie.
    #[cfg_attr(not(feature = "service"), expect(dead_code))]
    pub(super) fn names(&self) -> impl Iterator<Item = &Name> {
        self.commit
            .changes
            .iter()
            .map(Change::name)
            .chain(self.summary.iter().flat_map(Subtrees::tops))
    }
}
