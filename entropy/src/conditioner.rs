//! Conditioning with SHA-256.

use core::fmt;
use core::marker::PhantomData;

use sha2::{Digest, Sha256};

use crate::health::Claim;
use crate::history::History;
use crate::{Bits, Conditioning, Extractor, Noise};

/// The entropy that 256 bits of output need: 64 more, as SP 800-90C asks for full entropy.
const CREDIT: u32 = 320;

/// Hashes raw samples with SHA-256, and releases 256 bits for every 320 of claimed entropy.
///
/// 1. The input is cut into blocks of the fewest samples that are credited with 320 bits, rounded up to
///    whole bytes. Bits are packed; other samples are as [`Sample::to_bytes`](crate::Sample::to_bytes).
/// 2. A block gives its digest. An unfinished block gives nothing.
/// 3. A repeated digest stops the output: the source is in a cycle, which may
///    pass the health tests. A cycle of up to 64 blocks repeats no output. A longer one is caught
///    before its third round.
///
/// It needs no independence, but its output is only as good as the claim. For keys, use it through a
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
    block_entropy: f64,
    hash: Sha256,
    hashed_bytes: u64,
    /// The current chunk as bytes. Between calls it holds the bits that do not fill a byte.
    encoded: Bits,
    history: History,
    has_seen_a_cycle: bool,
    samples_in: u64,
    bits_out: u64,
    noise: PhantomData<fn(&N)>,
}

impl<N: Noise + ?Sized> Conditioner<N> {
    /// Credits each sample with the entropy of `claim`. If the claim is for wider samples than
    /// these, as for bytes where these are bits, as many as make up that width share the credit.
    pub fn new(claim: Claim) -> Self {
        let samples = claim.samples_for_entropy(CREDIT);
        let sample_bits = claim.sample_bits().next_multiple_of(N::WIDTH);
        Self {
            block_bytes: (u64::from(samples) * u64::from(sample_bits)).div_ceil(8),
            block_entropy: f64::from(samples) * claim.min_entropy(),
            hash: Sha256::new(),
            hashed_bytes: 0,
            encoded: Bits::new(),
            history: History::default(),
            has_seen_a_cycle: false,
            samples_in: 0,
            bits_out: 0,
            noise: PhantomData,
        }
    }

    /// What SP 800-90B credits a digest with, if the claim is true. It is full entropy.
    pub fn conditioning(&self) -> Conditioning {
        let (input_bits, input_entropy) = (self.block_bytes as f64 * 8.0, self.block_entropy);
        Conditioning { input_bits, output_bits: 256.0, width: 256.0, input_entropy }
    }

    /// Rules 2 and 3: outputs the block's digest, unless it is a repeat.
    fn flush_block(&mut self, out: &mut Bits) {
        let digest = self.hash.finalize_reset();
        self.hashed_bytes = 0;
        // Hashed again, so that memory holds no output.
        let fingerprint = u64::from_be_bytes(Sha256::digest(digest).as_chunks().0[0]);
        self.has_seen_a_cycle = self.has_seen_a_cycle || !self.history.admit(fingerprint);
        if self.has_seen_a_cycle {
            return;
        }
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
        noise.pack(0..noise.count(), N::WIDTH, &mut encoded);
        let mut rest = encoded.bytes();
        while !rest.is_empty() {
            let len = (self.block_bytes - self.hashed_bytes).min(rest.len() as u64);
            let (part, after) = rest.split_at(len as usize);
            self.hash.update(part);
            self.hashed_bytes += len;
            if self.hashed_bytes == self.block_bytes {
                self.flush_block(out);
            }
            rest = after;
        }
        encoded.clear_bytes();
        self.encoded = encoded;
    }

    fn finish(&mut self, _: &mut Bits) {
        (self.hash, self.hashed_bytes) = (Sha256::new(), 0);
        self.encoded.clear();
        self.has_seen_a_cycle = false;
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

    fn has_seen_a_cycle(&self) -> bool {
        self.has_seen_a_cycle
    }
}

impl<N: Noise + ?Sized> fmt::Debug for Conditioner<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::extractor::describe("Conditioner", self, f)
    }
}
