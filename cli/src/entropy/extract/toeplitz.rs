//! The seed of `--method toeplitz`, and what guards its claim.

use std::io::Read;

use entropy::assess::{Assessment, Recording};
use entropy::health::{Claim, Tests};
use entropy::{Noise, Toeplitz, ToeplitzError};

use super::Args;
use crate::entropy::files::Input;
use crate::entropy::hint::Hinted;
use crate::failure::Failure;

/// Enough for the longest block. The file may be a device that never ends.
const MAX_SEED_BYTES: u64 = 1 << 24;
/// What is assessed of a file whose samples may be bits or bytes.
const FIRST_BYTES: usize = 4096;

impl Args {
    fn error_exponent(&self) -> u32 {
        self.error_exponent.unwrap_or(64)
    }

    pub(super) fn note_error(&self, blocks: u64, input: &Input) {
        let total = self.error_exponent().saturating_sub(blocks.next_power_of_two().ilog2());
        if total == 0 {
            input.note(format_args!("warning: the errors of {blocks} blocks add up to no bound at all; raise --error-exponent"));
        } else if blocks > 0 {
            input.note(format_args!(
                "if the claim holds, the output is within 2^-{total} of uniform"
            ));
        }
    }

    /// The job runs the health tests itself, to report on them.
    pub(super) fn toeplitz<N: Noise + ?Sized>(
        &self,
        claim: Claim,
        input: &Input,
    ) -> Result<Toeplitz<N>, Failure> {
        let path = self.seed_file.as_deref().expect("clap requires it");
        if path == "-" && self.source.input == path || input.is_stored_at(path) {
            return Err(
                input.error("the seed must be independent of the noise, and so a file of its own")
            );
        }
        let (file, mut seed) = (Input::open(path)?, Vec::new());
        if file.is_stored_at(self.output.as_deref().unwrap_or("/dev/stdout".as_ref())) {
            return Err(file.error("the output would overwrite the seed"));
        }
        file.reader()
            .take(MAX_SEED_BYTES)
            .read_to_end(&mut seed)
            .map_err(|error| file.error(error))?;
        if seed.first_chunk::<16>().is_some_and(|first| input.start().starts_with(first)) {
            return Err(
                input.error("the seed must be independent of the noise, and begins as this does")
            );
        }
        let toeplitz = Toeplitz::new(claim, self.block.unwrap_or(0), self.error_exponent(), &seed);
        toeplitz.map(Toeplitz::without_health_tests).map_err(|error| match error {
            ToeplitzError::ShortSeed { .. } | ToeplitzError::PoorSeed(_) => {
                file.error(Hinted::new(error, "take raw bytes from /dev/urandom, as with head -c"))
            }
            _ => Failure::input(error),
        })
    }
}

/// Whether `claim` can be meant for each bit. If it is for a byte, as `assess` gives it, it would be eight
/// times too much.
pub(super) fn suits_bits(claim: f64, input: &mut Input) -> Result<bool, Failure> {
    let Ok(of_a_bit) = Claim::new(1, claim) else { return Ok(claim <= 1.0) };
    let start = input.first_bytes(FIRST_BYTES)?.to_vec();
    // The health tests will say more.
    if start.len() < 128 || Tests::new(of_a_bit).check_bits(&start.clone().into()).is_err() {
        return Ok(true);
    }
    if start.len() < 1024 {
        let most = (0..=255)
            .map(|value| start.iter().filter(|&&it| it == value).map(|_| 1.0).sum())
            .fold(0.0, f64::max);
        return Ok((start.len() as f64 / most).log2() > claim * 8.0 / 3.0);
    }
    let recording = Recording::new(start, Some(8)).map_err(Failure::input)?;
    // From so few bytes the estimators are low, by up to two thirds.
    Ok(Assessment::of(&recording).estimates.assessed > claim * 8.0 / 3.0)
}
