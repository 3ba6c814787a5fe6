//! What a voter knows of the members that ask it: their labels, and whether they are connected.

use alloc::collections::BTreeMap;
use alloc::string::String;

use protocol_core::NodeId;
use smol_str::SmolStr;

use crate::lease_quorum::Nanos;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Clients {
    labels: BTreeMap<NodeId, SmolStr>,
    /// Those whose connections have ended, each with the time by which its claims have expired.
    departed: BTreeMap<NodeId, Nanos>,
}

impl Clients {
    pub(super) fn register(&mut self, node: NodeId, label: &SmolStr) {
        self.labels.insert(node, label.clone());
    }

    pub(super) fn label(&self, node: NodeId) -> String {
        self.labels.get(&node).map_or("", SmolStr::as_str).into()
    }

    pub(super) fn connected(&self) -> impl Iterator<Item = NodeId> {
        self.labels.keys().copied().filter(|node| !self.departed.contains_key(node))
    }

    pub(super) fn depart(&mut self, node: NodeId, forget_at: Nanos) {
        self.departed.insert(node, forget_at);
    }

    pub(super) fn arrive(&mut self, node: NodeId) {
        self.departed.remove(&node);
    }

    /// Forgets those that have been gone for long enough. Returns whether any are left to forget.
    pub(super) fn sweep(&mut self, now: Nanos) -> bool {
        for (node, _) in self.departed.extract_if(.., |_, &mut forget_at| forget_at <= now) {
            self.labels.remove(&node);
        }
        !self.departed.is_empty()
    }
}
