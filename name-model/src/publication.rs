//! Publications: the contexts that the gateways show.
//!
//! A publication is a reference to its context, at `.published/dns/<domain>` or
//! `.published/ldap/<base DN>` in the context's zone. So it is stored, replicated and backed up
//! like any entry. A publication that has ended stays as an empty context, so that its DNS serial
//! never decreases. A publication ends when its context is removed or moved. Otherwise the next
//! entry with that name would become public.

use std::fmt;

use naming_core::{Attribute, Binding, Name, NameError};

use crate::reserved::PUBLICATIONS;
use crate::{AnyDirectory, Entry, Record, Update};

/// The attribute in which an entry keeps DNS records, each as `[TTL] TYPE DATA`.
pub const RECORDS_KEY: &str = "dns";

/// The attribute that, set to `true`, makes DNS answer for a context with its entries' addresses.
pub const POOL_KEY: &str = "dns-pool";

/// The attribute of a DNS publication that has the serial of its zone.
pub const SERIAL_KEY: &str = "serial";

/// The attribute of an LDAP publication that lists the extra keys which clients without a token may
/// see.
pub const ATTRIBUTES_KEY: &str = "attributes";

/// A protocol through which stock clients read names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Gateway {
    /// Authoritative DNS.
    Dns,
    /// Read-only LDAP.
    Ldap,
}

/// A context that a gateway shows to anyone who can reach it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Publication {
    /// The full name of the context.
    pub context: Name,
    /// The gateway that shows it.
    pub gateway: Gateway,
    /// The domain or the base DN under which it is shown.
    pub name: String,
    /// For LDAP, the keys that it shows without a token, beside the standard ones.
    pub attributes: Vec<String>,
}

impl Gateway {
    /// The context in which `zone` lists this gateway's publications.
    ///
    /// # Errors
    ///
    /// If that name would be too long or too deep.
    pub fn list(self, zone: &Name) -> Result<Name, NameError> {
        zone.child(PUBLICATIONS)?.child(self.label())
    }

    fn label(self) -> &'static str {
        match self {
            Self::Dns => "dns",
            Self::Ldap => "ldap",
        }
    }
}

impl fmt::Display for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

impl Publication {
    /// Reads an entry of [the list](Gateway::list) of `gateway`. `None` if the publication has ended.
    pub fn from_record(gateway: Gateway, record: Record) -> Option<Self> {
        let named = record.attribute(ATTRIBUTES_KEY).into_iter().flat_map(Attribute::texts);
        let attributes = named.map(Into::into).collect();
        let Binding::Reference(context) = record.binding else { return None };
        Some(Self { context, gateway, name: record.name.label()?.into(), attributes })
    }
}

/// The update that makes the publication at `name` show `context`, with the LDAP attributes `keys`.
/// The list that holds `name` must exist.
///
/// # Errors
///
/// If `keys` exceed the limits of an attribute.
pub fn start(name: &Name, context: Name, keys: &[String]) -> Result<Update, naming_core::Error> {
    let update = Update::new().overwrite(name, Binding::Reference(context))?;
    update.set_attribute_values(name, ATTRIBUTES_KEY, keys)
}

/// The update that ends the publication at `name`.
///
/// # Errors
///
/// If `name` is not valid.
pub fn end(name: &Name) -> Result<Update, naming_core::Error> {
    Update::new()
        .rebind_to(name, Binding::Context(Vec::new()))?
        .remove_attribute(name, ATTRIBUTES_KEY)
}

/// The context that lists the publications of `gateway`, if it has had any.
pub fn list<'a>(directory: &'a AnyDirectory<'a>, gateway: Gateway) -> Option<Entry<'a>> {
    directory.find(directory.top())?.child(PUBLICATIONS)?.child(gateway.label())
}

/// The publications of `gateway`, including those that have ended.
pub fn all<'a>(
    directory: &'a AnyDirectory<'a>,
    gateway: Gateway,
) -> impl Iterator<Item = Entry<'a>> {
    list(directory, gateway).into_iter().flat_map(|list| list.children())
}

/// The context that `publication` shows, unless that is gone. It is also `None` if the name is now
/// an alias or a delegation, or lies above the zone.
pub fn context<'a>(directory: &'a AnyDirectory<'a>, publication: Entry<'a>) -> Option<Entry<'a>> {
    use naming_core::EntryKind::{Context, Object};
    let name = publication
        .target()
        .filter(|name| name.labels().len() >= directory.top().labels().len())?;
    directory.find(name).filter(|entry| matches!(entry.kind(), Context | Object))
}

/// The serial of a DNS publication, if its servers keep one.
pub fn serial(publication: Entry<'_>) -> Option<u32> {
    publication.attribute(SERIAL_KEY)?.text()?.parse().ok()
}
