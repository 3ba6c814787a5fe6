//! A large update, built beside the directory that readers still use.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;
use core::{fmt, iter};

use super::Directory;
use super::subtrees::Subtrees;
use super::transaction::{Tally, Transaction};
use crate::tree::{Body, Id};
use crate::update::Action;
use crate::{Authority, Binding, Change, Entry, Error, Name, Revision, Update};

/// The version of the entries that a draft has written, until its revision is known.
const UNFINISHED: Revision = Revision { number: u64::MAX, branch: u64::MAX };

/// The next state of a [`Directory`], built from the parts of one large update while the directory
/// itself stays as it is.
///
/// ```
/// use std::sync::Arc;
/// use naming_core::{Directory, Draft, Rights, Update};
///
/// let (now, current) = (Default::default(), Arc::new(Directory::new()));
/// let mut draft = Draft::new(Arc::clone(&current));
/// for part in [Update::new().bind("/a", 1)?, Update::new().bind("/b", 2)?] {
///     draft = draft.apply_as(&Rights::all(), now, &part)?;
/// }
/// let next = draft.finish().after;
/// assert_eq!((current.names().len(), next.names().len(), next.revision().number), (0, 2, 1));
/// # Ok::<(), naming_core::Error>(())
/// ```
///
/// It gives the same entries and errors as [`Directory::apply_as`], but keeps no copy of what it
/// changes, and shares the rest with the directory. So the history has only the subtrees that have
/// changed, and a watch that overlaps one of them is told to start again.
pub struct Draft<A> {
    base: Arc<Directory<A>>,
    next: Directory<A>,
    tally: Tally,
    /// Whether the result depends on entries that it has not written, other than contexts and
    /// aliases.
    has_read: bool,
    /// Whether the result depends on the time.
    has_leased: bool,
}

/// A finished [`Draft`]: a commit that is known by the states before and after it.
pub struct LargeCommit<A> {
    /// The directory before the commit.
    pub before: Arc<Directory<A>>,
    /// The directory after it, which has the same revision if nothing has changed.
    pub after: Arc<Directory<A>>,
    changed: Subtrees,
}

impl<A: Clone + PartialEq> Draft<A> {
    /// A draft with no change yet.
    pub fn new(base: Arc<Directory<A>>) -> Self {
        let next = Directory::clone(&base);
        Self { base, next, tally: Tally::default(), has_read: false, has_leased: false }
    }

    /// Ends the leases that are due at `now`.
    #[must_use]
    pub fn expire(mut self, now: Duration) -> Self {
        let mut transaction = Transaction::without_undo(&mut self.next, UNFINISHED, self.tally);
        transaction.expire(now);
        (self.tally, self.has_read, self.has_leased) = (transaction.into_tally(), true, true);
        self
    }

    /// Applies the next part of the update. It ends no lease, and checks no limit on the size.
    ///
    /// # Errors
    ///
    /// That of the first operation that fails. The whole draft is gone then.
    pub fn apply_as(
        mut self,
        caller: &dyn Authority,
        now: Duration,
        part: &Update<A>,
    ) -> Result<Self, Error> {
        use Action::{Expect, ExpectAttribute, Lease, Rename, Unbind, UnbindRecursive};
        for action in part.actions() {
            self.has_read |= matches!(
                action,
                Expect(_) | ExpectAttribute(_) | Unbind | UnbindRecursive | Rename(_)
            );
            self.has_leased |= matches!(action, Lease(_));
        }
        let mut transaction = Transaction::without_undo(&mut self.next, UNFINISHED, self.tally);
        transaction.perform(caller, now, part)?;
        self.tally = transaction.into_tally();
        Ok(self)
    }

    /// The directory that the draft starts from.
    pub fn base(&self) -> &Directory<A> {
        &self.base
    }

    /// The [size](Directory::size) that the directory would have.
    pub fn size(&self) -> usize {
        self.next.size
    }

    /// The work so far, in the unit of [`Directory::estimate_cost`].
    pub fn cost(&self) -> usize {
        self.tally.cost
    }

    /// The draft as it would be if it had started from `newer`, a later state of its base.
    ///
    /// `None` if the commits since may have changed the outcome, or are no longer kept. Start a new
    /// draft then. That is also so if the draft has started a lease of some length, or ended any.
    pub fn rebase(mut self, newer: Arc<Directory<A>>) -> Option<Self> {
        let commits = || newer.commits_after(self.base.revision).ok();
        if self.has_leased || !commits()?.flat_map(|it| &it.changes).all(|it| self.commutes(it)) {
            return None;
        }
        for commit in commits()? {
            self.next.commit_changes(commit.revision, &commit.changes).ok()?;
        }
        (self.next.history, self.next.branch) = (newer.history.clone(), newer.branch);
        Some(Self { base: newer, ..self })
    }

    /// Makes all the parts one commit.
    pub fn finish(self) -> LargeCommit<A> {
        let Self { base: before, mut next, tally, .. } = self;
        let (revision, changed) = (next.next_revision(), tally.subtrees);
        for index in 0..next.versions.len() {
            if next.versions[index] == UNFINISHED {
                next.versions[index] = revision;
            }
        }
        let has_changed = |top| changes(&before, &next, top).next().is_some();
        if tally.has_renewed || changed.tops().any(has_changed) {
            next.history.push_summary(next.revision, revision, changed.clone());
            next.revision = revision;
        }
        LargeCommit { before, after: Arc::new(next), changed }
    }

    /// Whether it makes no difference if `change` comes before the draft's work or after it.
    fn commutes(&self, change: &Change<A>) -> bool {
        let (base, next, name) = (&*self.base, &self.next, change.name());
        let [old, new] = [base, next].map(|it| it.names.find_without_aliases(name));
        let is_written = |id| next.version(id) == UNFINISHED;
        let is_untouched = match (old, new) {
            (Some(old), Some(new)) => {
                !is_written(new) && base.leases.get(&old) == next.leases.get(&new)
            }
            _ => old.is_none() && new.is_none(),
        };
        let is_harmless = match (old.map(|id| (id, &base.names.tree().node(id).body)), change) {
            (Some((id, Body::Context(_))), Change::Put(record)) => {
                matches!(record.binding, Binding::Context(_))
                    && record.protection.as_ref() == base.protections.get(&id)
            }
            (Some((_, Body::Context(_) | Body::Alias(_) | Body::Delegation(_))), _) => false,
            // What an overwrite makes of a context depends on whether that is empty.
            (_, Change::Removed(_)) => !name
                .parent()
                .and_then(|it| next.names.find_without_aliases(&it))
                .is_some_and(is_written),
            _ => true,
        };
        let may_be_read = || self.tally.subtrees.overlap(&name.key(base.names.case_rule()));
        is_untouched && is_harmless && !(self.has_read && may_be_read())
    }
}

impl<A: Clone + PartialEq> LargeCommit<A> {
    /// The full names, with their case folded, of subtrees that hold all the changes.
    pub fn subtrees(&self) -> impl Iterator<Item = &Name> {
        self.changed.tops()
    }

    /// The changes at and below `top`, which are found by comparing the two states. There is one for
    /// each entry. Removals come first, and a context comes before what it holds.
    pub fn changes_within<'a>(
        &'a self,
        top: &Name,
    ) -> impl Iterator<Item = Change<A>> + use<'a, A> {
        changes(&self.before, &self.after, top)
    }
}

impl<A> Clone for LargeCommit<A> {
    fn clone(&self) -> Self {
        let Self { before, after, changed } = self;
        Self { before: Arc::clone(before), after: Arc::clone(after), changed: changed.clone() }
    }
}

fn changes<'a, A: Clone + PartialEq>(
    before: &'a Directory<A>,
    after: &'a Directory<A>,
    top: &Name,
) -> impl Iterator<Item = Change<A>> + use<'a, A> {
    let gone = paired(before, after, top).filter(|(_, now)| now.is_none());
    let others = paired(after, before, top).filter_map(|(entry, old)| match old {
        Some(old) if before.version(old) == after.version(entry.id()) => {
            let expires = after.expiry(entry).filter(|it| before.leases.get(&old) != Some(it))?;
            Some(Change::Renewed(entry.name(), expires))
        }
        _ => Some(Change::Put(after.record(entry.id()))),
    });
    gone.map(|(entry, _)| Change::Removed(entry.name())).chain(others)
}

/// Each of our entries at and below `top`, in order, and their entry of that name.
fn paired<'a, A>(
    ours: &'a Directory<A>,
    theirs: &'a Directory<A>,
    top: &Name,
) -> impl Iterator<Item = (Entry<'a, A>, Option<Id>)> + use<'a, A> {
    let [first, other] = [ours, theirs].map(|it| it.names.find_without_aliases(top));
    let (mut next, mut levels) = (first.map(|id| (id, other)), Vec::new());
    iter::from_fn(move || {
        let (tree, (id, other)) = (ours.names.tree(), next.take()?);
        levels.push((tree.node(id).children(), other));
        while next.is_none()
            && let Some((children, parent)) = levels.last_mut()
        {
            let find = |id| theirs.names.tree().child((*parent)?, tree.node(id).key().as_bytes());
            next = children.next().map(|id| (id, find(id)));
            levels.truncate(levels.len() - usize::from(next.is_none()));
        }
        Some((Entry::new(&ours.names, id), other))
    })
}

impl<A> fmt::Debug for Draft<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("base", &self.base.revision).finish_non_exhaustive()
    }
}

impl<A> fmt::Debug for LargeCommit<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LargeCommit")
            .field("revision", &self.after.revision)
            .finish_non_exhaustive()
    }
}
