//! From comments to descriptions.

use super::Profile;
use crate::enum_value::EnumValue;
use crate::proto::Comments;
use crate::schema::description::{MAX_COLUMN_CHARS, VALID_VALUES};

/// A field's comment, and below it the line that we generate for some types.
pub(super) fn describe_column(
    comments: &Comments,
    profile: Profile,
    note: Option<String>,
) -> String {
    let comment = describe(comments, profile, MAX_COLUMN_CHARS);
    match note {
        None => comment,
        Some(note) if comment.is_empty() => note,
        Some(note) => comment + "\n" + &note,
    }
}

/// The list stops once it is too long for a description, which is then cut.
pub(super) fn valid_values(values: &[EnumValue]) -> String {
    let mut text = VALID_VALUES.to_owned();
    for (index, value) in values.iter().enumerate() {
        if text.len() > MAX_COLUMN_CHARS {
            break;
        }
        if index > 0 {
            text.push_str(", ");
        }
        text.push_str(&value.name[..value.name.floor_char_boundary(MAX_COLUMN_CHARS)]);
    }
    text + "."
}

/// Only so much of a comment is read as could fill `max_chars`, however deeply it is indented.
pub(super) fn describe(comments: &Comments, profile: Profile, max_chars: usize) -> String {
    let start = |comment: &str| dedent(&comment[..comment.floor_char_boundary(8 * max_chars)]);
    if !profile.follows_plugin() {
        return start(&comments.leading);
    }
    format!("{}\n\n{}", start(&comments.leading), start(&comments.trailing)).trim().to_owned()
}

/// Much quicker than `str::lines`, which every column's description would wait for.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).map(move |end| {
        let line = &text[start..end];
        start = end + 1;
        line.strip_suffix('\r').unwrap_or(line)
    })
}

/// Takes off the indentation that all lines share, and the white space around the whole.
pub(crate) fn dedent(comment: &str) -> String {
    // Most comments are one line.
    if memchr::memchr(b'\n', comment.trim_ascii_end().as_bytes()).is_none() {
        return comment.trim().to_owned();
    }
    let indent = |line: &str| line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let shared =
        lines(comment).filter(|line| !line.trim_start().is_empty()).map(indent).min().unwrap_or(0);
    let mut text = String::with_capacity(comment.len());
    for line in lines(comment) {
        let line = &line[shared.min(indent(line))..];
        text.push_str(if text.is_empty() { line.trim_start() } else { line });
        if !text.is_empty() {
            text.push('\n');
        }
    }
    text.truncate(text.trim_end().len());
    text
}
