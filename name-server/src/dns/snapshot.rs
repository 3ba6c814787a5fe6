//! A copy of a context, to write as a zone file or to check.

use std::io::{self, Write};
use std::{fmt, iter};

use domain::base::iana::Rtype;
use naming_core::{Directory, Entry, Name, Revision};

use super::name::{self, Dname};
use super::record::{Stored, fits_beside_cname, parse_ttl, print_type};
use super::zone::{Node, Site, Zone};
use super::{Domain, TTL, data, endpoint, label};
use crate::publication::{RECORDS, find};
use crate::reserved::is_reserved;
use crate::{Address, CASE, Omission, Record, ServerAddress, Update};

/// A context and all below it at one moment, from [`Client::export_dns`](crate::Client::export_dns).
pub struct Snapshot {
    directory: Directory<Address>,
    context: Name,
    servers: Vec<ServerAddress>,
}

impl Snapshot {
    /// From the records of a context, as [`salvage`](crate::salvage) gives them. With no server to
    /// name, a zone that has no NS record gets `localhost`.
    ///
    /// # Errors
    ///
    /// If a record does not come after its context.
    pub fn new(records: Vec<Record>) -> Result<Self, naming_core::Error> {
        Self::in_zone(&Name::root(), records, Vec::new(), Vec::new())
    }

    pub(crate) fn in_zone(
        zone: &Name,
        records: Vec<Record>,
        publications: Vec<Record>,
        servers: Vec<ServerAddress>,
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
        Ok(Self { directory, context, servers })
    }

    /// Writes the zone as the gateway would transfer it, one record a line.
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
        crate::counted::write(';', &text, output)
    }

    /// What the zone lacks of the context.
    pub fn omissions(&self, origin: &Domain) -> Vec<Omission> {
        let (zone, mut found) = (self.zone(origin), Vec::new());
        if let Some(top) = zone.top() {
            check(&zone, top, &origin.0, &mut found);
        }
        found
    }

    fn top(&self) -> Entry<'_, Address> {
        find(&self.directory, &self.context).expect("it was stored")
    }

    fn zone(&self, origin: &Domain) -> Zone<'_> {
        let site = Site {
            directory: &self.directory,
            servers: &self.servers,
            now: protocol_net::now().wall,
            writes: 0,
        };
        site.zone(self.top(), origin)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("context", &self.context).finish_non_exhaustive()
    }
}

fn check<'a>(zone: &Zone<'a>, node: Node<'a>, owner: &Dname, found: &mut Vec<Omission>) {
    let Some(entry) = zone.entry(node) else { return };
    found.extend(
        flaws(zone, node, entry, owner).map(|reason| Omission { name: entry.name(), reason }),
    );
    for child in entry.children().filter(|it| !is_reserved(it.label())) {
        let wire = label::to_wire(child.label());
        let is_found =
            |wire: &[u8]| label::find(entry, wire).is_some_and(|it| it.label() == child.label());
        let reason = match wire.as_deref().map(|wire| (wire, name::child(wire, owner))) {
            None => "its label has no form in DNS of up to 63 bytes",
            Some((wire, _)) if !is_found(wire) => "in DNS its label is that of another name",
            Some((_, None)) => "its domain name would pass 255 bytes",
            Some((wire, Some(name))) => {
                zone.child(node, wire).into_iter().for_each(|it| check(zone, it, &name, found));
                continue;
            }
        };
        let below =
            if child.children().len() > 0 { ", so all below it is left out too" } else { "" };
        found.push(Omission { name: child.name(), reason: format!("{reason}{below}") });
    }
}

fn flaws<'a>(
    zone: &Zone<'a>,
    node: Node<'a>,
    entry: Entry<'a, Address>,
    owner: &Dname,
) -> impl Iterator<Item = String> {
    let (is_cname, is_top) = (!zone.records(node, Rtype::CNAME).is_empty(), *owner == zone.origin);
    let addresses = entry.addresses().iter().filter_map(move |address| match address.as_str() {
        _ if is_cname => Some(format!("the address {address} cannot stand beside a CNAME record")),
        text if endpoint::ip(text).is_some() || endpoint::service(text).is_some() => None,
        _ => Some(format!("the address {address} is neither an IP address nor a host with a port")),
    });
    let target = entry
        .target()
        .filter(|_| !is_cname)
        .map(|it| format!("its target {it} is not published in DNS"));
    let ttl =
        entry.attribute(TTL).and_then(|it| parse_ttl(it.text().unwrap_or_default().trim()).err());
    let records =
        entry.attribute(RECORDS).into_iter().flat_map(naming_core::Attribute::values).filter_map(
            move |value| {
                let reason = match Stored::parse(value) {
                    Ok(it) if is_cname && !fits_beside_cname(it.rtype) => {
                        "it cannot stand beside a CNAME record".into()
                    }
                    Ok(it) if it.rtype == if is_top { Rtype::CNAME } else { Rtype::SOA } => {
                        "it cannot stand at this place of a zone".into()
                    }
                    Ok(Stored { data: [], ttl: Some(_), .. }) => return None,
                    parsed => parsed.and_then(|it| it.to_rr(&zone.origin, 0)).err()?.to_string(),
                };
                Some(format!(
                    "the record `{:.80}` is left out: {reason}",
                    String::from_utf8_lossy(value)
                ))
            },
        );
    addresses
        .chain(target)
        .chain(iter::once(ttl).flatten().map(|flaw| format!("{TTL} is passed over: {flaw}")))
        .chain(records)
}
