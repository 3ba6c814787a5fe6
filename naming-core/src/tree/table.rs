//! A hash table of ids in which a look-up reads one bucket of 64 bytes, whatever the hashes are.
//!
//! An id whose bucket is full is left out, and only counted. The caller must have another way to
//! find it. With random hashes that happens to at most one id in 400.
//!
//! It is here because resolving among a million names is faster with it than with `hashbrown`,
//! whose control bytes and values lie far apart.

use wide::u8x16;

use super::Id;
use crate::chunked::ChunkedVec;

const WAYS: usize = 12;
const FRESH_LOAD: usize = 4;
const MAX_LOAD: usize = 6;
const VACANT: u8 = 0;

#[derive(Clone)]
pub(super) struct Table {
    buckets: ChunkedVec<Bucket>,
}

pub(super) enum Probe {
    Found(Id),
    Absent,
    MayBeLeftOut,
}

/// It is not aligned to a cache line: glibc does not reuse a freed block for an aligned one of the
/// same size, so each copy of the table's chunks would take new memory.
#[derive(Clone, Default)]
#[repr(C)]
struct Bucket {
    /// A byte of each id's hash, which spares most visits to the wrong node. The last four bytes
    /// count the ids left out: with them, the tags fill a vector register.
    tags: [u8; 16],
    ids: [Id; WAYS],
}

impl Table {
    /// An empty table for `len` ids and half as many again.
    pub(super) fn for_len(len: usize) -> Self {
        Self { buckets: ChunkedVec::filled(&Bucket::default(), len / FRESH_LOAD + 1) }
    }

    pub(super) fn has_room_for(&self, len: usize) -> bool {
        len <= self.buckets.len() * MAX_LOAD
    }

    #[inline]
    pub(super) fn find(&self, hash: u64, is_match: impl Fn(Id) -> bool) -> Probe {
        let bucket = &self.buckets[self.index(hash)];
        let mut ways = positions_of(tag(hash), &bucket.tags) & ((1 << WAYS) - 1);
        while ways != 0 {
            let id = bucket.ids[ways.trailing_zeros() as usize];
            if is_match(id) {
                return Probe::Found(id);
            }
            ways &= ways - 1;
        }
        if bucket.left_out() == 0 { Probe::Absent } else { Probe::MayBeLeftOut }
    }

    pub(super) fn insert(&mut self, hash: u64, id: Id) {
        let bucket = self.bucket_mut(hash);
        match bucket.tags[..WAYS].iter().position(|&tag| tag == VACANT) {
            Some(way) => (bucket.tags[way], bucket.ids[way]) = (tag(hash), id),
            None => bucket.set_left_out(bucket.left_out() + 1),
        }
    }

    /// `id` must have been inserted with this hash.
    pub(super) fn remove(&mut self, hash: u64, id: Id) {
        let bucket = self.bucket_mut(hash);
        match (0..WAYS).find(|&way| bucket.tags[way] != VACANT && bucket.ids[way] == id) {
            Some(way) => bucket.tags[way] = VACANT,
            None => bucket.set_left_out(bucket.left_out() - 1),
        }
    }

    fn bucket_mut(&mut self, hash: u64) -> &mut Bucket {
        let index = self.index(hash);
        &mut self.buckets[index]
    }

    /// Scales the high bits of the hash, so that the size need not be a power of two.
    #[inline]
    fn index(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.buckets.len() as u128) >> 64) as usize
    }
}

impl Bucket {
    fn left_out(&self) -> u32 {
        let [.., a, b, c, d] = self.tags;
        u32::from_ne_bytes([a, b, c, d])
    }

    fn set_left_out(&mut self, count: u32) {
        self.tags[WAYS..].copy_from_slice(&count.to_ne_bytes());
    }
}

/// One bit for each place where `byte` is.
#[inline]
pub(super) fn positions_of(byte: u8, bytes: &[u8; 16]) -> u32 {
    u8x16::from(*bytes).simd_eq(u8x16::splat(byte)).to_bitmask()
}

#[inline]
fn tag(hash: u64) -> u8 {
    (hash as u8).max(VACANT + 1)
}
