//! Changing the status of a check.

use std::time::Duration;

use name_model::Entry;
use name_model::reserved::HEALTH;
use naming_core::Name;

use super::check::{Kind, Report, Status};
use super::{CHECK_IDS, DETAILS, Details, only_writable};
use crate::edit::Edit;
use crate::{Error, Plan, Renewal, Replication, View, json};

/// A report with no more output than this is taken even in a full zone.
const SHORT_OUTPUT_BYTES: usize = 256;

/// A client's report on its TTL check. If it changes nothing, only the leader's timer learns of it.
pub(crate) fn heartbeat(
    view: View<'_>,
    id: &str,
    report: &Report,
    now: Duration,
) -> Result<Plan, Error> {
    let no_ttl = || Error::NoTtl(format!("{id:.300}"));
    let entry = only_writable(view, CHECK_IDS, id)?.ok_or_else(no_ttl)?;
    let mut details = Details::of(entry);
    let check = details.checks.iter_mut().find(|it| it.id == id && matches!(it.kind, Kind::Ttl(_)));
    check.ok_or_else(no_ttl)?.heard_at = (view.replication != Replication::Leader).then_some(now);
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
    Ok(Plan { is_urgent: report.output.len() <= SHORT_OUTPUT_BYTES, ..edit.finish() })
}

/// Sets the attribute `.details`, and the health that follows from it.
pub(super) fn store(edit: &mut Edit<'_>, name: &Name, details: &Details) -> Result<(), Error> {
    let worst = details.checks.iter().map(|it| it.status).max();
    edit.set(name, HEALTH, worst.filter(|&it| it != Status::Passing).map(Status::as_str))?;
    edit.set(name, DETAILS, Some(json(details)))
}
