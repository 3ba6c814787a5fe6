//! The entropy that a source is claimed to have, and the cutoffs that follow.

use core::f64::consts::LN_2;

use libm::{ceil, exp, exp2, expm1, log};

use crate::setting::{SettingError, within};

/// How much min-entropy a raw sample is claimed to have, and how rare a false alarm should be.
///
/// ```
/// let claim = entropy::health::Claim::new(1, 0.8)?.with_false_alarm_exponent(20)?;
/// assert_eq!((claim.repetition_cutoff(), claim.proportion_cutoff()), (26, 664));
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Claim {
    sample_bits: u32,
    min_entropy: f64,
    false_alarm_exponent: u32,
}

impl Claim {
    /// The least entropy that can be claimed for a sample, in bits.
    pub const MIN_ENTROPY: f64 = 0.001;

    /// Claims `min_entropy` bits for each sample of `sample_bits` bits, with a false-alarm rate of
    /// 2^-40.
    ///
    /// # Errors
    ///
    /// Unless `sample_bits` is from 1 to 256, and `min_entropy` from 0.001 to `sample_bits`.
    pub fn new(sample_bits: u32, min_entropy: f64) -> Result<Self, SettingError> {
        let most = within("the bits of a sample", 1..=256, sample_bits)?.into();
        let min_entropy =
            within("the min-entropy of a sample", Self::MIN_ENTROPY..=most, min_entropy)?;
        Ok(Self { sample_bits, min_entropy, false_alarm_exponent: 40 })
    }

    /// Sets the false-alarm rate to 2^-`exponent`: per sample for the repetition count test, and
    /// per window for the adaptive proportion test.
    ///
    /// The standard suggests 20 to 40. At 20, perfect bits have an even chance of failing the
    /// repetition count test within 1.4 million samples.
    ///
    /// # Errors
    ///
    /// Unless `exponent` is from 8 to 128.
    pub fn with_false_alarm_exponent(self, exponent: u32) -> Result<Self, SettingError> {
        let false_alarm_exponent = within("the false-alarm exponent", 8..=128, exponent)?;
        Ok(Self { false_alarm_exponent, ..self })
    }

    /// The claimed min-entropy, in bits per sample.
    pub fn min_entropy(&self) -> f64 {
        self.min_entropy
    }

    /// The number of equal samples in a row that raises an alarm.
    pub fn repetition_cutoff(&self) -> u32 {
        1 + self.samples_for_entropy(self.false_alarm_exponent)
    }

    /// The samples in a window of the adaptive proportion test: 1,024 bits, or 512 of any others.
    pub fn window(&self) -> u32 {
        if self.sample_bits == 1 { 1024 } else { 512 }
    }

    /// The number of samples in a window, equal to its first, that raises an alarm.
    ///
    /// It exceeds the window, and the test can never fire, if a whole window is claimed to have
    /// less entropy than the false-alarm exponent.
    ///
    /// The standard's formula overlooks that the first sample always counts, so false alarms are
    /// several times as common as asked; the [`Report`](super::Report) expects that. Above 8
    /// bits a sample, where the standard's table ends and the error would grow large, this cutoff
    /// allows for the first sample.
    pub fn proportion_cutoff(&self) -> u32 {
        let rate = exp2(-f64::from(self.false_alarm_exponent));
        let given = u32::from(self.min_entropy > 8.0);
        let quantile = self.tail(self.window() - given).find(|&(_, chance)| chance > rate);
        1 + given + quantile.map_or(0, |(count, _)| count)
    }

    pub(crate) fn sample_bits(&self) -> u32 {
        self.sample_bits
    }

    /// The fewest samples that have `bits` of entropy.
    #[expect(clippy::cast_sign_loss, reason = "both numbers are positive")]
    pub(crate) fn samples_for_entropy(&self, bits: u32) -> u32 {
        // A claim of 0.7 is stored as a little less, and 21 bits would then take 31 samples.
        const ROUNDING: f64 = 1e-9;
        ceil(f64::from(bits) / self.min_entropy - ROUNDING) as u32
    }

    /// The whole bits of entropy that `samples` have.
    #[expect(clippy::cast_sign_loss, reason = "both numbers are positive")]
    pub(crate) fn entropy_of(&self, samples: u32) -> u64 {
        // 100 times 0.29 comes out just below 29.
        (f64::from(samples) * self.min_entropy * (1.0 + 2.0 * f64::EPSILON)) as u64
    }

    /// The highest probability, if the claim is true, that a sample starts a run that raises an alarm.
    pub(super) fn repetition_false_alarm_rate(&self) -> f64 {
        exp2(-self.min_entropy * f64::from(self.repetition_cutoff() - 1)) * self.chance_of_others()
    }

    /// The highest probability that a window raises a false alarm. Its first sample always counts.
    pub(super) fn proportion_false_alarm_rate(&self) -> f64 {
        let cutoff = self.proportion_cutoff();
        let risk = self.tail(self.window() - 1).find(|&(count, _)| count + 1 == cutoff);
        risk.map_or(0.0, |(_, chance)| chance)
    }

    /// The chance of any but the likeliest value.
    fn chance_of_others(&self) -> f64 {
        -expm1(-self.min_entropy * LN_2)
    }

    /// For each count from `trials` down, the chance of the likeliest value at least that often.
    fn tail(&self, trials: u32) -> impl Iterator<Item = (u32, f64)> {
        let log_hit = -self.min_entropy * LN_2;
        let log_odds_of_miss = log(self.chance_of_others()) - log_hit;
        // In logarithms, since the first terms are far below the least `f64`.
        let (mut log_term, mut sum) = (f64::from(trials) * log_hit, 0.0);
        (0..=trials).rev().map(move |count| {
            sum += exp(log_term);
            log_term += log(f64::from(count) / f64::from(trials - count + 1)) + log_odds_of_miss;
            (count, sum)
        })
    }
}
