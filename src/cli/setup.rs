//! `init`, `import` and `options`.

use std::path::Path;

use super::args::{ImportArgs, InitArgs};
use super::connection::block_on;
use super::{Exit, output};
use crate::config::FILE_NAME;
use crate::error::Result;
use crate::onboard::{Import, Init, write_option_files};
use crate::source::shown;
use crate::text::{counted, printable};

pub(super) fn init(args: InitArgs) -> Result<Exit> {
    let InitArgs { message: messages, project, dataset, include } = args;
    let had_config = Path::new(FILE_NAME).exists();
    let done = Init { messages, project, dataset, include }.run(".", output::warn)?;
    if had_config {
        let (tables, files) = (counted(done.tables, "table"), counted(done.files, "schema file"));
        output::say(&format!(
            "Added {tables} to {FILE_NAME}, and wrote {files}.\nCheck the names, run `generate`, and commit."
        ))?;
        return Ok(Exit::Fine);
    }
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
        block_on(Import::of_table(&args.store.store(), &args.source, &args.message))?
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
