//! The snapshots that exports are reading, page by page.

use std::sync::Arc;
use std::time::Duration;

use name_model::Address;
use naming_core::{Directory, Revision};
use tokio::time::Instant;

/// A snapshot holds on to whatever changes after it, so there are few, and none is kept for long.
const MAX_SNAPSHOTS: usize = 16;
const MAX_IDLE: Duration = Duration::from_secs(10);

pub(crate) struct Exports {
    held: Vec<Held>,
    /// The most bytes that the snapshots would take if they shared nothing. One is always allowed.
    max_bytes: usize,
}

struct Held {
    directory: Arc<Directory<Address>>,
    readers: usize,
    read_at: Instant,
}

impl Exports {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { held: Vec::new(), max_bytes }
    }

    /// The snapshot at `revision`, unless it has been dropped.
    pub(crate) fn get(&self, revision: Revision) -> Option<Arc<Directory<Address>>> {
        self.held
            .iter()
            .find(|it| it.directory.revision() == revision)
            .map(|it| Arc::clone(&it.directory))
    }

    pub(crate) fn has_room_for(&self, directory: &Directory<Address>) -> bool {
        let bytes: usize = self.held.iter().map(|it| it.directory.size()).sum();
        self.held.is_empty()
            || self.get(directory.revision()).is_some()
            || self.held.len() < MAX_SNAPSHOTS && bytes + directory.size() <= self.max_bytes
    }

    /// Notes that a reader of `directory` has had a page, and whether that was its first or its last.
    /// Returns the snapshots that are no longer held.
    pub(crate) fn note_page(
        &mut self,
        directory: Arc<Directory<Address>>,
        [is_first, is_last]: [bool; 2],
    ) -> Vec<Arc<Directory<Address>>> {
        let place = self.held.iter().position(|it| it.directory.revision() == directory.revision());
        let readers = place.map_or(0, |it| self.held.swap_remove(it).readers);
        let readers = (readers + usize::from(is_first)).saturating_sub(usize::from(is_last));
        self.held.push(Held { directory, readers, read_at: Instant::now() });
        self.drop_unused()
    }

    /// Returns the snapshots that are no longer held, since freeing one can take long.
    pub(crate) fn drop_unused(&mut self) -> Vec<Arc<Directory<Address>>> {
        let is_unused = |it: &mut Held| it.readers == 0 || it.read_at.elapsed() >= MAX_IDLE;
        self.held.extract_if(.., is_unused).map(|it| it.directory).collect()
    }
}

#[cfg(test)]
mod tests {
    use name_model::{CASE, Update};

    use super::*;

    #[test]
    fn a_snapshot_past_the_limit_has_no_room_until_another_has_ended() {
        let mut directory = Directory::with_top("/", CASE).unwrap();
        let [first, second] = ["/a", "/b"].map(|name| {
            directory
                .apply(Duration::ZERO, &Update::new().create_context_all(name).unwrap())
                .unwrap();
            Arc::new(directory.clone())
        });
        let mut exports = Exports::new(second.size());
        exports.note_page(Arc::clone(&first), [true, false]);
        assert!(exports.has_room_for(&first) && !exports.has_room_for(&second));
        exports.note_page(first, [false, true]);
        assert!(exports.has_room_for(&second));
    }
}
