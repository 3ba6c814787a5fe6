//! The answer of an authoritative server to one question (RFC 1034, section 4.3.2), with wildcards
//! (RFC 4592), DNAME (RFC 6672) and negative answers (RFC 2308).

use domain::base::iana::{Rcode, Rtype};
use smallvec::{SmallVec, smallvec};

use super::name::{self, Dname};
use super::record::Rr;
use super::zone::{Node, RrSet, Zone, Zones};

/// The longest CNAME chain in one answer. A resolver follows the rest by itself.
const MAX_CNAMES: usize = 5;

/// The most NS, MX or SRV targets whose addresses are added to an answer.
const MAX_TARGETS: usize = 32;

pub(super) struct Answer {
    pub(super) rcode: Rcode,
    pub(super) is_authoritative: bool,
    pub(super) sets: SmallVec<[(Section, Dname, RrSet); 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    Answer,
    Authority,
    /// Addresses that a resolver needs to follow a referral.
    Glue,
    /// Optional addresses, which save the resolver another query.
    Additional,
}

enum Found<'a> {
    Node(Node<'a>),
    /// The name lies at or below this owner of NS records.
    ZoneCut(Dname, RrSet),
    /// The name lies below this owner of a DNAME record.
    Redirect(Dname, RrSet),
    NoSuchName,
}

impl Answer {
    pub(super) fn empty(rcode: Rcode) -> Self {
        Self { rcode, is_authoritative: false, sets: SmallVec::new() }
    }

    pub(super) fn look_up(zones: Zones<'_>, name: &Dname, rtype: Rtype) -> Self {
        let mut enclosing =
            zones.enclosing(name).filter_map(|zone| zone.top().map(|top| (zone, top)));
        let Some(mut nearest) = enclosing.next() else { return Self::empty(Rcode::REFUSED) };
        // The DS records of a zone belong to its parent.
        if rtype == Rtype::DS && nearest.0.origin == *name {
            nearest = enclosing.next().unwrap_or(nearest);
        }
        let (zone, top) = nearest;
        let mut answer = Self { is_authoritative: true, ..Self::empty(Rcode::NOERROR) };
        let mut next = answer.step(&zone, top, name.clone(), rtype);
        let is_inside =
            |name: &Dname| zones.enclosing(name).next().is_some_and(|it| it.origin == zone.origin);
        while let Some(name) = next.filter(is_inside) {
            next = answer.step(&zone, top, name, rtype);
        }
        answer.add_addresses(&zone);
        answer
    }

    /// Starts each set of addresses or services at another record, since most clients take the first.
    pub(super) fn rotate(&mut self, seed: u32) {
        // The multiplication spreads the seed into the high bits, which choose the record.
        let fraction = u64::from(seed.wrapping_mul(0x9e37_79b9));
        for (.., set) in self.sets.iter_mut().filter(|(.., set)| set.len() > 1) {
            let start = (fraction * set.len() as u64) >> 32;
            if matches!(set[0].rtype, Rtype::A | Rtype::AAAA | Rtype::SRV) {
                set.rotate_left(start as usize);
            }
        }
    }

    /// Adds the records for one name. Returns the next name of a CNAME or DNAME chain, if any.
    fn step<'a>(
        &mut self,
        zone: &Zone<'a>,
        top: Node<'a>,
        name: Dname,
        rtype: Rtype,
    ) -> Option<Dname> {
        let node = match find(zone, top, &name, rtype) {
            Found::Node(node) => node,
            Found::ZoneCut(owner, servers) => {
                self.is_authoritative = !self.sets.is_empty();
                self.sets.push((Section::Authority, owner, servers));
                return None;
            }
            Found::Redirect(owner, set) => {
                return self.follow_dname(name, owner, set).filter(|_| rtype != Rtype::CNAME);
            }
            Found::NoSuchName => {
                self.rcode = Rcode::NXDOMAIN;
                self.add_soa(zone, top);
                return None;
            }
        };
        let set = match rtype {
            // One RRset is enough for ANY (RFC 8482).
            Rtype::ANY => zone
                .types(node)
                .into_iter()
                .map(|it| zone.records(node, it))
                .find(|set| !set.is_empty())
                .unwrap_or_default(),
            _ => zone.records(node, rtype),
        };
        if !set.is_empty() {
            self.sets.push((Section::Answer, name, set));
            return None;
        }
        match zone.records(node, Rtype::CNAME) {
            cname if !cname.is_empty() => self.follow_cname(name, cname),
            _ => {
                self.add_soa(zone, top);
                None
            }
        }
    }

    fn follow_cname(&mut self, name: Dname, cname: RrSet) -> Option<Dname> {
        let followed = self.sets.iter().filter(|(.., set)| set[0].rtype == Rtype::CNAME);
        if followed.clone().count() == MAX_CNAMES
            || followed.clone().any(|(_, owner, _)| *owner == name)
        {
            return None;
        }
        let target = cname[0].target();
        self.sets.push((Section::Answer, name, cname));
        target
    }

    fn follow_dname(&mut self, name: Dname, owner: Dname, set: RrSet) -> Option<Dname> {
        let start = &name.as_slice()[..name.len() - owner.len()];
        let cname = Rr::new(Rtype::CNAME, set[0].ttl, &[start, &set[0].data]);
        if !self.sets.iter().any(|(_, known, set)| set[0].rtype == Rtype::DNAME && *known == owner)
        {
            self.sets.push((Section::Answer, owner, set));
        }
        if cname.target().is_none() {
            self.rcode = Rcode::YXDOMAIN;
            return None;
        }
        self.follow_cname(name, smallvec![cname])
    }

    fn add_soa<'a>(&mut self, zone: &Zone<'a>, top: Node<'a>) {
        let mut soa = zone.records(top, Rtype::SOA);
        soa[0].ttl = soa[0].ttl.min(u32::from_be_bytes(soa[0].soa_numbers()[4]));
        self.sets.push((Section::Authority, zone.origin.clone(), soa));
    }

    fn add_addresses(&mut self, zone: &Zone<'_>) {
        let Some((section, owner, set)) = self.sets.last() else { return };
        let is_long = *section == Section::Answer && set.len() > MAX_TARGETS;
        if is_long || !matches!(set[0].rtype, Rtype::NS | Rtype::MX | Rtype::SRV) {
            return;
        }
        let cut = (*section == Section::Authority).then(|| owner.clone());
        let mut targets: Vec<_> = set.iter().take(MAX_TARGETS).filter_map(Rr::target).collect();
        targets.sort();
        targets.dedup();
        for target in targets {
            let Some(node) = zone.node_at(&target) else { continue };
            let is_glue = cut.as_ref().is_some_and(|cut| target.ends_with(cut));
            let section = if is_glue { Section::Glue } else { Section::Additional };
            let sets = [Rtype::A, Rtype::AAAA].map(|rtype| zone.records(node, rtype));
            self.sets.extend(
                sets.into_iter()
                    .filter(|set| !set.is_empty())
                    .map(|set| (section, target.clone(), set)),
            );
        }
        self.sets.sort_by_key(|&(section, ..)| section);
    }
}

/// Whether `name` lies at or below a delegation of `zone`, or below a DNAME record.
pub(super) fn is_cut_off(zone: &Zone<'_>, name: &Dname) -> bool {
    matches!(
        zone.top().map(|top| find(zone, top, name, Rtype::NS)),
        Some(Found::ZoneCut(..) | Found::Redirect(..))
    )
}

fn find<'a>(zone: &Zone<'a>, mut node: Node<'a>, name: &Dname, rtype: Rtype) -> Found<'a> {
    let (labels, start) = (name::labels(name), zone.origin.label_count() - 1);
    for depth in start..labels.len() {
        let dname = zone.records(node, Rtype::DNAME);
        if !dname.is_empty() {
            return Found::Redirect(name::suffix(name, depth), dname);
        }
        let Some(child) = zone.step(node, &labels[start..=depth]) else {
            let wildcard: SmallVec<[_; 8]> =
                labels[start..depth].iter().copied().chain([&b"*"[..]]).collect();
            return zone.step(node, &wildcard).map_or(Found::NoSuchName, Found::Node);
        };
        let servers = zone.records(child, Rtype::NS);
        if !servers.is_empty() && (rtype != Rtype::DS || depth + 1 < labels.len()) {
            return Found::ZoneCut(name::suffix(name, depth + 1), servers);
        }
        node = child;
    }
    Found::Node(node)
}
