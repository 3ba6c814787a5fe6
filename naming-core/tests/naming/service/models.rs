//! What a zone must hold once it has healed, worked out without any of the code that replicates it.
//!
//! Each update also binds a marker of its own. So the markers that a server holds say which updates
//! took effect, and their versions and leases say in which order and at what time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use naming_core::{Attribute, Binding, CaseRule, Directory, Name, Record, Update};

use super::tap::Address;
use super::world::Built;

const MARKER_LEASE: Duration = Duration::from_hours(1000);

/// The binding, the attributes and the end of the lease of each entry, by the keys of its labels.
pub(crate) type Contents = BTreeMap<Vec<String>, Value>;
type Value = (Binding<Address>, Vec<Attribute>, Option<Duration>);

pub(crate) fn with_marker(update: Update<Address>, number: usize) -> Built {
    let marker = format!("/marker{number}");
    update.bind(&marker, 0)?.lease(&marker, MARKER_LEASE)
}

/// The numbers of the updates that took effect.
pub(crate) fn markers(directory: &Directory<Address>) -> BTreeSet<usize> {
    directory.records().filter_map(|record| marker(&record.name)).collect()
}

pub(crate) fn contents(directory: &Directory<Address>) -> Contents {
    let case = directory.names().case_rule();
    directory.records().map(|record| (key(&record.name, case), value(record))).collect()
}

/// With a primary: the updates that took effect in `healed`, applied in order to a single directory.
pub(crate) fn sequential(
    healed: &Directory<Address>,
    updates: &[Update<Address>],
    now: Duration,
) -> Contents {
    let mut model = Directory::with_top("/", healed.names().case_rule()).unwrap();
    let mut applied: Vec<_> = healed.records().filter(|it| marker(&it.name).is_some()).collect();
    applied.sort_by_key(|record| record.version.number);
    for Record { name, version, expires, .. } in applied {
        let time = expires.unwrap().saturating_sub(MARKER_LEASE);
        // The revisions in between ended leases, perhaps by a clock that was ahead of `time`.
        while model.revision().number + 1 < version.number {
            model.apply(model.next_expiry().unwrap(), &Update::new()).unwrap();
        }
        model.apply(time, &updates[marker(&name).unwrap()]).unwrap();
    }
    model.apply(now, &Update::new()).unwrap();
    contents(&model)
}

fn marker(name: &Name) -> Option<usize> {
    name.label()?.strip_prefix("marker")?.parse().ok()
}

fn key(name: &Name, case: CaseRule) -> Vec<String> {
    let fold =
        |label: &str| if case == CaseRule::Sensitive { label.into() } else { label.to_lowercase() };
    name.labels().map(fold).collect()
}

fn value(record: Record<Address>) -> Value {
    (record.binding, record.attributes, record.expires)
}
