//! ULID and TypeID: an id's 128 bits as 26 digits of Crockford's base 32, which sort as the ids do.

use core::fmt;
use core::str::FromStr;
use core::time::Duration;

use uuid::Uuid;

use crate::{ParseError, UnixTime, parse};

const LOWER: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const DIGITS: usize = 26;
const MAX_PREFIX: usize = 63;

/// An id that is written as a ULID. Both that and version 7 start with 48 bits of Unix milliseconds.
///
/// ```
/// use uuid_gen::Ulid;
///
/// let id = uuid_gen::parse("017f22e2-79b0-7cc3-98c4-dc0c0c07398f")?;
/// assert_eq!(Ulid(id).to_string(), "01FWHE4YDGFK1SHH6W1G60EECF");
/// assert_eq!("01fwhe4ydgfk1shh6w1g60eecf".parse(), Ok(Ulid(id)));
/// # Ok::<(), uuid_gen::ParseError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ulid(pub Uuid);

/// An id with a prefix that says what it is for, as in version 0.3 of the TypeID specification.
///
/// ```
/// use uuid_gen::TypeId;
///
/// let id = uuid_gen::parse("017f22e2-79b0-7cc3-98c4-dc0c0c07398f").unwrap();
/// assert_eq!(TypeId::new("user", id)?.to_string(), "user_01fwhe4ydgfk1shh6w1g60eecf");
/// assert_eq!(TypeId::parse("user_01fwhe4ydgfk1shh6w1g60eecf")?.id(), id);
/// # Ok::<(), uuid_gen::TextError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId<'a> {
    prefix: &'a str,
    id: Uuid,
}

/// An id in whichever of the three forms it was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AnyId<'a> {
    /// A UUID, as [`parse`] reads it.
    Uuid(Uuid),
    /// A ULID. A TypeID with no prefix is one too.
    Ulid(Ulid),
    /// A TypeID with a prefix.
    TypeId(TypeId<'a>),
}

/// Why some text is not an id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TextError {
    /// The text has the shape of none of the forms.
    #[error("{0}; a ULID has 26 digits, and a TypeID is PREFIX_ and 26 digits")]
    NoForm(ParseError),
    /// There are not 26 digits, or one is not of the alphabet.
    #[error("a ULID, and the end of a TypeID, is 26 digits or letters other than I, L, O and U")]
    Digits,
    /// The digits stand for more than 128 bits.
    #[error("the first of the 26 digits is above 7, so they do not fit in 128 bits")]
    Overflow,
    /// A TypeID has a capital letter.
    #[error("a TypeID is in lower case")]
    UpperCase,
    /// The prefix of a TypeID breaks its rule.
    #[error(
        "the prefix of a TypeID is up to 63 of a to z and _, and starts and ends with a letter"
    )]
    Prefix,
}

impl Ulid {
    /// The time in the first 48 bits. A ULID from elsewhere has it too, though it has no version.
    pub fn time(self) -> UnixTime {
        Duration::from_millis(self.0.as_u64_pair().0 >> 16).into()
    }
}

impl fmt::Display for Ulid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_digits(encode(self.0).map(|digit| digit.to_ascii_uppercase()), f)
    }
}

/// Reads either case.
impl FromStr for Ulid {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        decode(text).map(Self)
    }
}

impl<'a> TypeId<'a> {
    /// `id` with `prefix`, which may be empty.
    ///
    /// # Errors
    ///
    /// [`TextError::Prefix`].
    pub fn new(prefix: &'a str, id: Uuid) -> Result<Self, TextError> {
        let is_valid = prefix.len() <= MAX_PREFIX
            && prefix.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            && prefix.trim_matches('_') == prefix;
        if is_valid { Ok(Self { prefix, id }) } else { Err(TextError::Prefix) }
    }

    /// Reads a TypeID, as strictly as the specification asks.
    ///
    /// # Errors
    ///
    /// If `text` is not one.
    pub fn parse(text: &'a str) -> Result<Self, TextError> {
        match text.rsplit_once('_') {
            _ if text.bytes().any(|byte| byte.is_ascii_uppercase()) => Err(TextError::UpperCase),
            Some(("", _)) => Err(TextError::Prefix),
            Some((prefix, digits)) => Self::new(prefix, decode(digits)?),
            None => Self::new("", decode(text)?),
        }
    }

    /// What the id is for.
    pub const fn prefix(self) -> &'a str {
        self.prefix
    }

    /// The id without its prefix.
    pub const fn id(self) -> Uuid {
        self.id
    }
}

impl fmt::Display for TypeId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.prefix.is_empty() {
            write!(f, "{}_", self.prefix)?;
        }
        write_digits(encode(self.id), f)
    }
}

impl<'a> AnyId<'a> {
    /// Reads any of the three forms, with space around it.
    ///
    /// # Errors
    ///
    /// The rule that `text` breaks, of the form that it resembles.
    pub fn parse(text: &'a str) -> Result<Self, TextError> {
        match text.trim() {
            text if text.contains('_') => TypeId::parse(text).map(Self::TypeId),
            text if text.len() == DIGITS => text.parse().map(Self::Ulid),
            text => parse(text).map(Self::Uuid).map_err(TextError::NoForm),
        }
    }

    /// The 128 bits.
    pub const fn id(self) -> Uuid {
        match self {
            Self::Uuid(id) | Self::Ulid(Ulid(id)) | Self::TypeId(TypeId { id, .. }) => id,
        }
    }
}

fn encode(id: Uuid) -> [u8; DIGITS] {
    core::array::from_fn(|index| LOWER[(id.as_u128() >> (5 * (DIGITS - 1 - index))) as usize % 32])
}

fn decode(text: &str) -> Result<Uuid, TextError> {
    let digits: [u8; DIGITS] = text.as_bytes().try_into().map_err(|_| TextError::Digits)?;
    let bits = digits.iter().try_fold(0, |bits, digit| {
        let value = LOWER.iter().position(|&it| it == digit.to_ascii_lowercase());
        Ok(bits << 5 | value.ok_or(TextError::Digits)? as u128)
    })?;
    if digits[0] <= b'7' { Ok(Uuid::from_u128(bits)) } else { Err(TextError::Overflow) }
}

fn write_digits(digits: [u8; DIGITS], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
}
