//! Import roots from `buf.yaml` (v1beta1, v1 and v2) and `buf.work.yaml`.

use std::path::{Path, PathBuf};

use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

use super::ProtoError;
use super::roots::Roots;
use crate::error::{Problem, Result};
use crate::files::{Files, MAX_SOURCE_MIB, join, upwards};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

pub(super) fn roots(files: &dyn Files, start: &Path) -> Result<Option<Roots>> {
    let mut nearest_module = None;
    for folder in upwards(start) {
        let path = folder.join("buf.work.yaml");
        if let Some(workspace) = load(files, &path)? {
            let members = paths(folder, &workspace["directories"]);
            let mut roots = Roots { read_from: Some(path), ..Roots::of(&members) };
            for member in &members {
                let config = load(files, &member.join("buf.yaml"))?;
                roots.excluded.extend(
                    config.into_iter().flat_map(|config| modules(member, &config).excluded),
                );
            }
            return Ok(Some(roots));
        }
        let path = folder.join("buf.yaml");
        if nearest_module.is_none()
            && let Some(config) = load(files, &path)?
        {
            nearest_module = Some(Roots { read_from: Some(path), ..modules(folder, &config) });
            // Before v2, a module may belong to a workspace further up.
            if config["version"].as_str() == Some("v2") {
                break;
            }
        }
    }
    Ok(nearest_module)
}

fn modules(folder: &Path, config: &Yaml) -> Roots {
    let mut folders = paths(folder, &config["build"]["roots"]);
    let mut excluded = paths(folder, &config["build"]["excludes"]);
    for module in config["modules"].as_vec().into_iter().flatten() {
        folders.push(join(folder, module["path"].as_str().unwrap_or(".")));
        excluded.extend(paths(folder, &module["excludes"]));
    }
    if folders.is_empty() {
        folders.push(folder.into());
    }
    Roots { excluded, ..Roots::of(&folders) }
}

fn paths(folder: &Path, list: &Yaml) -> Vec<PathBuf> {
    list.as_vec()
        .into_iter()
        .flatten()
        .filter_map(Yaml::as_str)
        .map(|path| join(folder, path))
        .collect()
}

fn load(files: &dyn Files, path: &Path) -> Result<Option<Yaml>> {
    let Some(source) = files.read_text(path, MAX_SOURCE_MIB)? else { return Ok(None) };
    if is_too_large(&source.text) {
        let reason = format!(
            "with its aliases written out it has more than {MAX_BYTES} bytes, or it has more than {MAX_DEPTH} levels"
        );
        return Err(ProtoError::BadRootsFile(reason).at(&source.at_line(1)));
    }
    let documents = YamlLoader::load_from_str(&source.text).map_err(|error| {
        ProtoError::BadRootsFile(error.info().to_owned()).at(&source.at_line(error.marker().line()))
    })?;
    Ok(Some(documents.into_iter().next().unwrap_or(Yaml::Null)))
}

/// The loader copies what an alias stands for, so a small file can grow without bound.
fn is_too_large(text: &str) -> bool {
    let mut parser = Parser::new_from_str(text);
    let (mut size, mut open, mut anchored) = (0, Vec::new(), foldhash::HashMap::default());
    while size <= MAX_BYTES && open.len() <= MAX_DEPTH {
        size += 1;
        match parser.next_token().map(|(event, _)| event) {
            Ok(Event::Scalar(value, _, anchor, _)) => {
                anchored.insert(anchor, value.len());
                size += value.len();
            }
            Ok(Event::Alias(anchor)) => size += anchored.get(&anchor).unwrap_or(&0),
            Ok(Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _)) => {
                open.push((anchor, size))
            }
            Ok(Event::SequenceEnd | Event::MappingEnd) => {
                anchored.extend(open.pop().map(|(anchor, start)| (anchor, size - start)))
            }
            Ok(Event::StreamEnd) | Err(_) => return false,
            Ok(_) => {}
        }
    }
    true
}
