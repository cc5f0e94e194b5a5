//! Each folder of `src/` uses only those that ARCHITECTURE.md allows it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The names that follow `crate::` in code, also those of a list such as `crate::{a::X, b}`.
fn used_by(source: &str) -> BTreeSet<String> {
    let code: String = source.lines().filter(|line| !line.trim().starts_with("//")).collect();
    let first_word = |text: &str| {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        if !path.starts_with('{') {
            names.insert(first_word(path));
            continue;
        }
        let mut depth = 0;
        for (index, c) in path.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (c, depth) {
                (_, 0) => break,
                ('{' | ',', 1) => _ = names.insert(first_word(&path[index + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

#[test]
fn lists_of_imports_are_seen_through() {
    let source = "use crate::{a::{X, y}, b,\n c::Z,};\n// crate::d\nfn f() { crate::e::g() }";
    assert_eq!(Vec::from_iter(used_by(source)), ["a", "b", "c", "e"]);
}

#[test]
fn each_folder_uses_only_what_the_architecture_allows() {
    let src = repository().join("src");
    let architecture = fs::read_to_string(repository().join("ARCHITECTURE.md")).unwrap();
    let rows = architecture.lines().skip_while(|line| !line.starts_with("| Folder")).skip(2);
    let quoted =
        |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let mut above = Vec::new();
    for row in rows.take_while(|line| line.starts_with('|')) {
        let cells: Vec<_> = row.split('|').collect();
        for folder in quoted(cells[1]) {
            let allowed =
                if cells[3].contains("all above") { above.clone() } else { quoted(cells[3]) };
            for file in files_under(&src.join(&folder)) {
                for name in used_by(&fs::read_to_string(&file).unwrap()) {
                    // What lib.rs exports would be a way round the table.
                    let is_shared = src.join(format!("{name}.rs")).is_file();
                    assert!(
                        is_shared || name == folder || allowed.contains(&name),
                        "{} uses {name}",
                        file.display()
                    );
                }
            }
            above.push(folder);
        }
    }
    let folders =
        fs::read_dir(&src).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(above.len(), folders.count(), "ARCHITECTURE.md must list every folder");
}

/// The files beside `file` that it imports, by their names or by the types that they declare.
fn siblings_used_by(file: &Path, siblings: &[PathBuf]) -> Vec<PathBuf> {
    let source = fs::read_to_string(file).unwrap();
    let imports = source.split("\nuse super::").skip(1).map(|rest| rest.split(';').next().unwrap());
    // Of `time::{A, B}`, only `time` counts.
    let heads = imports.map(|list| list.split("::").next().unwrap());
    let words: BTreeSet<_> =
        heads.flat_map(|list| list.split(['{', '}', ',', ' ', '\n'])).collect();
    let is_used = |other: &&PathBuf| {
        let text = fs::read_to_string(other).unwrap();
        let public = text.lines().filter(|line| line.starts_with("pub"));
        let mut names = public.filter_map(|line| line.split([' ', '<']).nth(2));
        words.contains(other.file_stem().unwrap().to_str().unwrap())
            || names.any(|name| name.starts_with(char::is_uppercase) && words.contains(name))
    };
    siblings.iter().filter(|other| *other != file).filter(is_used).cloned().collect()
}

#[test]
fn no_files_of_one_folder_import_each_other_in_a_circle() {
    let mut files = files_under(&repository().join("src"));
    files.retain(|file| !file.ends_with("mod.rs") && file.extension().unwrap() == "rs");
    let mut uses = BTreeMap::new();
    for file in &files {
        let siblings = files.iter().filter(|other| other.parent() == file.parent());
        uses.insert(file.clone(), siblings_used_by(file, &Vec::from_iter(siblings.cloned())));
    }
    // Only a circle keeps a file from being taken away after all that it uses.
    while let Some((free, _)) =
        uses.iter().find(|(_, used)| used.iter().all(|file| !uses.contains_key(file)))
    {
        uses.remove(&free.clone());
    }
    assert!(uses.is_empty(), "these are in a circle, or import one: {:#?}", uses.keys());
}
