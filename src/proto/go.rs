//! Import roots from Go modules, where a module's path stands for its folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::ProtoError;
use super::roots::{Role, Root, Roots};
use crate::error::{Problem, Result};
use crate::files::{Files, MAX_SOURCE_MIB, upwards};

const LUCI: &str = "go.chromium.org/luci";
/// LUCI keeps its copy of `google/api` and `google/rpc` here.
const LUCI_GOOGLEAPIS: &str = "common/proto/googleapis";

/// The roots of the module around `start`, of LUCI if that requires it, and of `modules`.
pub(super) fn roots(files: &dyn Files, start: &Path, modules: &[String]) -> Result<Roots> {
    let mut roots = Roots::default();
    for folder in upwards(start) {
        let Some(source) = files.read_text(&folder.join("go.mod"), MAX_SOURCE_MIB)? else {
            continue;
        };
        let words = source.text.lines().flat_map(|line| {
            let code = line.split("//").next().unwrap_or_default();
            code.split_whitespace()
                .map(|word| word.trim_matches(['"', '`']))
                .filter(|word| *word != "(")
        });
        let requires_luci = words.clone().any(|word| word == LUCI);
        let Some(module) = words.skip_while(|word| *word != "module").nth(1) else {
            let problem = ProtoError::BadRootsFile("go.mod names no module".to_owned());
            return Err(problem.at(&source.at_line(1)));
        };
        add_module(&mut roots, module, folder.into(), Role::Searched);
        // Without Go, an import of LUCI's is reported as missing where it is needed.
        if module != LUCI
            && requires_luci
            && let Ok(folder) = module_folder(start, LUCI)
        {
            add_module(&mut roots, LUCI, folder, Role::Dependency);
        }
        roots.read_from = Some(source.path.clone());
        break;
    }
    for module in modules {
        add_module(&mut roots, module, module_folder(start, module)?, Role::Dependency);
    }
    Ok(roots)
}

fn add_module(roots: &mut Roots, module: &str, folder: PathBuf, role: Role) {
    let googleapis = folder.join(LUCI_GOOGLEAPIS);
    roots.push(Root { folder, prefix: format!("{module}/"), role });
    if module == LUCI {
        roots.push(Root { folder: googleapis, prefix: String::new(), role: Role::Dependency });
    }
}

fn module_folder(start: &Path, module: &str) -> Result<PathBuf, ProtoError> {
    let failure = |reason: String| ProtoError::GoModule { module: module.to_owned(), reason };
    if module.starts_with('-') {
        return Err(failure("a module's path cannot start with a dash".to_owned()));
    }
    let mut go = Command::new("go");
    go.args(["list", "-m", "-f", "{{.Dir}}", module]).current_dir(start).stdin(Stdio::null());
    let output = go.output().map_err(|error| failure(format!("cannot run `go`: {error}")))?;
    if !output.status.success() {
        return Err(failure(String::from_utf8_lossy(&output.stderr).trim().to_owned()));
    }
    match String::from_utf8_lossy(&output.stdout).trim() {
        "" => Err(failure("it is not downloaded".to_owned())),
        folder => Ok(folder.into()),
    }
}
