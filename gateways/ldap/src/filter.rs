//! The filter of a search request.
//!
//! LDAP has a third truth value, undefined, which stays so under `!` and makes no entry match.

mod assertion;
mod test;

use naming_core::Filter;
use naming_core::limits::{MAX_FILTER_BYTES, MAX_FILTER_DEPTH};

use self::test::Test;
use super::ber::{self, Malformed, OCTETS, Reader, SEQUENCE};
use super::protocol::{Code, Outcome};

const MAX_CONDITIONS: usize = 2048;

pub(super) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// `None` is undefined.
    Test(Option<Box<Test>>),
}

/// An entry, as one client sees it.
pub(super) trait Subject {
    /// Whether the client may see the attribute with this key.
    fn shows(&self, key: &str) -> bool;

    /// Whether a visible value that `accepts` takes is under a key that `selects` takes.
    fn any(
        &self,
        source: Source,
        selects: &dyn Fn(&str) -> bool,
        accepts: &dyn Fn(&[u8]) -> bool,
    ) -> bool;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Attributes,
    /// The parts of the entry's DN.
    Dn,
}

impl Condition {
    pub(super) fn parse(tag: u8, content: &[u8]) -> Result<Self, Outcome> {
        if content.len() > 4 * MAX_FILTER_BYTES {
            return Err(Code::AdminLimitExceeded.because("a filter has at most 256 KiB"));
        }
        Self::parse_nested(tag, content, 1, &mut 0)
    }

    pub(super) fn equals(description: &str, value: &[u8]) -> Self {
        Self::Test(Test::equal(description, value).map(Box::new))
    }

    pub(super) fn present(description: &str) -> Self {
        Self::Test(Test::present(description).map(Box::new))
    }

    /// `None` if it is undefined.
    pub(super) fn holds(&self, subject: &dyn Subject) -> Option<bool> {
        let (parts, decisive) = match self {
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
            Self::Not(inner) => return inner.holds(subject).map(|it| !it),
            Self::Test(test) => return test.as_ref()?.holds(subject),
        };
        let mut outcome = Some(!decisive);
        for part in parts {
            match part.holds(subject) {
                Some(it) if it == decisive => return Some(it),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }

    /// A filter for finding candidates. It accepts every entry that matches, and perhaps others,
    /// and has only conditions that indexes serve. `ranges` is the remaining budget of range scans.
    pub(super) fn indexed(&self, is_indexed: &dyn Fn(&str) -> bool, ranges: &mut usize) -> Filter {
        match self {
            Self::All(parts) => Filter::all(parts.iter().map(|it| it.indexed(is_indexed, ranges))),
            Self::Any(parts) => Filter::any(parts.iter().map(|it| it.indexed(is_indexed, ranges))),
            Self::Test(Some(test))
                if let Some(hint) = &test.hint
                    && is_indexed(&hint.key)
                    && let Some(left) = ranges.checked_sub(hint.is_range.into()) =>
            {
                *ranges = left;
                hint.filter.clone()
            }
            _ => Filter::everything(),
        }
    }

    fn parse_nested(
        tag: u8,
        content: &[u8],
        depth: usize,
        count: &mut usize,
    ) -> Result<Self, Outcome> {
        *count += 1;
        if depth > MAX_FILTER_DEPTH || *count > MAX_CONDITIONS {
            return Err(Code::AdminLimitExceeded
                .because("a filter has at most 2,048 parts, nested 64 deep"));
        }
        let mut fields = Reader(content);
        let mut parts = || {
            let next = || {
                (!fields.is_empty()).then(|| {
                    fields
                        .any()
                        .map_err(Outcome::from)
                        .and_then(|(tag, it)| Self::parse_nested(tag, it, depth + 1, count))
                })
            };
            std::iter::from_fn(next).collect::<Result<Vec<_>, _>>()
        };
        Ok(match tag {
            0xa0 => Self::All(parts()?),
            0xa1 => Self::Any(parts()?),
            0xa2 => Self::Not(Box::new(parts()?.pop().ok_or(Malformed)?)),
            _ => Self::Test(parse_test(tag, fields)?.map(Box::new)),
        })
    }
}

fn parse_test(tag: u8, mut fields: Reader<'_>) -> Result<Option<Test>, Malformed> {
    Ok(match tag {
        // Equality match, and approximate match, which is treated the same.
        0xa3 | 0xa8 => Test::equal(fields.text(OCTETS)?, fields.bytes(OCTETS)?),
        0xa4 => {
            let (description, mut list) = (fields.text(OCTETS)?, Reader(fields.bytes(SEQUENCE)?));
            let mut parts = vec![list.optional(0x80)?.unwrap_or_default()];
            while let Some(middle) = list.optional(0x81)? {
                parts.push(middle);
            }
            parts.push(list.optional(0x82)?.unwrap_or_default());
            if !list.is_empty() {
                return Err(Malformed);
            }
            Test::substrings(description, &parts)
        }
        0xa5 => Test::ordered(fields.text(OCTETS)?, ">=", fields.bytes(OCTETS)?),
        0xa6 => Test::ordered(fields.text(OCTETS)?, "<=", fields.bytes(OCTETS)?),
        0x87 => Test::present(ber::text(fields.0)?),
        0xa9 => {
            let rule = fields.optional(0x81)?.map(ber::text).transpose()?;
            let description = fields.optional(0x82)?.map(ber::text).transpose()?;
            Test::extensible(description, rule, fields.bytes(0x83)?, fields.flag(0x84)?)
        }
        _ => None,
    })
}
