//! Conditioning with SHA-256.

use alloc::collections::VecDeque;
use core::fmt;
use core::marker::PhantomData;

use sha2::{Digest, Sha256};

use crate::health::Claim;
use crate::{Bits, Extractor, Noise};

/// The entropy that 256 bits of output need: 64 more, as SP 800-90C asks for full entropy.
const CREDIT: u32 = 320;
/// How many digests are remembered, to catch a source in a cycle.
const MEMORY: usize = 64;

/// Hashes raw samples with SHA-256, and releases 256 bits for every 320 of claimed entropy.
///
/// 1. The input is cut into blocks of the fewest samples that are worth 320 bits, rounded up to
///    whole bytes. Bits are packed; other samples are as [`Sample::to_bytes`](crate::Sample::to_bytes).
/// 2. A block gives its digest. An unfinished block gives nothing.
/// 3. A digest equal to one of the last 64 is dropped. So a source in a cycle of up to 64 samples,
///    which may pass the health tests, repeats no output and comes to count as stuck.
///
/// It needs no independence, and is as good as the claim is true. For keys, use it through a
/// [`CryptoGenerator`](crate::CryptoGenerator), which also runs the health tests.
///
/// ```
/// use entropy::health::Claim;
/// use entropy::{Bits, Conditioner, Extractor};
///
/// let (mut conditioner, mut out) = (Conditioner::<[u8]>::new(Claim::new(8, 2.0)?), Bits::new());
/// conditioner.push(&[7; 159], &mut out);
/// assert!(out.is_empty());
/// conditioner.push(&[7], &mut out);
/// assert_eq!(out.len(), 256);
/// # Ok::<(), entropy::SettingError>(())
/// ```
pub struct Conditioner<N: ?Sized> {
    block_bytes: u64,
    hash: Sha256,
    hashed_bytes: u64,
    /// The chunk at hand, and between calls the bits that are short of a byte.
    encoded: Bits,
    /// Hashed again, so that memory holds no output that was handed out.
    recent: VecDeque<[u8; 32]>,
    samples_in: u64,
    bits_out: u64,
    noise: PhantomData<fn(&N)>,
}

impl<N: Noise + ?Sized> Conditioner<N> {
    /// Credits each sample with the entropy of `claim`, but never with more bits than it has.
    pub fn new(claim: Claim) -> Self {
        let samples = claim.samples_worth(CREDIT).max(CREDIT.div_ceil(N::WIDTH));
        Self {
            block_bytes: (u64::from(samples) * u64::from(N::WIDTH)).div_ceil(8),
            hash: Sha256::new(),
            hashed_bytes: 0,
            encoded: Bits::new(),
            recent: VecDeque::new(),
            samples_in: 0,
            bits_out: 0,
            noise: PhantomData,
        }
    }

    /// Rules 2 and 3.
    fn settle_block(&mut self, out: &mut Bits) {
        let digest = self.hash.finalize_reset();
        self.hashed_bytes = 0;
        let fingerprint = Sha256::digest(digest).into();
        if self.recent.contains(&fingerprint) {
            return;
        }
        self.recent.truncate(MEMORY - 1);
        self.recent.push_front(fingerprint);
        for &word in digest.as_chunks().0 {
            out.push_word(u64::from_be_bytes(word), 64);
        }
        self.bits_out += 256;
    }
}

impl<N: Noise + ?Sized> Extractor for Conditioner<N> {
    type Chunk = N;

    fn push(&mut self, noise: &N, out: &mut Bits) {
        self.samples_in += noise.count();
        let mut encoded = core::mem::take(&mut self.encoded);
        noise.encode(&mut encoded);
        let mut rest = encoded.bytes();
        while !rest.is_empty() {
            let len = (self.block_bytes - self.hashed_bytes).min(rest.len() as u64);
            let (part, after) = rest.split_at(len as usize);
            self.hash.update(part);
            self.hashed_bytes += len;
            if self.hashed_bytes == self.block_bytes {
                self.settle_block(out);
            }
            rest = after;
        }
        encoded.clear_bytes();
        self.encoded = encoded;
    }

    fn finish(&mut self, _: &mut Bits) {
        (self.hash, self.hashed_bytes) = (Sha256::new(), 0);
        self.encoded.clear();
    }

    fn noise_in(&self) -> u64 {
        self.samples_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        self.block_bytes * 8 / u64::from(N::WIDTH)
    }
}

/// Shows no noise.
impl<N: ?Sized> fmt::Debug for Conditioner<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conditioner").field("bits_out", &self.bits_out).finish_non_exhaustive()
    }
}
