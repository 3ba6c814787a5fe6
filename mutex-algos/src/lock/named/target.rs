//! What a request can ask for.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;
use core::{fmt, slice};

use super::Name;
use crate::Error;

/// What a request asks for. Each kind has its own rule for who may hold a name at one time.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Target {
    /// The lock, alone.
    Lock(Name),
    /// The lock, together with other readers.
    Read(Name),
    /// One numbered slot of a semaphore.
    Permit(Name, Permits),
    /// All these locks, alone, or none of them.
    All(Names),
    /// Like `All`, with a value that the observers of each name see.
    Leadership(Names, Value),
    /// Like `Lock`, with a token that is a time: the Unix nanoseconds by the wall clocks of a majority
    /// of the voters, plus a [lead](Self::lead). As always it is above the last, so it may be later.
    Time(Name),
}

/// The size of a semaphore, from 1 to 1,024.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "usize", into = "usize")
)]
pub struct Permits(pub(crate) u16);

/// The names of a multi-lock: 1 to 256, sorted, and each once. It is cheap to clone.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Vec<Name>")
)]
pub struct Names(pub(crate) Arc<[Name]>);

/// What a leader publishes: up to 4,096 bytes. It is cheap to clone.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Vec<u8>")
)]
// A thin pointer keeps every target small.
pub struct Value(Arc<Vec<u8>>);

impl Target {
    /// The names of its locks, sorted. There is at least one.
    pub fn names(&self) -> &[Name] {
        match self {
            Self::Lock(name) | Self::Read(name) | Self::Permit(name, _) | Self::Time(name) => {
                slice::from_ref(name)
            }
            Self::All(names) | Self::Leadership(names, _) => &names.0,
        }
    }

    /// The size of the semaphore, if it is one.
    pub fn permits(&self) -> Option<Permits> {
        if let Self::Permit(_, permits) = self { Some(*permits) } else { None }
    }

    /// How far the token of a [`Time`](Self::Time) is ahead: a quarter of the lease, and at most a second.
    /// Any voter can give that much.
    pub fn lead(lease: Duration) -> Duration {
        (lease / 4).min(Duration::from_secs(1))
    }

    pub(crate) fn value(&self) -> Option<&Value> {
        if let Self::Leadership(_, value) = self { Some(value) } else { None }
    }

    /// The name of a lock, a read or a permit.
    pub(crate) fn sole_name(&self) -> Option<&Name> {
        match self {
            Self::Lock(name) | Self::Read(name) | Self::Permit(name, _) => Some(name),
            Self::All(_) | Self::Leadership(..) | Self::Time(_) => None,
        }
    }

    /// Whether a holder can have this slot. All but a semaphore have only slot 0.
    pub(crate) fn has_slot(&self, slot: u16) -> bool {
        slot < self.permits().map_or(1, |it| it.0)
    }
}

impl Permits {
    /// The largest semaphore.
    pub const MAX: usize = 1024;

    /// The size as a number.
    pub fn get(self) -> usize {
        self.0.into()
    }
}

impl TryFrom<usize> for Permits {
    type Error = Error;

    fn try_from(count: usize) -> Result<Self, Error> {
        let fits = (1..=Self::MAX).contains(&count);
        if fits { Ok(Self(count as u16)) } else { Err(Error::Permits(count)) }
    }
}

impl From<Permits> for usize {
    fn from(permits: Permits) -> Self {
        permits.get()
    }
}

impl Names {
    /// The most names in a multi-lock.
    pub const MAX_LEN: usize = 256;

    /// These names, in any order. One that is listed twice counts once.
    ///
    /// # Errors
    ///
    /// If a name is invalid, or the list is empty or has more than 256 entries.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let names = names.into_iter().take(Self::MAX_LEN + 1).map(|name| name.as_ref().parse());
        names.collect::<Result<Vec<_>, _>>()?.try_into()
    }
}

impl TryFrom<Vec<Name>> for Names {
    type Error = Error;

    fn try_from(mut names: Vec<Name>) -> Result<Self, Error> {
        if !(1..=Self::MAX_LEN).contains(&names.len()) {
            return Err(Error::NameCount);
        }
        names.sort_unstable();
        names.dedup();
        Ok(Self(names.into()))
    }
}

impl Value {
    /// The most bytes in a value.
    pub const MAX_LEN: usize = 4096;

    /// A copy of these bytes.
    ///
    /// # Errors
    ///
    /// If there are more than 4,096.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, Error> {
        match bytes.as_ref() {
            bytes if bytes.len() <= Self::MAX_LEN => Ok(Self(Arc::new(bytes.into()))),
            bytes => Err(Error::ValueLength(bytes.len())),
        }
    }

    /// The value as it was published.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The value as text, if it is UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }
}

impl TryFrom<Vec<u8>> for Value {
    type Error = Error;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Error> {
        Self::new(bytes)
    }
}

impl AsRef<[u8]> for Value {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// In quotes, and with all but printable ASCII escaped.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}
