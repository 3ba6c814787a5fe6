//! Matching rules (RFC 4517). Each brings values into a form in which bytes can be compared.

use std::borrow::Cow;

use chrono::DateTime;

use crate::dn::canonical;

pub(crate) struct Rule {
    pub(super) oid: &'static str,
    pub(super) name: &'static str,
    pub(crate) purpose: Purpose,
    pub(crate) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Equality,
    Ordering,
    Substrings,
    /// The value has all bits of the assertion.
    AllBits,
    AnyBit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    CaseIgnore,
    CaseIgnoreAscii,
    CaseExact,
    CaseExactAscii,
    /// Lines with `$` between them.
    Lines,
    Digits,
    Telephone,
    Integer,
    Dn,
    /// A DN, and perhaps an id.
    Member,
    Oid,
    Octets,
    Bits,
    Boolean,
    Time,
    Uuid,
}

macro_rules! rules {
    ($($oid:literal $name:ident $purpose:ident $form:ident,)+) => {
        pub(super) static RULES: &[Rule] = &[$(
            Rule { oid: $oid, name: stringify!($name), purpose: Purpose::$purpose, form: Form::$form },
        )+];
    };
}

rules! {
    "2.5.13.0" objectIdentifierMatch Equality Oid,
    "2.5.13.1" distinguishedNameMatch Equality Dn,
    "2.5.13.2" caseIgnoreMatch Equality CaseIgnore,
    "2.5.13.3" caseIgnoreOrderingMatch Ordering CaseIgnore,
    "2.5.13.4" caseIgnoreSubstringsMatch Substrings CaseIgnore,
    "2.5.13.5" caseExactMatch Equality CaseExact,
    "2.5.13.6" caseExactOrderingMatch Ordering CaseExact,
    "2.5.13.7" caseExactSubstringsMatch Substrings CaseExact,
    "2.5.13.8" numericStringMatch Equality Digits,
    "2.5.13.9" numericStringOrderingMatch Ordering Digits,
    "2.5.13.10" numericStringSubstringsMatch Substrings Digits,
    "2.5.13.11" caseIgnoreListMatch Equality Lines,
    "2.5.13.12" caseIgnoreListSubstringsMatch Substrings Lines,
    "2.5.13.13" booleanMatch Equality Boolean,
    "2.5.13.14" integerMatch Equality Integer,
    "2.5.13.15" integerOrderingMatch Ordering Integer,
    "2.5.13.16" bitStringMatch Equality Bits,
    "2.5.13.17" octetStringMatch Equality Octets,
    "2.5.13.18" octetStringOrderingMatch Ordering Octets,
    "2.5.13.20" telephoneNumberMatch Equality Telephone,
    "2.5.13.21" telephoneNumberSubstringsMatch Substrings Telephone,
    "2.5.13.23" uniqueMemberMatch Equality Member,
    "2.5.13.27" generalizedTimeMatch Equality Time,
    "2.5.13.28" generalizedTimeOrderingMatch Ordering Time,
    "1.3.6.1.1.16.2" UUIDMatch Equality Uuid,
    "1.3.6.1.1.16.3" UUIDOrderingMatch Ordering Uuid,
    "1.3.6.1.4.1.1466.109.114.1" caseExactIA5Match Equality CaseExactAscii,
    "1.3.6.1.4.1.1466.109.114.2" caseIgnoreIA5Match Equality CaseIgnoreAscii,
    "1.3.6.1.4.1.1466.109.114.3" caseIgnoreIA5SubstringsMatch Substrings CaseIgnoreAscii,
    "1.3.6.1.4.1.4203.1.2.1" caseExactIA5SubstringsMatch Substrings CaseExactAscii,
    "1.2.840.113556.1.4.803" integerBitAndMatch AllBits Integer,
    "1.2.840.113556.1.4.804" integerBitOrMatch AnyBit Integer,
}

impl Rule {
    /// By its name or its OID.
    pub(crate) fn find(name: &str) -> Option<&'static Self> {
        RULES.iter().find(|it| it.name.eq_ignore_ascii_case(name) || it.oid == name)
    }

    /// The syntax of an assertion.
    pub(super) fn syntax(&self) -> &'static str {
        if self.purpose == Purpose::Substrings { "58" } else { self.form.syntaxes()[0] }
    }
}

impl Form {
    /// The syntaxes of the attributes whose values have this form.
    pub(super) fn syntaxes(self) -> &'static [&'static str] {
        match self {
            Self::CaseIgnore | Self::CaseExact => &["15", "11", "44", "50"],
            Self::CaseIgnoreAscii | Self::CaseExactAscii => &["26", "11"],
            Self::Lines => &["41"],
            Self::Digits => &["36"],
            Self::Telephone => &["50"],
            Self::Integer => &["27"],
            Self::Dn => &["12"],
            Self::Member => &["34"],
            Self::Oid => &["38"],
            Self::Octets => &["40"],
            Self::Bits => &["6"],
            Self::Boolean => &["7"],
            Self::Time => &["24"],
            Self::Uuid => &["1.3.6.1.1.16.1"],
        }
    }

    /// Bytes that are equal, and ordered, as the values are. `None` for a value that is not valid.
    pub(crate) fn prepare(self, value: &[u8]) -> Option<Cow<'_, [u8]>> {
        if self == Self::Octets {
            return Some(value.into());
        }
        let text = str::from_utf8(value).ok().filter(|it| self.allows(it))?;
        let prepared = match self {
            Self::CaseIgnore | Self::CaseIgnoreAscii | Self::Oid | Self::Uuid => {
                words(text).to_lowercase()
            }
            Self::CaseExact | Self::CaseExactAscii | Self::Bits | Self::Boolean | Self::Octets => {
                words(text)
            }
            Self::Lines => text.split('$').map(words).collect::<Vec<_>>().join("$").to_lowercase(),
            Self::Digits | Self::Telephone => text.replace([' ', '-'], "").to_ascii_lowercase(),
            Self::Dn => canonical(text)?,
            Self::Member => match text.rsplit_once("#'").filter(|(_, id)| id.ends_with("'B")) {
                Some((dn, id)) => format!("{}#'{id}", canonical(dn)?),
                None => canonical(text)?,
            },
            Self::Integer => return Some(ordered(integer(value)?)),
            Self::Time => return Some(ordered(nanoseconds(text)?)),
        };
        Some(prepared.into_bytes().into())
    }

    /// Whether `text` has only the characters of this form's syntax.
    pub(crate) fn allows(self, text: &str) -> bool {
        let only =
            |others: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it));
        match self {
            Self::CaseIgnoreAscii | Self::CaseExactAscii => text.is_ascii(),
            Self::Octets | Self::Dn | Self::Member | Self::Lines => true,
            _ if text.is_empty() => false,
            Self::Digits => text.chars().all(|it| it.is_ascii_digit() || it == ' '),
            Self::Telephone => only(" '()+,-./:=?"),
            Self::Boolean => matches!(text, "TRUE" | "FALSE"),
            Self::Uuid => text.len() == 36 && only("-"),
            _ => true,
        }
    }
}

/// Only one spelling is valid: no plus sign, and no leading zero.
pub(crate) fn integer(value: &[u8]) -> Option<i128> {
    let text = str::from_utf8(value).ok()?.trim();
    let is_plain = text == "0" || !text.trim_start_matches('-').starts_with(['0', '+']);
    text.parse().ok().filter(|_| is_plain)
}

fn ordered(number: i128) -> Cow<'static, [u8]> {
    (number ^ i128::MIN).to_be_bytes().to_vec().into()
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A generalized time, such as `20270101120000Z` or `2027010113.5+01`, since 1970.
fn nanoseconds(text: &str) -> Option<i128> {
    let (time, zone) = text.split_at(text.find(['Z', '+', '-'])?);
    let (whole, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));
    let unit =
        [(10, 3600), (12, 60), (14, 1)].into_iter().find(|&(length, _)| length == whole.len())?.1;
    let zone = if zone == "Z" { "+00" } else { zone };
    let seconds = DateTime::parse_from_str(&format!("{whole:0<14}{zone:0<5}"), "%Y%m%d%H%M%S%z")
        .ok()?
        .timestamp();
    let billionths: u32 = format!("{fraction:0<9.9}").parse().ok()?;
    Some(i128::from(seconds) * 1_000_000_000 + i128::from(billionths) * unit)
}
