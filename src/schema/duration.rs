//! Durations as Go writes them, such as `720h` or `1h30.5m`. The config may also use days.

use std::time::Duration;

use crate::error::problem_kind;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("`{0}` is not a duration")]
#[diagnostic(help("write numbers with units, such as {1}"))]
pub(crate) struct BadDuration(String, &'static str);
problem_kind!(BadDuration, Config);

const SECOND: u128 = 1_000_000_000;
/// Largest first, in nanoseconds.
const UNITS: [(&str, u128); 9] = [
    ("d", 86_400 * SECOND),
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1000),
    ("\u{b5}s", 1000),
    ("\u{3bc}s", 1000),
    ("ns", 1),
];

pub(crate) fn parse(text: &str) -> Result<Duration, BadDuration> {
    sum(text, &UNITS).ok_or_else(|| BadDuration(text.to_owned(), "90d, 12h or 30s"))
}

pub(crate) fn parse_go(text: &str) -> Result<Duration, BadDuration> {
    let without_days = &UNITS[1..];
    sum(text, without_days).ok_or_else(|| BadDuration(text.to_owned(), "720h or 1h30m"))
}

fn sum(text: &str, units: &[(&str, u128)]) -> Option<Duration> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let mut total = 0_u128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let (_, nanoseconds) = units.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
        total = total.checked_add(digits.checked_mul(*nanoseconds)? / divisor)?;
        if after.is_empty() {
            return u64::try_from(total).ok().map(Duration::from_nanos);
        }
        rest = after;
    }
}

/// In the largest unit that keeps it exact.
pub(crate) fn format_millis(milliseconds: u64) -> String {
    let nanoseconds = u128::from(milliseconds) * 1_000_000;
    let (name, size) =
        UNITS.into_iter().find(|(_, size)| nanoseconds % size == 0).unwrap_or(("ns", 1));
    format!("{}{name}", nanoseconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_durations() {
        for (text, seconds) in [
            ("0", 0.0),
            ("720h", 2_592_000.0),
            ("1h30m", 5400.0),
            ("+1.5h", 5400.0),
            (".5s", 0.5),
            ("2.m500ms", 120.5),
        ] {
            assert_eq!(parse_go(text).unwrap(), Duration::from_secs_f64(seconds), "{text}");
        }
        for text in ["", "5", "h", "1d", "-1h", "1h30", ".s", "1.2.3s", "1 h", "9999999999999h"] {
            assert!(parse_go(text).is_err(), "{text}");
        }
    }

    #[test]
    fn days_are_read_and_written() {
        assert_eq!(parse("90d").unwrap(), Duration::from_secs(90 * 86_400));
        assert_eq!([format_millis(90 * 86_400_000), format_millis(5_400_000)], ["90d", "90m"]);
    }
}
