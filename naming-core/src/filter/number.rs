//! Decimal numbers of any length, compared exactly.

use alloc::vec::Vec;
use core::cmp::Reverse;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Number {
    Negative(Reverse<Magnitude>),
    NotNegative(Magnitude),
}

/// With no zeros before the whole part or after the fraction, these fields sort as the number does.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Magnitude {
    whole_digits: usize,
    digits: Vec<u8>,
}

impl Number {
    /// Takes a sign, digits and a fraction, with spaces around them.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.trim();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let written = || whole.bytes().chain(fraction.bytes());
        if written().next().is_none() || !written().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let digits = [whole.as_bytes(), fraction.as_bytes()].concat();
        let is_negative = text.starts_with('-') && !digits.is_empty();
        let magnitude = Magnitude { whole_digits: whole.len(), digits };
        Some(if is_negative {
            Self::Negative(Reverse(magnitude))
        } else {
            Self::NotNegative(magnitude)
        })
    }
}
