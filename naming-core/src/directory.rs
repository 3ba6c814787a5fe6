//! A namespace with versions, leases, rights and a history.

mod draft;
mod history;
mod operations;
mod size;
#[cfg(feature = "serde")]
mod snapshot;
mod store;
mod subtrees;
mod transaction;
pub(crate) mod view;
mod watch;
mod written;

use alloc::collections::{BTreeMap, BTreeSet};
use core::time::Duration;
use core::{fmt, iter};

pub use self::draft::{Draft, LargeCommit};
use self::history::History;
use self::transaction::Transaction;
pub use self::view::View;
pub use self::watch::Changes;
pub(crate) use self::written::Written;
use crate::chunked::ChunkedVec;
use crate::tree::{Body, Id};
use crate::{
    Authority, CaseRule, Change, Commit, Entry, Error, Name, Namespace, Protection, Record,
    Revision, Rights, ToName, Update,
};

/// A [`Namespace`] that changes only by [`Update`]s, and so can be versioned, leased, watched and
/// replicated.
///
/// ```
/// use core::time::Duration;
/// use naming_core::{Change, Directory, Rights, Update};
///
/// let second = Duration::from_secs;
/// let mut directory = Directory::new();
/// let update = Update::new().bind("/db", 5432)?.lease("/db", second(10))?;
/// let bound = directory.apply(second(0), &update)?.revision;
/// assert_eq!(directory.names().resolve("/db")?, [5432]);
///
/// directory.apply(second(10), &Update::new())?;
/// let watched = directory.view(&Rights::READ).changes("/", Some(bound))?;
/// assert_eq!(watched.commits[0].changes, [Change::Removed("/db".parse()?)]);
/// # Ok::<(), naming_core::Error>(())
/// ```
///
/// It reads no clock. The same updates, at the same times and from the same callers, give the same
/// results, so a log or a consensus engine can drive it. A lease ends at the first update whose
/// time is not before its end: apply an empty one at [`next_expiry`](Self::next_expiry).
///
/// A clone shares the entries that neither copy changes afterwards, so it makes a cheap snapshot. Only
/// indexes, leases and protections are copied at once.
///
/// Equality and the serialised form cover the entries and the revision, but not the history, the
/// branch or the indexes.
#[derive(Clone)]
pub struct Directory<A> {
    names: Namespace<A>,
    top: Name,
    top_id: Id,
    revision: Revision,
    branch: u64,
    /// The version of each entry, indexed by its id.
    versions: ChunkedVec<Revision>,
    leases: BTreeMap<Id, Duration>,
    deadlines: BTreeSet<(Duration, Id)>,
    protections: BTreeMap<Id, Protection>,
    /// The delegated entries, by the key of their full name.
    delegations: BTreeMap<Name, Id>,
    history: History<A>,
    size: usize,
    size_limit: usize,
    /// The key of a context whose entries may pass the limit, and by how much.
    reserve: Option<(Name, usize)>,
    address_heap_bytes: fn(&A) -> usize,
}

impl<A: Clone + PartialEq> Directory<A> {
    /// An empty directory in which letter case matters.
    pub fn new() -> Self {
        Self::at(Name::root(), CaseRule::default())
    }

    /// An empty directory that holds the context `top` and what lies below it.
    ///
    /// # Errors
    ///
    /// If `top` is not a name.
    pub fn with_top(top: impl ToName, case: CaseRule) -> Result<Self, Error> {
        Ok(Self::at(top.to_name()?.into_owned().into_absolute(), case))
    }

    /// Fills a new directory with the [`records`](Self::records) that another had at `revision`.
    ///
    /// # Errors
    ///
    /// If a record breaks a rule, or comes before its context.
    pub fn restore(
        mut self,
        revision: Revision,
        records: impl IntoIterator<Item = Record<A>>,
    ) -> Result<Self, Error> {
        for record in records {
            let replaced =
                self.names.find_without_aliases(&record.name).map_or(0, |it| self.size_of(it));
            let id = self.store(record)?;
            self.size = self.size - replaced + self.size_of(id);
        }
        self.revision = revision;
        self.history.clear();
        Ok(self)
    }

    /// The name of the topmost context in the directory.
    pub fn top(&self) -> &Name {
        &self.top
    }

    /// The revision of the last commit.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The namespace, with no check of rights. The contexts above the top are there too.
    pub fn names(&self) -> &Namespace<A> {
        &self.names
    }

    /// The directory as `caller` may see it.
    pub fn view<'a>(&'a self, caller: &'a dyn Authority) -> View<'a, A> {
        View::new(self, caller)
    }

    /// A copy of the top and of every entry below it, in [order](crate#order).
    pub fn records(&self) -> impl Iterator<Item = Record<A>> {
        self.subtree(self.top_id).map(|entry| self.record(entry.id()))
    }

    /// When the lease of `entry`, which is one of [`names`](Self::names), ends, if it has one.
    pub fn expiry(&self, entry: Entry<'_, A>) -> Option<Duration> {
        self.leases.get(&entry.id()).copied()
    }

    /// The [version](Record::version) of `entry`, which is one of [`names`](Self::names).
    pub fn version_of(&self, entry: Entry<'_, A>) -> Revision {
        self.version(entry.id())
    }

    /// Each entry with a lease, and when that ends, the soonest first.
    pub fn leases(&self) -> impl Iterator<Item = (Entry<'_, A>, Duration)> {
        self.deadlines.iter().map(|&(end, id)| (Entry::new(&self.names, id), end))
    }

    /// When the first lease ends.
    pub fn next_expiry(&self) -> Option<Duration> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    /// Ends the leases that are due at `now`, and applies `update` with every right. `now` counts
    /// from any fixed moment, such as the Unix epoch.
    ///
    /// # Errors
    ///
    /// That of the first operation that fails. Nothing has changed then.
    pub fn apply(&mut self, now: Duration, update: &Update<A>) -> Result<Commit<A>, Error> {
        self.apply_as(&Rights::all(), now, update)
    }

    /// Like [`apply`](Self::apply), with the rights of `caller`.
    ///
    /// # Errors
    ///
    /// As for [`apply`](Self::apply).
    pub fn apply_as(
        &mut self,
        caller: &dyn Authority,
        now: Duration,
        update: &Update<A>,
    ) -> Result<Commit<A>, Error> {
        let revision = self.next_revision();
        Transaction::run(self, revision, |transaction| transaction.apply(caller, now, update))
    }

    /// Repeats a commit of another copy of this directory.
    ///
    /// # Errors
    ///
    /// If the commit [does not follow](Error::OutOfSequence) the current revision, or does not fit
    /// the entries. Nothing has changed then.
    pub fn replay(&mut self, commit: &Commit<A>) -> Result<(), Error> {
        let steps = u64::from(!commit.changes.is_empty());
        if commit.previous != self.revision
            || self.revision.number.checked_add(steps) != Some(commit.revision.number)
        {
            return Err(Error::OutOfSequence);
        }
        self.commit_changes(commit.revision, &commit.changes)
    }

    /// Repeats a commit that a watch has reported, in a copy of the watched subtree. The revisions
    /// in between are skipped, since they concern other names.
    ///
    /// # Errors
    ///
    /// If the commit does not fit the entries. Nothing has changed then.
    pub fn follow(&mut self, commit: &Commit<A>) -> Result<(), Error> {
        self.commit_changes(commit.revision, &commit.changes)
    }

    /// The commits after `revision`, oldest first and with no check of rights.
    ///
    /// # Errors
    ///
    /// [`Error::StartAgain`] if some of them are no longer kept, or `revision` is not of this history.
    pub fn commits_after(
        &self,
        revision: Revision,
    ) -> Result<impl Iterator<Item = &Commit<A>>, Error> {
        let logged = self.history.after(revision, self.revision)?;
        if logged.clone().any(|it| it.summary.is_some()) {
            return Err(Error::StartAgain);
        }
        Ok(logged.map(|it| &it.commit))
    }

    /// Names at or below which all changes after `revision` lie, if that is known.
    #[cfg(feature = "service")]
    pub(crate) fn changed_after(&self, revision: Revision) -> Option<impl Iterator<Item = &Name>> {
        Some(self.history.after(revision, self.revision).ok()?.flat_map(history::Logged::names))
    }

    /// Keeps the last `commits` for watches, in place of 10,000. At most about 32 MiB are kept.
    pub fn keep_history(&mut self, commits: usize) {
        self.history.set_limit(commits);
    }

    /// See [`Namespace::add_index`].
    ///
    /// # Errors
    ///
    /// If the key is [not valid](Error::InvalidAttributeKey).
    pub fn add_index(&mut self, key: &str) -> Result<(), Error> {
        self.names.add_index(key)?;
        self.measure();
        Ok(())
    }

    /// Marks later revisions with `branch`, in place of 0.
    ///
    /// Choose a branch that was never used whenever commits that someone has seen may have been
    /// lost, as after restoring a backup. Their revisions are then not taken for the new ones.
    pub fn set_branch(&mut self, branch: u64) {
        self.branch = branch;
    }

    /// Starts a history on `branch` that shares no revision with the one so far.
    #[cfg(feature = "service")]
    pub(crate) fn restart_history(&mut self, branch: u64) {
        (self.branch, self.revision.branch) = (branch, branch);
        self.history.clear();
    }

    /// Also returns what the update has written, by the key of each name. `check` sees each key that
    /// it touches, and may still refuse it.
    #[cfg(feature = "service")]
    pub(crate) fn apply_noting<E: From<Error>>(
        &mut self,
        caller: &dyn Authority,
        now: Duration,
        update: &Update<A>,
        check: impl Fn(&Name) -> Result<(), E>,
    ) -> Result<(Commit<A>, BTreeMap<Name, Written>), E> {
        let (revision, mut written) = (self.next_revision(), None);
        let commit = Transaction::run(self, revision, |transaction| {
            transaction.written = Some(BTreeMap::new());
            transaction.apply(caller, now, update)?;
            written = transaction.written.take();
            transaction.touched().try_for_each(check)
        })?;
        Ok((commit, written.unwrap_or_default()))
    }

    pub(crate) fn commit_changes(
        &mut self,
        revision: Revision,
        changes: &[Change<A>],
    ) -> Result<(), Error> {
        let replay = |transaction: &mut Transaction<'_, A>| {
            changes.iter().try_for_each(|it| transaction.replay(it))
        };
        Transaction::run(self, revision, replay).map(drop)
    }

    pub(crate) fn next_revision(&self) -> Revision {
        Revision { number: self.revision.number.saturating_add(1), branch: self.branch }
    }

    fn at(top: Name, case: CaseRule) -> Self {
        let mut names = Namespace::with_case_rule(case);
        names.share();
        let top_id =
            top.labels().fold(Id::ROOT, |id, label| names.insert_node(id, label, Body::context()));
        let mut directory = Self {
            names,
            versions: ChunkedVec::filled(&Revision::default(), top.depth() + 1),
            top,
            top_id,
            revision: Revision::default(),
            branch: 0,
            leases: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            protections: BTreeMap::new(),
            delegations: BTreeMap::new(),
            history: History::new(),
            size: 0,
            size_limit: usize::MAX,
            reserve: None,
            address_heap_bytes: |_| 0,
        };
        directory.measure();
        directory
    }

    fn subtree(&self, id: Id) -> impl Iterator<Item = Entry<'_, A>> {
        let top = Entry::new(&self.names, id);
        iter::once(top).chain(top.descendants())
    }
}

impl<A: Clone + PartialEq> Default for Directory<A> {
    fn default() -> Self {
        Self::new()
    }
}

impl<A: Clone + PartialEq> PartialEq for Directory<A> {
    fn eq(&self, other: &Self) -> bool {
        self.names.case_rule() == other.names.case_rule()
            && self.revision == other.revision
            && self.records().eq(other.records())
    }
}

impl<A: Clone + Eq> Eq for Directory<A> {}

impl<A: Clone + PartialEq + fmt::Debug> fmt::Debug for Directory<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Directory({:?}) ", self.revision)?;
        f.debug_list().entries(self.records()).finish()
    }
}
