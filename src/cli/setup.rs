//! `init`, `import` and `options`.

use std::path::Path;

use super::args::{ImportArgs, InitArgs};
use super::connection::block_on;
use super::{Exit, UsageError, output};
use crate::config::FILE_NAME;
use crate::error::Result;
use crate::files::{current_dir, existing};
use crate::onboard::import::{Import, write_option_files};
use crate::onboard::init::{self, Request};
use crate::source::shown;
use crate::table::TableId;
use crate::text::{counted, printable};

pub(super) fn init(args: InitArgs) -> Result<Exit> {
    let include = args.include.iter().map(|folder| existing(folder)).collect::<Result<_>>()?;
    let request =
        Request { messages: args.message, project: args.project, dataset: args.dataset, include };
    let mut warnings = Vec::new();
    let done = init::init(&current_dir()?, &request, &mut warnings);
    warnings.iter().for_each(output::warn);
    let done = done?;
    let next = "The tables' names are guesses. Correct them, the project and the dataset, and run `plan`\nif the tables exist. Then run `generate`, and commit.";
    let (tables, files) = (counted(done.tables, "table"), counted(done.files, "schema file"));
    output::say(&format!("Wrote {FILE_NAME} with {tables}, and {files}.\n{next}"))?;
    Ok(Exit::Fine)
}

pub(super) fn import(args: &ImportArgs) -> Result<Exit> {
    let path = Path::new(&args.source);
    let import = if path.exists() || args.source.ends_with(".json") {
        Import::of_file(path, &args.message)?
    } else {
        let id = TableId::parse(&args.source)
            .map_err(|_| UsageError::NothingToImport(args.source.clone()))?;
        let resource = block_on(async { args.store.store().connect().await?.table(&id).await })?;
        let resource = resource.ok_or_else(|| UsageError::NothingToImport(id.to_string()))?;
        Import::of_table(&id, &resource, &args.message)?
    };
    output::print(&import.proto)?;
    if let Some(first) = import.incomplete_columns.first() {
        let columns = counted(import.incomplete_columns.len(), "column");
        output::note(&format!(
            "# No option holds the further attributes, such as collation, of {columns} ({} first). `apply` leaves them as they are.",
            printable(first)
        ));
    }
    if let Some(entry) = &import.config_entry {
        output::note(entry);
    }
    Ok(Exit::Fine)
}

pub(super) fn options(root: &Path) -> Result<Exit> {
    for path in write_option_files(root)? {
        output::say(&shown(&path))?;
    }
    Ok(Exit::Fine)
}
