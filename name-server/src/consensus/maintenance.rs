//! Updates that a server makes by itself. They are logged and replicated like any other.

use std::time::Duration;

use name_model::reserved::REVOCATIONS;
use name_model::{Address, Update};
use naming_core::{Directory, ReadDirectory};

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
