//! The records at one name.

use domain::base::iana::Rtype;
use name_model::Entry;
use smallvec::SmallVec;

use super::{Kind, Node, Zone, attribute};
use crate::address::{self, Host, Services};
use crate::name::{self, Dname};
use crate::record::{Rr, StoredRecord, can_coexist_with_cname, is_singleton};
use name_model::publication::{self, POOL_KEY, RECORDS_KEY};

/// For a zone without an SOA record of its own: serial, refresh, retry, expire, and the negative
/// TTL.
const DEFAULT_SOA_NUMBERS: [u32; 5] = [1, 30, 10, 604_800, 5];

/// Priority 0 and weight 1, in wire format.
const SRV_PRIORITY_AND_WEIGHT: [u8; 4] = [0, 0, 0, 1];

/// The records of one type at one name.
pub(crate) type RrSet = SmallVec<[Rr; 1]>;

impl<'a> Zone<'a> {
    /// The record types at `node`, sorted. It may list a type of which there is no record.
    pub(crate) fn types(&self, node: Node<'a>) -> Vec<Rtype> {
        let mut types =
            vec![Rtype::A, Rtype::NS, Rtype::CNAME, Rtype::SOA, Rtype::AAAA, Rtype::SRV];
        types.extend(self.entry(node).into_iter().flat_map(stored).map(|it| it.rtype));
        types.sort_unstable();
        types.dedup();
        types
    }

    pub(crate) fn records(&self, node: Node<'a>, rtype: Rtype) -> RrSet {
        let mut set = RrSet::new();
        let entry = self.entry(node).filter(|entry| attribute(*entry, RECORDS_KEY).is_some());
        let (mut ttl, is_top) = (node.ttl, matches!(node.kind, Kind::Top));
        if let Some(entry) = entry {
            let is_cname = !is_top && (entry.target().is_some() || has_stored(entry, Rtype::CNAME));
            let is_misplaced = rtype == if is_top { Rtype::CNAME } else { Rtype::SOA };
            if is_misplaced || is_cname && !can_coexist_with_cname(rtype) {
                return set;
            }
            for stored in stored(entry).filter(|it| it.rtype == rtype) {
                match stored.data {
                    [] => ttl = stored.ttl.unwrap_or(ttl),
                    _ => set.extend(stored.to_rr(&self.origin, node.ttl).ok()),
                }
            }
        }
        self.add_derived(node, rtype, ttl, &mut set);
        if set.len() > 1 {
            set.truncate(if is_singleton(rtype) { 1 } else { usize::MAX });
            set.sort_unstable_by(|a, b| a.data.cmp(&b.data));
            set.dedup_by(|a, b| a.data == b.data);
        }
        // Signatures have the TTLs of the sets that they sign.
        let shared = set.iter().map(|rr| rr.ttl).min().filter(|_| rtype != Rtype::RRSIG);
        for rr in &mut set {
            rr.ttl = shared.unwrap_or(rr.ttl).min(node.lease_left);
            if rtype == Rtype::SOA {
                let serial = &mut rr.soa_numbers()[0];
                let published_serial = self.publication.and_then(publication::serial);
                *serial = published_serial
                    .unwrap_or(u32::from_be_bytes(*serial))
                    .wrapping_add(self.zones.serial_offset)
                    .to_be_bytes();
            }
        }
        set
    }

    /// Adds the records that are derived from the entry's binding, and the default NS and SOA
    /// records at the apex.
    fn add_derived(&self, node: Node<'a>, rtype: Rtype, ttl: u32, set: &mut RrSet) {
        let leading_to = |name: Dname| Rr::new(rtype, ttl, &[name.as_slice()]);
        match (node.kind, self.entry(node), rtype) {
            (Kind::Host(ip), ..) => {
                set.extend(Some(Rr::of_ip(ip, ttl)).filter(|rr| rr.rtype == rtype));
            }
            (_, Some(entry), Rtype::A | Rtype::AAAA) => {
                self.each_holder(node, entry, ttl, |holder, ttl| {
                    let ips = holder.addresses().iter().filter_map(|it| address::ip(it.as_str()));
                    set.extend(ips.map(|ip| Rr::of_ip(ip, ttl)).filter(|rr| rr.rtype == rtype));
                });
            }
            (Kind::Service(entry), _, Rtype::SRV | Rtype::CNAME)
                if let Some(host) = self.behind_cname(entry) =>
            {
                // A CNAME record would lead on to that host, which has no SRV record.
                if rtype == Rtype::CNAME {
                    return;
                }
                self.add_services(host, ttl, set);
            }
            (Kind::Entry(entry), _, Rtype::SRV | Rtype::CNAME)
                if let Some(host) = self.host_name(entry) =>
            {
                set.extend((rtype == Rtype::CNAME).then(|| leading_to(host)));
            }
            (Kind::Service(entry), _, Rtype::SRV) | (_, Some(entry), Rtype::SRV) => {
                self.each_holder(node, entry, ttl, |holder, ttl| {
                    self.add_services(holder, ttl, set);
                });
            }
            (Kind::BelowAlias(entry), _, Rtype::CNAME) => {
                set.extend(self.name_of(&entry.name()).map(leading_to));
            }
            (Kind::Service(entry), _, Rtype::CNAME) | (_, Some(entry), Rtype::CNAME)
                if entry.target().is_some() =>
            {
                set.extend(self.target(entry).map(leading_to));
            }
            (_, Some(entry), Rtype::NS) => {
                let servers = self.servers(node).into_iter();
                set.extend(
                    servers.filter_map(|it| it.name(&self.name_of(&entry.name())?)).map(leading_to),
                );
                if set.is_empty() && matches!(node.kind, Kind::Top) {
                    set.extend(name::child(b"localhost", &Dname::root_vec()).map(leading_to));
                }
            }
            (Kind::Top, _, Rtype::SOA) if set.is_empty() => {
                let server = &self.records(node, Rtype::NS)[0].data;
                let mailbox =
                    name::child(b"hostmaster", &self.origin).unwrap_or(self.origin.clone());
                let numbers = DEFAULT_SOA_NUMBERS.map(u32::to_be_bytes);
                set.push(Rr::new(
                    rtype,
                    ttl,
                    &[server, mailbox.as_slice(), numbers.as_flattened()],
                ));
            }
            _ => {}
        }
    }

    /// The host that all addresses of `entry` name, if a CNAME record for it would hide nothing.
    pub(crate) fn host_name(&self, entry: Entry<'a>) -> Option<Dname> {
        let mut hosts = entry.addresses().iter().map(|it| address::host_name(it.as_str()));
        let host = hosts.next()??;
        // A label with dots has no `_tcp` form, so its SRV records need its own name.
        let needs_name = entry.label().contains('.')
            && !Services::of(entry.addresses()).all.is_empty()
            || [RECORDS_KEY, POOL_KEY].iter().any(|key| attribute(entry, key).is_some());
        let is_only = hosts.all(|it| it.as_ref() == Some(&host));
        let own = self.name_of(&entry.name())?;
        (is_only && !needs_name && own != host && own != self.origin).then_some(host)
    }

    fn behind_cname(&self, entry: Entry<'a>) -> Option<Entry<'a>> {
        self.holder(entry).filter(|it| self.host_name(*it).is_some())
    }

    /// Visits the entries whose addresses are shown for `entry`, each with its TTL.
    fn each_holder(
        &self,
        node: Node<'a>,
        entry: Entry<'a>,
        ttl: u32,
        mut visit: impl FnMut(Entry<'a>, u32),
    ) {
        visit(entry, ttl);
        for (member, node) in self.pool(node, entry) {
            visit(member, ttl.min(node.ttl).min(node.lease_left));
        }
    }

    fn add_services(&self, entry: Entry<'a>, ttl: u32, set: &mut RrSet) {
        let Services { all, is_uniform } = Services::of(entry.addresses());
        if all.is_empty() {
            return;
        }
        // The addresses of a pool's entry that has no name in DNS get names below the pool.
        let in_pool = || Some((self.name_of(&entry.parent()?.name())?, false));
        let Some((owner, is_uniform)) =
            self.name_of(&entry.name()).map(|it| (it, is_uniform)).or_else(in_pool)
        else {
            return;
        };
        set.extend(all.into_iter().filter_map(|(host, port)| {
            let target = match host {
                Host::Ip(_) if is_uniform => owner.clone(),
                host => host.name(&owner)?,
            };
            Some(Rr::new(
                Rtype::SRV,
                ttl,
                &[&SRV_PRIORITY_AND_WEIGHT, &port.to_be_bytes(), target.as_slice()],
            ))
        }));
    }
}

/// Whether the attribute `dns` of `entry` has a record of this type.
pub(super) fn has_stored(entry: Entry<'_>, rtype: Rtype) -> bool {
    stored(entry).any(|it| it.rtype == rtype && !it.data.is_empty())
}

fn stored(entry: Entry<'_>) -> impl Iterator<Item = StoredRecord<'_>> {
    let values = attribute(entry, RECORDS_KEY).into_iter().flat_map(naming_core::Attribute::values);
    values.filter_map(|value| StoredRecord::parse(value).ok())
}
