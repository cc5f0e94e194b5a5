//! An import may be absent, unless something that a table reaches could depend on it.

use std::path::Path;

use super::ProtoError;
use super::file::File;
use super::imports::{FileId, ImportGraph, position};
use super::origin::Origin;
use super::outline::{Import, ImportKind};
use crate::error::{Error, Problem};
use crate::source::shown;
use crate::text::short_name;

/// Well-known files of options. They declare nothing in a user's package, and no option of ours.
const ANNOTATION_FOLDERS: &[&str] = &[
    "/google/api/",
    "/buf/validate/",
    "/validate/validate.proto",
    "/gogo.proto",
    "/protoc-gen-openapiv2/options/",
    "/protoc-gen-swagger/options/",
    "/gnostic/openapi/",
    "/openapiv3/annotations.proto",
    "/openapi/v3/annotations.proto",
];

/// The imports that one file would see, and that were not found.
pub(super) struct Absent<'a> {
    origin: &'a Origin<'a>,
    imports: Vec<(&'a File, &'a Import)>,
}

impl<'a> Absent<'a> {
    pub fn of(origin: &'a Origin<'a>, graph: &'a ImportGraph, file: FileId) -> Self {
        Self { origin, imports: graph.absent_imports(file) }
    }

    pub fn is_empty(&self) -> bool {
        self.imports.is_empty()
    }

    /// The error for a type that no present file declares, if an absent one could.
    pub fn may_declare_type(&self, spelling: &str) -> Option<Error> {
        self.blame(spelling, format!("`{spelling}`"), |import| {
            import.kind != ImportKind::OptionsOnly
        })
    }

    /// The error for a short name that was found only in an outer package. protoc would prefer
    /// `nearer`, if an absent file declared that.
    pub fn may_hide_type(&self, nearer: &str) -> Option<Error> {
        let is_suspect =
            |import: &Import| import.kind != ImportKind::OptionsOnly && !is_annotation(import);
        self.blame(nearer, format!("`{nearer}`"), is_suspect)
    }

    /// The same for a name that starts with a package, which only that package's folder would hold.
    pub fn may_hide_package(&self, nearer: &str) -> Option<Error> {
        let is_suspect = |import: &Import| {
            import.kind != ImportKind::OptionsOnly && is_in_folder_of(import, nearer)
        };
        self.blame(nearer, format!("`{nearer}`"), is_suspect)
    }

    /// The error for an option that no present file declares, and that sets one of our keys.
    pub fn may_declare_option(&self, option: &str, key: &str) -> Option<Error> {
        self.blame(option, format!("the option `({option})`, which sets `{key}`"), |import| {
            !is_annotation(import)
        })
    }

    /// Of the suspects, it names the one whose path is most like `name`.
    fn blame(
        &self,
        name: &str,
        needed: String,
        is_suspect: impl Fn(&Import) -> bool,
    ) -> Option<Error> {
        let file_name = format!("{}.proto", heck::AsSnakeCase(short_name(name)));
        let suspects = self.imports.iter().filter(|(_, import)| is_suspect(import));
        let (importer, import) = suspects.min_by_key(|(_, import)| {
            (
                !is_in_folder_of(import, name),
                !import.name.ends_with(&file_name),
                is_annotation(import),
            )
        })?;
        let (looked_in, help) = self.advice(importer, &import.name);
        let problem =
            ProtoError::MissingImport { import: import.name.clone(), needed, looked_in, help };
        Some(problem.at(&position(importer, import)))
    }

    /// Where the import was looked for, and how to supply it.
    fn advice(&self, importer: &File, import: &str) -> (String, String) {
        let tree = match self.origin {
            Origin::Set(set) => {
                return (
                    shown(&set.path),
                    "make the set with protoc's --include_imports".to_owned(),
                );
            }
            Origin::Tree(tree) => tree,
        };
        let holds_import = |folder: &&Path| tree.files.real_path(&folder.join(import)).is_some();
        let help = match importer.source.path.ancestors().skip(1).find(holds_import) {
            Some(folder) => format!(
                "it is under `{0}`: pass `-I {0}`, or add that folder to `include`",
                shown(folder)
            ),
            None => "pass the folder that the path starts from with -I, or add it to `include`. \
                `buf export . -o DIR` fetches a buf module's dependencies"
                .to_owned(),
        };
        (tree.roots.describe(), help)
    }
}

fn is_annotation(import: &Import) -> bool {
    let path = format!("/{}", import.name);
    (path.starts_with("/google/protobuf/") && path.ends_with("_features.proto"))
        || ANNOTATION_FOLDERS.iter().any(|folder| path.contains(folder))
}

/// Whether the file is directly in the folder that stands for the package of `name`.
fn is_in_folder_of(import: &Import, name: &str) -> bool {
    let Some((scope, _)) = name.trim_start_matches('.').rsplit_once('.') else { return false };
    let package: Vec<_> =
        scope.split('.').take_while(|part| !part.starts_with(char::is_uppercase)).collect();
    let folder = Path::new(&import.name).parent();
    !package.is_empty() && folder.is_some_and(|folder| folder.ends_with(package.join("/")))
}
