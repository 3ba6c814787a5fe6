//! The contexts at the top of a zone in which the service keeps its own affairs. Only an
//! administrator of the zone has rights there, and no gateway shows them.

use naming_core::{Name, NameError};

const REVOCATIONS: &str = ".revoked";
pub(crate) const PUBLICATIONS: &str = ".published";
pub(crate) const LABELS: [&str; 2] = [REVOCATIONS, PUBLICATIONS];

/// The context in which a zone lists the ids of revoked tokens.
pub(crate) fn revocations(zone: &Name) -> Result<Name, NameError> {
    zone.child(REVOCATIONS)
}

#[cfg(any(feature = "dns", feature = "ldap"))]
pub(crate) fn is_reserved(label: &str) -> bool {
    let key = |label| Name::root().child(label).map(|name| name.sort_key(crate::CASE));
    label.starts_with('.') && LABELS.iter().any(|reserved| key(reserved) == key(label))
}
