//! The count of writes by which the DNS serials of a symmetric member rise.
//!
//! A member keeps a mark above its count in the zone. Its peers hold that too, so a member that has lost
//! its disk goes on from there.

use std::sync::atomic::Ordering::Relaxed;

use name_model::reserved::PUBLICATIONS;
use naming_core::{Name, ReadDirectory};

use super::Group;
use crate::consensus::dispatch::{HostState, directory};

const MARKS: &str = "serials";
const MARK_KEY: &str = "mark";

impl Group {
    /// Call this when a new or copied data directory has heard from every peer. Returns the count.
    pub(super) async fn recover_writes(&self) -> u32 {
        let mark = self.mark(&*self.host.lock().await).unwrap_or(0);
        self.writes.fetch_add(mark, Relaxed).wrapping_add(mark)
    }

    /// Call this after the names have changed, if any are published. `next_expiry` is kept between calls.
    #[cfg(feature = "dns")]
    pub(crate) async fn keep_serials(&self, next_expiry: &mut Option<std::time::Duration>) {
        /// A mark is renewed when half of this is left.
        const HEADROOM: u32 = 10_000;
        let node = self.host.lock().await;
        let (mark, writes) = (self.mark(&node), self.writes.load(Relaxed));
        let directory = directory(&node, &self.setup.config.zone);
        let has_changed = directory.revision().number > self.first_commit;
        // The end of a lease changes a zone, and writes nothing.
        if std::mem::replace(next_expiry, directory.next_expiry())
            .is_some_and(|it| it <= protocol_net::now().wall)
        {
            self.queue.tick();
        }
        drop(node);
        if !has_changed || self.setup.config.dns.is_none() {
            return;
        }

        if mark.is_none_or(|it| it.wrapping_sub(writes).cast_signed() < HEADROOM.cast_signed() / 2)
            && let Some(name) = self.name_of_mark()
        {
            let update = name_model::Update::new().create_context_all(&name);
            let update = update.and_then(|it| {
                it.set_attribute(&name, MARK_KEY, writes.wrapping_add(HEADROOM).to_string())
            });
            self.maintain(update.unwrap_or_default()).await;
        }
    }

    fn mark(&self, node: &HostState) -> Option<u32> {
        let entry = directory(node, &self.setup.config.zone).find(&self.name_of_mark()?)?;
        entry.attribute(MARK_KEY)?.text()?.parse().ok()
    }

    fn name_of_mark(&self) -> Option<Name> {
        let labels = [PUBLICATIONS, MARKS, &self.setup.me.address()?.to_string()];
        labels.into_iter().try_fold(self.setup.config.zone.clone(), |name, it| name.child(it)).ok()
    }
}
