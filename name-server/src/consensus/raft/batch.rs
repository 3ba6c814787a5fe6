//! What the log holds: batches of updates, cut into chunks.
//!
//! Updates share an entry, since each entry has a fixed cost. A batch is the leader's lease
//! time and then its updates, each in postcard. A long batch takes several entries, and counts only
//! if all of them follow each other in the log.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::format::Payload;
pub(super) use crate::consensus::queues::raft::LoggedUpdate;
use name_client::wire::encode;

pub(super) const CHUNK_BYTES: usize = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Chunk {
    index: usize,
    is_last: bool,
    pub(super) bytes: Bytes,
}

/// The chunks of a batch so far.
#[derive(Default)]
pub(super) struct Reassembly {
    chunks: usize,
    bytes: Vec<u8>,
}

pub(super) fn chunks<'a>(now: Duration, updates: impl Iterator<Item = &'a [u8]>) -> Vec<Payload> {
    let mut bytes = encode(&now);
    updates.for_each(|logged| bytes.extend_from_slice(logged));
    let count = bytes.len().div_ceil(CHUNK_BYTES);
    let chunk = |(index, bytes)| Chunk {
        index,
        is_last: index + 1 == count,
        bytes: Bytes::copy_from_slice(bytes),
    };
    bytes.chunks(CHUNK_BYTES).enumerate().map(chunk).map(Payload::Chunk).collect()
}

pub(super) fn decode(bytes: &[u8]) -> postcard::Result<(Duration, Vec<LoggedUpdate>)> {
    let ((now, mut rest), mut updates) = (postcard::take_from_bytes(bytes)?, Vec::new());
    while !rest.is_empty() {
        let logged;
        (logged, rest) = postcard::take_from_bytes(rest)?;
        updates.push(logged);
    }
    Ok((now, updates))
}

impl Reassembly {
    /// Returns the batch that `chunk` completes.
    pub(super) fn add(&mut self, chunk: &Chunk) -> Option<Vec<u8>> {
        if chunk.index != self.chunks {
            *self = Self::default();
        }
        if chunk.index == self.chunks {
            self.chunks += 1;
            self.bytes.extend_from_slice(&chunk.bytes);
        }
        (chunk.is_last && self.chunks > 0).then(|| std::mem::take(self).bytes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.chunks == 0
    }
}
