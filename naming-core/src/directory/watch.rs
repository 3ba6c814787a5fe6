//! Watches: the changes to a subtree since a revision.

use alloc::vec::Vec;
use core::iter;

use super::View;
use super::history::{Logged, ProtectionChange};
use super::view::access::Follow;
use crate::weight::PAGE_WEIGHT;
use crate::{Change, Commit, EntryKind, Error, Name, Revision, Rights, ToName};

/// What happened in a subtree, up to a revision.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Changes<A> {
    /// The full name of the subtree. Resume with this name.
    pub name: Name,
    /// Resume with this revision.
    pub revision: Revision,
    /// Each commit that concerns the subtree, oldest first, cut to the changes that do.
    pub commits: Vec<Commit<A>>,
    /// Whether parts of the subtree are delegated. Each of those needs a watch of its own.
    pub has_delegations: bool,
}

impl<A: Clone + PartialEq> View<'_, A> {
    /// The changes at and below `name` since the revision `after`, or with `None` only the revision
    /// from which to watch. The name need not be bound.
    ///
    /// A long answer ends early, between two commits. To mirror a subtree, get a revision, read the
    /// subtree, and then apply the changes since that revision. A revision does not say who asked,
    /// so a caller that has gained or lost groups or capabilities must read the subtree again, and
    /// start a new watch.
    ///
    /// # Errors
    ///
    /// [`Error::StartAgain`] wherever the answer would have a gap: the commits are no longer kept,
    /// the revision is of another history, a [large commit](super::Draft) may concern the subtree, a protection has changed what the caller may see in the
    /// subtree, or an alias in `name` has changed. Also if a right is missing.
    pub fn changes(self, name: impl ToName, after: Option<Revision>) -> Result<Changes<A>, Error> {
        let directory = self.directory;
        let after = after.unwrap_or(directory.revision);
        let walk = self.walk(&*name.to_name()?, Follow::Target)?;
        if walk.aliases.iter().any(|&alias| directory.version(alias).number > after.number) {
            return Err(Error::StartAgain);
        }
        let located = self.finish_walk(walk)?;
        let is_context =
            located.visible().is_some_and(|id| self.entry_at(id).kind() == EntryKind::Context);
        if let Err(error @ Error::Denied { .. }) =
            located.existing(if is_context { Rights::READ } else { Rights::RESOLVE })
        {
            return Err(error);
        }
        let has_delegations = self.next_delegation(&located.name, None).is_some();
        let mut answer =
            Changes { name: located.name, revision: after, commits: Vec::new(), has_delegations };
        let mut weight = 0;
        for logged in directory.history.after(after, directory.revision)? {
            let commit = self.part_of(logged, &answer.name)?;
            weight += commit.weight();
            if weight > PAGE_WEIGHT && !answer.commits.is_empty() {
                break;
            }
            answer.revision = commit.revision;
            answer.commits.extend((!commit.changes.is_empty()).then_some(commit));
        }
        Ok(answer)
    }

    /// The part of a commit that lies within `top`, and that the caller may see.
    fn part_of(
        self,
        Logged { commit, protections, summary, .. }: &Logged<A>,
        top: &Name,
    ) -> Result<Commit<A>, Error> {
        let case = self.directory.names.case_rule();
        if summary.as_ref().is_some_and(|it| it.overlap(&top.key(case))) {
            return Err(Error::StartAgain);
        }
        let mut changes: Vec<Change<A>> = Vec::new();
        let protections = protections.iter().chain(iter::repeat(&ProtectionChange::NONE));
        for (change, ProtectionChange { before, after }) in commit.changes.iter().zip(protections) {
            let is_inside = change.name().is_within(top, case);
            if !is_inside && !top.is_within(change.name(), case) {
                continue;
            }
            let name = if is_inside { change.name() } else { top };
            let read_rights = |protection| self.rights(name, protection) & Rights::READ;
            if read_rights(before.as_ref()) != read_rights(after.as_ref()) {
                return Err(Error::StartAgain);
            }
            let needed = if name.depth() == top.depth() { Rights::RESOLVE } else { Rights::READ };
            if is_inside && read_rights(after.as_ref()).contains(needed) {
                changes.push(change.clone());
            }
        }
        Ok(Commit { changes, ..*commit })
    }
}
