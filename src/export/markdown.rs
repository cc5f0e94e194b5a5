//! A data dictionary in GitHub's Markdown.

use super::{Exported, remark};
use crate::text::printable;

pub(crate) fn dictionary(table: &Exported) -> String {
    let settings = &table.settings;
    let mut page = format!("# {}\n\n", escaped(table.key));
    if let Some(description) = &settings.description {
        page += &format!("{}\n\n", escaped(description));
    }
    let facts = [
        ("Table", if table.place.dataset.is_some() { Some(table.place.to_string()) } else { None }),
        ("Message", Some(table.message.to_owned())),
        ("Partitioned", settings.partitioning.as_ref().map(ToString::to_string)),
        ("Partitions expire after", settings.expiry.map(|expiry| expiry.to_string())),
        ("Clustered by", settings.clustering.as_ref().map(|names| names.join(", "))),
    ];
    page.extend(
        facts
            .into_iter()
            .filter_map(|(name, value)| Some(format!("- {name}: {}\n", escaped(&value?)))),
    );
    page += "\n| Column | Type | Mode | Description |\n|---|---|---|---|\n";
    for (path, column) in table.schema.flatten() {
        let mut notes = Vec::from_iter(remark(column).map(|word| format!("({word})")));
        notes.extend(Some(column.description.clone()).filter(|text| !text.is_empty()));
        notes.extend(column.default.as_ref().map(|default| format!("Default: {default}")));
        notes.extend(column.policy_tags().iter().map(|tag| format!("Policy tag: {tag}")));
        let (path, ty) = (escaped(&path), escaped(&column.ty.to_string()));
        page += &format!("| {path} | {ty} | {} | {} |\n", column.mode, escaped(&notes.join("\n")));
    }
    page
}

/// One line on which nothing is markup, inside a table cell or at the start of a paragraph.
fn escaped(text: &str) -> String {
    let lines: Vec<_> =
        text.trim().lines().map(|line| printable(&line.replace('\t', " ")).into_owned()).collect();
    let characters: Vec<_> = lines.join("\n").chars().collect();
    let first_non_digit = characters.iter().position(|c| !c.is_ascii_digit());
    let mut markdown = String::with_capacity(text.len());
    for (index, &c) in characters.iter().enumerate() {
        let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
        let is_markup = match c {
            '_' => !(is_word(index.wrapping_sub(1)) && is_word(index + 1)),
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => true,
            '#' | '-' | '+' | '=' | '.' | ')' => Some(index) == first_non_digit,
            _ => false,
        };
        match c {
            '\n' => markdown.push_str("<br>"),
            _ if is_markup => markdown.extend(['\\', c]),
            _ => markdown.push(c),
        }
    }
    markdown
}
