//! The snapshots that exports are reading, page by page.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use name_model::Address;
use naming_core::{Directory, Revision};
use tokio::time::Instant;

/// A snapshot holds on to whatever changes after it, so there are few, and none is kept for long.
const MAX_SNAPSHOTS: usize = 16;
const MAX_IDLE: Duration = Duration::from_secs(10);

/// The least recently read comes first.
#[derive(Default)]
pub(crate) struct Exports(VecDeque<Held>);

struct Held {
    directory: Arc<Directory<Address>>,
    readers: usize,
    read_at: Instant,
}

impl Exports {
    /// The snapshot at `revision`, unless it has been dropped.
    pub(crate) fn get(&self, revision: Revision) -> Option<Arc<Directory<Address>>> {
        self.0
            .iter()
            .find(|it| it.directory.revision() == revision)
            .map(|it| Arc::clone(&it.directory))
    }

    /// Notes that a reader of `directory` has had a page, and whether that was its first or its last.
    /// Returns the snapshots that are no longer held.
    pub(crate) fn note_page(
        &mut self,
        directory: Arc<Directory<Address>>,
        [is_first, is_last]: [bool; 2],
    ) -> Vec<Arc<Directory<Address>>> {
        let place = self.0.iter().position(|it| it.directory.revision() == directory.revision());
        let readers = place.and_then(|it| self.0.remove(it)).map_or(0, |it| it.readers);
        let readers = (readers + usize::from(is_first)).saturating_sub(usize::from(is_last));
        self.0.push_back(Held { directory, readers, read_at: Instant::now() });
        self.drop_unused()
    }

    /// Returns the snapshots that are no longer held, since freeing one can take long.
    pub(crate) fn drop_unused(&mut self) -> Vec<Arc<Directory<Address>>> {
        let is_used = |it: &Held| it.readers > 0 && it.read_at.elapsed() < MAX_IDLE;
        let (used, mut unused): (VecDeque<_>, _) = self.0.drain(..).partition(is_used);
        self.0 = used;
        unused.extend(self.0.drain(..self.0.len().saturating_sub(MAX_SNAPSHOTS)));
        unused.into_iter().map(|it| it.directory).collect()
    }
}
