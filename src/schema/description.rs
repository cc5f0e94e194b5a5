//! Descriptions: their length limit, the lines that we generate, and when two are the same.

pub(crate) const MAX_COLUMN_BYTES: usize = 1024;
pub(crate) const MAX_TABLE_BYTES: usize = 16_384;
pub(crate) const VALID_VALUES: &str = "Valid values: ";
pub(crate) const JSON_NOTE: &str = "Stored as JSON because it refers back to ";
const TRUNCATED: &str = "...(truncated)";

pub(crate) fn truncate(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes - TRUNCATED.len()));
        text.push_str(TRUNCATED);
        text.shrink_to_fit();
    }
    text
}

/// Whether two descriptions differ only in white space, or in where a tool had to cut them.
pub(crate) fn same(a: &str, b: &str) -> bool {
    if a == b || a.split_whitespace().eq(b.split_whitespace()) {
        return true;
    }
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    match (cut_stem(a).map(visible), cut_stem(b).map(visible)) {
        // We cut at one place, so two of our own that differ are different.
        (Some(_), Some(_)) if a.ends_with(TRUNCATED) && b.ends_with(TRUNCATED) => false,
        (Some(a), Some(b)) => a.starts_with(&b) || b.starts_with(&a),
        _ => false,
    }
}

/// The text before the cut, for a description that is at or over the limit in bytes.
fn cut_stem(text: &str) -> Option<&str> {
    const LONGEST_CHAR: usize = 4;
    let stem = text.strip_suffix(TRUNCATED).or_else(|| text.strip_suffix("..."));
    let is_full = text.len() + LONGEST_CHAR > MAX_COLUMN_BYTES;
    match stem {
        Some(stem) if is_full => Some(stem),
        _ if text.len() > MAX_COLUMN_BYTES => Some(text),
        _ => None,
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
            let fits = written.len() + TRUNCATED.len() < MAX_COLUMN_BYTES;
            if fits { truncate(updated, MAX_COLUMN_BYTES) } else { live.to_owned() }
        }
        _ => declared.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_keeps_whole_characters_and_as_many_as_fit() {
        assert_eq!(truncate("é".repeat(512), 1024), "é".repeat(512));
        assert_eq!(truncate("€".repeat(400), 1024), "€".repeat(336) + TRUNCATED);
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
        let ours = truncate(long.clone(), MAX_COLUMN_BYTES);
        assert!(same(&format!("{}...", &long[..1021]), &ours));
        assert!(same(&"é".repeat(1000), &truncate("é".repeat(1000), MAX_COLUMN_BYTES)));
        assert!(!same(&format!("X{}...", &long[..1020]), &ours));
        assert!(!same("Wait...", "Wait for it..."));
    }
}
