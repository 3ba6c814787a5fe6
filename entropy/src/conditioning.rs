//! The entropy of a conditioning component's output, by SP 800-90B, section 3.1.5.

use core::f64::consts::LN_2;

use libm::{exp2, expm1, log1p, log2, sqrt};

use crate::setting::{SettingError, within};

/// A hash or other function that turns blocks of noise into shorter ones, and the min-entropy that
/// SP 800-90B credits its output with.
///
/// ```
/// // SHA-256 on 512 bits that have 256 of entropy loses one bit.
/// let sha256 = entropy::Conditioning::new(512, 256, 256, 256.0)?;
/// assert_eq!((sha256.vetted(), sha256.has_full_entropy()), (255.0, false));
/// assert!(entropy::Conditioning::new(512, 256, 256, 320.0)?.has_full_entropy());
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Conditioning {
    pub(crate) input_bits: f64,
    pub(crate) output_bits: f64,
    /// The least of the narrowest internal width, the input and the output.
    pub(crate) width: f64,
    pub(crate) input_entropy: f64,
}

impl Conditioning {
    /// A function from `input_bits` to `output_bits`, whose state has `narrowest_width` bits at its
    /// narrowest. Each input has `input_entropy` bits of min-entropy.
    ///
    /// # Errors
    ///
    /// If a width is 0, or `input_entropy` is not from 0.001 to `input_bits`.
    pub fn new(
        input_bits: u32,
        output_bits: u32,
        narrowest_width: u32,
        input_entropy: f64,
    ) -> Result<Self, SettingError> {
        let bits = |name, bits| within(name, 1..=u32::MAX, bits).map(f64::from);
        let input_bits = bits("the bits of an input", input_bits)?;
        let output_bits = bits("the bits of an output", output_bits)?;
        let width = bits("the narrowest width", narrowest_width)?.min(input_bits).min(output_bits);
        let input_entropy =
            within("the min-entropy of an input", 0.001..=input_bits, input_entropy)?;
        Ok(Self { input_bits, output_bits, width, input_entropy })
    }

    /// The bits of min-entropy in an output, for one of the standard's vetted functions: an approved
    /// hash, HMAC, CMAC, CBC-MAC, or a derivation function of SP 800-90A.
    pub fn vetted(&self) -> f64 {
        (self.width - self.shortfall()).max(0.0)
    }

    /// The same for any other function, of whose output an assessment finds `assessed` for each bit.
    ///
    /// # Errors
    ///
    /// Unless `assessed` is from 0 to 1.
    pub fn unvetted(&self, assessed: f64) -> Result<f64, SettingError> {
        let assessed = within("the min-entropy of an output bit", 0.0..=1.0, assessed)?;
        Ok(self.vetted().min(assessed.min(0.999) * self.output_bits))
    }

    /// Whether a vetted function gives full entropy, as SP 800-90C defines it: the input has 64 bits more
    /// than the output is long, and each output bit lacks at most 2^-32.
    pub fn has_full_entropy(&self) -> bool {
        let lacking = self.output_bits - self.width + self.shortfall();
        // Entropy is a product of a decimal claim, and may be rounded down.
        self.input_entropy + 1e-6 >= self.output_bits + 64.0
            && lacking <= self.output_bits * exp2(-32.0)
    }

    /// `width` less the standard's `Output_Entropy`. Both of its bounds on the likeliest output are
    /// taken relative to 2^-`width`, so nothing overflows, and a shortfall of 2^-64 is still exact.
    fn shortfall(&self) -> f64 {
        let Self { input_bits, width, input_entropy, .. } = *self;
        let complement = |bits: f64| -expm1(-bits * LN_2);
        // The share of the inputs other than the likeliest, against that of uniform ones.
        let others = log2(complement(input_entropy) / complement(input_bits));
        let sum = |a: f64, b: f64| a.max(b) + log1p(exp2(-(a - b).abs())) / LN_2;
        let with_likeliest = sum(others, width - input_entropy);
        let fullest = others + log1p(sqrt(2.0 * width * LN_2 * exp2(width - input_bits))) / LN_2;
        with_likeliest.max(fullest)
    }
}
