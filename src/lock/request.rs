//! The changes that a caller of `generate` says were meant.

use std::sync::atomic::{AtomicBool, Ordering};

use wildmatch::WildMatch;

use super::Grounds;
use crate::error::{Error, Result, problem_kind};
use crate::evolve::{Change, Report, Rule, Severity};
use crate::schema::fold_case;
use crate::text::some_of;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum RequestError {
    #[error("the reason is empty")]
    #[diagnostic(help("say why the change was meant; the lock keeps that for later readers"))]
    NoReason,
    #[error("the reason is longer than {MAX_REASON_CHARS} characters")]
    #[diagnostic(help("shorten it, or link to the discussion"))]
    LongReason,
    #[error("`{0}` can open protected data, so it is accepted only by a column's exact name")]
    #[diagnostic(help("name each column, as in {0}=TABLE.COLUMN"))]
    NotExact(Rule),
    #[error("`{selector}` matches nothing that is refused or warned of")]
    #[diagnostic(help("{help}"))]
    NoMatch { selector: String, help: String },
}
problem_kind!(RequestError, Config);

/// The lock repeats the reason for each column.
const MAX_REASON_CHARS: usize = 1000;

/// Changes that were meant, for [`Project::generate_accepting`](crate::Project::generate_accepting).
///
/// ```
/// use bqschemaupdater::{Accept, Rule};
///
/// let accept = Accept::because("upstream 2.0")
///     .rule(Rule::ColumnRemoved)
///     .matching(Rule::MeaningChanged, "orders.state");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Accept {
    grounds: Grounds,
    /// Each rule, with its pattern if it has one.
    selectors: Vec<(Rule, Option<String>)>,
}

impl Accept {
    /// Accepts nothing yet. The lock records this reason with each change.
    pub fn because(reason: impl Into<String>) -> Self {
        Self { grounds: Grounds::Reason(reason.into()), selectors: Vec::new() }
    }

    /// Accepts nothing yet. The lock records that the tables were changed by `migrate`'s SQL.
    pub fn migrated() -> Self {
        Self { grounds: Grounds::Migrated, selectors: Vec::new() }
    }

    /// Adds every change that this rule refuses or warns of.
    pub fn rule(mut self, rule: Rule) -> Self {
        self.selectors.push((rule, None));
        self
    }

    /// Adds those whose `table.column` matches the pattern, in which `*` and `?` are wildcards. A
    /// change to the table itself goes by the table's name.
    pub fn matching(mut self, rule: Rule, pattern: impl Into<String>) -> Self {
        self.selectors.push((rule, Some(pattern.into())));
        self
    }
}

/// An [`Accept`] that has been checked, and notes which of its patterns have matched.
#[derive(Default)]
pub(crate) struct Requests<'a> {
    grounds: Option<&'a Grounds>,
    /// The patterns without wildcards, of which a command may have thousands, by their names.
    exact: foldhash::HashMap<(Rule, String), usize>,
    wildcards: Vec<(Rule, WildMatch, usize)>,
    /// Each distinct selector as it was given, and whether it has matched.
    selectors: Vec<(&'a (Rule, Option<String>), AtomicBool)>,
}

impl<'a> Requests<'a> {
    pub fn of(accept: &'a Accept) -> Result<Self> {
        if let Grounds::Reason(reason) = &accept.grounds {
            if reason.trim().is_empty() {
                return Err(RequestError::NoReason.into());
            }
            if reason.chars().count() > MAX_REASON_CHARS {
                return Err(RequestError::LongReason.into());
            }
        }
        let mut requests = Self { grounds: Some(&accept.grounds), ..Self::default() };
        for selector in &accept.selectors {
            let (rule, index) = (selector.0, requests.selectors.len());
            let pattern = fold_case(selector.1.as_deref().unwrap_or("*")).into_owned();
            if !pattern.contains(['*', '?']) {
                if *requests.exact.entry((rule, pattern)).or_insert(index) != index {
                    continue;
                }
            } else if rule.needs_exact_name() {
                return Err(RequestError::NotExact(rule).into());
            } else {
                requests.wildcards.push((rule, WildMatch::new(&pattern), index));
            }
            requests.selectors.push((selector, AtomicBool::new(false)));
        }
        Ok(requests)
    }

    /// The grounds on which the caller accepts this change of the table, if it does.
    pub fn grounds_for(&self, table: &str, change: &Change) -> Option<Grounds> {
        let grounds = self.grounds?;
        // The dot stays where there is no column, so that `orders.*` covers the table itself too.
        let with_dot = fold_case(&format!("{table}.{}", change.column())).into_owned();
        let name = with_dot.trim_end_matches('.');
        let mut matched = Vec::from_iter(self.exact.get(&(change.rule(), name.to_owned())));
        for (rule, pattern, index) in &self.wildcards {
            if *rule == change.rule() && (pattern.matches(name) || pattern.matches(&with_dot)) {
                matched.push(index);
            }
        }
        for index in &matched {
            self.selectors[**index].1.store(true, Ordering::Relaxed);
        }
        (!matched.is_empty()).then(|| grounds.clone())
    }

    /// A pattern that matches nothing is a slip, or was meant for another state of the files.
    pub fn refuse_unmatched(&self, report: &Report) -> Result<()> {
        let unmatched = self.selectors.iter().filter(|(_, used)| !used.load(Ordering::Relaxed));
        let mut help = None;
        let errors = unmatched.map(|((rule, pattern), _)| {
            let selector = match pattern {
                Some(pattern) => format!("{rule}={pattern}"),
                None => rule.to_string(),
            };
            let help = help.get_or_insert_with(|| what_is_open(report)).clone();
            Error::from(RequestError::NoMatch { selector, help })
        });
        Error::first_of(errors).map_or(Ok(()), Err)
    }
}

fn what_is_open(report: &Report) -> String {
    let mut open = Vec::new();
    for (table, change) in report.changes() {
        if change.severity() > Severity::Info && change.can_enter_lock() {
            open.push(format!(
                "{}={}",
                change.rule(),
                format!("{table}.{}", change.column()).trim_end_matches('.')
            ));
        }
    }
    if open.is_empty() {
        return "leave it out. If the change is committed already, pass --against a revision from before it".to_owned();
    }
    format!("correct it, or leave it out. Not accepted yet: {}", some_of(&open, String::clone))
}
