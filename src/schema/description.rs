//! Descriptions: their length limit, the lines that we generate, and when two are the same.

use std::borrow::Cow;

pub(crate) const MAX_COLUMN_CHARS: usize = 1024;
pub(crate) const MAX_TABLE_CHARS: usize = 16_384;
pub(crate) const VALID_VALUES: &str = "Valid values: ";
pub(crate) const JSON_NOTE: &str = "Stored as JSON because it refers back to ";
const TRUNCATED: &str = "...(truncated)";

pub(crate) fn truncate<'a>(text: impl Into<Cow<'a, str>>, max_chars: usize) -> String {
    let text = text.into();
    if text.len() <= max_chars || text.chars().nth(max_chars).is_none() {
        return text.into_owned();
    }
    text.chars().take(max_chars - TRUNCATED.len()).chain(TRUNCATED.chars()).collect()
}

pub(crate) fn has_same_words(a: &str, b: &str) -> bool {
    a == b || a.split_whitespace().eq(b.split_whitespace())
}

/// Whether two columns' descriptions differ only in white space, or in where another tool cut one.
pub(crate) fn same(a: &str, b: &str) -> bool {
    has_same_words(a, b) || is_cut_of(a, "...", b) || is_cut_of(b, "...", a)
}

/// Release 0.1.0 counted bytes, and so cut some descriptions too early.
pub(crate) fn is_cut_by_bytes(cut: &str, whole: &str) -> bool {
    is_cut_of(cut, TRUNCATED, whole)
}

/// Whether `cut` ends in `marker` at the limit, and `whole` is too long and starts as it does.
fn is_cut_of(cut: &str, marker: &str, whole: &str) -> bool {
    const LONGEST_CHAR: usize = 4;
    let is_full = |text: &str| text.len() + LONGEST_CHAR > MAX_COLUMN_CHARS;
    let Some(stem) = cut.strip_suffix(marker).filter(|_| is_full(cut) && is_full(whole)) else {
        return false;
    };
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    match (visible(stem), whole.strip_suffix(TRUNCATED).map(visible)) {
        (stem, Some(other)) => stem.starts_with(&other) || other.starts_with(&stem),
        (stem, None) => whole.len() > MAX_COLUMN_CHARS && visible(whole).starts_with(&stem),
    }
}

/// Splits a description into what a person wrote and the last line, if we generated it.
fn split_generated(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (before, last) = text.rsplit_once('\n').unwrap_or(("", text));
    let names = last.strip_prefix(VALID_VALUES).or(last.strip_prefix(JSON_NOTE));
    let names = names.and_then(|names| names.strip_suffix(TRUNCATED).or(names.strip_suffix('.')));
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.');
    let is_generated =
        names.is_some_and(|names| names.split(',').all(|name| is_name(name.trim_start())));
    if is_generated { (before.trim_end(), last) } else { (text, "") }
}

/// The description that a live column should have: only a comment replaces a person's words.
pub(crate) fn over_live(live: &str, declared: &str) -> String {
    match (split_generated(live), split_generated(declared)) {
        (_, ("", "")) => live.to_owned(),
        (("", _), _) => declared.to_owned(),
        ((_, ""), ("", _)) => live.to_owned(),
        ((written, _), ("", generated)) => {
            let updated = format!("{written}\n{generated}");
            // Cutting could take away some of the person's words.
            let fits = written.chars().count() + TRUNCATED.len() < MAX_COLUMN_CHARS;
            if fits { truncate(updated, MAX_COLUMN_CHARS) } else { live.to_owned() }
        }
        _ => declared.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_whole_characters_and_as_many_as_fit() {
        assert_eq!(truncate("€".repeat(1024), 1024), "€".repeat(1024));
        assert_eq!(truncate("€".repeat(1025), 1024), "€".repeat(1010) + TRUNCATED);
    }

    #[test]
    fn generated_text_replaces_only_generated_text() {
        for (live, declared, result) in [
            ("By hand.", "", "By hand."),
            ("By hand.", "Valid values: A.", "By hand."),
            ("By hand.\nValid values: A.", "Valid values: A, B.", "By hand.\nValid values: A, B."),
            ("Valid values: A.", "Valid values: A, B.", "Valid values: A, B."),
            (
                "Valid values: A, but ask first.",
                "Valid values: A.",
                "Valid values: A, but ask first.",
            ),
            ("", "Valid values: A.", "Valid values: A."),
            ("By hand.", "Comment.\nValid values: A.", "Comment.\nValid values: A."),
        ] {
            assert_eq!(over_live(live, declared), result);
        }
    }

    #[test]
    fn another_tools_cut_is_no_change() {
        let long = "word ".repeat(300);
        let ours = truncate(long.clone(), MAX_COLUMN_CHARS);
        assert!(same(&format!("{}...", &long[..1021]), &ours));
        assert!(!same(&"é".repeat(600), &"é".repeat(700)));
        assert!(!same(&format!("X{}...", &long[..1020]), &ours));
        assert!(!same("Wait...", "Wait for it..."));
    }
}
