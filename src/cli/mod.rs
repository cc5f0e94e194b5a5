//! The program: arguments, prompts and printing. It is not part of the library's API.

mod adopt;
mod args;
mod connection;
mod deploy;
mod encode;
mod legacy;
mod migrate;
mod offline;
mod output;
mod project;
mod pull_request;
mod rejects;
mod reports;
mod setup;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::error::{Error, ErrorKind, Result, problem_kind};
use crate::evolve::Report;
use crate::project::Project;
use args::{Cli, Command, ReportFormat};
use deploy::Action;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum UsageError {
    #[error("--create-dataset needs a location, which cannot be changed later")]
    #[diagnostic(help(
        "pass --location, such as US or europe-west1, or set `location` in bqschema.toml"
    ))]
    NoLocation,
    #[error("no table was adopted from {0}, so nothing was written")]
    #[diagnostic(help("{1}"))]
    NothingAdopted(String, &'static str),
    #[error("{0}")]
    #[diagnostic(help(
        "`bqschemaupdater -help` lists the Go tool's flags; other options go after a command, as `bqschemaupdater --help` shows"
    ))]
    GoFlags(String),
    #[error("{} is also the input or the output, which writing the rejects would destroy", crate::source::shown(.0))]
    #[diagnostic(help("give --rejects a file of its own"))]
    RejectsOverwrite(std::path::PathBuf),
    #[error("cannot {action}: {cause}")]
    System {
        action: &'static str,
        #[source]
        cause: std::io::Error,
    },
}
problem_kind!(UsageError, Config);

/// The exit codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Fine = 0,
    Refused = 1,
    Failed = 2,
    Pending = 3,
}

impl Exit {
    fn of_error(error: &Error) -> Self {
        if error.kind() == ErrorKind::Refused { Self::Refused } else { Self::Failed }
    }

    /// For `--deny-warnings`. The warnings about the protos count too.
    fn of_warnings(report: &Report, project: &Project) -> Self {
        if !report.has_warnings() && project.warnings().is_empty() {
            return Self::Fine;
        }
        output::note("A warning counts as a refusal, since --deny-warnings is set.");
        Self::Refused
    }

    fn of_report(report: &Report) -> Self {
        if report.is_refused() { Self::Refused } else { Self::Fine }
    }
}

/// Runs the program on its arguments, the first of which is its name.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    share_work_with_main_thread();
    let (result, format) = if legacy::is_go_command_line(&arguments[1..]) {
        (legacy::run(&arguments[1..]), ReportFormat::Text)
    } else {
        dispatch(Cli::parse_from(arguments).command)
    };
    let exit = result.unwrap_or_else(|error| {
        reports::print_error(&error, format);
        Exit::of_error(&error)
    });
    ExitCode::from(exit as u8)
}

/// Otherwise the main thread would hand each job to the pool and sleep, which a small table feels.
fn share_work_with_main_thread() {
    // A pool of one would be the main thread alone, and so do nothing while that waits for a helper.
    let has_several = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    if has_several && std::env::var_os("RAYON_NUM_THREADS").is_none() {
        // If no thread can be started, the first parallel job says so.
        let _ = rayon::ThreadPoolBuilder::new().use_current_thread().build_global();
    }
}

fn dispatch(command: Command) -> (Result<Exit>, ReportFormat) {
    let plain = |result| (result, ReportFormat::Text);
    match command {
        Command::Schema(args) => plain(offline::schema(args)),
        Command::Diff(args) => (offline::diff(&args), args.format),
        Command::Generate(args) => (offline::generate(&args), args.review.format),
        Command::Check(args) => (offline::check(&args), args.review.format),
        Command::Plan { deploy, exit_code, deny_warnings } => {
            let action = Action::Plan { exit_code, deny_warnings };
            (deploy::run(&deploy, action), deploy.format)
        }
        Command::Apply { deploy, yes } => {
            let action = if yes { Action::Apply } else { Action::AskAndApply };
            (deploy::run(&deploy, action), deploy.format)
        }
        Command::Migrate(args) => plain(migrate::run(args)),
        Command::Encode(args) => plain(encode::run(args)),
        Command::Init(args) => plain(setup::init(args)),
        Command::Adopt(args) => plain(adopt::run(args)),
        Command::Import(args) => plain(setup::import(&args)),
        Command::Options { dir } => plain(setup::options(&dir)),
        Command::Explain { rule } => plain(offline::explain(rule.as_deref())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "bqschemaupdater", &mut script);
            plain(output::print(&script).map(|()| Exit::Fine))
        }
    }
}
