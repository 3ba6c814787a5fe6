//! A directory as one caller of the API sees it.

use name_model::{CASE, Entry};
use naming_core::{Attribute, Filter, Name, ReadDirectory, Revision, Rights, Search};

use crate::{Contexts, Directory, Error, services};

/// A job that visits more bytes than this would keep other readers waiting.
const QUICK_BYTES: usize = 256 << 10;
const BYTES_PER_ENTRY: usize = 200;
/// No stored check is shorter.
const BYTES_PER_CHECK: usize = 40;

/// The most members of a symmetric group.
const MAX_MEMBERS: u64 = 16;

/// A directory as one caller of the API sees it.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    /// The zone. It must ignore case.
    pub directory: &'a Directory,
    /// Where the services and keys lie in it.
    pub contexts: &'a Contexts,
    /// The caller's rights.
    pub access: &'a Access,
    /// How the zone is replicated.
    pub replication: Replication,
}

/// A caller's rights at one name and below it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    /// The full name.
    pub subtree: Name,
    /// The rights there.
    pub rights: Rights,
}

/// How a zone is replicated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Replication {
    /// One leader orders all updates, so revisions are the same at every member.
    Leader,
    /// Every member takes updates, and counts revisions of its own.
    Symmetric {
        /// This member's place in the group, below 16.
        member: u8,
    },
}

impl Access {
    /// Every right at every name.
    pub fn everything() -> Self {
        Self { subtree: Name::root(), rights: Rights::all() }
    }

    pub(crate) fn allows(&self, name: &Name, rights: Rights) -> bool {
        self.rights.contains(rights) && name.is_within(&self.subtree, CASE)
    }

    pub(crate) fn require(&self, name: &Name, rights: Rights) -> Result<(), Error> {
        if self.allows(name, rights) { Ok(()) } else { Err(Error::Denied(name.clone())) }
    }

    /// The top of the part of `name` in which the caller has `rights`.
    pub(crate) fn part_of<'a>(&'a self, name: &'a Name, rights: Rights) -> Result<&'a Name, Error> {
        if self.rights.contains(rights) && self.subtree.is_within(name, CASE) {
            return Ok(&self.subtree);
        }
        self.require(name, rights).map(|()| name)
    }
}

impl Replication {
    /// The index of a revision. None is 0, which clients take for "do not block". In a symmetric
    /// group it tells which member gave it out.
    pub fn index(self, revision: Revision) -> u64 {
        match self {
            Self::Leader => revision.number + 1,
            Self::Symmetric { member } => (revision.number + 1) * MAX_MEMBERS + u64::from(member),
        }
    }

    /// The number of the revision that has `index`, if this member could have given that out.
    pub fn revision_number(self, index: u64) -> Option<u64> {
        match self {
            Self::Leader => index.checked_sub(1),
            Self::Symmetric { member } if index % MAX_MEMBERS == u64::from(member) => {
                (index / MAX_MEMBERS).checked_sub(1)
            }
            Self::Symmetric { .. } => None,
        }
    }

    pub(crate) fn require_leader(self, what: &'static str) -> Result<(), Error> {
        if self == Self::Leader { Ok(()) } else { Err(Error::Symmetric(what)) }
    }
}

impl<'a> View<'a> {
    pub(crate) fn find(self, name: &Name) -> Option<Entry<'a>> {
        self.directory.find(name)
    }

    /// The index of the last change to `entry`.
    pub(crate) fn index_of(self, entry: Entry<'a>) -> u64 {
        self.replication.index(self.directory.version_of(entry))
    }

    /// The index at which `entry` was created. An entry stores that from its first change on. A
    /// backup brings the indexes of another group, which may be ahead of this one's.
    pub(crate) fn created(self, entry: Entry<'a>, stored: Option<u64>) -> u64 {
        stored.unwrap_or(u64::MAX).min(self.index_of(entry))
    }
}

/// The entries at and below `top` that match, in order.
pub(crate) fn search<'a>(directory: &'a Directory, top: &Name, filter: Filter) -> Vec<Entry<'a>> {
    // The search itself would follow an alias.
    let search = Search::new(filter).page_size(usize::MAX);
    let top = directory.find(top).filter(|it| it.target().is_none()).map(|_| top);
    top.and_then(|it| directory.names().search(it, &search).ok())
        .map_or(Vec::new(), |it| it.entries)
}

pub(crate) fn text<'a>(entry: Entry<'a>, key: &str) -> Option<&'a str> {
    attribute(entry, key)?.text()
}

pub(crate) fn number(entry: Entry<'_>, key: &str) -> Option<u64> {
    text(entry, key)?.parse().ok()
}

/// The same as `Entry::attribute` for an ASCII key, and quicker among a few attributes.
pub(crate) fn attribute<'a>(entry: Entry<'a>, key: &str) -> Option<&'a Attribute> {
    entry.attributes().find(|it| it.key().eq_ignore_ascii_case(key))
}

/// Whether a job that visits `tops` and all below them is large. This stops counting early.
pub(crate) fn is_large<'a>(tops: impl IntoIterator<Item = Entry<'a>>) -> bool {
    let mut bytes = 0;
    let mut entries =
        tops.into_iter().flat_map(|top| std::iter::once(top).chain(top.descendants()));
    entries.any(|entry| {
        bytes = weight(entry).saturating_add(bytes);
        bytes > QUICK_BYTES
    })
}

/// About how many bytes an answer needs for `entry`. An instance repeats its attributes for each address,
/// and its tags for each check.
pub(crate) fn weight(entry: Entry<'_>) -> usize {
    let bytes =
        |it: &Attribute| it.values().map(|value| it.key().len() + value.len() + 16).sum::<usize>();
    let checks = attribute(entry, services::DETAILS).map_or(0, |it| bytes(it) / BYTES_PER_CHECK);
    let checks = checks.min(services::MAX_CHECKS);
    let tags = attribute(entry, services::TAG).map_or(0, bytes);
    let once = BYTES_PER_ENTRY + entry.attributes().map(bytes).sum::<usize>();
    once.saturating_add(checks.saturating_mul(tags)).saturating_mul(entry.addresses().len().max(1))
}
