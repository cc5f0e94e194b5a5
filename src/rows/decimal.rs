//! Fits a number to a NUMERIC or BIGNUMERIC column.

use std::borrow::Cow;

use bigdecimal::{BigDecimal, RoundingMode};

use crate::schema::{Kind, Parameters, Type};

/// Longer text is refused unread, since parsing it takes more than linear time.
const MAX_CHARS: usize = 1000;

/// The number in plain digits, rounded as BigQuery rounds. `None` if it is none, or too large.
pub(super) fn fit(text: &str, ty: Type) -> Option<Cow<'_, str>> {
    let (whole_digits, scale) = match (ty.parameters, ty.kind) {
        (Parameters::Decimal { precision, scale }, _) => (precision - scale, scale),
        (_, Kind::Numeric) => (29, 9),
        _ => (38, 38),
    };
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let has_digits = |part: &str, most: u64| {
        (1..=most).contains(&(part.len() as u64)) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    if has_digits(whole, whole_digits) && (whole == unsigned || has_digits(fraction, scale)) {
        return Some(text.into());
    }

    // The crate would also take underscores.
    if text.len() > MAX_CHARS || text.contains('_') {
        return None;
    }
    let number: BigDecimal = text.parse().ok()?;
    // An exponent may be huge, so the size is judged before any digits are made.
    let size = |number: &BigDecimal| {
        i128::from(number.digits()) - i128::from(number.fractional_digit_count())
    };
    if number.sign() == bigdecimal::num_bigint::Sign::NoSign || size(&number) < -i128::from(scale) {
        return Some("0".into());
    }
    if size(&number) > whole_digits.into() {
        return None;
    }
    let rounded = number.with_scale_round(scale.cast_signed(), RoundingMode::HalfUp).normalized();
    if size(&rounded) > whole_digits.into() { None } else { Some(rounded.to_plain_string().into()) }
}

#[cfg(test)]
mod tests {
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
        ] {
            assert_eq!(fit(text, "NUMERIC(4,2)".parse().unwrap()).as_deref(), fitted, "{text}");
        }
    }
}
