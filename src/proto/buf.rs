//! Import roots from `buf.yaml` (v1beta1, v1 and v2) and `buf.work.yaml`.

use std::path::{Path, PathBuf};

use yaml_rust2::{Yaml, YamlLoader};

use super::ProtoError;
use super::roots::Roots;
use crate::error::{Problem, Result};
use crate::files::{Files, MAX_SOURCE_MIB, join, upwards};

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
    let documents = YamlLoader::load_from_str(&source.text).map_err(|error| {
        ProtoError::BadRootsFile(error.info().to_owned()).at(&source.at_line(error.marker().line()))
    })?;
    Ok(Some(documents.into_iter().next().unwrap_or(Yaml::Null)))
}
