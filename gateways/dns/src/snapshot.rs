//! A copy of a context, to write as a zone file, or to find what DNS cannot show.

use name_model::Entry;
use std::convert::Infallible;
use std::io::{self, Write};
use std::time::UNIX_EPOCH;
use std::{fmt, iter};

use domain::base::iana::Rtype;
use naming_core::{Directory, Name, ReadDirectory, Revision};

use super::name::{self, Dname};
use super::record::{Rr, StoredRecord, can_coexist_with_cname, parse_ttl, print_type};
use super::zone::{Node, Zone, Zones};
use super::{Domain, TTL, address, check, data, label};
use name_model::publication::{POOL_KEY, RECORDS_KEY};
use name_model::reserved::is_reserved;
use name_model::{Address, CASE, Record, Skipped, Update};

/// A context and all below it at one moment, as `Client::export_dns` gives it.
pub struct Snapshot {
    directory: Directory<Address>,
    context: Name,
    name_servers: Vec<String>,
}

impl Snapshot {
    /// A snapshot of `records`, of which the first is the context itself. A zone that has no NS
    /// record gets one for `localhost`.
    ///
    /// # Errors
    ///
    /// If a record does not come after its context.
    pub fn new(records: Vec<Record>) -> Result<Self, naming_core::Error> {
        Self::in_zone(&Name::root(), records, Vec::new(), Vec::new())
    }

    /// Like [`new`](Self::new), for a context in the zone at `zone`. The records of that zone's
    /// `publications` give the serial, and the targets of aliases into other domains.
    /// `name_servers` are as for [`Zones::with_name_servers`].
    ///
    /// # Errors
    ///
    /// If a record does not come after its context.
    pub fn in_zone(
        zone: &Name,
        records: Vec<Record>,
        publications: Vec<Record>,
        name_servers: Vec<String>,
    ) -> Result<Self, naming_core::Error> {
        let context = records.first().map_or(zone, |top| &top.name).clone();
        let mut directory = Directory::with_top(zone, CASE)?;
        for part in [records, publications] {
            if let Some(parent) =
                part.first().and_then(|top| top.name.parent()).filter(|it| it.is_within(zone, CASE))
            {
                directory
                    .apply(std::time::Duration::ZERO, &Update::new().create_context_all(parent)?)?;
            }
            directory = directory.restore(Revision::default(), part)?;
        }
        Ok(Self { directory, context, name_servers })
    }

    /// Writes the records of the context, one a line. Unlike a transfer, it has none that come from other contexts.
    ///
    /// # Errors
    ///
    /// If writing fails.
    pub fn write(&self, origin: &Domain, output: impl Write) -> io::Result<()> {
        let mut text = Vec::new();
        writeln!(text, "$ORIGIN {}", name::print(&origin.0))?;
        self.zone(origin).each_record(|owner, rr| {
            let (rtype, data) = (print_type(rr.rtype), data::print(rr.rtype, &rr.data));
            writeln!(text, "{}\t{}\tIN\t{rtype}\t{data}", name::print(owner), rr.ttl)
        })?;
        name_model::line_count::write(';', &text, output)
    }

    /// The parts of the context that DNS cannot show, or that make the zone a broken one.
    pub fn skipped(&self, origin: &Domain) -> Vec<Skipped> {
        let (zone, mut found) = (self.zone(origin), Vec::new());
        if let Some(top) = zone.top() {
            collect_skipped(&zone, top, &origin.0, &mut found);
        }
        let each_record = |visit: &mut dyn FnMut(&Dname, &Rr)| {
            let Ok(()) = zone.each_record(|owner, rr| {
                visit(owner, &rr);
                Ok::<_, Infallible>(())
            });
        };
        for problem in check::problems(&origin.0, each_record).into_iter().filter(|it| it.is_fatal)
        {
            let entry = zone.node_at(&problem.owner).and_then(|it| zone.entry(it));
            let reason = format!("BIND would refuse the zone, since {}", problem.reason);
            found.push(Skipped::new(
                entry.map_or_else(|| self.context.clone(), |it| it.name()),
                reason,
            ));
        }
        found
    }

    fn top(&self) -> Entry<'_> {
        self.directory.find(&self.context).expect("it was stored")
    }

    fn zone(&self, origin: &Domain) -> Zone<'_> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let zones = Zones::new(&self.directory, now).with_name_servers(&self.name_servers);
        zones.zone(self.top(), origin)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("context", &self.context).finish_non_exhaustive()
    }
}

fn collect_skipped<'a>(zone: &Zone<'a>, node: Node<'a>, owner: &Dname, found: &mut Vec<Skipped>) {
    let Some(entry) = zone.entry(node) else { return };
    found.extend(
        problems(zone, node, entry, owner).map(|reason| Skipped::new(entry.name(), reason)),
    );
    for child in entry.children().filter(|it| !is_reserved(it.label())) {
        let segments = label::segments(child.label());
        let name = segments
            .as_ref()
            .map(|it| it.iter().try_fold(owner.clone(), |name, it| name::child(it, &name)));
        let reason = match name {
            None => "its label has no form in DNS, where each part between dots has 1 to 63 bytes",
            Some(None) => "its domain name would pass 255 bytes",
            Some(Some(name)) => {
                match zone.node_at(&name).and_then(|it| Some((it, zone.entry(it)?))) {
                    Some((_, other)) if !std::ptr::eq(other.label(), child.label()) => {
                        if child.label().contains('.') {
                            found.push(Skipped::new(
                                child.name(),
                                format!("its domain name is that of {}", other.name()),
                            ));
                            continue;
                        }
                        "in DNS its label is that of another name"
                    }
                    Some((node, _)) => {
                        let is_shown = child.children().len() > 0 || !child.addresses().is_empty();
                        if let Some(other) = zone.hiding_context(child, &name).filter(|_| is_shown)
                        {
                            let reason = format!(
                                "answers and transfers hide it, since {other} is published as {name}"
                            );
                            found.push(Skipped::new(child.name(), reason));
                        }
                        collect_skipped(zone, node, &name, found);
                        continue;
                    }
                    None => continue,
                }
            }
        };
        let below =
            if child.children().len() > 0 { ", so all below it is left out too" } else { "" };
        found.push(Skipped::new(child.name(), format!("{reason}{below}")));
    }
}

fn problems<'a>(
    zone: &Zone<'a>,
    node: Node<'a>,
    entry: Entry<'a>,
    owner: &Dname,
) -> impl Iterator<Item = String> {
    let (is_cname, is_top) = (!zone.records(node, Rtype::CNAME).is_empty(), *owner == zone.origin);
    let is_host = is_cname && zone.host_name(entry).is_some();
    let addresses = entry.addresses().iter().filter_map(move |address| match address.as_str() {
        _ if is_host => None,
        _ if is_cname => Some(format!("the address {address} cannot stand beside a CNAME record")),
        text if address::ip(text).is_some() || address::service(text).is_some() => None,
        _ => Some(format!("the address {address} is neither an IP address nor a host with a port")),
    });
    let target = entry
        .target()
        .filter(|_| !is_cname)
        .map(|it| format!("its target {it} is not published in DNS"));
    let ttl =
        entry.attribute(TTL).and_then(|it| parse_ttl(it.text().unwrap_or_default().trim()).err());
    let pool =
        entry.attribute(POOL_KEY).map(|it| it.text().unwrap_or_default().trim().to_lowercase());
    let pool = pool
        .filter(|it| it != "true" && it != "false")
        .map(|_| format!("{POOL_KEY} must be true or false"));
    let records = entry
        .attribute(RECORDS_KEY)
        .into_iter()
        .flat_map(naming_core::Attribute::values)
        .filter_map(move |value| {
            let reason = match StoredRecord::parse(value) {
                Ok(it) if is_cname && !can_coexist_with_cname(it.rtype) => {
                    "it cannot stand beside a CNAME record".into()
                }
                Ok(it) if it.rtype == if is_top { Rtype::CNAME } else { Rtype::SOA } => {
                    "it cannot stand at this place of a zone".into()
                }
                Ok(StoredRecord { data: [], ttl: Some(_), .. }) => return None,
                parsed => parsed.and_then(|it| it.to_rr(&zone.origin, 0)).err()?.to_string(),
            };
            Some(format!(
                "the record `{:.80}` is left out: {reason}",
                String::from_utf8_lossy(value)
            ))
        });
    addresses
        .chain(target)
        .chain(pool)
        .chain(iter::once(ttl).flatten().map(|error| format!("{TTL} is passed over: {error}")))
        .chain(records)
}
