//! Reads, and what a blocking query waits for.

use std::time::Duration;

use http::StatusCode;
use name_model::CASE;
use naming_core::{Change, Name, Revision, Rights};

use crate::keys::{self, Key, Shape};
use crate::services::Listing;
use crate::view::is_large;
use crate::{Error, Replication, View, sessions};

/// A question about the names.
///
/// With an [`index`](Self::index) it is a blocking query: a server holds it until
/// [`has_changed`](Self::has_changed), or for [`wait`](Self::wait) at most.
#[derive(Debug)]
pub struct Read {
    pub(crate) query: Query,
    /// How up to date the answer must be.
    pub consistency: Consistency,
    /// The index of the answer that the client has.
    pub index: Option<u64>,
    /// The longest that the client wants to wait for another.
    pub wait: Duration,
}

/// How up to date an answer must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consistency {
    /// Any member's copy will do.
    Stale,
    /// It shows every acknowledged write. The leader may rely on its read lease.
    Default,
    /// It shows every acknowledged write, and relies on no clock.
    Consistent,
}

/// The response to a [`Read`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    /// 200, or 404 if no key was found.
    pub status: StatusCode,
    /// The value of the header `X-Consul-Index`. For one key, that is the index of its last change.
    /// For anything else it is the zone's, since nothing records when a name was removed.
    pub index: u64,
    /// Whether the body is a key's bare value, and not JSON.
    pub is_raw: bool,
    /// The body.
    pub body: Vec<u8>,
}

#[derive(Debug)]
pub(crate) enum Query {
    Keys(Key, Shape),
    Services(Listing),
    Sessions(Option<sessions::Id>),
}

impl Read {
    /// The name at or below which all that the answer depends on lies.
    ///
    /// # Errors
    ///
    /// If the caller may see nothing there, or the group cannot give such an answer.
    pub fn subtree(&self, view: View<'_>) -> Result<Name, Error> {
        view.contexts.check(view.directory)?;
        if self.consistency == Consistency::Consistent {
            view.replication.require_leader("`consistent`")?;
        }
        match &self.query {
            Query::Keys(key, Shape::One | Shape::Raw) => {
                let name = key.name(view.contexts)?;
                view.access.require(&name, Rights::RESOLVE).map(|()| name)
            }
            Query::Keys(prefix, _) => {
                let context = prefix.as_prefix(view.contexts)?.context;
                view.access.part_of(&context, Rights::READ).cloned()
            }
            Query::Services(listing) => {
                view.access.part_of(&listing.top(view.contexts)?, Rights::READ).cloned()
            }
            Query::Sessions(id) => sessions::subtree(view, *id),
        }
    }

    /// Whether the answer may differ from what it was at the revision with this number.
    pub fn has_changed(&self, view: View<'_>, since: u64) -> bool {
        let (Ok(subtree), now) = (self.subtree(view), view.directory.revision()) else {
            return true;
        };
        if let Some(key) = self.single_key(view) {
            return view.directory.version_of(key).number > since;
        }
        let Ok(commits) = view.directory.commits_after(Revision { number: since, ..now }) else {
            return true;
        };
        let prefix = match &self.query {
            Query::Keys(key, Shape::Tree | Shape::Names(_)) => key.as_prefix(view.contexts).ok(),
            _ => None,
        };
        let concerns = |name: &Name| match &self.query {
            _ if !name.is_within(&subtree, CASE) => false,
            Query::Keys(_, Shape::One | Shape::Raw) => {
                name.labels().len() == subtree.labels().len()
            }
            Query::Sessions(_) => sessions::is_shown_at(view, name),
            _ => prefix.as_ref().is_none_or(|it| it.covers(name)),
        };
        let mut changes = commits.flat_map(|commit| &commit.changes);
        changes.any(|it| !matches!(it, Change::Renewed(..)) && concerns(it.name()))
    }

    /// Whether the answer takes so long to make that it should be made from a snapshot.
    pub fn is_large(&self, view: View<'_>) -> bool {
        match &self.query {
            Query::Keys(_, Shape::One | Shape::Raw) => false,
            Query::Keys(key, _) => {
                key.as_prefix(view.contexts).is_ok_and(|it| is_large(it.tops(view)))
            }
            _ => is_large(self.subtree(view).ok().and_then(|it| view.find(&it))),
        }
    }

    /// The answer. If the server knows that nothing in it has changed since the client's
    /// [`index`](Self::index), it says so by `is_unchanged`, and the answer keeps that index.
    ///
    /// # Errors
    ///
    /// As for [`subtree`](Self::subtree).
    pub fn answer(&self, view: View<'_>, is_unchanged: bool) -> Result<Answer, Error> {
        self.subtree(view)?;
        let body = match &self.query {
            Query::Keys(key, shape) => keys::read(view, key, shape)?,
            Query::Services(listing) => Some(listing.answer(view)?),
            Query::Sessions(id) => Some(sessions::read(view, *id)?),
        };
        let latest = view.replication.index(view.directory.revision());
        let index = match (self.single_key(view), self.index) {
            (Some(key), _) => view.index_of(key),
            (None, Some(known)) if is_unchanged => known.min(latest),
            (None, _) => latest,
        };
        Ok(Answer {
            status: if body.is_some() { StatusCode::OK } else { StatusCode::NOT_FOUND },
            index,
            is_raw: matches!(self.query, Query::Keys(_, Shape::Raw)),
            body: body.unwrap_or_default(),
        })
    }

    /// The number of the revision from which a blocking query waits. `None` if it must not wait.
    pub fn waits_from(&self, view: View<'_>) -> Option<u64> {
        let since = view.replication.revision_number(self.index?)?;
        let now = view.directory.revision().number;
        // An index from the future is another group's. A symmetric member's may have been its own.
        (since <= now || view.replication == Replication::Leader).then(|| since.min(now))
    }

    fn single_key<'a>(&self, view: View<'a>) -> Option<name_model::Entry<'a>> {
        let Query::Keys(key, Shape::One | Shape::Raw) = &self.query else { return None };
        keys::find(view, &key.name(view.contexts).ok()?)
    }
}
