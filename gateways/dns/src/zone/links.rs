//! What zones show of things outside their contexts: the targets of aliases, and nested zones.

use std::collections::{BTreeSet, HashMap};

use domain::base::iana::Rtype;
use name_model::{AnyDirectory, CASE, Entry, Gateway, publication};
use naming_core::{EntryKind, Name, Revision};

use super::{Kind, Node, Zone, Zones, full_target};

/// The places where published zones depend on something outside their contexts. A serial that counts the
/// changes in a context must also rise when their [state](Self::state) changes.
#[derive(Debug, Default)]
pub struct Links {
    revision: Option<Revision>,
    /// The published domains, by the sort keys of their contexts.
    domains: HashMap<Vec<u8>, Vec<String>>,
    /// Each domain with the aliases and references that may lead out of it.
    entries: BTreeSet<(String, Name)>,
    nested: Vec<String>,
}

impl Links {
    /// Reads every published context.
    pub fn new(zones: Zones<'_>) -> Self {
        let mut links = Self { revision: zones.directory.revision(), ..Self::default() };
        for publication in publication::all(zones.directory, Gateway::Dns) {
            let domain = publication.label();
            let Some(context) = publication.target() else { continue };
            links.domains.entry(context.sort_key(CASE)).or_default().push(domain.into());
            let Some(zone) = zones.of_publication(publication) else { continue };
            let found =
                zone.top.descendants().filter(|it| may_lead_out(zones.directory, *it, context));
            links.entries.extend(found.map(|it| (domain.into(), it.name())));
            links.nested.extend(zones.enclosing(&zone.origin).nth(1).map(|_| domain.into()));
        }
        links
    }

    /// Takes note of what has been written since. Returns `false` if it must be made [anew](Self::new).
    #[must_use]
    pub fn follow(&mut self, directory: &AnyDirectory<'_>) -> bool {
        let written = self.revision.and_then(|it| directory.written_after(it));
        let (Some(written), Ok(list)) = (written, Gateway::Dns.list(directory.top())) else {
            return false;
        };
        for (name, entry) in written.into_iter().filter_map(|it| Some((it, directory.find(it)?))) {
            let Some(target) = entry.target() else { continue };
            let domains =
                |context: &Name| self.domains.get(&context.sort_key(CASE)).into_iter().flatten();
            if name.is_within(&list, CASE) && !domains(target).any(|it| it == entry.label()) {
                return false;
            }
            for context in std::iter::successors(name.parent(), Name::parent) {
                let outward =
                    domains(&context).filter(|_| may_lead_out(directory, entry, &context));
                self.entries.extend(outward.map(|domain| (domain.clone(), entry.name())));
            }
        }
        self.revision = directory.revision();
        true
    }

    /// Whether [`state`](Self::state) takes so long that it should work on a snapshot.
    pub fn is_large(&self) -> bool {
        self.entries.len() + self.nested.len() > 256
    }

    /// Bytes that differ whenever a zone shows something else of what lies outside it, or has other name
    /// servers.
    pub fn state(&mut self, zones: Zones<'_>) -> Vec<u8> {
        let list = publication::list(zones.directory, Gateway::Dns);
        let zone = |domain: &str| zones.of_publication(list?.child(domain)?);
        let mut state = zones
            .name_servers
            .iter()
            .cloned()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
            .join(" ")
            .into_bytes();
        self.entries.retain(|(domain, name)| {
            let entry = zones.directory.find(name).filter(|it| it.target().is_some());
            if let Some((zone, entry)) = zone(domain).zip(entry) {
                zone.describe_link(entry, &mut state);
            }
            entry.is_some()
        });
        for (owner, rr) in
            self.nested.iter().filter_map(|it| zone(it)).flat_map(|it| it.delegation())
        {
            state.extend([owner.as_slice(), &rr.ttl.to_be_bytes(), &rr.data].concat());
        }
        state
    }
}

impl<'a> Zone<'a> {
    fn describe_link(&self, entry: Entry<'a>, state: &mut Vec<u8>) {
        let (top, ends) =
            (self.top.name(), [full_target(entry), self.holder(entry).map(|it| it.name())]);
        if ends.iter().flatten().all(|it| it.is_within(&top, CASE)) {
            return;
        }
        let node = Node { kind: Kind::Entry(entry), ttl: 0, lease_left: u32::MAX };
        for node in [Some(node), self.service(node, entry)].into_iter().flatten() {
            let records =
                [Rtype::CNAME, Rtype::SRV].into_iter().flat_map(|it| self.records(node, it));
            state.extend(records.flat_map(|rr| rr.data).chain([0]));
        }
    }
}

/// An imported zone has many references to names of its own, so those are told apart first.
fn may_lead_out(directory: &AnyDirectory<'_>, entry: Entry<'_>, context: &Name) -> bool {
    let is_inside = |target: Name| {
        target.is_within(context, CASE)
            && directory.find(&target).is_some_and(|it| it.kind() != EntryKind::Alias)
    };
    entry.kind() == EntryKind::Alias
        || entry.target().is_some() && !full_target(entry).is_some_and(is_inside)
}
