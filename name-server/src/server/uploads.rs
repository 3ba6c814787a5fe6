//! Imports that are still arriving.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use naming_core::service;
use protocol_core::NodeId;

use crate::wire::{Refusal, Upload};

pub(super) const STALE_AFTER: Duration = Duration::from_secs(30);
const MAX_UPLOADS: usize = 64;

pub(super) struct Uploads {
    limit: usize,
    by_sender: HashMap<(NodeId, u64), Partial>,
}

struct Partial {
    size: usize,
    bytes: Vec<u8>,
    last_part: Instant,
}

impl Uploads {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, by_sender: HashMap::new() }
    }

    /// Returns the whole, if this part is its last.
    pub(super) fn add(
        &mut self,
        from: NodeId,
        upload: &Upload,
    ) -> Result<Option<Vec<u8>>, Refusal> {
        let (&Upload { number, size, offset, .. }, limit) = (upload, self.limit);
        if size > limit {
            return Err(Refusal::ImportTooLarge { size, limit });
        }
        let mut bytes =
            self.by_sender.remove(&(from, number)).map(|it| it.bytes).unwrap_or_default();
        let promised: usize = self.by_sender.values().map(|it| it.size).sum();
        let fits = promised <= limit - size && self.by_sender.len() < MAX_UPLOADS;
        if !fits || offset != bytes.len() || offset + upload.bytes.len() > size {
            return Err(service::Error::Unavailable.into());
        }
        bytes.extend_from_slice(&upload.bytes);
        if bytes.len() == size {
            return Ok(Some(bytes));
        }
        self.by_sender.insert((from, number), Partial { size, bytes, last_part: Instant::now() });
        Ok(None)
    }

    pub(super) fn drop_stale(&mut self) {
        self.by_sender.retain(|_, partial| partial.last_part.elapsed() < STALE_AFTER);
    }
}
