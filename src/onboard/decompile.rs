//! From a schema back to a `.proto` file that compiles to it.

use std::collections::BTreeSet;
use std::fmt::Write;

use foldhash::HashSet;
use heck::{ToSnakeCase, ToUpperCamelCase};

use crate::compile::{dedent, json_name};
use crate::error::{Result, problem_kind};
use crate::schema::limits::{MAX_DEPTH, check_names};
use crate::schema::{Column, Kind, Mode, Parameters, Schema, SchemaError, description};
use crate::text::{dotted, is_identifier, quoted};

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
enum DecompileError {
    #[error("`{0}` is not a message name")]
    #[diagnostic(help("write it as package.Message"))]
    BadMessageName(String),
    #[error("column `{0}` has a type that no override can name")]
    #[diagnostic(help(
        "leave it out of the schema file; a table keeps a column that the proto lacks"
    ))]
    Unmappable(String),
    #[error("there are no columns to import")]
    #[diagnostic(help("name a table or a file that has a schema"))]
    NoColumns,
}
problem_kind!(DecompileError, Schema);

pub(crate) fn decompile(
    schema: &Schema,
    full_name: &str,
    table_description: &str,
) -> Result<String> {
    if !full_name.split('.').all(is_identifier) {
        return Err(DecompileError::BadMessageName(full_name.to_owned()).into());
    }
    if schema.columns().is_empty() {
        return Err(DecompileError::NoColumns.into());
    }
    let (package, name) = full_name.rsplit_once('.').unwrap_or(("", full_name));
    let mut printer = Printer {
        // Inside a package with a part of the same name, only a leading dot reaches these.
        shadows: |word: &str| full_name.split('.').skip(1).any(|part| part == word),
        body: String::new(),
        imports: BTreeSet::new(),
    };
    if is_comment(&dedent(table_description)) {
        printer.comment(0, &dedent(table_description));
    }
    printer.message(0, name, "", schema)?;

    let mut text = String::from("syntax = \"proto3\";\n\n");
    if !package.is_empty() {
        text += &format!("package {package};\n\n");
    }
    for import in &printer.imports {
        text += &format!("import \"{import}\";\n");
    }
    if !printer.imports.is_empty() {
        text.push('\n');
    }
    Ok(text + &printer.body)
}

/// Protobuf keeps the numbers from 19,000 to 19,999 for itself.
fn field_number(index: usize) -> usize {
    if index + 1 < 19_000 { index + 1 } else { index + 1001 }
}

struct Printer<F> {
    shadows: F,
    body: String,
    imports: BTreeSet<&'static str>,
}

impl<F: Fn(&str) -> bool> Printer<F> {
    fn line(&mut self, depth: usize, text: &str) {
        let _ = writeln!(self.body, "{:indent$}{text}", "", indent = 2 * depth);
    }

    fn comment(&mut self, depth: usize, text: &str) {
        for line in text.lines() {
            self.line(depth, &if line.is_empty() { "//".to_owned() } else { format!("// {line}") });
        }
    }

    fn message(&mut self, depth: usize, name: &str, path: &str, schema: &Schema) -> Result<()> {
        if depth >= MAX_DEPTH {
            return Err(SchemaError::TooDeep(path.to_owned()).into());
        }
        check_names(path, schema.columns())?;
        self.line(depth, &format!("message {name} {{"));
        let mut names = Names::default();
        // Columns whose names are good field names claim them first.
        let exact: Vec<_> =
            schema.columns().iter().map(|column| names.claim_exactly(&column.name)).collect();
        let mut records = Vec::new();
        for (index, (column, is_exact)) in schema.columns().iter().zip(exact).enumerate() {
            let field =
                if is_exact { column.name.clone() } else { names.claim_field(&column.name) };
            let path = dotted(path, &column.name);
            let proto_type = if column.is_record() {
                let name = names.claim_message(&field);
                records.push((name.clone(), path, &column.fields));
                name
            } else {
                self.scalar(column).ok_or(DecompileError::Unmappable(path))?
            };
            self.field(depth + 1, column, &proto_type, &field, field_number(index));
        }
        for (name, path, fields) in records {
            self.body.push('\n');
            self.message(depth + 1, &name, &path, fields)?;
        }
        self.line(depth, "}");
        Ok(())
    }

    fn scalar(&mut self, column: &Column) -> Option<String> {
        let name = match column.ty.kind {
            Kind::Foreign | Kind::Unknown => return None,
            Kind::Timestamp => {
                self.imports.insert("google/protobuf/timestamp.proto");
                return Some(self.qualified("google.protobuf.Timestamp"));
            }
            Kind::Int64 => "int64",
            Kind::Float64 => "double",
            Kind::Bool => "bool",
            Kind::Bytes => "bytes",
            _ => "string",
        };
        Some(name.to_owned())
    }

    fn qualified(&self, name: &str) -> String {
        let first = name.split('.').next().unwrap_or_default();
        format!("{}{name}", if (self.shadows)(first) { "." } else { "" })
    }

    fn field(
        &mut self,
        depth: usize,
        column: &Column,
        proto_type: &str,
        name: &str,
        number: usize,
    ) {
        use Kind::{Bool, Bytes, Float64, Int64, Record, Timestamp};
        let is_natural = matches!(
            column.ty.kind,
            Kind::String | Bytes | Int64 | Float64 | Bool | Timestamp | Record
        ) && column.ty.parameters == Parameters::None;
        let text = |key: &str, value: &str| format!("{key}: {}", quoted(value));
        let description =
            description::truncate(column.description.clone(), description::MAX_COLUMN_CHARS);
        let mut options = Vec::new();
        if name != column.name {
            options.push(text("name", &column.name));
        }
        if !is_natural {
            options.push(text("type_override", &column.ty.to_string()));
        }
        if column.mode == Mode::Required {
            options.push("require: true".to_owned());
        }
        options.extend(
            column.default.as_ref().map(|default| text("default_value_expression", default)),
        );
        options.extend(column.policy_tags().first().map(|tag| text("policy_tags", tag)));
        if is_comment(&description) {
            self.comment(depth, &description);
        } else {
            options.push(text("description", &description));
        }

        let label = if column.mode == Mode::Repeated { "repeated " } else { "" };
        let start = format!("{label}{proto_type} {name} = {number}");
        if options.is_empty() {
            return self.line(depth, &format!("{start};"));
        }
        self.imports.insert("bq_field.proto");
        let start = format!("{start} [({}) = {{", self.qualified("gen_bq_schema.bigquery"));
        if let [option] = &options[..] {
            return self.line(depth, &format!("{start}{option}}}];"));
        }
        self.line(depth, &start);
        options.iter().for_each(|option| self.line(depth + 1, option));
        self.line(depth, "}];");
    }
}

/// Whether the text comes back unchanged from a comment.
fn is_comment(text: &str) -> bool {
    dedent(text) == text && !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
}

/// The names in one message. protoc refuses two fields with one JSON name.
#[derive(Default)]
struct Names {
    json_names: HashSet<String>,
    symbols: HashSet<String>,
}

impl Names {
    fn claim_exactly(&mut self, name: &str) -> bool {
        is_identifier(name)
            && !self.symbols.contains(name)
            && self.json_names.insert(json_name(name).to_lowercase())
            && self.symbols.insert(name.to_owned())
    }

    fn claim_field(&mut self, column: &str) -> String {
        let ascii = column.replace(|c: char| !c.is_ascii_alphanumeric(), " ").to_snake_case();
        let base = if is_identifier(&ascii) {
            ascii
        } else {
            format!("column_{ascii}").trim_end_matches('_').to_owned()
        };
        // Starting past the names taken keeps many alike columns from retrying each other's numbers.
        let numbered = (self.json_names.len() + 1..).map(|number| format!("{base}_{number}"));
        std::iter::once(base.clone())
            .chain(numbered)
            .find(|name| self.claim_exactly(name))
            .unwrap_or(base)
    }

    fn claim_message(&mut self, field: &str) -> String {
        let camel = field.to_upper_camel_case();
        let base = if is_identifier(&camel) { camel } else { format!("Record{camel}") };
        let numbered = (2..).map(|number| format!("{base}{number}"));
        std::iter::once(base.clone())
            .chain(numbered)
            .find(|name| self.symbols.insert(name.clone()))
            .unwrap_or(base)
    }
}
