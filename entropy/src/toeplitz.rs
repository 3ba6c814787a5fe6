//! Toeplitz hashing.

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod clmul;
mod matrix;
mod portable;
mod seed;

use core::fmt;

use self::matrix::Matrix;
use crate::health::{Alarm, Claim, STARTUP_SAMPLES, Tests};
use crate::history::History;
use crate::setting::{SettingError, within};
use crate::{Bits, Extractor, Noise};

/// The most bits in a block.
const MAX_INPUT_BITS: u32 = 1 << 26;
/// With less entropy in a block, two blocks could be equal by chance.
const UNIQUE_BITS: u64 = 128;

/// A seeded extractor with a proof: it needs only that each block has the claimed min-entropy,
/// whatever came before it, and a random seed that is independent of the noise.
///
/// 1. A block of N samples has n bits: the low bits of each that the [`Claim`] says it has, the highest
///    first. With H bits of entropy a sample it gives m = floor(N·H) − 2K bits. An unfinished block
///    gives nothing.
/// 2. Output bit i is the XOR, over j, of input bit j AND seed bit (i − j) mod (n + m − 1).
/// 3. By the leftover hash lemma, a block's output is within 2^-K of uniform, also for someone who knows
///    the seed. So the seed may be public, and used again. The errors of the blocks add up.
/// 4. Every sample passes the health tests, and nothing comes out before 1,024 have. An
///    [`alarm`](Extractor::alarm) stops the output until [`finish`](Extractor::finish). So does a block
///    that comes again, as for the [`Conditioner`](crate::Conditioner), if it has 128 bits of entropy.
///
/// The hashing takes no branch on the noise, and makes no look-up by it. The health tests do.
///
/// ```
/// use entropy::health::Claim;
/// use entropy::{Bits, Extractor, Toeplitz};
/// # use rand_chacha::rand_core::{Rng, SeedableRng};
/// # let (mut rng, mut seed, mut noise) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), [0; 192], vec![0; 128]);
/// # rng.fill_bytes(&mut seed);
/// # rng.fill_bytes(&mut noise);
///
/// let mut toeplitz = Toeplitz::new(Claim::new(1, 0.625)?, 1024, 64, &seed)?;
/// let mut out = Bits::new();
/// toeplitz.push(&Bits::from(noise), &mut out);
/// assert_eq!(out.len(), 640 - 128);
/// # Ok::<(), entropy::ToeplitzError>(())
/// ```
pub struct Toeplitz<N: Noise + ?Sized> {
    matrix: Matrix,
    /// The bits that are taken from each item of a chunk.
    item_bits: u32,
    block: Bits,
    tests: Option<Tests<N::Sample>>,
    /// The items that the start-up tests still need, and the output that waits for them.
    startup_left: u64,
    held: Bits,
    history: Option<History>,
    has_seen_a_cycle: bool,
    noise_in: u64,
    bits_out: u64,
}

/// Why a [`Toeplitz`] extractor could not be made.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ToeplitzError {
    /// The block or the error exponent is out of range.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The error bound uses up all the entropy of a block.
    #[error("a block gives no bits at this entropy and error: it needs at least {least} samples")]
    ShortBlock {
        /// The shortest block that gives a bit.
        least: u32,
    },
    /// The seed has fewer than n + m − 1 bits.
    #[error("the seed has {bytes} bytes, and needs {needed}")]
    ShortSeed {
        /// Its length.
        bytes: usize,
        /// The least length.
        needed: usize,
    },
    /// The seed fails a simple test of randomness.
    #[error("the seed is plainly not random: {0}")]
    PoorSeed(&'static str),
}

impl<N: Noise + ?Sized> Toeplitz<N> {
    /// Takes blocks of `block` samples, each with an error of 2^-`error_exponent`; 64 is usual. The seed
    /// is the first n + m − 1 bits of `seed`.
    ///
    /// # Errors
    ///
    /// If a block gives no bit or has over 2^26, the exponent is not from 1 to 256, or the seed is too
    /// short or plainly not random.
    pub fn new(
        claim: Claim,
        block: u32,
        error_exponent: u32,
        seed: &[u8],
    ) -> Result<Self, ToeplitzError> {
        let sample_bits = claim.sample_bits();
        let block = within("the samples in a block", 1..=MAX_INPUT_BITS / sample_bits, block)?;
        let margin = 2 * within("the error exponent", 1..=256, error_exponent)?;
        let entropy = claim.entropy_of(block);
        if entropy <= margin.into() {
            return Err(ToeplitzError::ShortBlock { least: claim.samples_for_entropy(margin + 1) });
        }
        // Samples that are narrower than the claim says make up one of its samples together.
        let (item_bits, items) = (sample_bits.min(N::WIDTH), sample_bits.div_ceil(N::WIDTH));
        let input_bits = u64::from(block) * u64::from(items * item_bits);
        let output_bits = entropy - u64::from(margin);
        let seed = seed::checked(seed, input_bits + output_bits - 1)?;
        Ok(Self {
            matrix: Matrix::new(&seed, input_bits, output_bits),
            item_bits,
            block: Bits::new(),
            tests: Some(Tests::new(claim)),
            startup_left: STARTUP_SAMPLES,
            held: Bits::new(),
            history: (entropy >= UNIQUE_BITS).then(History::default),
            has_seen_a_cycle: false,
            noise_in: 0,
            bits_out: 0,
        })
    }

    /// Leaves the health tests to the source, which is [`Checked`](crate::health::Checked) already.
    #[must_use]
    pub fn without_health_tests(self) -> Self {
        Self { tests: None, startup_left: 0, ..self }
    }

    /// Takes the portable path, whatever the CPU. Its output is identical.
    #[must_use]
    pub fn portable(mut self) -> Self {
        self.matrix.use_portable_kernel();
        self
    }

    /// The bits that a block gives.
    pub fn output_bits(&self) -> u64 {
        self.matrix.output_bits
    }

    fn flush_block(&mut self, out: &mut Bits) {
        let fingerprint = self.matrix.multiply(&self.block);
        self.block.clear();
        self.has_seen_a_cycle = self.history.as_mut().is_some_and(|it| !it.admit(fingerprint));
        if !self.has_seen_a_cycle {
            self.matrix.append_product(if self.startup_left > 0 { &mut self.held } else { out });
        }
    }
}

impl<N: Noise + ?Sized> Extractor for Toeplitz<N> {
    type Chunk = N;

    fn push(&mut self, noise: &N, out: &mut Bits) {
        self.noise_in += noise.count();
        if self
            .tests
            .as_mut()
            .is_some_and(|tests| noise.run_tests(tests).is_err() || tests.status().is_err())
        {
            return;
        }
        let (len_before, mut start) = (out.len(), 0);
        self.startup_left = self.startup_left.saturating_sub(noise.count());
        if self.startup_left == 0 && !self.held.is_empty() && !self.has_seen_a_cycle {
            out.extend_from(&self.held, 0..self.held.len());
            self.held.clear();
        }
        let (block_len, mut filled) =
            (self.block_len(), self.block.len() / u64::from(self.item_bits));
        while start < noise.count() && !self.has_seen_a_cycle {
            let end = noise.count().min(start + block_len - filled);
            noise.pack(start..end, self.item_bits, &mut self.block);
            if self.block.len() == self.matrix.input_bits {
                self.flush_block(out);
            }
            (start, filled) = (end, 0);
        }
        self.bits_out += out.len() - len_before;
    }

    fn finish(&mut self, _: &mut Bits) {
        self.block.clear();
        self.held.clear();
        self.has_seen_a_cycle = false;
        if let Some(tests) = &mut self.tests {
            tests.reset();
            self.startup_left = STARTUP_SAMPLES;
        }
    }

    fn noise_in(&self) -> u64 {
        self.noise_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        self.matrix.input_bits / u64::from(self.item_bits)
    }

    fn has_seen_a_cycle(&self) -> bool {
        self.has_seen_a_cycle
    }

    fn alarm(&self) -> Option<Alarm> {
        self.tests.as_ref()?.status().err()
    }
}

impl<N: Noise + ?Sized> fmt::Debug for Toeplitz<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::extractor::describe("Toeplitz", self, f)
    }
}
