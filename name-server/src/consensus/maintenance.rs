//! Updates that a server makes by itself. They are logged and replicated like any other.

use std::time::Duration;

use name_model::reserved::{REVOCATIONS, revocations, revoke};
use name_model::{Address, CASE, Update};
use naming_core::{Binding, Directory, Error, Name, ReadDirectory};

/// Takes the leases that end by `until` off the revocations. Release 24e7bd1 stored such leases, and
/// a wall clock that is wrong for a moment would end them for good.
pub(crate) fn keep_revocations(directory: &Directory<Address>, until: Duration) -> Update {
    let is_due = |end| end <= until;
    let list = directory.find(directory.top()).and_then(|top| top.child(REVOCATIONS));
    let list = list.filter(|_| directory.next_expiry().is_some_and(is_due));
    let revocations = list.into_iter().flat_map(|list| list.children());
    let leased = revocations.filter(|&it| directory.expiry(it).is_some_and(is_due));
    let renewals = leased.flat_map(|it| Update::new().rebind_to(it.name(), it.binding()));
    renewals.fold(Update::new(), Update::followed_by)
}

/// Binds the revocations among `losers` again. Otherwise a revoked administrator could undo the
/// revocation, at a member of a symmetric group that has yet to hear of it.
pub(crate) fn restore_revocations(zone: &Name, losers: &[Name]) -> Result<Update, Error> {
    let list = revocations(zone)?;
    let is_listed =
        |name: &&Name| name.parent().is_some_and(|it| it.sort_key(CASE) == list.sort_key(CASE));
    let ids: Vec<name_client::TokenId> =
        losers.iter().filter(is_listed).filter_map(|it| it.label()?.parse().ok()).collect();
    if ids.is_empty() {
        return Ok(Update::new());
    }
    // The list itself may have been replaced.
    Ok(Update::new()
        .overwrite(list, Binding::Context(Vec::new()))?
        .followed_by(revoke(zone, &ids)?))
}
