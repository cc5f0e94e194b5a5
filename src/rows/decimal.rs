//! Fits a number to a NUMERIC or BIGNUMERIC column.

use std::borrow::Cow;

use crate::schema::{Kind, Parameters, Type};

/// The number in plain digits, rounded as BigQuery rounds. `None` if it is none, or too large.
///
/// This works on the digits themselves, which is ten times as fast as going through a big integer.
pub(super) fn fit(text: &str, ty: Type) -> Option<Cow<'_, str>> {
    let (whole_digits, scale) = match (ty.parameters, ty.kind) {
        (Parameters::Decimal { precision, scale }, _) => {
            ((precision - scale) as usize, scale as usize)
        }
        (_, Kind::Numeric) => (29, 9),
        _ => (38, 38),
    };
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let fits = |part: &str, most: usize| (1..=most).contains(&part.len()) && is_digits(part);
    if fits(whole, whole_digits) && (whole == unsigned || fits(fraction, scale)) {
        return Some(text.into());
    }

    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits = round(unsigned, whole_digits, scale)?;
    let (whole, fraction) = digits.split_at(whole_digits);
    let sign = if text.starts_with('-') { "-" } else { "" };
    Some(match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => "0".into(),
        ("", fraction) => [sign, "0.", fraction].concat().into(),
        (whole, "") => [sign, whole].concat().into(),
        (whole, fraction) => [sign, whole, ".", fraction].concat().into(),
    })
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Fills each of the column's places with a digit. With three and two places, `1.239e1` is `01239`.
fn round(unsigned: &str, whole_digits: usize, scale: usize) -> Option<String> {
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i64>().ok()?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.len() + fraction.len() == 0 || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }

    let mut places = vec![b'0'; whole_digits + scale];
    let mut rounds_up = false;
    let first_place = (whole_digits as i64 - whole.len() as i64).saturating_sub(exponent);
    for (index, digit) in whole.bytes().chain(fraction.bytes()).enumerate() {
        match usize::try_from(first_place.saturating_add(index as i64)) {
            Ok(place) if place < places.len() => places[place] = digit,
            Ok(place) => {
                rounds_up = place == places.len() && digit >= b'5';
                break;
            }
            // The digit stands to the left of the column's first place.
            Err(_) if digit == b'0' => {}
            Err(_) => return None,
        }
    }
    if rounds_up {
        // If every place holds a nine, the number has become too large.
        let carried_to = places.iter().rposition(|digit| *digit != b'9')?;
        places[carried_to] += 1;
        places[carried_to + 1..].fill(b'0');
    }
    String::from_utf8(places).ok()
}

#[cfg(test)]
mod tests {
    use bigdecimal::{BigDecimal, RoundingMode};

    use super::fit;

    #[test]
    fn numbers_are_rounded_half_away_from_zero_or_refused() {
        for (text, fitted) in [
            ("-12.34", Some("-12.34")),
            ("1.005", Some("1.01")),
            ("-1.005", Some("-1.01")),
            ("+.5e1", Some("5")),
            ("0099", Some("99")),
            ("0.005", Some("0.01")),
            ("1e-999999999", Some("0")),
            ("0e999999999", Some("0")),
            ("99.995", None),
            ("100", None),
            ("1e999999999", None),
            ("1_0", None),
            ("NaN", None),
            ("-", None),
            (".", None),
            ("--1", None),
            ("1e", None),
            ("-0.001", Some("0")),
        ] {
            assert_eq!(fit(text, "NUMERIC(4,2)".parse().unwrap()).as_deref(), fitted, "{text}");
        }
    }

    #[test]
    fn random_numbers_are_rounded_as_bigdecimal_rounds_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut digits = |most| -> String {
                (0..random.usize(1..most))
                    .map(|_| random.choice(['0', '0', '4', '5', '9', '9']).unwrap())
                    .collect()
            };
            let mut text = format!("{}.{}", digits(6), digits(8));
            if random.bool() {
                text = format!("-{text}e{}", random.i8(-9..9));
            }
            let (whole_digits, scale) = (random.u32(1..5), random.i64(0..5));
            let ty = format!("NUMERIC({},{scale})", i64::from(whole_digits) + scale);

            let exact: BigDecimal = text.parse().unwrap();
            let rounded = exact.with_scale_round(scale, RoundingMode::HalfUp);
            let fits = rounded.abs() < 10_i64.pow(whole_digits);
            let fitted = fit(&text, ty.parse().unwrap()).map(|digits| digits.parse().unwrap());
            assert_eq!(fitted, fits.then_some(rounded), "{text} as {ty}");
        }
    }
}
