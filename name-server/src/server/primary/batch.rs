//! What the log holds: batches of updates, cut into pieces.
//!
//! openraft syncs each entry by itself, so updates share one. A batch is the primary's wall time and
//! then its orders, each in postcard. A long one takes several entries, and counts only if all of
//! them follow each other in the log.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(super) use crate::server::queues::primary::Order;
use crate::wire::encode;

pub(super) const PIECE_BYTES: usize = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Piece {
    index: usize,
    is_last: bool,
    pub(super) bytes: Bytes,
}

/// The pieces of a batch so far.
#[derive(Default)]
pub(super) struct Assembly {
    pieces: usize,
    bytes: Vec<u8>,
}

pub(super) fn pieces<'a>(now: Duration, orders: impl Iterator<Item = &'a [u8]>) -> Vec<Piece> {
    let mut bytes = encode(&now);
    orders.for_each(|order| bytes.extend_from_slice(order));
    let count = bytes.len().div_ceil(PIECE_BYTES);
    let piece = |(index, bytes)| Piece {
        index,
        is_last: index + 1 == count,
        bytes: Bytes::copy_from_slice(bytes),
    };
    bytes.chunks(PIECE_BYTES).enumerate().map(piece).collect()
}

pub(super) fn decode(bytes: &[u8]) -> postcard::Result<(Duration, Vec<Order>)> {
    let ((now, mut rest), mut orders) = (postcard::take_from_bytes(bytes)?, Vec::new());
    while !rest.is_empty() {
        let order;
        (order, rest) = postcard::take_from_bytes(rest)?;
        orders.push(order);
    }
    Ok((now, orders))
}

impl Assembly {
    /// Returns the batch that `piece` completes.
    pub(super) fn add(&mut self, piece: &Piece) -> Option<Vec<u8>> {
        if piece.index != self.pieces {
            *self = Self::default();
        }
        if piece.index == self.pieces {
            self.pieces += 1;
            self.bytes.extend_from_slice(&piece.bytes);
        }
        (piece.is_last && self.pieces > 0).then(|| std::mem::take(self).bytes)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pieces == 0
    }
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "piece {} of {} bytes", self.index, self.bytes.len())
    }
}
