//! Classifying a cell as a number, a placeholder or a malformed value.

use super::{Decimal, ParseDecimalError};

/// What programs and spreadsheets write in place of a number.
const PLACEHOLDERS: [&str; 15] = [
    "nan", "inf", "infinity", "na", "n/a", "null", "none", "#n/a", "#div/0!", "#value!", "#ref!",
    "#name?", "#num!", "#null!", "#error!",
];

/// Whether `cell` is written as a number, even one that is out of range.
pub(super) fn is_number(cell: &str) -> bool {
    let is_malformed = |mark| Decimal::parse(cell, mark) == Err(ParseDecimalError::Malformed);
    !(is_malformed('.') && is_malformed(','))
}

pub(super) fn is_time(cell: &str) -> bool {
    super::time::parse(cell).is_some()
}

pub(super) fn starts_like_a_time(cell: &str) -> bool {
    starts_like_a_number(cell) && cell.contains(':')
}

pub(super) fn is_placeholder(cell: &str) -> bool {
    let unsigned = cell.trim_start_matches(['+', '-']);
    PLACEHOLDERS.iter().any(|word| unsigned.eq_ignore_ascii_case(word))
}

pub(super) fn starts_like_a_number(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '.', '~', '<', '>']).starts_with(char::is_numeric)
}

/// Whether `cell` is more likely a malformed value (`NaN`, `12x`, `12 ms`, `about 1.5`) than a
/// title (`Tube 2`, `2024-03-01 cellar`).
pub(super) fn is_malformed_value(cell: &str) -> bool {
    match cell.split_once(' ') {
        _ if is_time(cell) => false,
        None => is_placeholder(cell) || starts_like_a_number(cell),
        Some((first, rest)) => is_number(first) || is_number(rest) && rest.contains(['.', ',']),
    }
}

/// Whether the comma in `number` stands where one that groups thousands would.
pub(super) fn may_group_thousands(number: &str) -> bool {
    number.trim_start_matches('+').split_once(',').is_some_and(|(before, after)| {
        (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
    })
}
