//! Clock times, read exactly.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};

use super::Decimal;

/// Orders that cannot be mistaken. `03/01/2024` can, and is left out.
const DATES: [&str; 4] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%Y%m%d"];

/// Times can be compared only if they have the same parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Parts {
    has_date: bool,
    has_zone: bool,
}

/// A time such as `2024-03-01T10:00:00.25Z`, in seconds from a day long ago. The date and the zone may
/// be missing.
pub(super) fn parse(cell: &str) -> Option<(Decimal, Parts)> {
    if !cell.contains([':', 'T', 't']) || !cell.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let split = cell.split_once(['T', 't', ' ']).filter(|(date, _)| !date.contains(':'));
    let (date, time) = split.map_or((None, cell), |(date, time)| (Some(date), time));
    let is_part_of_time = |c: char| c.is_ascii_digit() || matches!(c, ':' | '.' | ',');
    let (time, zone) = time.split_at(time.find(|c| !is_part_of_time(c)).unwrap_or(time.len()));
    let (time, fraction) = time.split_once(['.', ',']).unwrap_or((time, "0"));

    let days = date.map_or(Some(1), days)?;
    let time =
        NaiveTime::parse_from_str(time, if time.contains(':') { "%H:%M:%S" } else { "%H%M%S" })
            .ok()?;
    // A leap second is 23:59:59 with a second's nanoseconds.
    let seconds = time.num_seconds_from_midnight() + time.nanosecond() / 1_000_000_000;
    let seconds = i64::from(days) * 86_400 + i64::from(seconds) - i64::from(offset(zone.trim())?);
    let value =
        std::format!("{seconds}.{fraction}").parse().ok().filter(|_| !fraction.is_empty())?;
    Some((value, Parts { has_date: date.is_some(), has_zone: !zone.is_empty() }))
}

fn days(date: &str) -> Option<i32> {
    let mut dates = DATES.iter().filter_map(|form| NaiveDate::parse_from_str(date, form).ok());
    dates.find(|date| date.year() >= 1000).map(|date| date.num_days_from_ce())
}

/// The seconds that `zone` is ahead of UTC.
fn offset(zone: &str) -> Option<i32> {
    if ["", "Z", "UTC"].iter().any(|utc| zone.eq_ignore_ascii_case(utc)) {
        return Some(0);
    }
    let noon = DateTime::parse_from_str(&["2000-01-01 12:00 ", zone].concat(), "%F %R %#z");
    noon.ok().map(|noon| noon.offset().local_minus_utc())
}
