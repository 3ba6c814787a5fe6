//! What a gateway or a file format leaves out.

use std::fmt;

use naming_core::Name;

/// An entry, or a part of one, that DNS or LDIF cannot carry.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Omission {
    /// The entry's full name.
    pub name: Name,
    /// What is left out, and why.
    pub reason: String,
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, crate::printable(&self.reason))
    }
}
