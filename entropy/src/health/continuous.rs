//! The two tests, a sample at a time.

use core::fmt;

use super::{Alarms, Claim, Report};
use crate::Bits;

/// Both health tests, for samples that come one by one, as in an interrupt handler.
///
/// An alarm lasts until a [`reset`](Self::reset). To guard a [`Source`](crate::Source), with
/// its start-up, use [`Checked`](super::Checked).
///
/// ```
/// use entropy::health::{Claim, Tests};
///
/// let mut tests = Tests::new(Claim::new(8, 4.0)?);
/// assert_eq!((1..).find(|_| tests.check(7_u8).is_err()), Some(11));
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Clone)]
pub struct Tests<T> {
    claim: Claim,
    repetition_cutoff: u32,
    proportion_cutoff: u32,
    /// The last sample, and how often it has occurred in a row.
    run: Tally<T>,
    /// The first sample of the window, and how often it has occurred in the window.
    window: Tally<T>,
    left_in_window: u32,
    alarm: Option<Alarm>,
    samples: u64,
    windows: u64,
    /// Indexed by [`Test`].
    alarms_seen: [u64; 2],
}

#[derive(Clone, Copy)]
struct Tally<T> {
    value: Option<T>,
    count: u32,
}

impl<T: Copy + Eq> Tests<T> {
    /// Tests with the cutoffs of `claim`.
    pub fn new(claim: Claim) -> Self {
        let empty = Tally { value: None, count: 0 };
        Self {
            claim,
            repetition_cutoff: claim.repetition_cutoff(),
            proportion_cutoff: claim.proportion_cutoff(),
            run: empty,
            window: empty,
            left_in_window: 0,
            alarm: None,
            samples: 0,
            windows: 0,
            alarms_seen: [0; 2],
        }
    }

    /// Tests the next sample.
    ///
    /// # Errors
    ///
    /// If this sample raises an alarm, or one has since the last reset.
    #[inline]
    pub fn check(&mut self, sample: T) -> Result<(), Alarm> {
        self.status()?;
        self.samples += 1;
        self.count_repetition(sample)?;
        self.count_proportion(sample)
    }

    /// Whether the tests have passed since the last reset.
    ///
    /// # Errors
    ///
    /// The alarm, if one has been raised.
    pub fn status(&self) -> Result<(), Alarm> {
        self.alarm.map_or(Ok(()), Err)
    }

    /// Clears the alarm, and starts both tests afresh. The [`report`](Self::report) is kept.
    pub fn reset(&mut self) {
        (self.alarm, self.run.value, self.left_in_window) = (None, None, 0);
    }

    /// The claim that the samples are tested against.
    pub fn claim(&self) -> Claim {
        self.claim
    }

    /// The number of alarms so far, and the number of false alarms to expect.
    pub fn report(&self) -> Report {
        let alarms = |test: Test, trials: u64, risk: f64| Alarms {
            seen: self.alarms_seen[test as usize],
            expected: trials as f64 * risk,
        };
        let Self { samples, windows, claim, .. } = *self;
        Report {
            samples,
            repetition_count: alarms(
                Test::RepetitionCount,
                samples,
                claim.repetition_false_alarm_rate(),
            ),
            adaptive_proportion: alarms(
                Test::AdaptiveProportion,
                windows,
                claim.proportion_false_alarm_rate(),
            ),
        }
    }

    fn count_repetition(&mut self, sample: T) -> Result<(), Alarm> {
        let before = if self.run.value == Some(sample) { self.run.count } else { 0 };
        self.run = Tally { value: Some(sample), count: before + 1 };
        self.compare(Test::RepetitionCount, self.run.count, self.repetition_cutoff)
    }

    fn count_proportion(&mut self, sample: T) -> Result<(), Alarm> {
        if self.left_in_window == 0 {
            self.window = Tally { value: Some(sample), count: 0 };
            self.left_in_window = self.claim.window();
            self.windows += 1;
        }
        self.left_in_window -= 1;
        self.window.count += u32::from(self.window.value == Some(sample));
        self.compare(Test::AdaptiveProportion, self.window.count, self.proportion_cutoff)
    }

    fn compare(&mut self, test: Test, count: u32, cutoff: u32) -> Result<(), Alarm> {
        if count < cutoff {
            return Ok(());
        }
        self.alarms_seen[test as usize] += 1;
        Err(*self.alarm.insert(Alarm { test, position: self.samples, cutoff }))
    }
}

impl Tests<bool> {
    /// Tests each bit in turn, or many at a step where no alarm is near.
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check).
    pub fn check_bits(&mut self, bits: &Bits) -> Result<(), Alarm> {
        self.status()?;
        let mut start = 0;
        while start < bits.len() {
            let rest = &bits.bytes()[(start / 8) as usize..];
            if start % 8 == 0 && rest.first_chunk().is_some_and(|window| self.pass_window(window)) {
                start += 1024;
                continue;
            }
            let len = (bits.len() - start).min(self.left_in_window.clamp(1, 64).into()) as u32;
            let word = bits.word_at(start) >> (64 - len);
            if !self.pass_at_once(word, len) {
                (0..len).rev().try_for_each(|place| self.check(word >> place & 1 == 1))?;
            }
            start += u64::from(len);
        }
        Ok(())
    }

    /// Counts `bytes`, if they are a whole window that is far from an alarm.
    fn pass_window(&mut self, bytes: &[u8; 128]) -> bool {
        if self.left_in_window > 0 || self.claim.window() != 1024 {
            return false;
        }
        let words: [u64; 16] =
            core::array::from_fn(|at| u64::from_be_bytes(bytes.as_chunks().0[at]));
        // A run that reaches the cutoff covers a whole group of up to half its length.
        let has_even_group = match self.repetition_cutoff {
            63.. => has_even_group::<4>(bytes),
            31.. => has_even_group::<2>(bytes),
            _ => true,
        };
        let (first, last) = (words[0] >> 63 == 1, words[15] & 1 == 1);
        let equal_to = |bit: bool, word: u64| if bit { word } else { !word };
        let hits: u32 = words.iter().map(|&word| equal_to(first, word).count_ones()).sum();
        let before = if self.run.value == Some(first) { self.run.count } else { 0 };
        let passes = !has_even_group
            && hits < self.proportion_cutoff
            && before + equal_to(first, words[0]).leading_ones() < self.repetition_cutoff;
        if passes {
            self.run =
                Tally { value: Some(last), count: equal_to(last, words[15]).trailing_ones() };
            (self.samples, self.windows) = (self.samples + 1024, self.windows + 1);
        }
        passes
    }

    /// Counts the low `len` bits of `word`, if they are within the window and raise no alarm.
    fn pass_at_once(&mut self, word: u64, len: u32) -> bool {
        let is = |value| if value == Some(true) { word } else { !word & u64::MAX >> (64 - len) };
        let hits = self.window.count + is(self.window.value).count_ones();
        let continued = (is(self.run.value) << (64 - len)).leading_ones();
        let passes = len <= self.left_in_window
            && hits < self.proportion_cutoff
            && self.run.count + continued < self.repetition_cutoff
            && [true, false].iter().all(|&bit| !has_run(is(Some(bit)), self.repetition_cutoff));
        if passes {
            let value = Some(word & 1 == 1);
            let before = if continued == len { self.run.count } else { 0 };
            self.run = Tally { value, count: before + is(value).trailing_ones() };
            self.window.count = hits;
            self.left_in_window -= len;
            self.samples += u64::from(len);
        }
        passes
    }
}

/// Whether a group of `BYTES` bytes has only zeros, or only ones.
#[expect(clippy::needless_bitwise_bool, reason = "without a branch, it takes vector instructions")]
fn has_even_group<const BYTES: usize>(bytes: &[u8; 128]) -> bool {
    let groups = bytes.as_chunks::<BYTES>().0.iter();
    groups.fold(false, |any, &group| any | (group == [0; BYTES]) | (group == [0xFF; BYTES]))
}

/// Whether `word` has `len` ones in a row.
fn has_run(mut word: u64, len: u32) -> bool {
    // Each bit that is left starts a run of `proven` ones.
    let mut proven = 1;
    while proven < len.min(65) {
        let step = proven.min(len - proven);
        word &= word.unbounded_shr(step);
        proven += step;
    }
    word != 0
}

/// Shows no sample.
impl<T> fmt::Debug for Tests<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { claim, alarm, .. } = self;
        f.debug_struct("Tests").field("claim", claim).field("alarm", alarm).finish_non_exhaustive()
    }
}

/// A health test has failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[error(
    "the {} test failed at sample {position}: one value came {cutoff} times {}",
    match test { Test::RepetitionCount => "repetition count", _ => "adaptive proportion" },
    match test { Test::RepetitionCount => "in a row", _ => "in a window" },
)]
#[non_exhaustive]
pub struct Alarm {
    /// The test that failed.
    pub test: Test,
    /// The sample that reached the cutoff, counted from 1 among all that were tested.
    pub position: u64,
    /// The count of equal samples that raised the alarm.
    pub cutoff: u32,
}

/// One of the health tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Test {
    /// Too many equal samples in a row.
    RepetitionCount,
    /// Too many equal samples in a window.
    AdaptiveProportion,
}
