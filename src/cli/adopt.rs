//! `adopt`: reads the tables, and says what became of each.

use indicatif::ProgressBar;

use super::args::AdoptArgs;
use super::connection::block_on;
use super::{Exit, UsageError, output};
use crate::diagnostic::{Diagnostic, without_repeats};
use crate::error::Result;
use crate::lines::{Lines, Tone};
use crate::onboard::{Adopt, Fate, Omission};
use crate::source::shown;
use crate::text::{counted, shell_word, some_of};

const NAME_THE_MESSAGE: &str = "name a table's message with `adopt PROJECT.DATASET.TABLE -m pkg.Msg`, and the protos' folder with -I. For a table that has no message, `import` writes one";

pub(super) fn run(args: AdoptArgs) -> Result<Exit> {
    let adopt = Adopt {
        source: args.source.clone(),
        config: args.config,
        env: args.env,
        messages: args.message,
        include: args.include,
    };
    let progress = ProgressBar::new_spinner().with_message("reading the tables");
    let adoption = block_on(adopt.run_with_progress(&args.store.store(), &|| progress.tick()));
    progress.finish_and_clear();
    let adoption = adoption?;

    let (mut lines, mut failures) = (Lines::default(), Vec::new());
    let (mut adopted, mut known, mut unmatched) = (0, 0, 0);
    for (table, fate) in &adoption.tables {
        let (tone, text) = describe(fate);
        lines.push(tone, &format!("{table}: {text}"));
        match fate {
            Fate::Adopted { .. } => adopted += 1,
            Fate::Known { .. } => known += 1,
            Fate::LeftOut(Omission::NoMessage | Omission::Ambiguous(_)) => unmatched += 1,
            Fate::LeftOut(Omission::Failed(error)) => failures.push(error.diagnostic()),
            Fate::LeftOut(Omission::NotATable(_)) => {}
        }
    }
    let warnings: Vec<Diagnostic> = without_repeats(failures.into_iter().chain(adoption.warnings));
    warnings.iter().for_each(output::warn);
    if adoption.tables.is_empty() {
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
    let env = adopt.env.map(|env| format!(" --env {}", shell_word(&env))).unwrap_or_default();
    let (tables, files) = (counted(adopted, "table"), counted(adoption.files_written, "file"));
    output::say(&format!(
        "\nAdopted {tables} into {}, and wrote {files} beside it. No table was changed.\nNext: read the config, run `bqschemaupdater plan{env}`, and commit.",
        shown(&adoption.config)
    ))?;
    Ok(Exit::Fine)
}

fn describe(fate: &Fate) -> (Tone, String) {
    let reason = match fate {
        Fate::Adopted { message, lacking_columns } if lacking_columns.is_empty() => {
            return (Tone::Added, message.clone());
        }
        Fate::Adopted { message, lacking_columns } => {
            let (count, names) =
                (counted(lacking_columns.len(), "column"), lacking_columns.join(", "));
            return (
                Tone::Added,
                format!("{message}, for which `apply` would add {count}: {names}"),
            );
        }
        Fate::Known { key, env } => {
            let env =
                env.as_ref().map(|env| format!(" in environment `{env}`")).unwrap_or_default();
            return (Tone::Kept, format!("in the config already, as `{key}`{env}"));
        }
        Fate::LeftOut(Omission::NotATable(kind)) => {
            return (Tone::Kept, format!("skipped, since its type is {kind}"));
        }
        Fate::LeftOut(Omission::NoMessage) => "no message fits its columns".to_owned(),
        Fate::LeftOut(Omission::Ambiguous(messages)) => {
            format!("several messages fit: {}", some_of(messages, ToString::to_string))
        }
        Fate::LeftOut(Omission::Failed(error)) => error.message(),
    };
    (Tone::Warning, format!("left out: {reason}"))
}
