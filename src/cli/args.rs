//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::compile::Profile;
use crate::schema::duration;

/// Compiles protobuf messages to BigQuery schemas, refuses unsafe changes and applies safe ones.
#[derive(Parser)]
#[command(
    name = "bqschemaupdater",
    version,
    after_help = "\
Examples:
  bqschemaupdater schema -m shop.Order     print a message's schema
  bqschemaupdater init                     start a bqschema.toml
  bqschemaupdater adopt acme.events        or start it from the tables that exist
  bqschemaupdater check                    is my edit safe? (offline)
  bqschemaupdater apply --local tables     rehearse, with no account
  bqschemaupdater apply --env dev          create or update the tables
  bqschemaupdater encode orders            turn messages into rows

The Go tool's flags work too: see `bqschemaupdater -help`.

Exit codes: 0 fine; 1 refused, stale or declined; 2 bad input or failure; 3 changes pending."
)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(super) enum Command {
    /// Print a schema
    #[command(after_help = "Examples:
  bqschemaupdater schema -m shop.Order -I proto
  bqschemaupdater schema orders --format ddl")]
    Schema(SchemaArgs),
    /// Judge the change from one schema file to another
    #[command(after_help = "Example:\n  bqschemaupdater diff live.json schemas/orders.json")]
    Diff(DiffArgs),
    /// Write the schema and lock files, unless a change is unsafe
    #[command(after_help = "Examples:
  bqschemaupdater generate && git add schemas
  bqschemaupdater generate --accept column-removed --accept meaning-changed=orders.state --reason 'upstream 2.0'")]
    Generate(GenerateArgs),
    /// Tell, offline, whether the change since the last commit is safe
    #[command(after_help = "Examples:
  bqschemaupdater check
  bqschemaupdater check --against origin/main --format github")]
    Check(CheckArgs),
    /// Show what `apply` would do, and write nothing
    #[command(after_help = "Example:\n  bqschemaupdater plan --env prod --exit-code")]
    Plan {
        #[command(flatten)]
        deploy: DeployArgs,
        /// Exit with 3 if there is something to apply
        #[arg(long)]
        exit_code: bool,
        /// Exit with 1 if there is a warning
        #[arg(long)]
        deny_warnings: bool,
    },
    /// Create or update the tables
    #[command(after_help = "Examples:
  bqschemaupdater apply --env dev
  bqschemaupdater apply -m shop.Order --table acme-prod.events.orders --yes")]
    Apply {
        #[command(flatten)]
        deploy: DeployArgs,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Print the SQL for a change that `apply` refuses; it runs nothing
    #[command(after_help = "Examples:
  bqschemaupdater migrate --env stg
  bqschemaupdater migrate orders --from acme-prod.events.orders_old")]
    Migrate(MigrateArgs),
    /// Turn messages into rows that fit a table
    #[command(after_help = "Examples:
  bqschemaupdater encode orders --input orders.binpb > rows.json
  bqschemaupdater encode -m shop.Order --from json --rejects bad.json < orders.json")]
    Encode(EncodeArgs),
    /// Write a bqschema.toml for the protos in this folder
    #[command(
        after_help = "Example:\n  bqschemaupdater init -m shop.Order --project acme-prod --dataset events"
    )]
    Init(InitArgs),
    /// Write the config and the files for tables that exist, and change no table
    #[command(after_help = "Examples:
  bqschemaupdater adopt acme-prod.events
  bqschemaupdater adopt acme-prod.events.orders -m shop.Order")]
    Adopt(AdoptArgs),
    /// Print a .proto file for a schema file or a live table
    #[command(after_help = "Examples:
  bqschemaupdater import orders.json -m shop.Order > order.proto
  bqschemaupdater import acme-prod.events.orders -m shop.Order > order.proto")]
    Import(ImportArgs),
    /// Write the option files that protoc and buf need to import
    #[command(
        after_help = "Example:\n  bqschemaupdater options third_party && protoc -I third_party -I . …"
    )]
    Options {
        /// An import root
        dir: PathBuf,
    },
    /// Explain a rule, or list them all
    #[command(after_help = "Example:\n  bqschemaupdater explain column-removed")]
    Explain {
        /// A rule's id
        rule: Option<String>,
    },
    /// Print a completion script
    #[command(after_help = "Example:\n  source <(bqschemaupdater completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Default)]
#[command(next_help_heading = "Tables")]
pub(super) struct ProjectArgs {
    /// The config [default: the nearest bqschema.toml upwards]
    #[arg(long, value_name = "FILE", conflicts_with = "message")]
    pub config: Option<PathBuf>,
    /// One of the config's environments
    #[arg(long, value_name = "NAME", conflicts_with = "message")]
    pub env: Option<String>,
    /// Only the tables whose names match; `*` and `?` are wildcards
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Not the tables whose names match
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    pub exclude: Vec<String>,
    /// One message, by its full name, in place of a config
    #[arg(long, short, value_name = "pkg.Msg")]
    pub message: Option<String>,
    /// The message's table
    #[arg(long, value_name = "PROJECT.DATASET.TABLE", requires = "message")]
    pub table: Option<String>,
    /// How the message's types become columns [default: luci]
    #[arg(long, value_name = "NAME", requires = "message", ignore_case = true,
        value_parser = PossibleValuesParser::new(Profile::NAMES.map(|(name, _)| name)).try_map(|name| name.parse::<Profile>()))]
    pub profile: Option<Profile>,
    /// Expand a message that refers to itself N more times
    #[arg(long, value_name = "N", requires = "message")]
    pub recursion_depth: Option<u8>,
    /// An import root; may be repeated [default: from buf.yaml or go.mod, else .]
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Look for messages only in the files directly in this folder
    #[arg(long, value_name = "DIR")]
    pub message_dir: Option<PathBuf>,
    /// Take messages from the output of protoc or buf
    #[arg(long, value_name = "FILE", conflicts_with = "message_dir")]
    pub descriptor_set: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct SchemaArgs {
    /// A table of the config [default: all]
    #[arg(value_name = "TABLE", conflicts_with = "message")]
    pub name: Option<String>,
    /// The form to print it in
    #[arg(long, value_enum, default_value_t)]
    pub format: SchemaFormat,
    /// Print DDL for a table that has policy tags, though it cannot set them
    #[arg(long)]
    pub allow_open_columns: bool,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum SchemaFormat {
    #[default]
    Json,
    /// The columns that `encode` fills, as the schema of a load job
    Load,
    Tree,
    Ddl,
    Terraform,
    Markdown,
    /// A `sources` file for dbt
    Dbt,
    /// The binary DescriptorProto of `encode --to storage-write`
    Descriptor,
}

#[derive(Args)]
pub(super) struct MigrateArgs {
    /// A table of the config [default: all of them]
    #[arg(value_name = "TABLE", conflicts_with = "message")]
    pub name: Option<String>,
    /// Print the INSERT that fills the table from this one
    #[arg(long, value_name = "PROJECT.DATASET.TABLE")]
    pub from: Option<String>,
    /// Copy from a table that is partitioned by ingestion time, though the new one is not
    #[arg(long, requires = "from")]
    pub allow_losing_ingestion_time: bool,
    /// Divide each INSERT or UPDATE into three, for a table with more than 4,000 partitions
    #[arg(long)]
    pub in_parts: bool,
    /// Take renames from the merge base of HEAD and this revision [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    #[command(flatten)]
    pub project: ProjectArgs,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Args)]
pub(super) struct EncodeArgs {
    /// A table of the config [default: its only one]
    #[arg(value_name = "TABLE", conflicts_with = "message")]
    pub name: Option<String>,
    /// A file of messages, which is unpacked if its name ends in .gz; may be repeated [default: standard input]
    #[arg(long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    /// The form of the messages [default: binary]
    #[arg(long, value_enum, value_name = "FORM")]
    pub from: Option<MessageForm>,
    /// Skip and count what no column holds, such as a field that the proto lacks
    #[arg(long)]
    pub ignore_unknown: bool,
    /// How the rows will reach BigQuery
    #[arg(long, value_enum, default_value_t)]
    pub to: RowForm,
    /// Copy bad messages to this file and go on, with exit code 1
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// How many threads encode [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum MessageForm {
    /// Each message after its length as a varint
    Binary,
    /// Each message after its length in four bytes, big-endian
    Length32,
    /// TFRecord frames
    Tfrecord,
    /// One message a line
    Base64,
    /// One message in each file
    Message,
    /// One message in each file, in protobuf's text format
    Text,
    /// JSON objects in any layout, or one array of them
    Json,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum RowForm {
    /// JSON lines for a load job
    #[default]
    Load,
    /// JSON lines for insertAll, with JSON columns as strings
    InsertAll,
    /// Length-prefixed messages of `schema --format descriptor`
    StorageWrite,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum ReportFormat {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// A comment for a pull request
    Markdown,
}

#[derive(Args)]
pub(super) struct DiffArgs {
    /// A field array, {"fields": …} or a table resource
    pub old: PathBuf,
    /// The same, after the change
    pub new: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: ReportFormat,
}

#[derive(Args)]
pub(super) struct ReviewArgs {
    /// Compare with the merge base of HEAD and this revision [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: ReportFormat,
    #[command(flatten)]
    pub project: ProjectArgs,
}

#[derive(Args)]
pub(super) struct CheckArgs {
    #[command(flatten)]
    pub review: ReviewArgs,
    /// Judge what is staged for the next commit, and not the files on disk
    #[arg(long)]
    pub staged: bool,
    /// Exit with 1 if there is a warning
    #[arg(long)]
    pub deny_warnings: bool,
}

#[derive(Args)]
pub(super) struct GenerateArgs {
    #[command(flatten)]
    pub review: ReviewArgs,
    /// Exit with 1 if a file had to be written, so that a hook stops the commit
    #[arg(long)]
    pub fail_on_write: bool,
    /// Record in the lock that what this rule refuses was meant. PATTERN matches table.column, with * and ?
    #[arg(long, value_name = "RULE[=PATTERN]", requires = "grounds")]
    pub accept: Vec<String>,
    /// Why the accepted changes were meant
    #[arg(
        long,
        value_name = "TEXT",
        group = "grounds",
        requires = "accept",
        allow_hyphen_values = true
    )]
    pub reason: Option<String>,
    /// The accepted changes were made with the SQL that `migrate` prints
    #[arg(long, group = "grounds", requires = "accept")]
    pub migrated: bool,
}

#[derive(Args, Default)]
pub(super) struct DeployArgs {
    /// Allow a new or shorter partition expiry, which deletes older partitions
    #[arg(long)]
    pub allow_shorter_retention: bool,
    /// Allow a policy tag to be replaced or cleared
    #[arg(long)]
    pub allow_policy_tag_change: bool,
    /// Create a dataset that is missing
    #[arg(long)]
    pub create_dataset: bool,
    /// Where to create it, such as EU [default: the config's `location`]
    #[arg(long, requires = "create_dataset")]
    pub location: Option<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    pub format: ReportFormat,
    #[command(flatten)]
    pub project: ProjectArgs,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Where tables live")]
pub(super) struct StoreArgs {
    /// A folder of table resources, in place of BigQuery
    #[arg(long, value_name = "DIR", conflicts_with = "endpoint")]
    pub local: Option<PathBuf>,
    /// A server's root [default: BIGQUERY_EMULATOR_HOST, else BigQuery]
    #[arg(long, value_name = "URL")]
    pub endpoint: Option<String>,
    /// The longest wait for one reply or token [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// The wait before a first retry, which then doubles [default: 250ms]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub retry_delay: Option<Duration>,
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    duration::parse(text).map_err(|_| "write a number and a unit, such as 30s")
}

#[derive(Args)]
pub(super) struct InitArgs {
    /// A message to make a table of, also in a config that exists; may be repeated [default: those that look like rows]
    #[arg(long, short, value_name = "pkg.Msg")]
    pub message: Vec<String>,
    /// The tables' Google Cloud project
    #[arg(long)]
    pub project: Option<String>,
    /// The tables' dataset
    #[arg(long)]
    pub dataset: Option<String>,
    /// An import root; may be repeated [default: from buf.yaml or go.mod, else guessed]
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct AdoptArgs {
    /// A dataset, or one table in it
    #[arg(value_name = "PROJECT.DATASET[.TABLE]")]
    pub source: String,
    /// The table's message. For a dataset, consider only these; may be repeated
    #[arg(long, short, value_name = "pkg.Msg")]
    pub message: Vec<String>,
    /// An import root to add to the config; may be repeated
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Record the dataset as this environment of the tables that the config has
    #[arg(long, value_name = "NAME", conflicts_with_all = ["message", "include"])]
    pub env: Option<String>,
    /// The config to create or extend [default: the nearest bqschema.toml upwards, else a new one here]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Args)]
pub(super) struct ImportArgs {
    /// A schema file, a table resource, or PROJECT.DATASET.TABLE
    #[arg(value_name = "FILE|TABLE")]
    pub source: String,
    /// The full name to give the message
    #[arg(long, short, value_name = "pkg.Msg")]
    pub message: String,
    #[command(flatten)]
    pub store: StoreArgs,
}
