//! Changing the status of a check.

use std::net::IpAddr;

use name_model::Entry;
use name_model::reserved::HEALTH;
use naming_core::Name;

use super::check::{Kind, Report, Status};
use super::{CHECK_IDS, DETAILS, Details, choose, writable};
use crate::edit::Edit;
use crate::{Error, Origin, Plan, Renewal, Replication, View, json};

/// A client's report on its TTL check. If it changes nothing, only the leader's timer learns of it.
pub(crate) fn heartbeat(
    view: View<'_>,
    id: &str,
    report: &Report,
    origin: Origin<'_>,
) -> Result<Plan, Error> {
    let no_ttl = || Error::NoTtl(format!("{id:.300}"));
    let entry = find(view, id, origin.host)?.ok_or_else(no_ttl)?;
    let mut details = Details::of(entry);
    let check = details.checks.iter_mut().find(|it| it.id == id && matches!(it.kind, Kind::Ttl(_)));
    check.ok_or_else(no_ttl)?.heard_at =
        (view.replication != Replication::Leader).then_some(origin.now);
    let plan = set_status(view, entry, details, id, report)?;
    Ok(Plan { renewal: Some(Renewal::of_check(&entry.name(), id)), ..plan })
}

pub(crate) fn set_status<'a>(
    view: View<'a>,
    entry: Entry<'a>,
    mut details: Details,
    id: &str,
    report: &Report,
) -> Result<Plan, Error> {
    for check in details.checks.iter_mut().filter(|it| it.id == id) {
        (check.status, check.output) = (report.status, report.output.clone());
    }
    let (name, mut edit) = (entry.name(), Edit::new(view));
    if details != Details::of(entry) {
        details.create_index = Some(view.created(entry, details.create_index));
        edit.enter(&name)?;
        edit.expect(&name, Some(entry))?;
        store(&mut edit, &name, &details)?;
    }
    Ok(edit.finish())
}

/// Sets the attribute `.details`, and the health that follows from it.
pub(super) fn store(edit: &mut Edit<'_>, name: &Name, details: &Details) -> Result<(), Error> {
    let worst = details.checks.iter().map(|it| it.status).max();
    edit.set(name, HEALTH, worst.filter(|&it| it != Status::Passing).map(Status::as_str))?;
    edit.set(name, DETAILS, Some(json(details)))
}

fn find<'a>(view: View<'a>, id: &str, host: IpAddr) -> Result<Option<Entry<'a>>, Error> {
    choose(writable(view, CHECK_IDS, id)?, id, host)
}
