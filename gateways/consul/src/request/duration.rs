//! Durations as Go writes them: `10s`, `1m30s`, `0.001s`.

use std::time::Duration;

use crate::Error;

/// `what` is the parameter or field that an error names.
pub(crate) fn parse(what: &str, text: &str) -> Result<Duration, Error> {
    let reason = || format!("`{text:.40}` is not a duration with a unit, such as `10s`");
    sum(text).ok_or_else(|| Error::invalid(what, reason()))
}

fn sum(mut rest: &str) -> Option<Duration> {
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    let mut total = Duration::ZERO;
    if rest == "0" {
        return Some(total);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let seconds = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        let part = Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()?;
        // Go counts nanoseconds in an `int64`.
        total = total.checked_add(part).filter(|it| i64::try_from(it.as_nanos()).is_ok())?;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_reads_them() {
        let micros = |text| sum(text).map(|it| it.as_micros());
        let good =
            ["0", "15.0s", "0.001s", "1m30s", "120000ms", "9.99812984466553s", "1.5h", "7µs"];
        let values = [0, 15_000_000, 1000, 90_000_000, 120_000_000, 9_998_129, 5_400_000_000, 7];
        assert_eq!(good.map(micros), values.map(Some));
        for bad in ["", "10", "s", "-1s", "1d", "1 s", "1s2", ".s", "1e3s", "9999999h"] {
            assert_eq!(micros(bad), None, "{bad}");
        }
    }
}
