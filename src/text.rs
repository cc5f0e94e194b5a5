//! Small helpers for the wording of messages.

use std::borrow::Cow;

use itertools::Itertools;

/// Escapes control characters, so that users' text cannot steer a terminal or start a new line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    Cow::Owned(text.chars().map(escape).collect())
}

/// The candidate that `wanted` is most likely a misspelling of.
pub(crate) fn nearest<'a>(
    wanted: &str,
    max_edits: usize,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let wanted = wanted.to_lowercase();
    let near = candidates.into_iter().filter(|name| name.len().abs_diff(wanted.len()) <= max_edits);
    let edits = |name: &str| strsim::osa_distance(&wanted, &name.to_lowercase());
    let (fewest, name) = near.map(|name| (edits(name), name)).min()?;
    (fewest <= max_edits).then_some(name)
}

/// A remedy for a name that is not among `known`: the nearest, or else the choices.
pub(crate) fn suggest<'a>(wanted: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let known = Vec::from_iter(known);
    let max_edits = (wanted.len() / 3).clamp(2, 6);
    let extends = |name: &&str| name.starts_with(wanted) || wanted.starts_with(name);
    let near = nearest(wanted, max_edits, known.iter().copied());
    match near.or_else(|| known.iter().copied().find(extends)) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "remove it: there is nothing to choose from".to_owned(),
        None if known.len() > MOST_LISTED => {
            format!("use one of: {}, …", known[..MOST_LISTED].join(", "))
        }
        None => format!("use one of: {}", known.join(", ")),
    }
}

/// "1 table", "2 tables".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub(crate) fn some_of<T>(items: &[T], describe: impl Fn(&T) -> String) -> String {
    const MOST_SHOWN: usize = 10;
    let mut shown: Vec<_> = items.iter().take(MOST_SHOWN).map(describe).collect();
    if items.len() > MOST_SHOWN {
        shown.push(format!("and {} more", items.len() - MOST_SHOWN));
    }
    shown.join(", ")
}

/// A double-quoted literal that TOML, protobuf, GoogleSQL and HCL all read back as `text`.
pub(crate) fn quoted(text: &str) -> String {
    let mut literal = String::with_capacity(text.len() + 2);
    literal.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => literal.extend(c.escape_default()),
            c if c.is_control() => literal.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => literal.push(c),
        }
    }
    literal.push('"');
    literal
}

/// `name` under the dotted path `parent`.
pub(crate) fn dotted(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { [parent, name].join(".") }
}

/// The last part of a dotted name.
pub(crate) fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// Whether `name` can name a field, a message or a Rust item.
pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `name` as a TOML key.
pub(crate) fn toml_key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare && !name.is_empty() { name.to_owned() } else { quoted(name) }
}

/// `text` as one word of a POSIX shell's command line.
pub(crate) fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or(Cow::Borrowed(text))
}

/// An error and its causes on one line.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).join(": ")
}

/// Makes serde write a type through its `Display`, and read it through its `FromStr`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
