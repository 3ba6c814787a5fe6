//! The contexts at the top of a zone in which the service keeps its own affairs. Only an
//! administrator of the zone has rights there, and no gateway shows them.

use naming_core::{Binding, Error, Name, NameError};

use crate::{TokenId, Update};

pub(crate) const REVOCATIONS: &str = ".revoked";
pub(crate) const PUBLICATIONS: &str = ".published";
pub(crate) const LABELS: [&str; 2] = [REVOCATIONS, PUBLICATIONS];

/// The context in which a zone lists the ids of revoked tokens.
pub(crate) fn revocations(zone: &Name) -> Result<Name, NameError> {
    zone.child(REVOCATIONS)
}

/// Binds `ids` in the list of `zone`, with no lease: a wall clock that is wrong for a moment would end
/// one for good.
pub(crate) fn revoke(zone: &Name, ids: &[TokenId]) -> Result<Update, Error> {
    let (list, mark) =
        (revocations(zone)?, "revoked".parse().expect("it is short, and plain text"));
    let (mut update, binding) =
        (Update::new().create_context_all(&list)?, Binding::Object(vec![mark]));
    for id in ids {
        update = update.overwrite(list.child(&id.to_string())?, binding.clone())?;
    }
    Ok(update)
}

#[cfg(any(feature = "dns", feature = "ldap"))]
pub(crate) fn is_reserved(label: &str) -> bool {
    use crate::text::label_key;
    label.starts_with('.') && LABELS.iter().any(|reserved| label_key(reserved) == label_key(label))
}
