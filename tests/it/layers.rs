//! Each folder of `src/` uses only those that ARCHITECTURE.md allows it.

use std::collections::BTreeSet;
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
