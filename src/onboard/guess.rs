//! Guesses, from a folder's protos, where imports start and which messages are rows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::proto::{Message, Surveyed};
use crate::text::short_name;

pub(crate) type Parsed<'a> = (&'a Surveyed, Vec<Arc<Message>>);

/// The folders from which the files' imports, or else their packages, lead to them.
pub(crate) fn infer_roots(folder: &Path, files: &[Parsed]) -> Vec<PathBuf> {
    let mut by_name: HashMap<_, Vec<&Path>> = HashMap::default();
    for (file, _) in files {
        by_name.entry(file.path.file_name()).or_default().push(&file.path);
    }
    let root_of = |path: &Path, tail: &Path| {
        if !path.ends_with(tail) {
            return None;
        }
        path.ancestors().nth(tail.components().count()).map(Path::to_owned)
    };
    let mut roots = HashSet::default();
    for (file, messages) in files {
        for import in file.imports().map(Path::new) {
            let homes = by_name
                .get(&import.file_name())
                .into_iter()
                .flatten()
                .filter_map(|path| root_of(path, import));
            roots.extend(homes.max_by_key(|root| file.path.starts_with(root)));
        }
        let package = messages.first().and_then(|message| message.name.rsplit_once('.'));
        roots.extend(package.and_then(|(package, _)| {
            root_of(file.path.parent()?, Path::new(&package.replace('.', "/")))
        }));
    }
    roots.retain(|root| root.starts_with(folder));
    // Last, so that the files which no root covers can still be found.
    let is_covered =
        files.iter().all(|(file, _)| roots.iter().any(|root| file.path.starts_with(root)));
    let is_root = roots.remove(folder);
    let mut include = Vec::from_iter(roots);
    include.sort_unstable();
    if !include.is_empty() && (!is_covered || is_root) {
        include.push(folder.to_owned());
    }
    include
}

/// Messages that no other message holds, those with a row's name or folder first.
pub(super) fn likely_rows(files: &[Parsed]) -> Vec<String> {
    let is_rpc = |name: &str| name.ends_with("Request") || name.ends_with("Response");
    let all = || {
        files
            .iter()
            .flat_map(|(file, messages)| messages.iter().map(move |message| (file, message)))
    };
    let held = all().filter(|(_, message)| !is_rpc(&message.name)).flat_map(|(_, message)| {
        let types = message.fields.iter().filter_map(|field| field.type_spelling()).map(short_name);
        types.filter(|name| *name != short_name(&message.name))
    });
    let held: HashSet<_> = held.collect();
    let names: HashSet<_> = all().map(|(_, message)| &*message.name).collect();
    let is_nested =
        |name: &str| name.rsplit_once('.').is_some_and(|(outer, _)| names.contains(outer));
    let is_vendored = |name: &str| {
        [
            "google.protobuf.",
            "google.api.",
            "google.rpc.",
            "google.type.",
            "gen_bq_schema.",
            "bqschema.",
        ]
        .iter()
        .any(|package| name.starts_with(package))
    };
    let mut rows: Vec<_> = all()
        .filter(|(_, message)| {
            !(held.contains(short_name(&message.name))
                || is_rpc(&message.name)
                || is_nested(&message.name)
                || is_vendored(&message.name))
        })
        .collect();
    rows.sort_by_key(|(file, message)| {
        let has_row_name =
            ["Row", "Event", "Record", "Log"].iter().any(|word| message.name.ends_with(word));
        !(has_row_name || file.path.iter().any(|part| part == "bq" || part == "bigquery"))
    });
    rows.into_iter().map(|(_, message)| message.name.to_string()).collect()
}
