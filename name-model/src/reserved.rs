//! The contexts at the top of a zone in which the service keeps its own data. Only an administrator
//! of the zone has rights there, and no gateway shows them.

use std::fmt::Display;

use naming_core::{Binding, Error, Name, NameError};

use crate::{CASE, Update};

/// The label of the context that lists the ids of revoked tokens.
pub const REVOCATIONS: &str = ".revoked";

/// The label of the context that lists the [publications](crate::publication).
pub const PUBLICATIONS: &str = ".published";

/// The label of the context that holds the sessions and lock delays of the Consul gateway.
pub const CONSUL: &str = ".consul";

/// The attribute with the random id of the registration that holds an entry.
pub const HOLDER: &str = ".holder";

/// The attribute that marks a service instance as `warning` or [`CRITICAL`].
pub const HEALTH: &str = ".health";

/// The [`HEALTH`] of an instance that has failed. DNS leaves such an entry out.
pub const CRITICAL: &str = "critical";

/// All reserved labels.
pub const LABELS: [&str; 3] = [REVOCATIONS, PUBLICATIONS, CONSUL];

/// Whether `label` is one of [`LABELS`], in any letter case.
pub fn is_reserved(label: &str) -> bool {
    label.starts_with('.') && LABELS.iter().any(|reserved| label_key(reserved) == label_key(label))
}

/// A key that is equal for labels which name the same entry. `None` if `label` is not valid.
pub fn label_key(label: &str) -> Option<Vec<u8>> {
    Name::root().child(label).ok().map(|name| name.sort_key(CASE))
}

/// The context in which `zone` lists the ids of revoked tokens.
///
/// # Errors
///
/// If that name would be too long or too deep.
pub fn revocations(zone: &Name) -> Result<Name, NameError> {
    zone.child(REVOCATIONS)
}

/// The update that adds the token ids `ids` to the revocations of `zone`. They get no lease, because
/// a wall clock that is wrong for a moment would end a lease for good.
///
/// # Errors
///
/// If a name would be too long or too deep.
#[expect(clippy::missing_panics_doc, reason = "the address is a valid constant")]
pub fn revoke(zone: &Name, ids: &[impl Display]) -> Result<Update, Error> {
    let (list, placeholder) =
        (revocations(zone)?, "revoked".parse().expect("it is short, and plain text"));
    let (mut update, binding) =
        (Update::new().create_context_all(&list)?, Binding::Object(vec![placeholder]));
    for id in ids {
        update = update.overwrite(list.child(&id.to_string())?, binding.clone())?;
    }
    Ok(update)
}
