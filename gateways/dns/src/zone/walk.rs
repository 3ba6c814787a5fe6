//! All records of a zone, for transfers and exports.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use domain::base::iana::Rtype;
use name_model::Entry;

use super::{Kind, Node, TCP, Zone};
use crate::name::{self, Dname};
use crate::record::Rr;
use crate::{address, label};

impl<'a> Zone<'a> {
    /// Calls `emit` for each record of the zone with its owner, the SOA first.
    pub(crate) fn each_record<E>(
        &self,
        mut emit: impl FnMut(&Dname, Rr) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(top) = self.top() else { return Ok(()) };
        let nested = self.nested();
        self.visit(top, &self.origin, &nested.iter().map(|it| &it.origin).collect(), &mut emit)?;
        nested.iter().flat_map(Zone::delegation).try_for_each(|(owner, rr)| emit(&owner, rr))
    }

    /// Of what lies at the tops of `nested` zones, only the DS records belong to this one.
    fn visit<E>(
        &self,
        node: Node<'a>,
        owner: &Dname,
        nested: &HashSet<&Dname>,
        emit: &mut impl FnMut(&Dname, Rr) -> Result<(), E>,
    ) -> Result<(), E> {
        if nested.contains(owner) {
            return self.records(node, Rtype::DS).into_iter().try_for_each(|rr| emit(owner, rr));
        }
        let mut types = self.types(node);
        types.sort_by_key(|&rtype| rtype != Rtype::SOA);
        for rtype in types {
            self.records(node, rtype).into_iter().try_for_each(|rr| emit(owner, rr))?;
        }
        let path = &name::labels(owner)[self.origin.label_count() - 1..];
        let mut labels = self.labels(node);
        labels.extend(self.dotted_labels(node, path));
        labels.sort_by_cached_key(|label| label.to_ascii_lowercase());
        labels.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
        for label in labels {
            let child =
                self.child(node, &label).or_else(|| self.dotted(node, &[path, &[&label]].concat()));
            let child = child.filter(|it| !matches!(it.kind, Kind::Host(_)));
            if let Some((child, name)) = child.zip(name::child(&label, owner)) {
                self.visit(child, &name, nested, emit)?;
            }
        }
        // This avoids `child`, which would compute the whole list of hosts again for each host.
        for ip in self.hosts(node).into_iter().collect::<BTreeSet<_>>() {
            let label = address::label_of(ip).into_bytes();
            let is_free = self.entry(node).and_then(|it| label::find(it, &label)).is_none();
            if let Some(name) = name::child(&label, owner).filter(|_| is_free) {
                self.visit(Node { kind: Kind::Host(ip), ..node }, &name, nested, emit)?;
            }
        }
        Ok(())
    }

    /// The labels of all children of `node`, except synthetic host names. It may include labels
    /// that lead to no node.
    fn labels(&self, node: Node<'a>) -> Vec<Cow<'a, [u8]>> {
        let inside = |context: Entry<'a>| {
            context.children().filter_map(|entry| label::to_wire(entry.label()))
        };
        let holder = match node.kind {
            Kind::BelowAlias(entry) => Some(entry),
            _ => self.entry(node).map(|entry| self.aliased(entry).unwrap_or(entry)),
        };
        let mut labels: Vec<_> = holder.into_iter().flat_map(inside).collect();
        if !labels.is_empty() {
            labels.push(TCP.into());
        }
        if let Kind::Tcp(context, _) = node.kind {
            let services = context.children().filter(|&entry| self.service(node, entry).is_some());
            labels.extend(
                services
                    .filter_map(|it| Some([b"_", &*label::to_wire(it.label())?].concat().into())),
            );
        }
        labels
    }
}
