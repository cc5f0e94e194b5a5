//! One edit may change many tables. A person is shown it once.

use std::path::Path;

use foldhash::HashMap;

use super::remedy::OverridePlace;
use super::{Change, ChangeKind, Report, Rule, TableReport, Values, help};
use crate::diagnostic::Diagnostic;
use crate::ordered_map::OrderedMap;
use crate::schema::TypeKey;
use crate::source::shown;
use crate::text::{short_name, some_of};

/// A change, and the same change in other columns and tables.
pub(crate) struct Finding<'a> {
    pub table: &'a str,
    pub change: &'a Change,
    others: Vec<(&'a str, &'a Change)>,
}

/// What several changes must have in common to be one edit.
#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    Line {
        file: &'a Path,
        line: usize,
        column: &'a str,
        message: Option<&'a str>,
    },
    /// A field that has no line, as in a descriptor set without source info.
    Field {
        message: &'a str,
        field: &'a str,
    },
    Type(&'a TypeKey),
    /// The same edit of an enum, or of a message that is stored whole.
    Values(&'a Values),
    /// One `generate` mends every such file.
    Files,
}

fn cause_of<'a>(table: &TableReport, change: &'a Change) -> Option<Cause<'a>> {
    // A table that is about to be created is shown whole.
    if table.is_created() {
        return None;
    }
    let source = change.remedy.field.as_ref().map(|(source, _)| source);
    Some(match (&change.remedy.place, change.position()) {
        _ if file_of(change).is_some() => Cause::Files,
        _ if let (Rule::MeaningChanged, Some(values)) = (change.rule(), &change.values) => {
            Cause::Values(values)
        }
        (Some(OverridePlace::Type(key)), _) => Cause::Type(key),
        (_, Some(position)) => Cause::Line {
            file: position.file(),
            line: position.line(),
            column: short_name(change.column()),
            message: source.map(|source| source.message()),
        },
        (_, None) => Cause::Field { message: source?.message(), field: source?.field() },
    })
}

fn file_of(change: &Change) -> Option<&Path> {
    match &change.kind {
        ChangeKind::FileStale(path)
        | ChangeKind::FileMissing(path)
        | ChangeKind::LockMissing(path) => Some(path),
        _ => None,
    }
}

fn are_alike(a: &Change, b: &Change) -> bool {
    let is_same_kind = match file_of(a) {
        Some(_) => true,
        None if a.values.is_some() => a.values == b.values,
        None => a.kind == b.kind,
    };
    is_same_kind && a.severity() == b.severity() && a.permission == b.permission
}

impl Report {
    /// In the order of their first changes.
    pub(crate) fn findings(&self) -> Vec<Finding<'_>> {
        let mut findings: Vec<Finding> = Vec::new();
        let mut by_cause: HashMap<(Rule, Cause), Vec<usize>> = HashMap::default();
        for table in &self.tables {
            for change in &table.changes {
                if let Some(cause) = cause_of(table, change) {
                    let earlier = by_cause.entry((change.rule(), cause)).or_default();
                    if let Some(&index) =
                        earlier.iter().find(|&&index| are_alike(findings[index].change, change))
                    {
                        findings[index].others.push((&table.table, change));
                        continue;
                    }
                    earlier.push(findings.len());
                }
                findings.push(Finding { table: &table.table, change, others: Vec::new() });
            }
        }
        findings
    }
}

impl Finding<'_> {
    /// The first change's message, with a help that is for them all.
    pub fn diagnostic(&self) -> Diagnostic {
        let changes: Vec<_> = std::iter::once(self.change)
            .chain(self.others.iter().map(|(_, change)| *change))
            .collect();
        Diagnostic {
            message: format!("{}: {}", self.table, self.change.message()),
            help: help::of(&changes),
            position: self.change.position().cloned(),
        }
    }

    /// Where else it is, such as `also by.email in logins, visits`.
    pub fn elsewhere(&self) -> Option<String> {
        if self.others.is_empty() {
            return None;
        }
        let files: Vec<_> = self.others.iter().filter_map(|(_, change)| file_of(change)).collect();
        if !files.is_empty() {
            return Some(format!("also {}", some_of(&files, |path| shown(path))));
        }
        let mut tables_by_column: OrderedMap<_, Vec<_>> = Default::default();
        for (table, change) in &self.others {
            tables_by_column.entry(change.column()).or_default().push(*table);
        }
        let mut places = Vec::new();
        for (column, tables) in tables_by_column {
            places.push(format!("{column} in {}", tables.join(", ")).trim_start().to_owned());
        }
        Some(format!("also {}", places.join("; ")))
    }
}
