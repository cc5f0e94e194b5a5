//! `encode`: opens the files, and writes what the stream gives.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};

use super::args::{EncodeArgs, MessageForm, RowForm};
use super::rejects::Rejects;
use super::{Exit, output};
use crate::diagnostic::Diagnostic;
use crate::error::Result;
use crate::files::FileError;
use crate::rows::{Encoder, Event, InputFormat, RowFormat, Stream};
use crate::text::counted;

const MOST_REJECTS_SHOWN: u64 = 10;

pub(super) fn run(mut args: EncodeArgs) -> Result<Exit> {
    args.project.only.extend(args.name.take());
    if args.input.is_empty() {
        args.input.push("-".into());
    }
    // The project's warnings are about descriptions and other writers, so none bears on these rows.
    let project = args.project.builder().load()?;
    let mut encoder = project.encoder(project.only_table()?.name())?;
    if args.ignore_unknown {
        encoder = encoder.ignoring_unknown();
    }
    let size = total_size(&args.input)?;
    let mut rejects =
        args.rejects.clone().map(|path| Rejects::create(path, &args.input)).transpose()?;
    let mut stream = start(&encoder, &args)?;

    // Where each file is one message, only the warnings tell which files were bad.
    let is_whole_files = args.from.is_some_and(|form| input_format(form).is_whole_input());
    let most_shown = if is_whole_files { u64::MAX } else { MOST_REJECTS_SHOWN };
    let progress = progress_bar(size);
    let result = write(&mut stream, rejects.as_mut(), most_shown, &progress);
    progress.finish_and_clear();
    if stream.rows_with_unknown_fields() > 0 {
        let rows = counted(stream.rows_with_unknown_fields() as usize, "row");
        output::warn(&Diagnostic {
            help: Some("run without --ignore-unknown to have them named".to_owned()),
            ..Diagnostic::new(format!("{rows} had unknown fields, which were skipped"))
        });
    }
    let Some(rejects) = rejects else { return result.map(|_| Exit::Fine) };
    let has_bad_rows = rejects.count > 0;
    let finished = rejects.finish(&stream, matches!(result, Ok(Ending::InputEnded)));
    result.and(finished).map(|()| if has_bad_rows { Exit::Refused } else { Exit::Fine })
}

/// Fails for a file that is not there, before any row is written. The size of a pipe is not known,
/// and nor is that of a packed file's contents.
fn total_size(inputs: &[PathBuf]) -> Result<Option<u64>> {
    let mut total = Some(0);
    for path in inputs {
        let mut size = None;
        if path != "-" {
            let metadata =
                path.metadata().map_err(|cause| FileError::Read { path: path.clone(), cause })?;
            let is_packed = path.extension().is_some_and(|extension| extension == "gz");
            size = (metadata.is_file() && !is_packed).then_some(metadata.len());
        }
        total = total.zip(size).map(|(total, size)| total + size);
    }
    Ok(total)
}

fn start(encoder: &Encoder, args: &EncodeArgs) -> Result<Stream> {
    let mut stream = encoder.stream().to(match args.to {
        RowForm::Load => RowFormat::Load,
        RowForm::InsertAll => RowFormat::InsertAll,
        RowForm::StorageWrite => RowFormat::StorageWrite,
    });
    if let Some(form) = args.from {
        stream = stream.from(input_format(form));
    }
    if let Some(threads) = args.threads.and_then(|threads| NonZeroUsize::new(threads.into())) {
        stream = stream.threads(threads);
    }
    for path in &args.input {
        stream = if path == "-" { stream.reader(io::stdin()) } else { stream.file(path) };
    }
    stream.start()
}

fn input_format(form: MessageForm) -> InputFormat {
    match form {
        MessageForm::Binary => InputFormat::Binary,
        MessageForm::Length32 => InputFormat::Length32,
        MessageForm::Tfrecord => InputFormat::TfRecord,
        MessageForm::Base64 => InputFormat::Base64,
        MessageForm::Message => InputFormat::Message,
        MessageForm::Text => InputFormat::Text,
        MessageForm::Json => InputFormat::Json,
    }
}

enum Ending {
    InputEnded,
    OutputClosed,
}

fn write(
    stream: &mut Stream,
    mut rejects: Option<&mut Rejects>,
    most_shown: u64,
    progress: &ProgressBar,
) -> Result<Ending> {
    let mut out = io::stdout().lock();
    while let Some(event) = stream.next() {
        match (event?, &mut rejects) {
            (Event::Rows(rows), _) => {
                if let Err(error) = out.write_all(&rows).and_then(|()| out.flush()) {
                    return output::finish(Err(error)).map(|()| Ending::OutputClosed);
                }
                progress.set_position(stream.input_bytes());
            }
            (Event::BadRow(_, error), None) => return Err(error),
            (Event::BadRow(bytes, error), Some(rejects)) => {
                rejects.count += 1;
                if rejects.count <= most_shown {
                    progress.suspend(|| output::warn(&error.diagnostic()));
                }
                rejects.write(&bytes)?;
            }
            (Event::MoreOfBadRow(bytes), Some(rejects)) => rejects.write(&bytes)?,
            (Event::MoreOfBadRow(_), None) => {}
        }
    }
    Ok(Ending::InputEnded)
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
