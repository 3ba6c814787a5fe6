//! The timers of sessions and checks.
//!
//! They live in the leader's memory, so a renewal costs no write. A new leader starts every timer
//! afresh, so nothing ends before its time. A leader must take a renewal only while it is sure to lead.

use std::collections::BTreeMap;
use std::time::Duration;

use name_model::{CASE, Entry};
use naming_core::{Attribute, Change, EntryKind, Filter, Name, ReadDirectory, Revision};

use crate::edit::Edit;
use crate::services::check::{Check, Kind, MIN_INTERVAL, Report, Status};
use crate::services::{CHECK_IDS, Details, health, register};
use crate::view::{attribute, search};
use crate::{Contexts, Directory, Error, Plan, Probe, Verdict, View, sessions};

/// The timers of all sessions and checks in a directory. Times are on any monotonic clock.
#[derive(Debug, Default)]
pub struct Timers {
    /// What the timers were last brought up to date with.
    known: Option<(Revision, Contexts)>,
    /// By the sort key of the entry.
    entries: BTreeMap<Vec<u8>, Timed>,
    /// No job is due before this time. A renewal only moves one later.
    quiet_until: Duration,
}

/// Which timers a client has started again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Renewal {
    key: Vec<u8>,
    check: Option<String>,
}

/// A job whose time has come. Hand it back to [`Timers::finish`] once it has been tried.
#[derive(Debug)]
pub struct Due {
    name: Name,
    job: Job,
}

#[derive(Debug)]
enum Job {
    EndSession,
    /// The TTL has passed.
    Fail(Check),
    Probe(Check),
    Deregister(Check),
}

#[derive(Debug)]
struct Timed {
    name: Name,
    /// The lifetime of a session, and when it ends.
    session: Option<(Duration, Duration)>,
    checks: Vec<CheckTimer>,
    /// Whether an expiry is under way. A renewal would then be acknowledged and still come too late.
    is_expiring: bool,
}

#[derive(Debug)]
struct CheckTimer {
    check: Check,
    /// When the TTL has passed, or the next probe is due. `None` while a probe runs.
    due_at: Option<Duration>,
    critical_since: Option<Duration>,
}

impl Timers {
    /// Takes note of the commits since the last call. Returns `false` if those are not known, as at
    /// first. [`rescan`](Self::rescan) is then needed.
    #[must_use]
    pub fn follow(&mut self, directory: &Directory, contexts: &Contexts, now: Duration) -> bool {
        let known = self.known.as_ref().filter(|(_, known)| known == contexts);
        let Some(commits) = known.and_then(|(at, _)| directory.commits_after(*at).ok()) else {
            return false;
        };
        for change in commits.flat_map(|commit| &commit.changes) {
            let name = change.name();
            match change {
                Change::Put(it) if is_timed(directory, contexts, name, it.attributes.iter()) => {
                    directory.find(name).into_iter().for_each(|it| self.note(it, now));
                }
                Change::Renewed(..) => {}
                _ if self.entries.is_empty() => {}
                _ => drop(self.entries.remove(&name.sort_key(CASE))),
            }
        }
        self.known = Some((directory.revision(), contexts.clone()));
        true
    }

    /// Reads all sessions and checks. The timers of those that are known run on.
    pub fn rescan(&mut self, directory: &Directory, contexts: &Contexts, now: Duration) {
        let is_timed = |it: &Entry<'_>| is_timed(directory, contexts, &it.name(), it.attributes());
        self.entries.retain(|_, it| directory.find(&it.name).as_ref().is_some_and(is_timed));
        let checked = search(directory, &contexts.services, Filter::present(CHECK_IDS));
        for entry in checked.into_iter().chain(sessions::all(directory)).filter(is_timed) {
            self.note(entry, now);
        }
        self.known = Some((directory.revision(), contexts.clone()));
    }

    /// Starts timers again. Returns `false` if it is too late for now: plan the write again shortly.
    #[must_use]
    pub fn renew(&mut self, renewal: &Renewal, now: Duration) -> bool {
        // Its timers will start when it is first seen.
        let Some(timed) = self.entries.get_mut(&renewal.key) else { return true };
        if timed.is_expiring {
            return false;
        }
        if let Some((lifetime, end)) = &mut timed.session {
            *end = now + *lifetime;
        }
        for timer in &mut timed.checks {
            if let Kind::Ttl(ttl) = timer.check.kind
                && renewal.check.as_ref().is_none_or(|id| *id == timer.check.id)
            {
                timer.due_at = Some(now.saturating_add(ttl));
            }
        }
        true
    }

    /// The jobs whose time has come, and that are not under way.
    pub fn take_due(&mut self, now: Duration) -> Vec<Due> {
        let mut due = Vec::new();
        if now < self.quiet_until {
            return due;
        }
        self.quiet_until = Duration::MAX;
        for timed in self.entries.values_mut().filter(|it| !it.is_expiring) {
            let ends = timed.checks.iter().filter_map(CheckTimer::next_time);
            let ends = ends.chain(timed.session.map(|(_, end)| end));
            self.quiet_until = ends.fold(self.quiet_until, Duration::min);
            let is_over = timed.session.is_some_and(|(_, end)| end <= now);
            let expiry = is_over.then_some(Job::EndSession);
            let expiry = expiry.or_else(|| timed.checks.iter().find_map(|it| it.expiry(now)));
            timed.is_expiring = expiry.is_some();
            let probes = timed.checks.iter_mut().filter_map(|it| it.start_probe(now));
            due.extend(
                expiry.into_iter().chain(probes).map(|job| Due { name: timed.name.clone(), job }),
            );
        }
        due
    }

    /// Ends a job. An expiry that has failed is due again at once.
    pub fn finish(&mut self, due: &Due, now: Duration) {
        self.quiet_until = Duration::ZERO;
        let Some(timed) = self.entries.get_mut(&due.name.sort_key(CASE)) else { return };
        let Job::Probe(check) = &due.job else {
            timed.is_expiring = false;
            return;
        };
        for timer in timed.checks.iter_mut().filter(|it| it.check.id == check.id) {
            if let Kind::Probe { interval, .. } = timer.check.kind {
                timer.due_at.get_or_insert(now.saturating_add(interval.max(MIN_INTERVAL)));
            }
        }
    }

    fn note(&mut self, entry: Entry<'_>, now: Duration) {
        self.quiet_until = Duration::ZERO;
        let name = entry.name();
        let key = name.sort_key(CASE);
        let new = Timed { name, session: None, checks: Vec::new(), is_expiring: false };
        let timed = self.entries.entry(key).or_insert(new);
        timed.session = timed.session.or(sessions::lifetime(entry)
            .filter(|_| attribute(entry, CHECK_IDS).is_none())
            .map(|it| (it, now + it)));
        let before = std::mem::take(&mut timed.checks);
        for check in
            Details::of(entry).checks.into_iter().filter(|_| entry.kind() == EntryKind::Object)
        {
            let old = before.iter().find(|it| it.check.id == check.id);
            let due_at = match (&check.kind, old) {
                (Kind::Ttl(_), Some(old)) if old.check == check => old.due_at,
                (Kind::Ttl(ttl), _) => Some(now.saturating_add(*ttl)),
                (kind, Some(old)) if old.check.kind == *kind => old.due_at,
                _ => Some(now),
            };
            let since = old.and_then(|it| it.critical_since).unwrap_or(now);
            let critical_since = (check.status == Status::Critical).then_some(since);
            timed.checks.push(CheckTimer { check, due_at, critical_since });
        }
    }
}

/// A copy of such an entry elsewhere, as in a backup, has no timers.
fn is_timed<'a>(
    directory: &Directory,
    contexts: &Contexts,
    name: &Name,
    mut attributes: impl Iterator<Item = &'a Attribute>,
) -> bool {
    attributes.any(|it| match it.key() {
        CHECK_IDS => contexts.has_instance(name),
        sessions::TERMS => sessions::is_in_list(directory, name),
        _ => false,
    })
}

impl CheckTimer {
    /// When it next has a job, unless something changes.
    fn next_time(&self) -> Option<Duration> {
        let has_failed = self.critical_since.is_some() && matches!(self.check.kind, Kind::Ttl(_));
        let removal = self.critical_since.zip(self.check.deregister_after);
        let removal = removal.map(|(since, after)| since.saturating_add(after));
        self.due_at.filter(|_| !has_failed).into_iter().chain(removal).min()
    }

    fn expiry(&self, now: Duration) -> Option<Job> {
        match (self.critical_since, &self.check.kind) {
            (Some(since), _) if now.saturating_sub(since) >= self.check.deregister_after? => {
                Some(Job::Deregister(self.check.clone()))
            }
            (None, Kind::Ttl(_)) if self.due_at? <= now => Some(Job::Fail(self.check.clone())),
            _ => None,
        }
    }

    fn start_probe(&mut self, now: Duration) -> Option<Job> {
        let is_probe = matches!(self.check.kind, Kind::Probe { .. });
        self.due_at.take_if(|at| is_probe && *at <= now).map(|_| Job::Probe(self.check.clone()))
    }
}

impl Renewal {
    pub(crate) fn of_all(name: &Name) -> Self {
        Self { key: name.sort_key(CASE), check: None }
    }

    pub(crate) fn of_check(name: &Name, id: &str) -> Self {
        Self { check: Some(id.into()), ..Self::of_all(name) }
    }
}

impl Due {
    /// What to dial first, if the job is an HTTP or TCP check.
    pub fn probe(&self) -> Option<&Probe> {
        match &self.job {
            Job::Probe(Check { kind: Kind::Probe { probe, .. }, .. }) => Some(probe),
            _ => None,
        }
    }

    /// Whether the plan takes so long to make that it should be made from a snapshot.
    pub fn is_large(&self, view: View<'_>) -> bool {
        matches!(self.job, Job::EndSession)
            && sessions::is_large(view, self.name.label().unwrap_or_default())
    }

    /// Plans the job, with the outcome of its [probe](Self::probe) if it has one. Nothing is done if
    /// the check has changed meanwhile.
    ///
    /// # Errors
    ///
    /// If the namespace has no room for a name that the job needs.
    pub fn plan(&self, view: View<'_>, verdict: Option<&Verdict>) -> Result<Plan, Error> {
        let Some(entry) = view.find(&self.name) else { return Ok(Plan::default()) };
        let details = Details::of(entry);
        let has_probe =
            |old: &Check| details.checks.iter().any(|it| it.id == old.id && it.kind == old.kind);
        match (&self.job, verdict) {
            (Job::EndSession, _) => sessions::end(view, entry),
            (Job::Fail(check), _) if details.checks.contains(check) => {
                let report = Report::new(Status::Critical, "TTL expired".into());
                health::set_status(view, entry, details, &check.id, &report)
            }
            (Job::Probe(check), Some(verdict)) if has_probe(check) => {
                health::set_status(view, entry, details, &check.id, &verdict.after(check.status))
            }
            (Job::Deregister(check), _) if details.checks.contains(check) => {
                let mut edit = Edit::new(view);
                register::unbind(&mut edit, entry).map(|()| edit.finish())
            }
            _ => Ok(Plan::default()),
        }
    }
}
