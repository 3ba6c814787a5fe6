//! Appending up to 56 bits to a buffer, with no branch on the data.

use crate::bits::Tail;

#[derive(Default)]
pub(crate) struct Packer {
    /// The latest bits, the newest lowest.
    recent: u64,
    /// Bits in the buffer.
    len: usize,
}

impl Packer {
    /// Bytes that the buffer needs beyond its contents.
    pub(crate) const SLACK: usize = 8;

    pub(crate) fn resume(tail: Tail) -> Self {
        Self { recent: tail.bits().into(), len: tail.len() as usize }
    }

    /// Stores eight bytes, starting at the partly filled one. The next call overwrites the excess.
    #[inline]
    pub(crate) fn append(&mut self, bits: u64, count: u32, buffer: &mut [u8]) {
        self.append_below::<{ usize::MAX }>(bits, count, buffer);
    }

    /// Like [`append`](Self::append), for up to 64 bits. It branches on their number.
    #[inline]
    pub(crate) fn append_long(&mut self, mut bits: u64, mut count: u32, buffer: &mut [u8]) {
        if count > 56 {
            self.append(bits >> 32, count - 32, buffer);
            (bits, count) = (bits & 0xFFFF_FFFF, 32);
        }
        self.append(bits, count, buffer);
    }

    /// Like [`append`](Self::append), where the contents stay below `BYTES`, a power of two.
    #[inline]
    pub(crate) fn append_below<const BYTES: usize>(
        &mut self,
        bits: u64,
        count: u32,
        buffer: &mut [u8],
    ) {
        // The remainder changes nothing, but spares an array's bounds check.
        let at = self.len / 8 % BYTES;
        let unfinished = self.len as u32 % 8 + count;
        self.recent = self.recent << count | bits;
        self.len += count as usize;
        buffer[at..at + 8].copy_from_slice(&self.recent.rotate_right(unfinished).to_be_bytes());
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The number of whole bytes in the buffer. What follows is written from its start again.
    pub(crate) fn take_bytes(&mut self) -> usize {
        let bytes = self.len / 8;
        self.len %= 8;
        bytes
    }

    pub(crate) fn tail(&self) -> Tail {
        Tail::new(self.recent as u8, self.len as u32 % 8)
    }
}
