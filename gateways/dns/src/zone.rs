//! A context as a tree of DNS names. Answers, transfers and exports all read this one tree, so a
//! secondary server gives the same answers as the gateway.

mod dotted;
mod links;
mod nested;
mod records;
mod walk;

use name_model::{AnyDirectory, Entry};
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use domain::base::iana::Rtype;
use naming_core::{Binding, EntryKind, Name};
use smallvec::SmallVec;

pub use self::links::Links;
pub(super) use self::records::RrSet;
use super::address::{self, Host, Services};
use super::name::{self, Dname};
use super::record::parse_ttl;
use super::{Domain, TTL, label};
use name_model::publication::{self, POOL_KEY};
use name_model::reserved::{CRITICAL, HEALTH, is_reserved};
use name_model::{CASE, Gateway};

const DEFAULT_TTL: u32 = 30;
const TCP: &[u8] = b"_tcp";

/// In a larger context, `_tcp` is assumed to exist, to avoid scanning every entry.
const MAX_ENTRIES_PROBED: usize = 256;

/// The DNS zones that are published in a directory, at one moment.
#[derive(Clone, Copy)]
#[must_use]
pub struct Zones<'a> {
    directory: &'a AnyDirectory<'a>,
    now: Duration,
    name_servers: &'a [String],
    serial_offset: u32,
    pub(super) seed: u32,
    /// Whether a zone delegates to those that are published below it.
    delegates: bool,
}

pub(super) struct Zone<'a> {
    zones: Zones<'a>,
    top: Entry<'a>,
    pub(super) origin: Dname,
    publication: Option<Entry<'a>>,
}

/// One name of a zone.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    kind: Kind<'a>,
    /// The default TTL, for records that have none of their own.
    ttl: u32,
    /// The seconds until its lease, or that of an ancestor, ends. No TTL exceeds this.
    lease_left: u32,
}

impl Node<'_> {
    const ABOVE_TOP: Self = Self { kind: Kind::Top, ttl: DEFAULT_TTL, lease_left: u32::MAX };
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Top,
    Entry(Entry<'a>),
    /// `_tcp` in a context, and the entry of that name if there is one.
    Tcp(Entry<'a>, Option<Entry<'a>>),
    /// `_label._tcp`, for the entry with that label.
    Service(Entry<'a>),
    /// A name below an alias of a context. It is a CNAME for this entry of that context.
    BelowAlias(Entry<'a>),
    /// The synthetic name of an IP address, such as `ip-192-0-2-1`.
    Host(IpAddr),
    /// A name that only leads to a label with dots, or to another published zone.
    Empty,
}

impl<'a> Zones<'a> {
    /// The zones of `directory` at the time `now` since the Unix epoch, from which the remaining
    /// time of leases is computed.
    pub fn new(directory: &'a AnyDirectory<'a>, now: Duration) -> Self {
        Self { directory, now, name_servers: &[], serial_offset: 0, seed: 0, delegates: true }
    }

    /// The host names or IP addresses for the NS records of a zone that has none of its own. The
    /// default is `localhost`.
    pub fn with_name_servers(self, hosts: &'a [String]) -> Self {
        Self { name_servers: hosts, ..self }
    }

    /// Adds `offset` to every serial. Unless the publications keep their own serials, as they do
    /// under Raft, raise it with each change of the directory, so that secondary servers notice the
    /// change.
    pub fn with_serial_offset(self, offset: u32) -> Self {
        Self { serial_offset: offset, ..self }
    }

    /// The order of the addresses in an answer depends on the id of the query, and on `seed`. Change
    /// that now and then, for the sake of clients that always send the same id.
    pub fn with_seed(self, seed: u32) -> Self {
        Self { seed, ..self }
    }

    /// Each published domain, with a number that changes whenever its serial does.
    pub fn versions(self) -> impl Iterator<Item = (&'a str, u32)> {
        let live =
            publication::all(self.directory, Gateway::Dns).filter(|it| it.target().is_some());
        live.map(move |it| {
            (it.label(), publication::serial(it).unwrap_or(0).wrapping_add(self.serial_offset))
        })
    }

    /// The zone of one entry in the list of publications, unless that has ended.
    fn of_publication(self, publication: Entry<'a>) -> Option<Zone<'a>> {
        let top = publication::context(self.directory, publication)?;
        let origin = publication.label().parse::<Domain>().ok()?.0;
        Some(Zone { zones: self, top, origin, publication: Some(publication) })
    }

    /// The published zones that hold `name`, the nearest first.
    pub(super) fn enclosing(self, name: &Dname) -> impl Iterator<Item = Zone<'a>> {
        let list = publication::list(self.directory, Gateway::Dns);
        // Replace any other byte with `?`, which no published domain contains.
        let plain =
            |&byte: &u8| if name::is_plain(byte) { byte.to_ascii_lowercase() } else { b'?' };
        let mut dotted = SmallVec::<[u8; 64]>::new();
        let mut starts = SmallVec::<[usize; 8]>::new();
        for label in name {
            starts.push(dotted.len());
            dotted.extend(label.as_slice().iter().map(plain).chain([b'.']));
        }
        let labels = starts.len() - 1;
        starts.into_iter().enumerate().filter_map(move |(skipped, start)| {
            let key = if skipped == labels { b"." } else { &dotted[start..dotted.len() - 2] };
            let publication = list?.child(str::from_utf8(key).ok()?)?;
            let mut origin = name::suffix(name, labels - skipped);
            origin.make_canonical();
            Some(Zone {
                zones: self,
                top: publication::context(self.directory, publication)?,
                origin,
                publication: Some(publication),
            })
        })
    }

    /// The zone that `top` would be under `origin`, whether it is published so or not. It has all the names
    /// of that context, also those that a zone below it hides.
    pub(super) fn zone(mut self, top: Entry<'a>, origin: &Domain) -> Zone<'a> {
        self.delegates = false;
        let published = self
            .enclosing(&origin.0)
            .find(|it| it.origin == origin.0 && it.top.name() == top.name());
        published.unwrap_or_else(|| Zone {
            zones: self,
            top,
            origin: origin.0.clone(),
            publication: None,
        })
    }
}

impl fmt::Debug for Zones<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Zones").field("top", self.directory.top()).finish_non_exhaustive()
    }
}

impl<'a> Zone<'a> {
    /// The apex of the zone. `None` once the lease of its entry has ended.
    pub(super) fn top(&self) -> Option<Node<'a>> {
        self.node(Node::ABOVE_TOP, self.top, Kind::Top)
    }

    /// The node at `path`, whose labels lead down from the top, and whose `parent` is known.
    pub(super) fn step(&self, parent: Node<'a>, path: &[&[u8]]) -> Option<Node<'a>> {
        let nested = || self.leads_to_nested(path).then_some(Node { kind: Kind::Empty, ..parent });
        self.child(parent, path.last()?).or_else(|| self.dotted(parent, path)).or_else(nested)
    }

    /// The node with this name, whatever delegation lies on the way.
    pub(super) fn node_at(&self, name: &Dname) -> Option<Node<'a>> {
        let labels = name::labels(name);
        let path =
            labels.get(self.origin.label_count() - 1..).filter(|_| name.ends_with(&self.origin))?;
        (1..=path.len()).try_fold(self.top()?, |node, depth| self.step(node, &path[..depth]))
    }

    fn child(&self, parent: Node<'a>, label: &[u8]) -> Option<Node<'a>> {
        let context = match parent.kind {
            Kind::Top => self.top,
            Kind::Entry(entry) if entry.kind() == EntryKind::Alias => {
                return self.child_below_alias(parent, self.aliased(entry)?, label);
            }
            Kind::Entry(entry) => entry,
            Kind::BelowAlias(entry) => return self.child_below_alias(parent, entry, label),
            Kind::Tcp(context, own) => {
                let bound = own
                    .and_then(|own| self.child(self.node(parent, own, Kind::Entry(own))?, label));
                let service =
                    || self.service(parent, label::find(context, label.strip_prefix(b"_")?)?);
                // A `_tcp` that is only assumed does not hide the wildcard beside it.
                let is_assumed = || own.is_none() && !self.has_services(parent, context);
                let wildcard =
                    || label::find(context, label).filter(|_| label == b"*" && is_assumed());
                return bound
                    .or_else(service)
                    .or_else(|| wildcard().and_then(|it| self.node(parent, it, Kind::Entry(it))));
            }
            Kind::Service(_) | Kind::Host(_) | Kind::Empty => return None,
        };
        let found = label::find(context, label);
        let is_large = context.children().len() > MAX_ENTRIES_PROBED;
        if label.eq_ignore_ascii_case(TCP) && (is_large || self.has_services(parent, context)) {
            let own = found.and_then(|own| self.node(parent, own, Kind::Tcp(context, found)));
            return Some(own.unwrap_or(Node { kind: Kind::Tcp(context, None), ..parent }));
        }
        if let Some(entry) = found {
            return self.node(parent, entry, Kind::Entry(entry));
        }
        let ip = address::from_label(label).filter(|ip| self.hosts(parent).contains(ip))?;
        Some(Node { kind: Kind::Host(ip), ..parent })
    }

    /// The entry that `node` names directly. `None` for a synthetic name.
    pub(super) fn entry(&self, node: Node<'a>) -> Option<Entry<'a>> {
        match node.kind {
            Kind::Top => Some(self.top),
            Kind::Entry(entry) => Some(entry),
            Kind::Tcp(_, own) => own,
            _ => None,
        }
    }

    /// `None` for an entry whose lease has ended, or that has failed its health check.
    fn node(&self, parent: Node<'a>, entry: Entry<'a>, kind: Kind<'a>) -> Option<Node<'a>> {
        if attribute(entry, HEALTH).is_some_and(|it| it.text() == Some(CRITICAL)) {
            return None;
        }
        let lease_left = match self.zones.directory.expiry(entry) {
            Some(end) => {
                u32::try_from(end.checked_sub(self.zones.now)?.as_secs()).unwrap_or(u32::MAX)
            }
            None => u32::MAX,
        };
        let own_ttl = attribute(entry, TTL).and_then(|it| parse_ttl(it.text()?.trim()).ok());
        Some(Node {
            kind,
            ttl: own_ttl.unwrap_or(parent.ttl),
            lease_left: lease_left.min(parent.lease_left),
        })
    }

    fn child_below_alias(
        &self,
        parent: Node<'a>,
        context: Entry<'a>,
        label: &[u8],
    ) -> Option<Node<'a>> {
        let entry = label::find(context, label)?;
        self.node(parent, entry, Kind::BelowAlias(entry))
    }

    /// The node `_label._tcp` for `entry`, if it has an address with a port, or is an alias of an
    /// entry that has one.
    fn service(&self, parent: Node<'a>, entry: Entry<'a>) -> Option<Node<'a>> {
        let is_published = |it: Entry<'a>| it.target().is_none() || self.target(it).is_some();
        let holder = self.holder(entry)?;
        let has_port =
            |it: Entry<'_>| it.addresses().iter().any(|it| address::service(it.as_str()).is_some());
        let has_port = has_port(holder) || self.pool(parent, holder).any(|(it, _)| has_port(it));
        (has_port && is_published(entry) && self.name_of(&holder.name()).is_some())
            .then(|| self.node(parent, entry, Kind::Service(entry)))?
    }

    /// The entry with the addresses of `entry`, which may be an alias or a reference.
    fn holder(&self, entry: Entry<'a>) -> Option<Entry<'a>> {
        match entry.target() {
            Some(_) => self.zones.directory.names().lookup(full_target(entry)?).ok(),
            None => Some(entry),
        }
    }

    fn has_services(&self, node: Node<'a>, context: Entry<'a>) -> bool {
        context.children().take(MAX_ENTRIES_PROBED).any(|entry| self.service(node, entry).is_some())
    }

    /// The addresses that have a name of their own below `node`.
    fn hosts(&self, node: Node<'a>) -> Vec<IpAddr> {
        let Some(entry) = self.entry(node) else { return Vec::new() };
        let servers = self.servers(node).into_iter().filter_map(|host| host.ip());
        let unnamed = self.pool(node, entry).filter(|(it, _)| self.name_of(&it.name()).is_none());
        let unnamed = unnamed
            .flat_map(|(it, _)| Services::of(it.addresses()).all)
            .filter_map(|(host, _)| host.ip());
        Services::of(entry.addresses()).hosts().chain(servers).chain(unnamed).collect()
    }

    /// The live entries of `context`, if it is a pool.
    fn pool(
        &self,
        node: Node<'a>,
        context: Entry<'a>,
    ) -> impl Iterator<Item = (Entry<'a>, Node<'a>)> {
        let is_true = |it: &naming_core::Attribute| {
            it.text().is_some_and(|it| it.trim().eq_ignore_ascii_case("true"))
        };
        let members =
            attribute(context, POOL_KEY).filter(|it| is_true(it)).map(|_| context.children());
        let members = members
            .into_iter()
            .flatten()
            .filter(|it| !it.addresses().is_empty() && !is_reserved(it.label()));
        members.filter_map(move |it| Some((it, self.node(node, it, Kind::Entry(it))?)))
    }

    /// The name servers that do not come from the attribute `dns`: those of a delegation, or the
    /// defaults for a zone without NS records.
    fn servers(&self, node: Node<'a>) -> Vec<Host> {
        match node.kind {
            Kind::Top if !records::has_stored(self.top, Rtype::NS) => {
                self.zones.name_servers.iter().filter_map(|host| Host::parse(host)).collect()
            }
            Kind::Entry(entry) | Kind::Tcp(_, Some(entry))
                if entry.kind() == EntryKind::Delegation =>
            {
                match entry.binding() {
                    Binding::Delegation(all) => {
                        all.iter().filter_map(|it| Some(address::service(&it.address)?.0)).collect()
                    }
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }

    /// The context that an alias leads to, if this zone shows it.
    fn aliased(&self, alias: Entry<'a>) -> Option<Entry<'a>> {
        let target = (alias.kind() == EntryKind::Alias).then(|| full_target(alias))??;
        let context = self.zones.directory.names().lookup(target).ok()?;
        relative(&context.name(), &self.top.name(), &self.origin).map(|_| context)
    }

    /// Where an alias or a reference leads, if that is published.
    fn target(&self, entry: Entry<'a>) -> Option<Dname> {
        let target = full_target(entry)?;
        let names = self.zones.directory.names();
        let direct = || names.lookup(target.parent()?).ok()?.name().child(target.label()?).ok();
        self.name_of(&direct().unwrap_or(target.clone()))
    }

    /// The domain name of an entry: in this zone, or else in the nearest other that shows it.
    fn name_of(&self, name: &Name) -> Option<Dname> {
        if self.is_shadowed(name) {
            return None;
        }
        relative(name, &self.top.name(), &self.origin).or_else(|| {
            let others = publication::all(self.zones.directory, Gateway::Dns);
            let enclosing = others
                .filter_map(|it| Some((it.target()?, it.label())))
                .filter(|(top, _)| name.is_within(top, CASE));
            let (top, domain) = enclosing.max_by_key(|(top, _)| top.labels().len())?;
            relative(name, top, &domain.parse::<Domain>().ok()?.0)
        })
    }
}

/// The same as `Entry::attribute`, and quicker for the many entries that have none.
fn attribute<'a>(entry: Entry<'a>, key: &str) -> Option<&'a naming_core::Attribute> {
    entry.attributes().find(|it| it.key().eq_ignore_ascii_case(key))
}

fn full_target(entry: Entry<'_>) -> Option<Name> {
    entry.parent()?.name().join(entry.target()?).ok()
}

fn relative(name: &Name, top: &Name, origin: &Dname) -> Option<Dname> {
    let mut below = name.is_within(top, CASE).then(|| name.labels().skip(top.labels().len()))?;
    below.try_fold(origin.clone(), |parent, text| {
        label::segments(text)?.iter().try_fold(parent, |parent, it| name::child(it, &parent))
    })
}
