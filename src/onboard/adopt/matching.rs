//! Finds the one message whose fields fit a table's columns, and never guesses between two.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Omission;
use super::fit::{Agreement, column_names, fit, loose_name};
use crate::compile::Mapping;
use crate::error::{Error, Result};
use crate::onboard::guess::Parsed;
use crate::proto::{Linked, Message, Surveyed, Workspace};
use crate::schema::{Column, is_well_known};
use crate::table::LiveTable;
use crate::text::short_name;

/// The columns that a Pub/Sub subscription adds, which say nothing of a table's message.
const PUBSUB_COLUMNS: [&str; 5] =
    ["subscription_name", "message_id", "publish_time", "attributes", "data"];

fn is_pubsub(column: &Column) -> bool {
    PUBSUB_COLUMNS.contains(&column.name.as_str())
}

/// Whether a subscription writes its metadata to the table.
pub(super) fn has_pubsub_columns(table: &LiveTable) -> bool {
    PUBSUB_COLUMNS[..3].iter().all(|name| table.schema.find(name).is_some())
}

/// The files of a survey.
#[derive(Default)]
pub(super) struct Protos<'a> {
    pub parsed: Vec<Parsed<'a>>,
    pub broken: Vec<(&'a Surveyed, Error)>,
}

struct Candidate<'a> {
    home: &'a Surveyed,
    message: &'a Arc<Message>,
    fields: usize,
}

pub(super) struct Matcher<'a> {
    workspace: &'a Workspace<'a>,
    mapping: &'a Mapping,
    broken: &'a [(&'a Surveyed, Error)],
    candidates: Vec<Candidate<'a>>,
    is_chosen_by_user: bool,
    /// The candidates that have a field for a column of this loose name.
    by_column: HashMap<String, Vec<usize>>,
    /// The candidates that a table of this name would be named after.
    by_table: HashMap<String, Vec<usize>>,
    /// Only a candidate that comes near to some table is linked.
    linked: HashMap<usize, Result<Linked>>,
}

/// How well a message fits a table.
struct Score {
    candidate: usize,
    is_namesake: bool,
    /// The columns, at every depth, that its fields could fill.
    filled: usize,
    /// Each top-level column has a field.
    is_complete: bool,
    /// Each field has a column of its usual type, and each column has a field.
    is_exact: bool,
}

impl<'a> Matcher<'a> {
    /// With names in `only`, no other message is considered.
    pub fn new(
        workspace: &'a Workspace,
        mapping: &'a Mapping,
        protos: &'a Protos,
        only: &[String],
    ) -> Self {
        let mut matcher = Self {
            workspace,
            mapping,
            broken: &protos.broken,
            candidates: Vec::new(),
            is_chosen_by_user: !only.is_empty(),
            by_column: HashMap::default(),
            by_table: HashMap::default(),
            linked: HashMap::default(),
        };
        let mut seen = HashSet::default();
        for (home, messages) in &protos.parsed {
            for message in messages {
                let is_wanted = match only {
                    [] => !message.is_map_entry && !is_well_known(&message.name),
                    names => names.iter().any(|name| **name == *message.name),
                };
                if is_wanted && seen.insert(&message.name) {
                    matcher.add(home, message);
                }
            }
        }
        matcher
    }

    fn add(&mut self, home: &'a Surveyed, message: &'a Arc<Message>) {
        let (index, names) = (self.candidates.len(), column_names(self.mapping, message));
        self.candidates.push(Candidate { home, message, fields: names.len() });
        for name in HashSet::from_iter(names.into_iter().flatten()) {
            self.by_column.entry(name).or_default().push(index);
        }
        let table = message.options.table_name.as_deref().unwrap_or(short_name(&message.name));
        let name = loose_name(table);
        let mut spellings = vec![format!("{name}s"), format!("{name}es")];
        spellings.extend(name.strip_suffix('y').map(|stem| format!("{stem}ies")));
        for spelling in spellings.into_iter().chain([name]) {
            self.by_table.entry(spelling).or_default().push(index);
        }
    }

    /// The one message that the user named, however it fits.
    pub fn only_message(&self) -> Result<Arc<Message>, Omission> {
        let Candidate { home, message, .. } = self.candidates.first().ok_or(Omission::NoMessage)?;
        self.workspace.link_surveyed(home, &message.name).map_err(Omission::Failed)?;
        Ok(Arc::clone(message))
    }

    pub fn message_for(&mut self, table: &LiveTable) -> Result<Arc<Message>, Omission> {
        let scores = self.scores(table)?;
        let most = scores.iter().map(|score| score.filled).max().ok_or(Omission::NoMessage)?;
        // A message that has the table's name stays in the running even if another fits better, unless
        // only that other has a field for each column.
        let has_complete = scores.iter().any(|score| score.filled == most && score.is_complete);
        let is_rival = |score: &&Score| {
            score.filled == most || (score.is_namesake && (score.is_complete || !has_complete))
        };
        let rivals: Vec<_> = scores.iter().filter(is_rival).collect();
        let has_exact = rivals.iter().any(|score| score.is_exact);
        let has_namesake = rivals.iter().any(|score| score.is_namesake);
        let is_best = |score: &&&Score| {
            score.filled == most && score.is_exact == has_exact && score.is_namesake == has_namesake
        };
        let message = |score: &Score| self.candidates[score.candidate].message;
        match rivals.iter().filter(is_best).collect::<Vec<_>>()[..] {
            [best] => match self.broken_rival(table).filter(|_| !best.is_exact) {
                Some(error) => Err(Omission::Failed(error.clone())),
                None => Ok(message(best).clone()),
            },
            _ => Err(Omission::Ambiguous(
                rivals.iter().map(|score| message(score).name.to_string()).collect(),
            )),
        }
    }

    /// The error of a file that cannot be read, and that has the names of all the table's own columns.
    fn broken_rival(&self, table: &LiveTable) -> Option<&Error> {
        let mut broken = self.broken.iter();
        let is_suspect = |file: &Surveyed| {
            table
                .schema
                .columns
                .iter()
                .all(|column| is_pubsub(column) || file.mentions(&column.name))
        };
        broken.find(|(file, _)| is_suspect(file)).map(|(_, error)| error)
    }

    /// The scores of the messages that fit the table well enough, apart from those that are sure to lose.
    fn scores(&mut self, table: &LiveTable) -> Result<Vec<Score>, Omission> {
        let columns = &table.schema.columns;
        let own_columns = columns.iter().filter(|column| !is_pubsub(column)).count();
        let own_size = table.schema.size() - (columns.len() - own_columns);

        // For each message, how many columns have the name of a field, and how many of those are Pub/Sub's.
        let mut shared = vec![(0, 0); self.candidates.len()];
        for column in columns {
            for &index in self.by_column.get(&loose_name(&column.name)).into_iter().flatten() {
                shared[index].0 += 1;
                shared[index].1 += usize::from(is_pubsub(column));
            }
        }
        let namesakes =
            self.by_table.get(&loose_name(&table.id.table)).cloned().unwrap_or_default();
        let sizes: Vec<_> = self
            .candidates
            .iter()
            .zip(&shared)
            .map(|(candidate, shared)| (candidate.fields, own_columns + shared.1))
            .collect();
        let is_near =
            |index: usize, common: usize| is_near(common, sizes[index], namesakes.contains(&index));
        let mut nearest: Vec<_> =
            (0..shared.len()).filter(|&index| is_near(index, shared[index].0)).collect();
        let name = loose_name(&table.id.table);
        nearest.retain(|&index| {
            // A table such as `orders_v2` or `old_orders` may still be of the message that names `orders`.
            let named = self.candidates[index].message.options.table_name.as_deref();
            self.is_chosen_by_user || named.is_none_or(|named| name.contains(&loose_name(named)))
        });
        nearest.sort_by_key(|&index| std::cmp::Reverse(shared[index].0));

        let (mut scores, mut most_at_top) = (Vec::new(), 0);
        for index in nearest {
            let is_namesake = namesakes.contains(&index);
            if shared[index].0 < most_at_top && !is_namesake {
                continue;
            }
            let Candidate { home, message, .. } = self.candidates[index];
            let linked = self
                .linked
                .entry(index)
                .or_insert_with(|| self.workspace.link_surveyed(home, &message.name));
            // A message that cannot be read may be the right one.
            let linked = linked.as_ref().map_err(|error| Omission::Failed(error.clone()))?;
            let fields = fit(linked, linked.roots[0], self.mapping, &table.schema).fields;
            let filling = fields.iter().filter(|field| field.fills());
            let at_top = filling.clone().filter(|field| *field.path == *field.field).count();
            if is_near(index, at_top) {
                most_at_top = most_at_top.max(at_top);
                let filled = filling.count();
                let is_exact = filled >= own_size + shared[index].1
                    && fields.iter().all(|field| field.agreement == Agreement::Natural);
                let is_complete = at_top >= own_columns + shared[index].1;
                scores.push(Score { candidate: index, is_namesake, filled, is_complete, is_exact });
            }
        }
        Ok(scores)
    }
}

/// Whether a table and a message have half their names in common, or a quarter if the table is named
/// after the message. If each has names that the other lacks, it takes more than half.
fn is_near(common: usize, (fields, columns): (usize, usize), is_namesake: bool) -> bool {
    let distinct = (fields + columns).saturating_sub(common);
    let both_have_more = fields > common && columns > common;
    if is_namesake {
        return common > 0 && common * 4 >= distinct;
    }
    // One shared name, such as `id`, counts only if there is no other.
    (common > 1 && common * 2 >= distinct + usize::from(both_have_more))
        || (common == 1 && distinct == 1)
}
