//! The attributes of one entry.

#[cfg(feature = "serde")]
mod serialised;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::{fmt, mem};

use compact_str::CompactString;

use crate::limits::{MAX_ATTRIBUTE_BYTES, MAX_ATTRIBUTES};
use crate::name::checked_label;
use crate::{CaseRule, Error, Name};

/// A key and a set of values that describe an entry.
///
/// A key is compared as a label is, under the namespace's [`CaseRule`]. A value is any bytes, and
/// is kept exactly as given.
#[derive(Clone, PartialEq, Eq)]
pub struct Attribute {
    key: CompactString,
    /// Sorted, with no repeats.
    values: Vec<Box<[u8]>>,
}

impl Attribute {
    /// The key, composed, in the letter case in which it was first set.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The values, in the order of their bytes.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.values.iter().map(|value| &**value)
    }

    /// The values that are UTF-8.
    pub fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.values().filter_map(|value| str::from_utf8(value).ok())
    }

    /// The first value that is UTF-8, for an attribute that is meant to have one.
    pub fn text(&self) -> Option<&str> {
        self.texts().next()
    }

    /// `owner` is the name that an error reports, here and in the functions below.
    pub(crate) fn new(
        key: &str,
        values: impl IntoIterator<Item: AsRef<[u8]>>,
        owner: &Name,
    ) -> Result<Self, Error> {
        let key =
            checked_label(key, 0).map_err(|_| Error::InvalidAttributeKey { at: owner.clone() })?;
        let attribute =
            Self::of_label(key, values.into_iter().map(|value| value.as_ref().into()).collect());
        within_limit(attribute.bytes(), owner).map(|_| attribute)
    }

    /// What removes the attribute with this key.
    #[cfg(feature = "service")]
    pub(crate) fn removal(key: CompactString) -> Self {
        Self::of_label(key, Vec::new())
    }

    pub(crate) fn folded_key(&self, case: CaseRule) -> CompactString {
        case.key(&self.key).into()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.key.len() + self.values().map(<[u8]>::len).sum::<usize>()
    }

    fn of_label(key: CompactString, mut values: Vec<Box<[u8]>>) -> Self {
        values.sort_unstable();
        values.dedup();
        Self { key, values }
    }
}

impl fmt::Debug for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}=", self.key)?;
        let mut list = f.debug_list();
        for value in self.values() {
            match str::from_utf8(value) {
                Ok(text) => list.entry(&text),
                Err(_) => list.entry(&value),
            };
        }
        list.finish()
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Attributes {
    /// Sorted by the key under the case rule. Each has a value.
    by_key: Vec<(CompactString, Attribute)>,
    bytes: usize,
}

impl Attributes {
    pub(crate) const NONE: &Self = &Self { by_key: Vec::new(), bytes: 0 };

    pub(crate) fn new(case: CaseRule, list: Vec<Attribute>, owner: &Name) -> Result<Self, Error> {
        let mut attributes = Self::default();
        attributes.by_key.reserve_exact(list.len().min(MAX_ATTRIBUTES));
        for attribute in list {
            if let Some(first) = attributes.set(&attribute.folded_key(case), attribute, owner)? {
                return Err(Error::RepeatedAttribute { at: owner.clone(), key: first.key.into() });
            }
        }
        Ok(attributes)
    }

    pub(crate) fn get(&self, case: CaseRule, key: &str) -> Option<&Attribute> {
        let index = self.position(&case.key(&checked_label(key, 0).ok()?)).ok()?;
        Some(&self.by_key[index].1)
    }

    pub(crate) fn values_of(&self, folded_key: &str) -> impl Iterator<Item = &[u8]> {
        self.position(folded_key).into_iter().flat_map(|index| self.by_key[index].1.values())
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &Attribute> {
        self.by_key.iter().map(|(_, attribute)| attribute)
    }

    /// Returns the attribute that was replaced, or removed if `new` has no values.
    pub(crate) fn set(
        &mut self,
        folded_key: &str,
        mut new: Attribute,
        owner: &Name,
    ) -> Result<Option<Attribute>, Error> {
        match self.position(folded_key) {
            Ok(index) if new.values.is_empty() => {
                let (_, old) = self.by_key.remove(index);
                self.bytes -= old.bytes();
                Ok(Some(old))
            }
            Ok(index) => {
                let old = &mut self.by_key[index].1;
                new.key.clone_from(&old.key);
                self.bytes = within_limit(self.bytes - old.bytes() + new.bytes(), owner)?;
                Ok(Some(mem::replace(old, new)))
            }
            Err(_) if new.values.is_empty() => Ok(None),
            Err(_) if self.by_key.len() == MAX_ATTRIBUTES => {
                Err(Error::TooManyAttributes { at: owner.clone() })
            }
            Err(index) => {
                self.bytes = within_limit(self.bytes + new.bytes(), owner)?;
                self.by_key.reserve_exact(1);
                self.by_key.insert(index, (folded_key.into(), new));
                Ok(None)
            }
        }
    }

    /// Adds the one value of `new`, and returns whether it was missing.
    pub(crate) fn add(
        &mut self,
        folded_key: &str,
        mut new: Attribute,
        owner: &Name,
    ) -> Result<bool, Error> {
        let Ok(index) = self.position(folded_key) else {
            return self.set(folded_key, new, owner).map(|_| true);
        };
        let (values, value) = (&mut self.by_key[index].1.values, new.values.remove(0));
        let Err(place) = values.binary_search(&value) else { return Ok(false) };
        self.bytes = within_limit(self.bytes + value.len(), owner)?;
        values.insert(place, value);
        Ok(true)
    }

    fn position(&self, folded_key: &str) -> Result<usize, usize> {
        self.by_key.binary_search_by(|(key, _)| key.as_str().cmp(folded_key))
    }
}

fn within_limit(bytes: usize, owner: &Name) -> Result<usize, Error> {
    if bytes > MAX_ATTRIBUTE_BYTES {
        return Err(Error::AttributesTooLarge { at: owner.clone() });
    }
    Ok(bytes)
}
