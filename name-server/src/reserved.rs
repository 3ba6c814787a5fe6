//! The contexts at the top of a zone in which the service keeps its own affairs. Only an
//! administrator of the zone has rights there, and no gateway shows them.

use naming_core::{Binding, Name, NameError};

pub(crate) const REVOCATIONS: &str = ".revoked";
pub(crate) const PUBLICATIONS: &str = ".published";
pub(crate) const LABELS: [&str; 2] = [REVOCATIONS, PUBLICATIONS];

/// The context in which a zone lists the ids of revoked tokens.
pub(crate) fn revocations(zone: &Name) -> Result<Name, NameError> {
    zone.child(REVOCATIONS)
}

/// What the id of a revoked token is bound to.
pub(crate) fn revoked() -> Binding<crate::Address> {
    Binding::Object(vec!["revoked".parse().expect("it is short, and plain text")])
}

#[cfg(any(feature = "dns", feature = "ldap"))]
pub(crate) fn is_reserved(label: &str) -> bool {
    let key = |label| Name::root().child(label).map(|name| name.sort_key(crate::CASE));
    label.starts_with('.') && LABELS.iter().any(|reserved| key(reserved) == key(label))
}
