//! `adopt`: reads the tables, and says what became of each.

use indicatif::ProgressBar;

use super::args::AdoptArgs;
use super::connection::block_on;
use super::{Exit, UsageError, output};
use crate::config::{Config, FILE_NAME};
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::Result;
use crate::files::{current_dir, existing};
use crate::lines::{Lines, Tone};
use crate::onboard::adopt::{Omission, Outcome, Request, adopt};
use crate::source::shown;
use crate::table::Selection;
use crate::text::{counted, some_of};

const NAME_THE_MESSAGE: &str = "name a table's message with `adopt PROJECT.DATASET.TABLE -m pkg.Msg`, and the protos' folder with -I. For a table that has no message, `import` writes one";

pub(super) fn run(args: &AdoptArgs) -> Result<Exit> {
    let here = current_dir()?;
    let request = Request {
        selection: Selection::parse(&args.source)?,
        config: match &args.config {
            Some(path) => Config::locate(path)?,
            None => Config::nearest(&here).unwrap_or_else(|_| here.join(FILE_NAME)),
        },
        messages: args.message.iter().map(|name| name.trim_start_matches('.').to_owned()).collect(),
        include: args.include.iter().map(|folder| existing(folder)).collect::<Result<_>>()?,
    };
    let progress = ProgressBar::new_spinner().with_message("reading the tables");
    let found = block_on(args.store.store().read(&request.selection, &|| progress.tick()));
    progress.finish_and_clear();
    let adoption = adopt(&request, found?)?;

    let (mut lines, mut failures) = (Lines::default(), Vec::new());
    let (mut adopted, mut known, mut unmatched) = (0, 0, 0);
    for (table, outcome) in &adoption.outcomes {
        let (tone, text) = describe(outcome);
        lines.push(tone, &format!("{table}: {text}"));
        match outcome {
            Outcome::Adopted { .. } => adopted += 1,
            Outcome::Known { .. } => known += 1,
            Outcome::LeftOut(Omission::NoMessage | Omission::Ambiguous(_)) => unmatched += 1,
            Outcome::LeftOut(Omission::Failed(error)) => failures.push(error.diagnostic()),
            Outcome::LeftOut(Omission::NotATable(_)) => {}
        }
    }
    let warnings: Vec<Diagnostic> = without_repeats(failures.into_iter().chain(adoption.warnings));
    warnings.iter().for_each(output::warn);
    if adoption.outcomes.is_empty() {
        return Err(UsageError::NothingAdopted(
            args.source.clone(),
            "there is no table there; check the name, and any --local or --endpoint",
        )
        .into());
    }
    output::show(&lines)?;
    if adopted + known == 0 {
        let help = if unmatched > 0 { NAME_THE_MESSAGE } else { "see the reasons above" };
        return Err(UsageError::NothingAdopted(args.source.clone(), help).into());
    }
    if unmatched > 0 {
        output::say(&format!("help: {NAME_THE_MESSAGE}"))?;
    }
    if adopted == 0 && adoption.files_written == 0 {
        output::say("\nThere is nothing new to adopt.")?;
        return Ok(Exit::Fine);
    }
    let (tables, files) = (counted(adopted, "table"), counted(adoption.files_written, "file"));
    output::say(&format!(
        "\nAdopted {tables} into {}, and wrote {files} beside it. No table was changed.\nNext: read the config, run `bqschemaupdater plan`, and commit.",
        shown(&request.config)
    ))?;
    Ok(Exit::Fine)
}

fn describe(outcome: &Outcome) -> (Tone, String) {
    let reason = match outcome {
        Outcome::Adopted { message, lacking_columns: 0 } => return (Tone::Added, message.clone()),
        Outcome::Adopted { message, lacking_columns } => {
            return (
                Tone::Added,
                format!(
                    "{message}, for which `apply` would add {}",
                    counted(*lacking_columns, "column")
                ),
            );
        }
        Outcome::Known { key, env } => {
            let env =
                env.as_ref().map(|env| format!(" in environment `{env}`")).unwrap_or_default();
            return (Tone::Kept, format!("in the config already, as `{key}`{env}"));
        }
        Outcome::LeftOut(Omission::NotATable(kind)) => {
            return (Tone::Kept, format!("skipped, since its type is {kind}"));
        }
        Outcome::LeftOut(Omission::NoMessage) => "no message fits its columns".to_owned(),
        Outcome::LeftOut(Omission::Ambiguous(messages)) => {
            format!("several messages fit: {}", some_of(messages, ToString::to_string))
        }
        Outcome::LeftOut(Omission::Failed(error)) => error.message(),
    };
    (Tone::Warning, format!("left out: {reason}"))
}
