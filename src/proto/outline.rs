//! What a file imports and declares, found without parsing it.

use prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};

use super::tokens::{Token, for_each_statement};
use crate::text::dotted;

/// Each nested name repeats those around it, so long ones would take memory out of all proportion.
pub(super) const MAX_NAME_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ImportKind {
    Plain,
    Public,
    /// Edition 2024's `import option`, which supplies no types.
    OptionsOnly,
}

pub(super) struct Import {
    pub name: String,
    pub kind: ImportKind,
    /// Where the statement starts, if the file has text.
    pub offset: Option<usize>,
}

#[derive(Default)]
pub(super) struct Outline {
    pub package: String,
    pub imports: Vec<Import>,
    /// Full names, nested ones included.
    pub messages: Vec<String>,
    pub enums: Vec<String>,
    /// The file has too many tokens or too long a name, and the rest is incomplete.
    pub is_past_limits: bool,
}

impl Outline {
    /// Makes the best of broken text, and leaves it to the parser to complain.
    pub fn of_text(text: &str) -> Self {
        let mut outline = Self::default();
        let mut package = String::new();
        // For each open block, the message that it is in.
        let mut scopes: Vec<Option<usize>> = Vec::new();
        let is_whole = for_each_statement(text, |statement| match statement {
            [.., last] if last.text == "}" => drop(scopes.pop()),
            [head @ .., last] if last.text == "{" => {
                let outer = scopes.last().copied().flatten();
                scopes.push(outer);
                if outline.is_past_limits {
                    return;
                }
                let Some((keyword, name)) = declaration(head) else { return };
                let name = dotted(outer.map_or("", |index| &outline.messages[index]), name);
                outline.is_past_limits = name.len() > MAX_NAME_BYTES;
                if keyword == "enum" {
                    outline.enums.push(name);
                } else {
                    scopes.pop();
                    scopes.push(Some(outline.messages.len()));
                    outline.messages.push(name);
                }
            }
            [first, name @ .., _] if first.text == "package" && scopes.is_empty() => {
                package = name.iter().map(|token| token.text).collect();
            }
            [first, second, ..] if first.text == "import" && scopes.is_empty() => {
                let kind = match second.text {
                    "public" => ImportKind::Public,
                    "option" => ImportKind::OptionsOnly,
                    _ => ImportKind::Plain,
                };
                let name = statement.iter().filter_map(|token| token.unquoted()).collect();
                outline.imports.push(Import { name, kind, offset: Some(first.start) });
            }
            _ => {}
        });
        outline.is_past_limits |= !is_whole || package.len() > MAX_NAME_BYTES;
        package.truncate(package.floor_char_boundary(MAX_NAME_BYTES));
        for name in outline.messages.iter_mut().chain(&mut outline.enums) {
            *name = dotted(&package, name);
        }
        outline.package = package;
        outline
    }

    pub fn of_descriptor(file: &FileDescriptorProto) -> Self {
        let import = |(name, index): (&String, i32)| {
            let is_public = file.public_dependency.contains(&index);
            let kind = if is_public { ImportKind::Public } else { ImportKind::Plain };
            Import { name: name.clone(), kind, offset: None }
        };
        let imports = file.dependency.iter().zip(0..).map(import).collect();
        let mut outline = Self { package: file.package().to_owned(), imports, ..Self::default() };
        outline.declare(file.package(), &file.message_type, &file.enum_type);
        outline
    }

    fn declare(
        &mut self,
        scope: &str,
        messages: &[DescriptorProto],
        enums: &[EnumDescriptorProto],
    ) {
        self.enums.extend(enums.iter().map(|definition| dotted(scope, definition.name())));
        for message in messages {
            let name = dotted(scope, message.name());
            self.declare(&name, &message.nested_type, &message.enum_type);
            self.messages.push(name);
        }
    }

    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().chain(&self.enums).map(String::as_str)
    }
}

/// The keyword and name of the type that a block declares.
fn declaration<'a>(head: &[Token<'a>]) -> Option<(&'a str, &'a str)> {
    match head {
        [.., keyword, name] if matches!(keyword.text, "message" | "enum") => {
            Some((keyword.text, name.text))
        }
        // A group may have a label before it.
        [keyword, name, equals, ..] | [_, keyword, name, equals, ..]
            if keyword.text == "group" && equals.text == "=" =>
        {
            Some((keyword.text, name.text))
        }
        _ => None,
    }
}
