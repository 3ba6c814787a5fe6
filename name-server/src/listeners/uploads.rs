//! Imports that are still arriving.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use protocol_core::NodeId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use name_client::wire::{Refusal, Upload};

const STALE_AFTER: Duration = Duration::from_secs(30);
const MAX_UPLOADS: usize = 64;
const MIN_PART_BYTES: usize = 256;

pub(crate) struct Uploads {
    limit: usize,
    room: Arc<Semaphore>,
    by_sender: HashMap<(NodeId, u64), Received>,
}

/// An upload whose bytes count against the memory limit until it is dropped.
pub(crate) struct Received {
    pub(crate) parts: Vec<Bytes>,
    bytes: usize,
    room: Option<OwnedSemaphorePermit>,
    last_part: Instant,
}

impl Uploads {
    pub(crate) fn new(limit: usize) -> Self {
        let room = Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)));
        Self { limit, room, by_sender: HashMap::new() }
    }

    /// Returns the whole import, if this part is its last.
    pub(crate) fn add(
        &mut self,
        from: NodeId,
        upload: &Upload,
    ) -> Result<Option<Received>, Refusal> {
        let (&Upload { number, size, offset, .. }, limit) = (upload, self.limit);
        if size > limit {
            return Err(Refusal::ImportTooLarge { size, limit });
        }
        let (mut parts, bytes, mut room) = self
            .by_sender
            .remove(&(from, number))
            .map(|it| (it.parts, it.bytes, it.room))
            .unwrap_or_default();
        let length: usize = upload.parts.iter().map(Bytes::len).sum();
        // Each part takes some memory of its own, so there cannot be many small ones.
        let most_parts = 2 + size / MIN_PART_BYTES;
        if offset != bytes
            || offset + length > size
            || parts.len() + upload.parts.len() > most_parts
        {
            return Err(Refusal::TooManyImports);
        }
        let more = Arc::clone(&self.room).try_acquire_many_owned(length as u32);
        let more = more.map_err(|_| Refusal::TooManyImports)?;
        match &mut room {
            Some(room) => room.merge(more),
            none => *none = Some(more),
        }
        parts.extend_from_slice(&upload.parts);
        let received = Received { parts, bytes: bytes + length, room, last_part: Instant::now() };
        if received.bytes == size {
            return Ok(Some(received));
        }
        if self.by_sender.len() >= MAX_UPLOADS {
            let stalest = self.by_sender.values().map(|it| it.last_part).min();
            self.by_sender.retain(|_, it| Some(it.last_part) != stalest);
        }
        self.by_sender.insert((from, number), received);
        Ok(None)
    }

    pub(crate) fn drop_stale(&mut self) {
        self.by_sender.retain(|_, partial| partial.last_part.elapsed() < STALE_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(number: u64, size: usize, length: usize) -> Upload {
        Upload { number, size, offset: 0, parts: vec![vec![0; length].into()] }
    }

    #[test]
    fn only_bytes_that_have_arrived_take_room_and_they_do_until_they_are_applied() {
        let mut uploads = Uploads::new(1000);
        for number in 1..200 {
            assert!(uploads.add(NodeId(1), &part(number, 1000, 1)).unwrap().is_none());
        }
        let whole = uploads.add(NodeId(2), &part(0, 900, 900)).unwrap().unwrap();
        assert!(matches!(uploads.add(NodeId(2), &part(1, 900, 900)), Err(Refusal::TooManyImports)));
        drop(whole);
        assert!(uploads.add(NodeId(2), &part(1, 900, 900)).unwrap().is_some());
    }
}
