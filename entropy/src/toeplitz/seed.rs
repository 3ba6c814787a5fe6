//! Refusing a seed that is text, padded or repeated. No test can show that one is random.

use super::ToeplitzError;
use crate::{Bits, Correlation, Flaw};

/// The first `len` bits of `bytes`.
pub(super) fn checked(bytes: &[u8], len: u64) -> Result<Bits, ToeplitzError> {
    let needed = len.div_ceil(8) as usize;
    let bytes =
        bytes.get(..needed).ok_or(ToeplitzError::ShortSeed { bytes: bytes.len(), needed })?;
    let mut meter = Correlation::new();
    meter.push_bytes(bytes);
    let flaw = match meter.flaw() {
        _ if needed >= 32 && bytes.is_ascii() => "it is text, or has only seven bits in a byte",
        Some(Flaw::Biased { .. }) => "it has too many ones or zeros",
        Some(Flaw::Correlated { .. }) => "its bits follow a pattern",
        None if repeats_itself(bytes) => "a part of it comes twice",
        None => {
            let mut seed = Bits::new();
            seed.extend_from(&Bits::from(bytes.to_vec()), 0..len);
            return Ok(seed);
        }
    };
    Err(ToeplitzError::PoorSeed(flaw))
}

/// Whether the first or the last eight bytes come again, as in a seed that is padded or repeated.
fn repeats_itself(bytes: &[u8]) -> bool {
    let count = |end: &[u8; 8]| bytes.array_windows().filter(|&window| window == end).count();
    [bytes.first_chunk(), bytes.last_chunk()].into_iter().flatten().any(|end| count(end) > 1)
}
