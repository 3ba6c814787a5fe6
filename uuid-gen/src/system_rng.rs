//! The default random source.
//!
//! A snapshot copies a seed, and no handler runs when it is restored. The kernel's generator is told
//! of a restore, though, so a seed is used for only a millisecond:
//!
//! 1. Each draw reads the clock, and takes a new seed if the old one is older than that.
//! 2. That reading costs more than a version 4 id. So in a *burst*, which is while each seed is used up
//!    in its millisecond, a single id reads the clock only when the buffer is empty.

#[cfg(test)]
mod tests;

use core::cell::RefCell;
use core::fmt;

use lamport_clock::fork;
use rand_core::utils::next_word_via_fill;
use rand_core::{TryCryptoRng, TryRng};

use crate::wide_chacha::{OUTPUT_LEN as BUFFER_LEN, WideChaCha};
use crate::{OsError, SeedError, SystemClock, WallClock};

const BUFFERS_PER_SEED: usize = (64 << 10) / BUFFER_LEN;
const SEED_LIFETIME_NANOS: u64 = 1_000_000;

type Seeder = fn(&mut [u8]) -> Result<(), getrandom::Error>;

/// Reports that this process may have been copied, as by a snapshot of a virtual machine.
///
/// Every [`SystemRng`] then takes a new seed before its next byte, and not only within a millisecond.
/// As after a fork, each generator with a state file skips the time that it has reserved, each with
/// a given node draws a new clock sequence, and a `Snowflake` without a state file stops.
pub fn reseed() {
    fork::raise_epoch();
}

/// The default random source: `ChaCha12`, seeded by the operating system.
///
/// It takes a new seed after a millisecond or 64 KiB, in the child of a fork, and after a call of
/// [`reseed`]. When a seed is due and is not available, it gives an error and no bytes, and tries
/// again at the next call.
pub struct SystemRng {
    buffer: [u8; BUFFER_LEN],
    used: usize,
    /// In a burst the same as `epoch`, and otherwise 0.
    unchecked_epoch: usize,
    /// The fork epoch of the seed.
    epoch: usize,
    seeded_at: u64,
    is_burst: bool,
    cipher: Option<WideChaCha>,
    buffers_left: usize,
    seeder: Seeder,
    /// Gives nanoseconds, which may wrap round.
    clock: fn() -> u64,
}

impl SystemRng {
    /// A source that has no seed yet.
    pub const fn new() -> Self {
        Self {
            buffer: [0; BUFFER_LEN],
            used: BUFFER_LEN,
            unchecked_epoch: 0,
            epoch: 0,
            seeded_at: 0,
            is_burst: false,
            cipher: None,
            buffers_left: 0,
            seeder: getrandom::fill,
            clock: || SystemClock.recent().as_nanos().cast_unsigned() as u64,
        }
    }

    /// A source whose seeds also depend on 32 bytes of `noise`.
    ///
    /// Each seed is the XOR of the operating system's bytes and the stream so far, which starts
    /// from the noise. So it is as hard to guess as the better of them. Noise that is poor, public
    /// or replayed from a recording cannot make ids repeat.
    ///
    /// ```
    /// use uuid_gen::{IdGenerator, SystemRng, V4};
    /// # use uuid_gen::{SeededRng, rand_core::SeedableRng};
    /// # let open_recording = || SeededRng::seed_from_u64(1);
    ///
    /// let mut first = V4::from_rng(SystemRng::mixed_with(&mut open_recording())?);
    /// let mut second = V4::from_rng(SystemRng::mixed_with(&mut open_recording())?);
    /// assert_ne!(first.generate()?, second.generate()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If either source fails. There is no fallback to the other source.
    pub fn mixed_with<N: TryRng + ?Sized>(noise: &mut N) -> Result<Self, SeedError<N::Error>> {
        Self::new().mix_in(noise)
    }

    /// The noise is read first, so that it cannot depend on the bytes that it could cancel.
    fn mix_in<N: TryRng + ?Sized>(mut self, noise: &mut N) -> Result<Self, SeedError<N::Error>> {
        let mut key = [0; 32];
        noise.try_fill_bytes(&mut key).map_err(SeedError::Noise)?;
        self.cipher = Some(WideChaCha::new(key));
        self.seed((self.clock)()).map_err(SeedError::Os)?;
        Ok(self)
    }

    /// Rule 1.
    #[inline(never)]
    fn fill_checked(&mut self, mut bytes: &mut [u8]) -> Result<(), OsError> {
        let (now, is_single_id) = ((self.clock)(), bytes.len() <= 16);
        self.unchecked_epoch = 0;
        if self.epoch != fork::epoch() || now.wrapping_sub(self.seeded_at) > SEED_LIFETIME_NANOS {
            self.seed(now)?;
            self.is_burst = false;
        }
        while !bytes.is_empty() {
            if self.used == BUFFER_LEN {
                self.refill(now)?;
            }
            let unused = &self.buffer[self.used..];
            let (part, rest) = bytes.split_at_mut(unused.len().min(bytes.len()));
            part.copy_from_slice(&unused[..part.len()]);
            self.used += part.len();
            bytes = rest;
        }
        if self.is_burst && is_single_id {
            self.unchecked_epoch = self.epoch;
        }
        Ok(())
    }

    #[inline]
    fn refill(&mut self, now: u64) -> Result<(), OsError> {
        if self.buffers_left == 0 {
            self.seed(now)?;
            self.is_burst = true;
        }
        self.cipher.as_mut().expect("it has been seeded").generate(&mut self.buffer);
        self.used = 0;
        self.buffers_left -= 1;
        Ok(())
    }

    #[cold]
    fn seed(&mut self, now: u64) -> Result<(), OsError> {
        // Read first, so that a `reseed` from now on is not missed.
        let epoch = fork::track();
        let mut seed = [0; 32];
        (self.seeder)(&mut seed).map_err(OsError)?;
        if let Some(cipher) = &mut self.cipher {
            let mut stream = [0; BUFFER_LEN];
            cipher.generate(&mut stream);
            seed.iter_mut().zip(stream).for_each(|(byte, old)| *byte ^= old);
        }
        self.cipher = Some(WideChaCha::new(seed));
        (self.epoch, self.seeded_at) = (epoch, now);
        (self.used, self.buffers_left) = (BUFFER_LEN, BUFFERS_PER_SEED);
        Ok(())
    }
}

impl Default for SystemRng {
    fn default() -> Self {
        Self::new()
    }
}

impl TryRng for SystemRng {
    type Error = OsError;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, OsError> {
        next_word_via_fill(self)
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, OsError> {
        next_word_via_fill(self)
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), OsError> {
        // Rule 2.
        let unchecked =
            self.buffer.get(self.used..).filter(|_| self.unchecked_epoch == fork::epoch());
        let Some(unused) = unchecked.and_then(|unused| unused.get(..bytes.len())) else {
            return self.fill_checked(bytes);
        };
        bytes.copy_from_slice(unused);
        self.used += bytes.len();
        Ok(())
    }
}

impl TryCryptoRng for SystemRng {}

impl fmt::Debug for SystemRng {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SystemRng").finish_non_exhaustive()
    }
}

/// The calling thread's own [`SystemRng`].
pub(crate) struct ThreadRng;

impl TryRng for ThreadRng {
    type Error = OsError;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, OsError> {
        next_word_via_fill(self)
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, OsError> {
        next_word_via_fill(self)
    }

    #[inline]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), OsError> {
        // Having no destructor, this can still be used in the destructors of other thread-locals.
        const { assert!(!core::mem::needs_drop::<SystemRng>()) };
        std::thread_local!(static RNG: RefCell<SystemRng> = const { RefCell::new(SystemRng::new()) });
        RNG.with_borrow_mut(|rng| rng.try_fill_bytes(bytes))
    }
}
