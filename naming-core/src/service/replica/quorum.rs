//! What a primary knows of its secondaries' copies: which writes a majority has, and after a
//! promotion, who has the most advanced copy.

use alloc::collections::BTreeMap;

use protocol_core::NodeId;

use crate::Revision;
use crate::service::sync_batch::Term;

/// How advanced a copy is: the term in which it was last written, and its number of commits. Within
/// one term, each copy is a prefix of the primary's.
pub(super) type Progress = (Term, u64);

/// What each secondary has reported in the current term.
#[derive(Default)]
pub(super) struct Reports(BTreeMap<NodeId, Report>);

struct Report {
    progress: Progress,
    /// Whether the primary's history has the secondary's revision.
    is_prefix: bool,
}

impl Reports {
    pub(super) fn add(&mut self, from: NodeId, written_in: Term, at: Revision, is_prefix: bool) {
        let progress = (written_in, at.number);
        if self.0.get(&from).is_none_or(|known| known.progress <= progress) {
            self.0.insert(from, Report { progress, is_prefix });
        }
    }

    /// Whether a majority of `servers`, the primary included, has its first `commits`.
    pub(super) fn majority_has(&self, commits: u64, servers: usize) -> bool {
        let has = |it: &&Report| it.is_prefix && it.progress.1 >= commits;
        commits == 0 || 1 + self.0.values().filter(has).count() > servers / 2
    }

    /// Whether those that have reported, with the primary, share a server with every majority.
    pub(super) fn meet_every_majority(&self, servers: usize) -> bool {
        1 + self.0.len() >= servers - servers / 2
    }

    /// The secondary with the most advanced copy, if that is further than `ours`.
    pub(super) fn furthest_beyond(&self, ours: Progress) -> Option<NodeId> {
        let ahead = self.0.iter().filter(|(_, it)| it.progress > ours);
        ahead.max_by_key(|(_, it)| it.progress).map(|(&server, _)| server)
    }
}
