//! The memory that entries take, and the work that an update may cause.

use core::time::Duration;

use super::Directory;
use crate::tree::{Body, Id, Node};
use crate::update::Action;
use crate::{Binding, Entry, Name, Update};

/// An entry's version, and its places in the hash table and among its siblings.
const BESIDE_NODE: usize = 40;
const CONTEXT: usize = 400;
const LEASE: usize = 100;
const PROTECTION: usize = 200;
const INDEXED_VALUE: usize = 300;

/// What the allocator adds to a block, with the pointer to it.
const BLOCK: usize = 40;
const INLINE_LABEL: usize = 24;

/// What a transaction keeps for each entry that it changes, beside a copy of the entry.
pub(super) const PER_CHANGE: usize = 400;

impl<A: Clone + PartialEq> Directory<A> {
    /// An estimate of the bytes of memory that the entries and their indexes take, without the
    /// history. It counts what an address has on the heap only after
    /// [`measure_addresses`](Self::measure_addresses).
    pub fn size(&self) -> usize {
        self.size
    }

    /// Makes [`size`](Self::size) add `heap_bytes` for each address.
    pub fn measure_addresses(&mut self, heap_bytes: fn(&A) -> usize) {
        self.address_heap_bytes = heap_bytes;
        self.measure();
    }

    /// Makes an update fail with [`Error::ZoneFull`](crate::Error::ZoneFull) if it raises the
    /// [`size`](Self::size) above `bytes`. One that does not raise it always passes, and so does a
    /// [`replay`](Self::replay).
    pub fn limit_size(&mut self, bytes: usize) {
        self.size_limit = bytes;
    }

    /// Lets an update that changes nothing outside `context` pass the [limit](Self::limit_size) by
    /// `bytes`.
    pub fn reserve_size(&mut self, context: &Name, bytes: usize) {
        self.reserve = Some((context.key(self.names.case_rule()), bytes));
    }

    /// An upper bound on the bytes by which `update` raises the [`size`](Self::size).
    pub fn max_growth(&self, update: &Update<A>) -> usize {
        let entry = size_of::<Node<A>>() + BESIDE_NODE + CONTEXT + 4 * BLOCK + LEASE + PROTECTION;
        let of_action = |action: &Action<A>| match action.attribute() {
            Some(it) => 3 * it.bytes() + (it.values().len() + 1) * (2 * BLOCK + INDEXED_VALUE),
            None => 4 * action.weight(),
        };
        let of_operation = |(name, action): (Name, &Action<A>)| match action {
            Action::Expect(_)
            | Action::ExpectAttribute(_)
            | Action::Unbind
            | Action::UnbindRecursive
            | Action::RemoveAddress(_) => 0,
            Action::Lease(_) | Action::LeaseUntil(_) => {
                let lease = self.names.entry(&name).ok().and_then(|it| self.expiry(it));
                lease.map_or(LEASE, |_| 0)
            }
            // An alias on the way can make the name as long as any.
            Action::CreateContextAll if self.names.has_aliases() => {
                crate::limits::MAX_DEPTH * entry + 4 * crate::limits::MAX_NAME_BYTES
            }
            Action::CreateContextAll => name.depth() * entry + 4 * name.bytes(),
            _ => entry + 4 * name.bytes() + of_action(action),
        };
        update.iter().map(of_operation).sum()
    }

    /// An estimate of the work of applying `update` at `now`: the bytes of the entries that it
    /// copies and writes. It stops counting once it has passed `enough`.
    ///
    /// A server can use it to choose between [`apply`](Self::apply) and a [`Draft`](super::Draft).
    pub fn estimate_cost(&self, now: Duration, update: &Update<A>, enough: usize) -> usize {
        let mut cost = self.max_growth(update) + PER_CHANGE * update.len();
        if self.names.tree().rehashes_within(update.len()) {
            cost += 4 * self.names.len();
        }
        let mut add = |id: Id, name_bytes: usize| {
            cost += 2 * (PER_CHANGE + name_bytes + self.size_of(id));
            cost <= enough
        };
        let mut due = self.deadlines.iter().take_while(|(end, _)| *end <= now);
        due.all(|&(_, id)| add(id, self.names.tree().extent(id).bytes));
        // After a move or a new alias, a name may lead somewhere that cannot be seen from here.
        let mut is_rerouted = false;
        for (name, action) in update.iter() {
            let takes_subtree = matches!(action, Action::UnbindRecursive | Action::Rename(_));
            if is_rerouted && takes_subtree {
                return usize::MAX;
            }
            is_rerouted |= matches!(action, Action::Rename(_))
                || matches!(action.binding(), Some(Binding::Alias(_)));
            let Ok(entry) = self.names.entry(&name) else { continue };
            let below = takes_subtree.then(|| entry.descendants()).into_iter().flatten();
            if !core::iter::once(entry).chain(below).all(|it| add(it.id(), name.bytes())) {
                break;
            }
        }
        cost
    }

    /// Counts the size anew.
    pub(super) fn measure(&mut self) {
        self.size = self.subtree(self.top_id).map(|it| self.size_of(it.id())).sum();
    }

    pub(super) fn size_of(&self, id: Id) -> usize {
        let entry = Entry::new(&self.names, id);
        let node = entry.node();
        let label = |text: &str| if text.len() > INLINE_LABEL { text.len() + BLOCK } else { 0 };
        let mut size = size_of::<Node<A>>() + BESIDE_NODE + label(node.key());
        if node.label() != node.key() || entry.attributes().len() > 0 {
            size += 2 * BLOCK + label(node.label());
        }
        let addresses = entry.addresses();
        size += addresses.iter().map(self.address_heap_bytes).sum::<usize>();
        size += match &node.body {
            Body::Object(_) => 0,
            Body::Objects(_) if addresses.len() == 1 => 0,
            Body::Objects(_) => BLOCK + size_of_val(addresses),
            Body::Context(_) => CONTEXT + size_of_val(addresses),
            Body::Alias(target) | Body::Reference(target) => {
                2 * BLOCK + target.labels().map(|it| INLINE_LABEL + label(it)).sum::<usize>()
            }
            Body::Delegation(servers) => {
                CONTEXT + servers.iter().map(|it| BLOCK + it.address.len()).sum::<usize>()
            }
        };
        for attribute in entry.attributes() {
            let (bytes, values) = (attribute.bytes(), attribute.values().len());
            size += BLOCK + bytes + values * BLOCK;
            if self.names.is_indexed(attribute.key()) {
                size += bytes + values * INDEXED_VALUE;
            }
        }
        size + self.leases.get(&id).map_or(0, |_| LEASE)
            + self.protections.get(&id).map_or(0, |it| PROTECTION + it.weight())
    }
}
