//! Compiles and checks tables from a `build.rs`.
//!
//! Depend on this crate with `default-features = false`, and in `build.rs` write:
//!
//! ```no_run
//! fn main() -> bqschemaupdater::Result<()> {
//!     bqschemaupdater::build::compile()
//! }
//! ```
//!
//! The build fails if a change is unsafe against the schema files. Otherwise each table's schema
//! and encoder are written to `OUT_DIR`, for [`include_schemas!`](crate::include_schemas) and
//! [`include_encoders!`](crate::include_encoders) to bring in.

mod constants;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::compile::Profile;
use crate::config::{Config, Entry, SetSource, Sources};
use crate::error::{Result, problem_kind};
use crate::files::{Disk, current_dir, join, write_if_changed};
use crate::parallel::TryCollect;
use crate::project::{Project, RowFacts, SHARED_LOCK, report_of, roots};
use crate::proto::{DescriptorSet, FileCache, Roots};
use crate::table::IdPart;
use crate::text::printable;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum BuildError {
    #[error("OUT_DIR is not set")]
    #[diagnostic(help("call this from a build script, or name a folder with `Builder::out_dir`"))]
    NoOutDir,
    #[error("table `{table}` would be the constant {constant}, which is taken")]
    #[diagnostic(help("give the table another key, and keep its id with `table = \"…\"`"))]
    SameConstant { table: String, constant: String },
}
problem_kind!(BuildError, Config);

/// Compiles and checks the tables of the nearest `bqschema.toml`.
pub fn compile() -> Result<()> {
    Builder::new().compile()
}

/// Brings in what [`build::compile`](crate::build::compile) wrote.
///
/// Each table is a `&str` constant that holds its schema as JSON: `orders` becomes `ORDERS`.
/// `ALL_TABLES` lists every table's name and schema.
#[macro_export]
macro_rules! include_schemas {
    () => {
        include!(concat!(env!("OUT_DIR"), "/bqschema/tables.rs"));
    };
}

/// Brings in an [`Encoder`](crate::Encoder) for each table, which needs no file at run time.
///
/// Each is a static that is made on first use: `orders` becomes `ORDERS`. These are the names that
/// [`include_schemas!`](crate::include_schemas) uses too, so call each macro in a module of its own.
#[macro_export]
macro_rules! include_encoders {
    () => {
        include!(concat!(env!("OUT_DIR"), "/bqschema/encoders.rs"));
    };
}

/// For what [`compile`] does not cover. Relative paths start at the package's folder.
///
/// ```no_run
/// # fn main() -> bqschemaupdater::Result<()> {
/// bqschemaupdater::build::Builder::new()
///     .include("proto")
///     .schema_dir("schemas")
///     .table("orders", "shop.Order")
///     .compile()
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Builder {
    config: Option<PathBuf>,
    tables: Vec<(String, String)>,
    include: Vec<PathBuf>,
    schema_dir: Option<PathBuf>,
    profile: Option<Profile>,
    descriptor_set: Option<Set>,
    out_dir: Option<PathBuf>,
    is_silent_on_reruns: bool,
}

#[derive(Clone, Debug)]
enum Set {
    Bytes(Vec<u8>),
    File(PathBuf),
}

impl Builder {
    /// A builder that does what [`compile`] does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads this config instead of the nearest `bqschema.toml`.
    pub fn config(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.config = Some(path.into());
        self
    }

    /// Adds a table. No config is then read, unless [`config`](Self::config) names one.
    pub fn table(&mut self, name: &str, message: &str) -> &mut Self {
        self.tables.push((name.to_owned(), message.to_owned()));
        self
    }

    /// Adds an import root, in place of the config's.
    pub fn include(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.include.push(folder.into());
        self
    }

    /// Checks against the schema files in this folder, in place of the config's.
    pub fn schema_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.schema_dir = Some(folder.into());
        self
    }

    /// The profile of the tables added with [`table`](Self::table).
    pub fn profile(&mut self, profile: Profile) -> &mut Self {
        self.profile = Some(profile);
        self
    }

    /// Takes messages from an encoded `FileDescriptorSet`.
    ///
    /// Pass the compiler's own bytes: a set that was decoded with `prost_types` and encoded again
    /// has lost its custom options.
    pub fn descriptor_set(&mut self, bytes: impl Into<Vec<u8>>) -> &mut Self {
        self.descriptor_set = Some(Set::Bytes(bytes.into()));
        self
    }

    /// Takes messages from a file such as prost-build's `file_descriptor_set_path`.
    pub fn descriptor_set_file(&mut self, path: impl Into<PathBuf>) -> &mut Self {
        self.descriptor_set = Some(Set::File(path.into()));
        self
    }

    /// Writes under this folder instead of `OUT_DIR`.
    pub fn out_dir(&mut self, folder: impl Into<PathBuf>) -> &mut Self {
        self.out_dir = Some(folder.into());
        self
    }

    /// Whether to tell Cargo which files were read. On by default.
    pub fn emit_rerun_if_changed(&mut self, emit: bool) -> &mut Self {
        self.is_silent_on_reruns = !emit;
        self
    }

    /// Compiles the tables, checks them against their schema files, and writes the output.
    pub fn compile(&self) -> Result<()> {
        let package = current_dir()?;
        let out_dir =
            self.out_dir.clone().or_else(|| std::env::var_os("OUT_DIR").map(PathBuf::from));
        let out_dir = join(&package, out_dir.ok_or(BuildError::NoOutDir)?);
        let project = Project::compile(self.load_config(&package)?, &FileCache::default())?;
        project.validate()?;
        let judgement = project.judge_before_use()?;
        let (facts, verdicts) = (RowFacts::of(&judgement), judgement.verdicts);
        for warning in project.warnings().iter().cloned().chain(report_of(&verdicts).warnings()) {
            println!("cargo:warning={}", printable(warning.message()));
        }
        let folder = out_dir.join("bqschema");
        let constants = constants::names(project.tables.iter().map(|table| table.name()))?;
        project.prepare_encoders(&facts);
        let failures = verdicts
            .par_iter()
            .map(|verdict| {
                let name = verdict.table.name();
                write_if_changed(
                    &folder.join(format!("{name}.json")),
                    &verdict.schema().to_json(),
                )?;
                match project.encoder_of(verdict.table, &facts) {
                    Ok(encoder) => {
                        write_if_changed(&folder.join(format!("{name}.encoder")), &encoder.save())
                            .map(|()| None)
                    }
                    Err(error) => Ok(Some(error)),
                }
            })
            .try_collect_in_order()?;
        write_if_changed(&folder.join("tables.rs"), &constants::schemas(&constants))?;
        write_if_changed(&folder.join("encoders.rs"), &constants::encoders(&constants, &failures))?;
        if !self.is_silent_on_reruns {
            for path in watched(&project, &out_dir)? {
                println!("cargo:rerun-if-changed={}", printable(&path.to_string_lossy()));
            }
        }
        Ok(())
    }

    fn load_config(&self, package: &Path) -> Result<Config> {
        let mut config = match &self.config {
            Some(path) => Config::load(path)?,
            None if self.tables.is_empty() => Config::load(&Config::nearest(package)?)?,
            None => Config { folder: package.into(), ..Config::default() },
        };
        for (name, message) in &self.tables {
            IdPart::Table.check(name)?;
            let mut entry = Entry { message: Some(message.clone()), ..config.entry(name) };
            entry.mapping.profile = self.profile.unwrap_or(entry.mapping.profile);
            config.entries.push(entry);
        }
        let include: Vec<_> = self.include.iter().map(|folder| join(package, folder)).collect();
        let descriptor_set = match &self.descriptor_set {
            Some(Set::Bytes(bytes)) => {
                Some(DescriptorSet::decode(Path::new("the given bytes"), bytes.clone())?)
            }
            Some(Set::File(path)) => Some(DescriptorSet::read(&Disk, &join(package, path))?),
            None => None,
        };
        let sources = Sources {
            roots: Roots::if_any(&include),
            message_dir: None,
            descriptor_set: descriptor_set.map(|set| SetSource::Decoded(Arc::new(set))),
        };
        config.override_sources(sources);
        config.schema_dir =
            self.schema_dir.as_ref().map(|folder| join(package, folder)).or(config.schema_dir);
        Ok(config)
    }
}

/// The paths whose change should rerun the build script.
fn watched(project: &Project, out_dir: &Path) -> Result<BTreeSet<PathBuf>> {
    let config = &project.config;
    let mut paths: BTreeSet<_> = project.inputs.iter().cloned().collect();
    if config.discover {
        // A new file beside the others may hold a new table.
        let folders = project
            .inputs
            .iter()
            .filter(|path| Some(*path) != config.path.as_ref())
            .filter_map(|path| path.parent());
        paths.extend(folders.map(Path::to_owned));
    }
    // Any lock in the folder may hold a tag that counts, and a missing file may appear there.
    paths.extend(config.schema_dir.clone());
    // The folder may be passed over below, where the files themselves are not.
    let files = project.tables.iter().filter_map(|table| project.paths_of(table));
    paths.extend(files.flat_map(|files| [files.schema, files.lock]));
    paths.extend(config.schema_dir.as_ref().map(|folder| folder.join(SHARED_LOCK)));
    // Cargo would rerun every time for a path that does not exist, or that the build writes to.
    paths.retain(|path| path.exists() && !path.starts_with(out_dir) && !out_dir.starts_with(path));

    // A set that the script makes is only as fresh as the script's last run, so its sources are
    // watched. Where they cannot be found, naming nothing keeps Cargo's watch on the whole package.
    if let Some(SetSource::Decoded(set)) = &config.sources.descriptor_set
        && !paths.contains(set.path())
    {
        let roots = roots(config, &Disk)?;
        let sources: Vec<_> = set
            .file_names()
            .filter_map(|name| roots.paths_of(name).find(|path| path.exists()))
            .collect();
        if sources.is_empty() {
            paths.clear();
        }
        paths.extend(sources);
    }
    Ok(paths)
}
