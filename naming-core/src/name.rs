//! Names as values, apart from any namespace.

mod error;
mod label;
mod parse;
mod print;

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use compact_str::CompactString;

pub use self::error::NameError;
pub(crate) use self::label::checked_label;
pub(crate) use self::parse::is_plain;
use crate::CaseRule;
use crate::limits::{MAX_DEPTH, MAX_NAME_BYTES};

/// A sequence of labels that starts at the root (absolute) or at some context (relative).
///
/// [`FromStr`] and [`Display`](fmt::Display) use path order. The [crate docs](crate#names) give
/// the syntax.
///
/// ```
/// use naming_core::Name;
///
/// let name: Name = "/ch/ethz/www".parse()?;
/// assert_eq!(name, Name::from_domain("www.ethz.ch")?);
/// assert_eq!(name.child("v1.2")?.to_domain(), r"v1\.2.www.ethz.ch");
/// # Ok::<(), naming_core::NameError>(())
/// ```
///
/// Labels are kept composed (NFC), so how an accent was typed never matters. Letter case does
/// matter to `==`: only a namespace has a [`CaseRule`]. Names sort label by
/// label, a context before what it holds.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    absolute: bool,
    labels: Vec<CompactString>,
}

impl Name {
    /// The name of the root context: `/`.
    pub const fn root() -> Self {
        Self { absolute: true, labels: Vec::new() }
    }

    /// Parses a name in domain order. `www.ethz.ch` and `www.ethz.ch.` are both absolute.
    ///
    /// # Errors
    ///
    /// If the text breaks the syntax or a limit.
    pub fn from_domain(text: &str) -> Result<Self, NameError> {
        parse::domain(text)
    }

    /// Prints the name in domain order.
    pub fn to_domain(&self) -> String {
        print::domain(self)
    }

    /// Whether the name starts at the root.
    pub fn is_absolute(&self) -> bool {
        self.absolute
    }

    /// The labels without escapes, outermost first.
    pub fn labels(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator + Clone {
        self.labels.iter().map(CompactString::as_str)
    }

    /// The innermost label, if there is any.
    pub fn label(&self) -> Option<&str> {
        self.labels().next_back()
    }

    /// The name without its innermost label, if there is any.
    pub fn parent(&self) -> Option<Self> {
        Some(self.prefix(self.depth().checked_sub(1)?))
    }

    /// The name with one more label. The label is taken as it is: it has no separators or escapes.
    ///
    /// # Errors
    ///
    /// If the label is empty, or a limit is exceeded.
    pub fn child(&self, label: &str) -> Result<Self, NameError> {
        let label = checked_label(label, 0)?;
        Self::checked(self.absolute, self.labels.iter().cloned().chain([label]).collect())
    }

    /// The name that `other` has when it starts from this one. An absolute `other` stays as it is.
    ///
    /// # Errors
    ///
    /// If `other` is not a name, or a limit is exceeded.
    pub fn join(&self, other: impl ToName) -> Result<Self, NameError> {
        let other = other.to_name()?;
        if other.absolute {
            return Ok(other.into_owned());
        }
        Self::checked(self.absolute, [&self.labels[..], &other.labels[..]].concat())
    }

    /// Whether this name is `top` or lies below it, comparing labels under `case`.
    pub fn is_within(&self, top: &Self, case: CaseRule) -> bool {
        let same = |(ours, theirs)| ours == theirs || case.key(ours) == case.key(theirs);
        self.absolute == top.absolute
            && self.depth() >= top.depth()
            && self.labels().zip(top.labels()).all(same)
    }

    /// Bytes that are equal for the names of one entry under `case`, and that sort as entries are
    /// listed. Use them as the key of an entry in a store.
    pub fn sort_key(&self, case: CaseRule) -> Vec<u8> {
        let mut key = Vec::with_capacity(self.bytes());
        for label in self.labels() {
            // UTF-8 has no byte 0xff, so this frees zero to end the label.
            key.extend(case.key(label).bytes().map(|byte| byte + 1).chain([0]));
        }
        key
    }

    /// The absolute name by which this one is compared and ordered. It may exceed the limits.
    pub(crate) fn key(&self, case: CaseRule) -> Self {
        Self::of_entry(self.labels().map(|label| case.key(label).into()).collect())
    }

    /// The name with `start` in place of its first `depth` labels.
    pub(crate) fn with_start(&self, depth: usize, start: &Self) -> Result<Self, NameError> {
        Self::checked(start.absolute, [&start.labels[..], &self.labels[depth..]].concat())
    }

    /// The name as it is read from the root.
    pub(crate) fn into_absolute(self) -> Self {
        Self::of_entry(self.labels)
    }

    /// Adds the label of an entry, which the namespace has already checked.
    pub(crate) fn push(&mut self, label: &str) {
        self.labels.push(label.into());
    }

    /// Takes off the innermost label.
    pub(crate) fn pop(&mut self) -> Option<CompactString> {
        self.labels.pop()
    }

    /// The name with a label that [`pop`](Self::pop) has taken off.
    pub(crate) fn with_popped(&self, label: Option<&CompactString>) -> Self {
        let labels = self.labels.iter().chain(label).cloned().collect();
        Self { absolute: self.absolute, labels }
    }

    /// The size, as [`MAX_NAME_BYTES`] counts it.
    pub(crate) fn bytes(&self) -> usize {
        self.labels().map(|label| label.len() + 1).sum()
    }

    /// The full name of an entry, whose labels the namespace has already checked.
    pub(crate) fn of_entry(labels: Vec<CompactString>) -> Self {
        Self { absolute: true, labels }
    }

    pub(crate) fn depth(&self) -> usize {
        self.labels.len()
    }

    pub(crate) fn prefix(&self, depth: usize) -> Self {
        Self { absolute: self.absolute, labels: self.labels[..depth].to_vec() }
    }

    fn checked(absolute: bool, labels: Vec<CompactString>) -> Result<Self, NameError> {
        let name = Self { absolute, labels };
        if name.depth() > MAX_DEPTH {
            Err(NameError::TooDeep)
        } else if name.bytes() > MAX_NAME_BYTES {
            Err(NameError::TooLong)
        } else {
            Ok(name)
        }
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        parse::path(text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&print::path(self))
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{self}`")
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Name {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&print::path(self))
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Name {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// What an operation takes as a name: a [`Name`], text in path order, or a reference to either.
///
/// The trait is sealed.
pub trait ToName: sealed::Sealed {}

impl ToName for Name {}
impl ToName for str {}
impl ToName for String {}
impl<T: ToName + ?Sized> ToName for &T {}

/// The conversion is private so that it can change without breaking callers.
mod sealed {
    use super::{Cow, Name, NameError, String};

    pub trait Sealed {
        fn to_name(&self) -> Result<Cow<'_, Name>, NameError>;

        /// The text, if it is yet to be parsed.
        fn unparsed(&self) -> Option<&str> {
            None
        }
    }

    impl Sealed for Name {
        fn to_name(&self) -> Result<Cow<'_, Name>, NameError> {
            Ok(Cow::Borrowed(self))
        }
    }

    impl Sealed for str {
        fn to_name(&self) -> Result<Cow<'_, Name>, NameError> {
            self.parse().map(Cow::Owned)
        }

        fn unparsed(&self) -> Option<&str> {
            Some(self)
        }
    }

    impl Sealed for String {
        fn to_name(&self) -> Result<Cow<'_, Name>, NameError> {
            self.as_str().to_name()
        }

        fn unparsed(&self) -> Option<&str> {
            Some(self)
        }
    }

    impl<T: Sealed + ?Sized> Sealed for &T {
        fn to_name(&self) -> Result<Cow<'_, Name>, NameError> {
            (**self).to_name()
        }

        fn unparsed(&self) -> Option<&str> {
            (**self).unparsed()
        }
    }
}
