//! The command that accepts refused changes, as a help or a report prints it.

use super::{Change, Report, Rule};
use crate::ordered_map::OrderedMap;
use crate::text::shell_word;

impl Rule {
    /// Whether accepting it could open protected data, which no pattern may do by accident.
    pub(crate) fn needs_exact_name(self) -> bool {
        matches!(self, Self::ColumnUnprotected | Self::PolicyTagChanged)
    }

    /// Whether BigQuery itself has this rule, so that to accept it changes only the project's files.
    pub(super) fn binds_tables(self) -> bool {
        matches!(
            self,
            Self::TypeChanged
                | Self::ModeChanged
                | Self::RequiredColumnAdded
                | Self::PartitioningChanged
                | Self::TooManyColumns
        )
    }
}

impl Report {
    /// The one command that accepts every refused change. It is `None` if there is none that
    /// `generate` could accept, as in a project with no `schema_dir`.
    pub fn accept_command(&self) -> Option<String> {
        let changes = self.changes().map(|(_, change)| change);
        let refused: Vec<_> =
            changes.filter(|change| change.is_refused() && change.can_enter_lock()).collect();
        let remedy = &refused.first()?.remedy;
        let flags = short_flags(&refused);
        Some(remedy.generate_command(&format!("{flags} --reason 'why it was meant'")))
    }
}

/// The command that records that these very changes were made by SQL.
pub(crate) fn migrated_command(changes: &[&Change]) -> Option<String> {
    let first = changes.first().filter(|change| change.can_enter_lock())?;
    let flags: Vec<_> = changes.iter().map(|change| exact_flag(change)).collect();
    Some(first.remedy.generate_command(&format!("{} --migrated", flags.join(" "))))
}

/// A few `--accept` flags for these changes, which reach no table that the user has not been shown.
pub(super) fn short_flags(changes: &[&Change]) -> String {
    let mut by_rule: OrderedMap<Rule, OrderedMap<&str, Vec<&Change>>> = OrderedMap::default();
    for change in changes {
        let tables = by_rule.entry(change.rule()).or_default();
        tables.entry(table_of(change)).or_default().push(change);
    }
    let mut flags = Vec::new();
    for (rule, tables) in by_rule {
        let saw_all = changes[0].remedy.config().is_some_and(|config| config.is_among_all);
        if tables.len() > 1 && saw_all && !rule.needs_exact_name() {
            flags.push(format!("--accept {rule}"));
            continue;
        }
        for (table, own) in tables {
            if own.len() == 1 || rule.needs_exact_name() {
                flags.extend(own.into_iter().map(exact_flag));
            } else {
                flags.push(flag(rule, &format!("{table}.*")));
            }
        }
    }
    flags.join(" ")
}

fn exact_flag(change: &Change) -> String {
    match change.column() {
        "" => flag(change.rule(), table_of(change)),
        column => flag(change.rule(), &format!("{}.{column}", table_of(change))),
    }
}

fn flag(rule: Rule, pattern: &str) -> String {
    format!("--accept {rule}={}", shell_word(pattern))
}

fn table_of(change: &Change) -> &str {
    change.remedy.config().map_or("", |config| &config.key)
}
