//! The Go tool's command line, translated onto `schema` and `apply`.

use std::ffi::OsString;
use std::time::Duration;

use super::args::DeployArgs;
use super::deploy::{self, Action};
use super::{Exit, UsageError, output};
use crate::error::{Error, Result};
use crate::files::{Disk, all_existing};
use crate::proto::Roots;
use crate::schema::{Expiry, Partitioning, TimeUnit, duration};
use crate::source::shown;
use crate::table::Settings;

const USAGE: &str = "\
Usage: bqschemaupdater -table PROJECT.DATASET.TABLE -message pkg.Msg [flags]

  -table P.D.T                 the table; `-` prints the schema and touches nothing
  -message pkg.Msg             the message's full name
  -message-dir DIR             the folder of its .proto file (default .)
  -I DIR                       an import root; may be repeated
  -go-module PATH              make a Go module's protos importable; may be repeated
  -no-go-mode                  ignore the Go module around the current folder
  -friendly-name NAME          also updated on an existing table
  -force                       do not ask
  -verbose                     list the files that were read

Only when the table is created:
  -partitioning-field COLUMN   (default: ingestion time)
  -partitioning-type UNIT      HOUR, DAY (default), MONTH or YEAR
  -partitioning-expiration D   a Go duration such as 720h; 0 for none
  -disable-partitioning
  -clustering-field COLUMN     may be repeated, in order

Not in the Go tool:
  -endpoint URL, -local DIR, -allow-policy-tag-change

`bqschemaupdater --help` lists the commands.
";

pub(super) fn is_go_command_line(arguments: &[OsString]) -> bool {
    let first = arguments.first().map(|first| first.to_string_lossy());
    first.is_some_and(|first| {
        first.starts_with('-') && !matches!(&*first, "-h" | "--help" | "-V" | "--version")
    })
}

#[derive(Default)]
struct Flags {
    deploy: DeployArgs,
    go_modules: Vec<String>,
    no_go_mode: bool,
    friendly_name: String,
    partitioning_field: String,
    partitioning_type: Option<TimeUnit>,
    partitioning_expiration: Option<Duration>,
    disable_partitioning: bool,
    clustering_fields: Vec<String>,
    force: bool,
    verbose: bool,
    help: bool,
}

fn misuse(problem: impl Into<String>) -> Error {
    UsageError::GoFlags(problem.into()).into()
}

impl Flags {
    /// Go's syntax: one dash or two, `-flag=value` or `-flag value`, and only `=` for a boolean.
    fn parse(arguments: &[OsString]) -> Result<Self> {
        let mut flags = Self::default();
        let mut arguments =
            arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).peekable();
        while let Some(argument) = arguments.next() {
            if argument == "--" && arguments.peek().is_none() {
                break;
            }
            let flag = argument
                .strip_prefix("--")
                .or(argument.strip_prefix('-'))
                .filter(|flag| !flag.is_empty());
            let flag = flag.ok_or_else(|| misuse(format!("unexpected argument `{argument}`")))?;
            let (name, inline) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            match flags.switch(name) {
                Some(switch) => {
                    *switch = match inline {
                        None | Some("1" | "t" | "T" | "true" | "TRUE" | "True") => true,
                        Some("0" | "f" | "F" | "false" | "FALSE" | "False") => false,
                        Some(value) => {
                            return Err(misuse(format!(
                                "invalid boolean value `{value}` for -{name}"
                            )));
                        }
                    }
                }
                None => flags.set(name, || {
                    let value = inline.map(str::to_owned).or_else(|| arguments.next());
                    value.ok_or_else(|| misuse(format!("flag needs an argument: -{name}")))
                })?,
            }
        }
        Ok(flags)
    }

    fn switch(&mut self, name: &str) -> Option<&mut bool> {
        Some(match name {
            "force" => &mut self.force,
            "verbose" => &mut self.verbose,
            "no-go-mode" => &mut self.no_go_mode,
            "disable-partitioning" => &mut self.disable_partitioning,
            "allow-policy-tag-change" => &mut self.deploy.allow_policy_tag_change,
            "h" | "help" => &mut self.help,
            _ => return None,
        })
    }

    fn set(&mut self, name: &str, value: impl FnOnce() -> Result<String>) -> Result<()> {
        let project = &mut self.deploy.project;
        match name {
            "table" => project.table = Some(value()?),
            "message" => project.message = Some(value()?),
            "message-dir" => project.message_dir = Some(value()?.into()),
            "I" => project.include.push(value()?.into()),
            "go-module" => self.go_modules.push(value()?),
            "friendly-name" => self.friendly_name = value()?,
            "partitioning-field" => self.partitioning_field = value()?,
            "partitioning-type" => self.partitioning_type = Some(TimeUnit::parse(&value()?)?),
            "partitioning-expiration" => {
                self.partitioning_expiration = Some(duration::parse_go(&value()?)?)
            }
            "clustering-field" => self.clustering_fields.push(value()?),
            "endpoint" => self.deploy.store.endpoint = Some(value()?),
            "local" => self.deploy.store.local = Some(value()?.into()),
            _ => return Err(misuse(format!("flag provided but not defined: -{name}"))),
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let is_blank = |value: &Option<String>| value.as_deref().unwrap_or_default().is_empty();
        let faults = [
            (is_blank(&self.deploy.project.table), "-table is required"),
            (
                is_blank(&self.deploy.project.message),
                "-message is required, with the proto package in its name",
            ),
            (
                self.disable_partitioning && !self.partitioning_field.is_empty(),
                "-partitioning-field conflicts with -disable-partitioning",
            ),
            (
                self.no_go_mode && !self.go_modules.is_empty(),
                "-go-module conflicts with -no-go-mode",
            ),
        ];
        for (is_fault, fault) in faults {
            if is_fault {
                return Err(misuse(fault));
            }
        }
        Ok(())
    }

    fn settings(&self) -> Settings {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let by_time = Partitioning::Time {
            column: given(&self.partitioning_field),
            unit: self.partitioning_type.unwrap_or(TimeUnit::Day),
        };
        let (partitioning, expiry) = if self.disable_partitioning {
            (Partitioning::Unpartitioned, None)
        } else {
            (by_time, self.partitioning_expiration.map(Expiry::after))
        };
        Settings {
            partitioning: Some(partitioning),
            expiry,
            clustering: Some(self.clustering_fields.clone()).filter(|columns| !columns.is_empty()),
            friendly_name: given(&self.friendly_name),
            is_layout_for_creation_only: true,
            ..Settings::default()
        }
    }
}

pub(super) fn run(arguments: &[OsString]) -> Result<Exit> {
    let mut flags = Flags::parse(arguments)?;
    if flags.help {
        return output::print(USAGE).map(|()| Exit::Fine);
    }
    flags.check()?;
    let only_prints = flags.deploy.project.table.take_if(|table| table == "-").is_some();
    flags.deploy.project.message_dir.get_or_insert(".".into());

    let builder = flags.deploy.project.builder();
    let project = super::project::keep(builder.load_with(|config| {
        config.entries[0].settings = flags.settings();
        let folders = all_existing(&builder.include)?;
        config.sources.roots = Some(if flags.no_go_mode {
            Roots::of(&folders)
        } else {
            Roots::for_go(&Disk, &config.folder, &flags.go_modules, &folders)?
        });
        Ok(())
    })?);
    if flags.verbose {
        project.inputs.iter().for_each(|path| output::note(&format!("read {}", shown(path))));
    }
    if only_prints {
        return output::print(&project.tables[0].schema.to_json()).map(|()| Exit::Fine);
    }
    deploy::run_on(
        project,
        &flags.deploy.store.store(),
        &flags.deploy,
        if flags.force { Action::Apply } else { Action::AskAndApply },
    )
}
