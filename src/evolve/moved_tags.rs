//! Finds an open column that may be a tagged one under a new name, or at a new depth.
//!
//! This goes by shape alone, since a live table has no field numbers and a moved field a new one.

use foldhash::{HashMap, HashSet};

use crate::schema::{Column, Kind, fold_case};
use crate::text::dotted;

/// A column, and the path of the RECORD that it is in.
#[derive(Clone)]
pub(super) struct Placed<'a> {
    pub parent: String,
    pub column: &'a Column,
}

impl<'a> Placed<'a> {
    pub fn path(&self) -> String {
        dotted(&self.parent, &self.column.name)
    }

    /// Itself, or the columns inside it, that are not RECORDs.
    fn leaves(&self) -> Vec<Self> {
        if !self.column.is_record() {
            return vec![self.clone()];
        }
        let inner = self.column.fields().iter().map(|column| Self { parent: self.path(), column });
        inner.flat_map(|inner| inner.leaves()).collect()
    }

    fn is_tagged(&self) -> bool {
        !self.column.policy_tags().is_empty()
    }

    fn name_and_kind(&self) -> (String, Kind) {
        (fold_case(&self.column.name).into_owned(), self.column.ty.kind)
    }
}

#[derive(Default)]
pub(super) struct MovedTags<'a> {
    pub added: Vec<Placed<'a>>,
    /// Columns that hold a tag, and are gone without being retired.
    pub vanished: Vec<Placed<'a>>,
    /// Columns that hold a tag, and are retired.
    pub retired: Vec<Placed<'a>>,
}

impl<'a> MovedTags<'a> {
    /// Each suspect new column, with the name or path of the tagged column that it may be.
    pub fn find(&self) -> Vec<(Placed<'a>, String)> {
        if self.vanished.is_empty() && self.retired.is_empty() {
            return Vec::new();
        }
        let (mut found, mut elsewhere) = (Vec::new(), Vec::new());
        let mut beside: HashMap<_, TaggedPaths> = HashMap::default();
        for old in &self.vanished {
            add_tagged_paths(
                beside.entry((&old.parent, old.column.ty.kind)).or_default(),
                "",
                old.column,
                &old.column.name,
            );
        }
        for new in &self.added {
            match beside.get(&(&new.parent, new.column.ty.kind)) {
                Some(paths) => found.extend(
                    opened_original(paths, "", new.column).map(|old| (new.clone(), old.to_owned())),
                ),
                None => elsewhere.extend(new.leaves()),
            }
        }
        found.extend(self.find_at_other_depths(elsewhere));
        found
    }

    fn find_at_other_depths(&self, added: Vec<Placed<'a>>) -> Vec<(Placed<'a>, String)> {
        // A column that turns up under its own name with a tag has moved safely.
        let tagged = self.added.iter().flat_map(Placed::leaves).filter(Placed::is_tagged);
        let moved: HashSet<_> = tagged.map(|new| new.name_and_kind()).collect();
        let at_risk = |columns: &[Placed<'a>]| {
            let leaves = columns.iter().flat_map(Placed::leaves);
            leaves
                .filter(|old| old.is_tagged() && !moved.contains(&old.name_and_kind()))
                .collect::<Vec<_>>()
        };
        let by_kind: HashMap<_, _> = at_risk(&self.vanished)
            .iter()
            .rev()
            .map(|old| (old.column.ty.kind, old.path()))
            .collect();
        // A retired column stays for ever, so its type alone would make every later column suspect.
        let by_name: HashMap<_, _> =
            at_risk(&self.retired).iter().map(|old| (old.name_and_kind(), old.path())).collect();

        let mut found = Vec::new();
        for new in added.into_iter().filter(|new| !new.is_tagged()) {
            let is_open_on_purpose = new.column.policy_tags.is_some();
            let original = match by_kind.get(&new.column.ty.kind) {
                None if !is_open_on_purpose => by_name.get(&new.name_and_kind()),
                original => original,
            };
            found.extend(original.map(|old| (new, old.clone())));
        }
        found
    }
}

/// For each path inside some vanished columns that leads to a tag, the name of the first such column.
/// The empty path is the column itself.
type TaggedPaths<'a> = HashMap<String, &'a str>;

fn add_tagged_paths<'a>(paths: &mut TaggedPaths<'a>, path: &str, column: &Column, name: &'a str) {
    if column.holds_tag() {
        paths.entry(path.to_owned()).or_insert(name);
        for inner in column.fields() {
            add_tagged_paths(paths, &dotted(path, &fold_case(&inner.name)), inner, name);
        }
    }
}

/// A vanished column that has a tag where `added` has none, should it be that one under a new name.
fn opened_original<'a>(paths: &TaggedPaths<'a>, path: &str, added: &Column) -> Option<&'a str> {
    let original = paths.get(path)?;
    if !added.holds_tag() {
        return Some(original);
    }
    added
        .fields()
        .iter()
        .find_map(|inner| opened_original(paths, &dotted(path, &fold_case(&inner.name)), inner))
}
