//! What a file imports and declares, found without parsing it.

use foldhash::HashSet;
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
};

use super::parts::{Divider, Parts};
use super::tokens::{Token, for_each_statement};
use crate::text::{dotted, short_name};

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

/// An extension field, which is what a custom option is.
pub(super) struct Extension {
    /// In full.
    pub name: String,
    pub number: i32,
    /// Its type, as the file spells it.
    pub type_name: String,
    /// The short name of the message that it extends, such as `FieldOptions`.
    pub extendee: String,
}

#[derive(Default)]
pub(super) struct Outline {
    pub package: String,
    pub imports: Vec<Import>,
    /// Full names, nested ones included.
    pub messages: Vec<String>,
    pub enums: Vec<String>,
    pub extensions: Vec<Extension>,
    /// The types that no other file may use, which edition 2024 brought in.
    pub local_types: Vec<String>,
    /// Where its types are, if they can be parsed one at a time.
    pub parts: Option<Parts>,
    /// The file has too many tokens or too long a name, and the rest is incomplete.
    pub is_past_limits: bool,
}

impl Outline {
    /// Makes the best of broken text, and leaves it to the parser to complain.
    pub fn of_text(text: &str) -> Self {
        let (mut skim, mut divider) = (Skim::default(), Divider::default());
        let is_whole = for_each_statement(text, |statement| {
            skim.statement(statement);
            divider.statement(statement);
        });
        let Skim { mut outline, exported, default_visibility, .. } = skim;
        let package = &mut outline.package;
        outline.is_past_limits |= !is_whole || package.len() > MAX_NAME_BYTES;
        package.truncate(package.floor_char_boundary(MAX_NAME_BYTES));
        if default_visibility != DefaultVisibility::All {
            let is_local = |name: &&str| {
                !exported.contains(*name)
                    && (default_visibility == DefaultVisibility::None || name.contains('.'))
            };
            let local: Vec<_> = outline.types().filter(is_local).map(str::to_owned).collect();
            outline.local_types.extend(local);
        }
        let extensions = outline.extensions.iter_mut().map(|extension| &mut extension.name);
        for name in outline
            .messages
            .iter_mut()
            .chain(&mut outline.enums)
            .chain(&mut outline.local_types)
            .chain(extensions)
        {
            *name = dotted(&outline.package, name);
        }
        outline.local_types.sort_unstable();
        if !outline.is_past_limits {
            outline.parts = divider.finish(text);
        }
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
        outline.declare(file.package(), &file.message_type, &file.enum_type, &file.extension);
        outline
    }

    fn declare(
        &mut self,
        scope: &str,
        messages: &[DescriptorProto],
        enums: &[EnumDescriptorProto],
        extensions: &[FieldDescriptorProto],
    ) {
        self.extensions.extend(extensions.iter().map(|field| Extension {
            name: dotted(scope, field.name()),
            number: field.number(),
            type_name: field.type_name().to_owned(),
            extendee: short_name(field.extendee()).to_owned(),
        }));
        self.enums.extend(enums.iter().map(|definition| dotted(scope, definition.name())));
        for message in messages {
            let name = dotted(scope, message.name());
            self.declare(&name, &message.nested_type, &message.enum_type, &message.extension);
            self.messages.push(name);
        }
    }

    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().chain(&self.enums).map(String::as_str)
    }
}

/// Which types other files may use, unless a type says `export` or `local`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum DefaultVisibility {
    #[default]
    All,
    TopLevel,
    None,
}

#[derive(Clone, Copy, Default)]
struct Block<'a> {
    /// The index of the message that it is, or is in.
    message: Option<usize>,
    /// For an `extend` block, the short name of what it extends.
    extendee: Option<&'a str>,
}

/// An outline under way. Its names do not have their package yet.
#[derive(Default)]
struct Skim<'a> {
    outline: Outline,
    open_blocks: Vec<Block<'a>>,
    exported: HashSet<String>,
    default_visibility: DefaultVisibility,
}

impl<'a> Skim<'a> {
    fn statement(&mut self, tokens: &[Token<'a>]) {
        match (tokens, self.open_blocks.last()) {
            ([.., last], _) if last.text == "}" => drop(self.open_blocks.pop()),
            ([head @ .., last], _) if last.text == "{" => self.open_block(head),
            (_, Some(&Block { extendee: Some(extendee), .. })) => self.extension(tokens, extendee),
            ([first, rest @ .., _], None) => self.top_level(*first, rest),
            _ => {}
        }
    }

    fn name_here(&self, name: &str) -> String {
        let outer = self.open_blocks.last().and_then(|block| block.message);
        dotted(outer.map_or("", |index| &self.outline.messages[index]), name)
    }

    fn open_block(&mut self, head: &[Token<'a>]) {
        let mut block = Block {
            message: self.open_blocks.last().and_then(|block| block.message),
            extendee: None,
        };
        if let Some((keyword, name)) = declaration(head).filter(|_| !self.outline.is_past_limits) {
            let name = self.name_here(name);
            self.outline.is_past_limits = name.len() > MAX_NAME_BYTES;
            match head {
                [word, _, _] if word.text == "local" => self.outline.local_types.push(name.clone()),
                [word, _, _] if word.text == "export" => drop(self.exported.insert(name.clone())),
                _ => {}
            }
            if keyword == "enum" {
                self.outline.enums.push(name);
            } else {
                block.message = Some(self.outline.messages.len());
                self.outline.messages.push(name);
            }
        } else if let [first, .., last] = head
            && first.text == "extend"
        {
            block.extendee = Some(last.text);
        }
        self.open_blocks.push(block);
    }

    fn extension(&mut self, tokens: &[Token], extendee: &str) {
        let Some(equals) = tokens.iter().position(|token| token.text == "=") else { return };
        let ([ty @ .., name], [_, number, ..]) = tokens.split_at(equals) else { return };
        let is_label = |token: &&Token| matches!(token.text, "optional" | "required" | "repeated");
        self.outline.extensions.push(Extension {
            name: self.name_here(name.text),
            number: super::tokens::integer(number.text).unwrap_or(0),
            type_name: ty.iter().skip_while(is_label).map(|token| token.text).collect(),
            extendee: extendee.to_owned(),
        });
    }

    fn top_level(&mut self, keyword: Token, rest: &[Token]) {
        match (keyword.text, rest) {
            ("package", _) => self.outline.package = rest.iter().map(|token| token.text).collect(),
            ("import", [second, ..]) => {
                let kind = match second.text {
                    "public" => ImportKind::Public,
                    "option" => ImportKind::OptionsOnly,
                    _ => ImportKind::Plain,
                };
                let name = rest.iter().filter_map(|token| token.unquoted()).collect();
                self.outline.imports.push(Import { name, kind, offset: Some(keyword.start) });
            }
            ("edition", [_, year]) if year.unquoted() == Some("2024") => {
                self.default_visibility = DefaultVisibility::TopLevel
            }
            ("option", _) => {
                let setting =
                    rest.windows(3).find(|words| words[0].text == "default_symbol_visibility");
                self.default_visibility = match setting.map(|words| words[2].text) {
                    Some("EXPORT_ALL") => DefaultVisibility::All,
                    Some("EXPORT_TOP_LEVEL") => DefaultVisibility::TopLevel,
                    Some("LOCAL_ALL" | "STRICT") => DefaultVisibility::None,
                    _ => self.default_visibility,
                };
            }
            _ => {}
        }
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
