//! Requests, how they are routed to a zone, and their answers.

use alloc::vec::Vec;

use protocol_core::NodeId;

use super::{Conflict, ConflictCursor, ConflictPage, Error};
use crate::directory::view::access::Follow;
use crate::update::Action;
use crate::{Changes, Name, NameError, Page, Record, Revision, Search, ToName, Update};

/// A request to the service. Each does what the method of the same name does in a
/// [`View`](crate::View), across all zones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Request<A> {
    /// The entry with addresses that a name leads to. Only this is answered from a cache.
    Resolve(Name),
    /// Like `Resolve`, from a client that has found an address not to work. Each cache on the way
    /// that holds it forgets it.
    BadAddress(Name, A),
    /// The entry that a name leads to.
    Lookup(Name),
    /// The entry bound at a name, even if it is an alias.
    Entry(Name),
    /// The names that an entry has within its own zone.
    Synonyms(Name),
    /// A page of a search from a base. Its pages cover the delegated zones too, and may be empty.
    Search(Name, Search),
    /// One poll of a watch. [`Command::watch`](super::Command::watch) keeps one going.
    Changes(Name, Option<Revision>),
    /// An update within the zone of its first name. It is applied at most once.
    Update(Update<A>),
    /// A page of the [losing writes](Conflict) at and below a name, within its zone and where the caller may read.
    Conflicts(Name, Option<ConflictCursor>),
}

/// The answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Answer<A> {
    /// For `Resolve`, `BadAddress`, `Lookup` and `Entry`.
    Record(Record<A>),
    /// The answer to [`Request::Synonyms`].
    Synonyms(Vec<Name>),
    /// The answer to [`Request::Search`].
    Page(Page<Record<A>>),
    /// The answer to [`Request::Changes`].
    Changes(Changes<A>),
    /// For `Update`: the update is on the server's stable storage, or committed in its log, at this
    /// revision.
    Updated(Revision),
    /// The answer to [`Request::Conflicts`].
    Conflicts(ConflictPage<A>),
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Outcome<A> {
    /// The answer, or why there is none.
    pub result: Result<Answer<A>, Error>,
    /// The servers that referred, forwarded or answered the request, in order.
    pub path: Vec<NodeId>,
    /// Which cache helped, here or on the way.
    pub hit: Option<CacheHit>,
    /// The revision of the copy that answered. An error or a cached answer has none.
    pub revision: Option<Revision>,
}

/// The kind of cache that helped with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum CacheHit {
    /// A cached referral let the request skip some servers.
    Server,
    /// The answer itself came from a cache.
    Address,
}

impl<A> Request<A> {
    /// Short for [`Request::Resolve`], from text.
    ///
    /// # Errors
    ///
    /// If `name` is not a name.
    pub fn resolve(name: impl ToName) -> Result<Self, NameError> {
        Ok(Self::Resolve(name.to_name()?.into_owned()))
    }

    /// The name to resolve, and what to follow at its end.
    pub(super) fn route(&self) -> (Name, Follow) {
        let (name, follow) = match self {
            Self::Resolve(name) | Self::BadAddress(name, _) => (name.clone(), Follow::Addresses),
            Self::Lookup(name) | Self::Synonyms(name) | Self::Changes(name, _) => {
                (name.clone(), Follow::Target)
            }
            Self::Entry(name) | Self::Conflicts(name, _) => (name.clone(), Follow::Entry),
            Self::Search(base, search) => search.route(base),
            Self::Update(update) => match update.iter().next() {
                Some((name, action)) => (name, action.follow()),
                None => (Name::root(), Follow::Entry),
            },
        };
        (name.into_absolute(), follow)
    }

    /// A name in the zone that must answer.
    pub(super) fn routing_name(&self) -> Name {
        match self.route() {
            (name, Follow::Parent) => name.parent().unwrap_or(name),
            (name, _) => name,
        }
    }

    /// Calls `change` with each name that the request holds, and what to follow at its end.
    pub(super) fn change_names(&mut self, mut change: impl FnMut(&mut Name, Follow)) {
        let (_, follow) = self.route();
        match self {
            Self::Resolve(name)
            | Self::BadAddress(name, _)
            | Self::Lookup(name)
            | Self::Entry(name)
            | Self::Synonyms(name)
            | Self::Search(name, _)
            | Self::Conflicts(name, _)
            | Self::Changes(name, _) => change(name, follow),
            Self::Update(update) => update.change_each(|name, action| {
                change(name, action.follow());
                if let Action::Rename(to) = action {
                    change(to, Follow::Parent);
                }
            }),
        }
    }

    /// Whether a server may forward the request for the agent, who then does not know who answered.
    pub(super) fn can_be_forwarded(&self) -> bool {
        !matches!(self, Self::Update(_) | Self::Changes(..))
    }
}

impl<A> From<Update<A>> for Request<A> {
    fn from(update: Update<A>) -> Self {
        Self::Update(update)
    }
}

impl<A> Answer<A> {
    /// The addresses of a record. Other answers have none.
    pub fn addresses(&self) -> &[A] {
        match self {
            Self::Record(record) => record.addresses(),
            _ => &[],
        }
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Record(record) => record.weight(),
            Self::Synonyms(names) => names.iter().map(Name::weight).sum(),
            Self::Page(page) => page.entries.iter().map(Record::weight).sum(),
            Self::Changes(changes) => changes.commits.iter().map(crate::Commit::weight).sum(),
            Self::Updated(_) => 0,
            Self::Conflicts(page) => page.conflicts.iter().map(Conflict::weight).sum(),
        }
    }
}

impl<A> Action<A> {
    /// An action that adds or removes an entry belongs to the zone of the entry's context. Any
    /// other belongs to the zone of the entry itself. The two differ at a delegation.
    fn follow(&self) -> Follow {
        match self {
            Self::Bind(_)
            | Self::Rebind(_)
            | Self::Unbind
            | Self::UnbindRecursive
            | Self::Rename(_) => Follow::Parent,
            Self::CreateContextAll => Follow::Target,
            _ => Follow::Entry,
        }
    }
}

impl<A> Update<A> {
    /// The names at and below which the update may change something.
    pub(super) fn names(&self) -> impl Iterator<Item = Name> {
        let both = |(name, action): (Name, &Action<A>)| match action {
            Action::Rename(to) => [Some(name), Some(to.clone())],
            _ => [Some(name), None],
        };
        self.iter().flat_map(both).flatten()
    }

    pub(super) fn weight(&self) -> usize {
        self.iter().map(|(name, action)| name.weight() + action.weight()).sum()
    }
}
