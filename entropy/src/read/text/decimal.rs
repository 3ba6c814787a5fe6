//! Decimal numbers, held exactly.

use std::fmt;
use std::str::FromStr;

const PLACES: usize = 38;
const ONE: u128 = 10_u128.pow(PLACES as u32);

/// A non-negative number, exact to 38 digits on each side of the point.
///
/// In floating point 0.3 - 0.2 is less than 0.2 - 0.1, which would turn a tie into a bit.
///
/// ```
/// use entropy::read::Decimal;
///
/// let [a, b, c] = ["0.1", "0.20", "3e-1"].map(|text| text.parse::<Decimal>().unwrap());
/// assert_eq!(c.checked_sub(b), b.checked_sub(a));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal {
    whole: u128,
    /// In units of 1 / `ONE`.
    fraction: u128,
}

/// Why text is not a [`Decimal`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseDecimalError {
    /// It is not digits with an optional point and exponent.
    #[error("expected a plain number such as 1250, 0.125 or 1.25e-3, without unit or grouping")]
    Malformed,
    /// It is below zero.
    #[error("it is negative")]
    Negative,
    /// It cannot be held exactly.
    #[error("it has more than {PLACES} digits before or after the point")]
    TooManyDigits,
}

impl Decimal {
    /// The exact difference, or `None` if it would be negative.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        let borrow = u128::from(self.fraction < other.fraction);
        Some(Self {
            whole: self.whole.checked_sub(other.whole + borrow)?,
            fraction: self.fraction + borrow * ONE - other.fraction,
        })
    }

    pub(super) fn to_f64(self) -> f64 {
        self.whole as f64 + self.fraction as f64 / ONE as f64
    }

    /// Parses `text`, with `mark` for the decimal point.
    pub(super) fn parse(text: &str, mark: char) -> Result<Self, ParseDecimalError> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| ParseDecimalError::Malformed)?;
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
            return Err(ParseDecimalError::Malformed);
        }

        let mut number = Self::default();
        // Powers of ten, counted from the last place of the fraction.
        let mut place = (PLACES + whole.len()) as i128 + i128::from(exponent);
        for digit in digits().map(|digit| u128::from(digit - b'0')) {
            place -= 1;
            match usize::try_from(place) {
                _ if digit == 0 => {}
                Ok(place) if place < PLACES => number.fraction += digit * POWERS[place],
                Ok(place) if place < 2 * PLACES => number.whole += digit * POWERS[place - PLACES],
                _ => return Err(ParseDecimalError::TooManyDigits),
            }
        }
        if text.starts_with('-') && number != Self::default() {
            return Err(ParseDecimalError::Negative);
        }
        Ok(number)
    }
}

impl crate::Sample for Decimal {
    const BYTES: usize = 32;

    fn to_bytes(self) -> impl AsRef<[u8]> {
        let mut bytes = [0; Self::BYTES];
        bytes.copy_from_slice([self.whole, self.fraction].map(u128::to_be_bytes).as_flattened());
        bytes
    }
}

#[cfg(feature = "assess")]
impl crate::assess::Interval for Decimal {
    fn low_byte_and_places(self) -> (u8, u8) {
        let unused = POWERS.partition_point(|&power| self.fraction.is_multiple_of(power)) - 1;
        let places = if self.fraction == 0 { 0 } else { (PLACES - unused) as u8 };
        let whole = (self.whole as u8).wrapping_mul(10_u8.wrapping_pow(places.into()));
        (whole.wrapping_add((self.fraction / POWERS[unused]) as u8), places)
    }
}

impl FromStr for Decimal {
    type Err = ParseDecimalError;

    fn from_str(text: &str) -> Result<Self, ParseDecimalError> {
        Self::parse(text, '.')
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let padded = std::format!("{}.{:0PLACES$}", self.whole, self.fraction);
        f.pad_integral(true, "", padded.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Decimal {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Decimal {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        std::string::String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

static POWERS: [u128; PLACES] = {
    let mut powers = [1; PLACES];
    let mut place = 1;
    while place < PLACES {
        powers[place] = powers[place - 1] * 10;
        place += 1;
    }
    powers
};
