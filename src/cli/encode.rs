//! `encode`: opens the files, and writes what the stream gives.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use same_file::Handle;

use super::args::{EncodeArgs, MessageForm, RowForm};
use super::{Exit, UsageError, output};
use crate::diagnostic::Diagnostic;
use crate::error::{Error, Result};
use crate::files::FileError;
use crate::rows::{AnyTypes, Event, InputFormat, RowFormat, Stream};
use crate::source::shown;
use crate::text::counted;

const MOST_REJECTS_SHOWN: usize = 10;

pub(super) fn run(mut args: EncodeArgs) -> Result<Exit> {
    args.project.only.extend(args.name);
    let (from, any_types) = match args.from {
        MessageForm::Binary => (InputFormat::Binary, AnyTypes::ForRows),
        MessageForm::Json => (InputFormat::Json, AnyTypes::ForJsonInput),
    };
    let to = match args.to {
        RowForm::Load => RowFormat::Load,
        RowForm::InsertAll => RowFormat::InsertAll,
        RowForm::StorageWrite => RowFormat::StorageWrite,
    };
    // The project's warnings are about descriptions and other writers, so none bears on these rows.
    let project = args.project.builder().load()?;
    let encoder = project.checked_encoder(project.only_table()?, any_types)?;

    let path = args.input.as_deref().filter(|path| *path != "-");
    let file = path.map(open).transpose()?;
    let size = file.as_ref().and_then(|file| file.metadata().ok()).map(|metadata| metadata.len());
    let mut rejects = args.rejects.map(|rejects| Rejects::create(rejects, path)).transpose()?;
    let input: Box<dyn Read + Send> = match file {
        Some(file) => Box::new(file),
        None => Box::new(io::stdin()),
    };
    let threads = args
        .threads
        .map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    let mut stream = Stream::start(&encoder, input, from, to, threads)?;

    let progress = progress_bar(size);
    let result = write(&mut stream, rejects.as_mut(), &progress);
    progress.finish_and_clear();
    let with_unknown_fields = stream.counts.rows_with_unknown_fields as usize;
    if with_unknown_fields > 0 {
        output::warn(&Diagnostic {
            help: Some(
                "the writer may have a newer proto: add its fields, and apply them before you load"
                    .to_owned(),
            ),
            ..Diagnostic::new(format!(
                "{} had unknown fields, which were skipped",
                counted(with_unknown_fields, "row")
            ))
        });
    }
    result?;
    let Some(rejects) = rejects.filter(|rejects| rejects.count > 0) else { return Ok(Exit::Fine) };
    let total = counted(stream.counts.rows as usize, "row");
    output::note(&format!("{} of {total} went to {}.", rejects.count, shown(&rejects.path)));
    Ok(Exit::Refused)
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| FileError::Read { path: path.into(), cause }.into())
}

fn write(
    stream: &mut Stream,
    mut rejects: Option<&mut Rejects>,
    progress: &ProgressBar,
) -> Result<()> {
    let mut out = io::stdout().lock();
    while let Some(event) = stream.next_event()? {
        match (event, &mut rejects) {
            (Event::Rows(rows), _) => {
                if let Err(error) = out.write_all(&rows).and_then(|()| out.flush()) {
                    return output::finish(Err(error));
                }
                progress.set_position(stream.counts.input_bytes);
            }
            (Event::BadRow(_, error), None) => return Err(error),
            (Event::BadRow(bytes, error), Some(rejects)) => {
                rejects.add(&bytes, &error, progress)?
            }
            (Event::MoreOfBadRow(bytes), Some(rejects)) => rejects.write(&bytes)?,
            (Event::MoreOfBadRow(_), None) => {}
        }
    }
    Ok(())
}

struct Rejects {
    path: PathBuf,
    file: File,
    count: usize,
}

impl Rejects {
    fn create(path: PathBuf, input: Option<&Path>) -> Result<Self> {
        // Only a plain file is emptied by being created, and opening a pipe to compare it would wait.
        if path.is_file()
            && let Ok(own) = Handle::from_path(&path)
        {
            let input =
                input.filter(|input| input.is_file()).map_or_else(Handle::stdin, Handle::from_path);
            if [input, Handle::stdout()].into_iter().flatten().any(|other| other == own) {
                return Err(UsageError::RejectsOverwrite(path).into());
            }
        }
        let file =
            File::create(&path).map_err(|cause| FileError::Write { path: path.clone(), cause })?;
        Ok(Self { path, file, count: 0 })
    }

    fn add(&mut self, bytes: &[u8], error: &Error, progress: &ProgressBar) -> Result<()> {
        self.count += 1;
        if self.count <= MOST_REJECTS_SHOWN {
            progress.suspend(|| output::warn(&error.diagnostic()));
        }
        self.write(bytes)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file
            .write_all(bytes)
            .map_err(|cause| FileError::Write { path: self.path.clone(), cause }.into())
    }
}

/// Drawn only on a terminal, and not where the rows go to it too.
fn progress_bar(input_bytes: Option<u64>) -> ProgressBar {
    if io::stdout().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match input_bytes {
        Some(bytes @ 1..) => {
            (ProgressBar::new(bytes), "encoding [{bar:30}] {bytes}/{total_bytes}, {bytes_per_sec}")
        }
        _ => (ProgressBar::no_length(), "encoding {bytes}, {bytes_per_sec}"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar());
    bar.with_style(style.progress_chars("=> "))
}
