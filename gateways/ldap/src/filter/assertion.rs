//! What one value must be like to meet a condition.

use std::cmp::Ordering;
use std::fmt::Write;

use name_model::CASE;
use naming_core::{Filter, Predicate};

use crate::schema::{self, Form, Purpose, Rule, integer};

/// The key under which a [`Predicate`] is given a value.
pub(super) const VALUE: &str = "v";

pub(super) enum Assertion {
    Present,
    /// The namespace's own matching of text.
    Text(Predicate),
    /// The prepared value must compare with this one in one of these ways.
    Compare(Form, Vec<u8>, &'static [Ordering]),
    /// A start, any middle parts, and an end.
    Substrings(Form, Vec<Vec<u8>>),
    Bits {
        mask: i128,
        needs_all: bool,
    },
    /// The names and OIDs of a class and its subclasses.
    Class(Vec<[&'static str; 2]>),
}

impl Assertion {
    /// For a filter on the key [`VALUE`].
    pub(super) fn text(filter: &Filter) -> Option<Self> {
        filter.predicate(CASE).ok().map(Self::Text)
    }

    /// The test that `rule` makes in an extensible match. `None` if `value` is not valid for it.
    pub(super) fn of_rule(rule: &Rule, value: &[u8]) -> Option<Self> {
        match rule.purpose {
            Purpose::Equality => Self::equal(rule.form, value),
            Purpose::Ordering => Self::compare(rule.form, value, &[Ordering::Less]),
            Purpose::Substrings => {
                let parts: Vec<_> = value.split(|&it| it == b'*').collect();
                Self::substrings(rule.form, Some(&parts).filter(|it| it.len() > 1)?)
            }
            purpose => {
                Some(Self::Bits { mask: integer(value)?, needs_all: purpose == Purpose::AllBits })
            }
        }
    }

    pub(super) fn equal(form: Form, value: &[u8]) -> Option<Self> {
        match form {
            Form::CaseIgnore | Form::CaseIgnoreAscii => {
                str::from_utf8(value).ok().filter(|it| form.allows(it))?;
                Self::text(&Filter::equals(VALUE, value))
            }
            Form::Oid
                if let Some(classes) = schema::subclasses(str::from_utf8(value).ok()?.trim()) =>
            {
                // Every class is derived from `top`, also one that is not known here.
                Some(if classes[0][0] == "top" { Self::Present } else { Self::Class(classes) })
            }
            _ => Self::compare(form, value, &[Ordering::Equal]),
        }
    }

    pub(super) fn compare(form: Form, value: &[u8], accepted: &'static [Ordering]) -> Option<Self> {
        Some(Self::Compare(form, form.prepare(value)?.into(), accepted))
    }

    pub(super) fn substrings(form: Form, parts: &[&[u8]]) -> Option<Self> {
        let texts = parts
            .iter()
            .map(|it| str::from_utf8(it).ok().filter(|it| it.is_empty() || form.allows(it)));
        let texts: Vec<_> = texts.collect::<Option<_>>()?;
        if matches!(form, Form::CaseIgnore | Form::CaseIgnoreAscii) {
            return Self::text(&Filter::substrings(VALUE, parts));
        }
        let prepare = |(index, text): (usize, &&str)| {
            let words = form.prepare(text.as_bytes()).unwrap_or_default();
            // A space beside a star counts, where spaces between words do.
            let counts = !words.is_empty() && !matches!(form, Form::Digits | Form::Telephone);
            let space = |is_there| if counts && is_there { &b" "[..] } else { b"" };
            let (before, after) = (
                index > 0 && text.starts_with(' '),
                index + 1 < parts.len() && text.ends_with(' '),
            );
            [space(before), &words, space(after)].concat()
        };
        Some(Self::Substrings(form, texts.iter().enumerate().map(prepare).collect()))
    }

    pub(super) fn accepts(&self, value: &[u8]) -> bool {
        match self {
            Self::Present => true,
            Self::Text(predicate) => predicate.accepts(|_| std::iter::once(value)),
            Self::Compare(form, bound, accepted) => {
                form.prepare(value).is_some_and(|it| accepted.contains(&(*it).cmp(bound)))
            }
            Self::Substrings(form, parts) => {
                form.prepare(value).and_then(|it| has_parts(&it, parts)).is_some()
            }
            Self::Bits { mask, needs_all } => integer(value)
                .is_some_and(|it| if *needs_all { it & mask == *mask } else { it & mask != 0 }),
            Self::Class(classes) => classes
                .as_flattened()
                .iter()
                .any(|it| it.as_bytes().eq_ignore_ascii_case(value.trim_ascii())),
        }
    }
}

fn has_parts(value: &[u8], parts: &[Vec<u8>]) -> Option<()> {
    let [start, middle @ .., end] = parts else { return None };
    let mut rest = value.strip_prefix(&**start)?.strip_suffix(&**end)?;
    for part in middle {
        rest = &rest[memchr::memmem::find(rest, part)? + part.len()..];
    }
    Some(())
}

/// Builds a filter by parsing its text, for relations that have no constructor. `None` for a
/// matching rule that the namespace lacks.
pub(super) fn parse_filter(key: &str, relation: &str, value: &[u8]) -> Option<Filter> {
    let escaped = |bytes: &[u8]| {
        bytes.iter().fold(String::new(), |mut text, byte| {
            write!(text, "\\{byte:02x}").expect("a string takes all");
            text
        })
    };
    format!("({}{relation}{})", escaped(key.as_bytes()), escaped(value)).parse().ok()
}
