//! The rule catalogue. `explain` and `docs/rules.md` come from this list.

use std::str::FromStr;

use crate::error::{Error, problem_kind};
use crate::text::{serde_as_text, suggest};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("unknown rule `{0}`")]
#[diagnostic(help("{}", suggest(&self.0, Rule::ALL.iter().map(|rule| rule.id()))))]
struct UnknownRule(String);
problem_kind!(UnknownRule, Config);

/// How much a [`Change`](crate::Change) matters.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    derive_more::Display,
)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Severity {
    /// Safe.
    Info,
    /// Permitted, but worth a look.
    Warning,
    /// Refused.
    Error,
}

macro_rules! catalogue {
    ($($variant:ident $id:literal $offline:ident $on_table:ident $explanation:literal)*) => {
        /// A kind of change. It prints as its id, such as `column-added`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
        #[display("{}", self.id())]
        #[non_exhaustive]
        pub enum Rule {
            $(#[doc = $explanation] $variant,)*
        }

        impl Rule {
            /// Every rule, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The id, such as `column-added`.
            pub fn id(self) -> &'static str {
                match self { $(Self::$variant => $id,)* }
            }

            /// When it applies and what to do, in Markdown.
            pub fn explanation(self) -> &'static str {
                match self { $(Self::$variant => $explanation,)* }
            }

            pub(crate) fn severity(self, target: Target) -> Severity {
                match (self, target) {
                    $((Self::$variant, Target::File) => Severity::$offline,
                    (Self::$variant, Target::Table) => Severity::$on_table,)*
                }
            }
        }
    };
}

/// What a schema is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    /// An earlier schema of the project's own. Whatever the new one lacks has been removed.
    File,
    /// A live table, which others may have added to: what is not declared is left alone.
    Table,
}

// The variant, its id, its severity offline and on a table, and its explanation.
catalogue! {
    ColumnAdded "column-added" Info Info
    "A new NULLABLE or REPEATED column. It goes last, and old rows read it as NULL or empty. A new RECORD may hold REQUIRED columns."

    ColumnRelaxed "column-relaxed" Info Info
    "A REQUIRED column becomes NULLABLE. BigQuery cannot make it REQUIRED again."

    DescriptionChanged "description-changed" Info Info
    "The description of a column or of the table changes. White space alone is no change. On a table, a person's description stays where the proto has no comment."

    DefaultChanged "default-changed" Info Info
    "A column's default changes, for new rows only. A new column gets its default in a second write, as BigQuery requires."

    PolicyTagAdded "policy-tag-added" Info Info
    "An untagged column gets a policy tag. Readers without access to the tag can no longer read it."

    PolicyTagChanged "policy-tag-changed" Warning Error
    "A policy tag is replaced or cleared, or a new column is open and may be a protected one in disguise: a tagged column of its type has vanished, a retired tagged column has its name, it had a tag that the project no longer declares, or a live table protects its field. Each can expose protected data, so a table needs `--allow-policy-tag-change`, which `--yes` does not imply. Deleting the line that tags a column is an error offline too, since a new table would get the column open. Write `policy_tag = \"\"` to open it, or accept the finding if another tool manages the tag."

    ColumnUnprotected "column-unprotected" Error Error
    "Offline only: a new column is open, though its field has had a policy tag or a data policy, or been ignored, anywhere in the project. That includes a field inside a column that holds a whole message, and a column that may replace a retired tagged one or an ignored field that is gone. Give the column a tag, `ignore = true`, or `policy_tag = \"\"` to say that it is open on purpose. A retired column that comes back without its tag counts as new. It is only a warning if the field is merely marked `debug_redact`."

    RequiredColumnAdded "required-column-added" Error Error
    "A new REQUIRED column in an existing table or RECORD. Old rows have no value for it, so BigQuery refuses. Make it NULLABLE."

    TypeChanged "type-changed" Error Error
    "A column's type changes, or a parameter that is declared: precision, scale, length or collation. Give the field a new column with a `name` override, which retires the old one, or override the type to keep the column's. Otherwise it takes SQL, which `migrate` prints: an `ALTER TABLE` for a widening such as INT64 to NUMERIC, and a copy into a new table for the rest."

    ModeChanged "mode-changed" Error Error
    "Any change of mode but REQUIRED to NULLABLE. BigQuery cannot make it in place. Keep the old mode, or give the field a new column with a `name` override, or copy the rows into a new table with `migrate --from`."

    ColumnRemoved "column-removed" Error Error
    "Offline only: a column is gone and nothing retires it. Its data stays in the table, and a later field of that name would be mixed with it. To retire it, write `reserved \"name\";` in the message. With a `schema_dir`, reserving its number does too, and so does `generate --accept column-removed`."

    ColumnRenamed "column-renamed" Error Error
    "Offline only: a field keeps its number and fills another column than before, also if another field now has the old name. BigQuery knows columns by name, so the data would be split or mixed. Pin the old column name with a `name` override, or start a new column by reserving the old name or accepting the change. `migrate` prints the SQL that renames a top-level column, or that copies the rows to a table with the new names."

    ColumnReused "column-reused" Error Error
    "Offline only: another field would fill a column, through the same name, a name that differs by case, or a `name` override. That includes a retired or dropped column, and one of a table that the entry returns to. The column would then hold two kinds of data. Give the field another column. The field that the column had may come back, with the same number and type."

    MeaningChanged "meaning-changed" Error Error
    "Offline only: a column keeps its type, but its values would mean something else. The conversion or the kind of value differs (`double` to Duration, enum to `string`, `bool` to `int32`); or an enum gives a name or a number that was stored another meaning; or a key inside a whole message is renamed, swapped, retyped or reused. Start a new column, or accept the change once every query reads both forms. `migrate --from` can rewrite enum values while it copies the rows into a new table."

    ColumnKept "column-kept" Info Warning
    "A column that the proto lacks stays, with its data, and is relaxed if it was REQUIRED, since no writer fills it. For a retired column this is info, and is shown only by the change that retires it. A column that only the table has is a warning, and stays REQUIRED if it has a default."

    ColumnDropped "column-dropped" Info Warning
    "A column is in `dropped`, so it leaves the schema file and the exports. A nested one stays there until the table is replaced. The lock keeps its name taken. `plan` warns while a table still has it, also one that the project has left, and `migrate` prints the SQL that erases it. Offline, it is a warning if an entry matches nothing, or if one change both drops and adds a top-level column. It is an error if a dropped field's number has also filled a column that is not dropped."

    MigrationPending "migration-pending" Error Error
    "The lock records that SQL has renamed a column, and this table still has the old name. Applying would add a second column beside it. Run the SQL that `migrate` prints for this environment."

    TooManyColumns "too-many-columns" Error Error
    "With the kept columns, the table would pass BigQuery's limit of 10,000. Store a large field as JSON, or start a new table. A table that is past that count already may grow."

    PartitioningChanged "partitioning-changed" Error Error
    "The partition column, unit or range differs. BigQuery fixes these when it creates a table. Restore the setting, or give the entry a new `table` and copy the rows with `migrate --from`."

    RetentionShortened "retention-shortened" Warning Error
    "A partition expiry is new or shorter, so BigQuery would delete older partitions. A table needs `--allow-shorter-retention`, which `--yes` does not imply."

    SettingChanged "setting-changed" Info Info
    "Clustering, a label, the friendly name or the partition filter changes, or the partition expiry grows. No data is touched."

    LayoutDiffers "layout-differs" Warning Warning
    "On the Go tool's command line, partitioning, expiry and clustering act only when the table is created. The table differs from the flags, and is left as it is."

    ExpiryInherited "expiry-inherited" Warning Warning
    "A new table takes an expiry from its dataset, after which BigQuery deletes its partitions or the whole table. For a partitioned table, set `expiration` to choose another."

    ExpiryUndeclared "expiry-undeclared" Warning Warning
    "A table has an expiry that the project does not declare, so BigQuery will delete its older partitions or the whole table. Declare a partition `expiration`, where `never` takes the expiry away. A whole table's expiry cannot be declared; `bq update --expiration 0` removes it."

    TableAdded "table-added" Info Info
    "The table is new, so any schema is safe."

    DatasetAdded "dataset-added" Info Info
    "The dataset is missing, and `--create-dataset` asks for it. Its location cannot be changed later."

    TableMoved "table-moved" Warning Warning
    "The entry names another table than before. If no environment reaches the old table any more, the entry is judged as a new table. The columns that were already retired stay in its files, and the lock remembers the old table."

    TableRemoved "table-removed" Warning Warning
    "A table has left the config. Nothing is deleted, but changes to its message are no longer checked."

    SchemaFileStale "schema-file-stale" Error Warning
    "The schema file or a lock is missing, or does not match the protos. The order of columns and further retired ones do not count. `check` refuses this, and `plan`, `apply`, the exports and `build.rs` warn of it. Run `bqschemaupdater generate`."

    LockMissing "lock-missing" Warning Warning
    "A schema file has no lock beside it, as after an upgrade from 0.1.0. Without git, only the shape of its columns can then be checked. Run `bqschemaupdater generate`, and commit the lock."

    UnusedAllow "unused-allow" Warning Warning
    "An `allow` entry waives nothing, and no lock has recorded it. Remove it, or it will hide a later mistake."
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL
            .iter()
            .copied()
            .find(|rule| rule.id() == text)
            .ok_or_else(|| UnknownRule(text.to_owned()).into())
    }
}
serde_as_text!(Rule);
