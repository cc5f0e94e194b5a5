//! The text of the facts that stand once in a project.

use std::sync::Arc;

use super::LockError;
use super::lines::{Line, Reading, for_each_line, unreadable};
use super::table::{TableReader, write_lines};
use super::words::{
    UNKNOWN_KIND, kind_of, mark_of, numbered, push_keyed, push_kind, push_mark, push_numbered,
};
use crate::error::Result;
use crate::lock::protected::ProtectionState;
use crate::lock::types::{MemberState, TypeFacts};
use crate::lock::{
    FieldId, Form, Member, Protection, Reason, SharedFacts, Status, StoredType, TableFacts, merge,
};
use crate::source::Source;

pub(crate) fn write_shared(facts: &SharedFacts) -> String {
    super::framed(|text| {
        if !facts.protected.is_empty() {
            text.push('\n');
        }
        for (fact, state) in &facts.protected {
            write_protection(text, fact, state);
        }
        for (ty, own) in &facts.types {
            write_type(text, ty, own);
        }
        for table in &facts.left_tables {
            let Some(key) = table.left_by() else { continue };
            push_keyed(text, "\nleft-by", key);
            text.push('\n');
            write_lines(text, table);
        }
    })
}

fn write_protection(text: &mut String, fact: &Protection, state: &ProtectionState) {
    let reason = match &fact.reason {
        Reason::Tag(_) => " tag",
        Reason::DataPolicy => " data-policy",
        Reason::Ignored => " ignored",
        _ => return,
    };
    push_keyed(text, "protected", &fact.field.message);
    push_numbered(text, "", &fact.field.name, fact.field.number);
    fact.field.inner.iter().for_each(|number| *text += &format!(" part {number}"));
    *text += reason;
    if let Reason::Tag(tag) = &fact.reason {
        push_keyed(text, "", tag);
    }
    state.inherited_from.iter().for_each(|message| push_keyed(text, " inherited-from", message));
    *text += if state.is_former { " former\n" } else { "\n" };
}

fn write_type(text: &mut String, ty: &StoredType, facts: &TypeFacts) {
    *text += "\nstored";
    push_kind(text, Some(&ty.kind));
    *text += if ty.form == Form::ByName { " by-name" } else { " by-number" };
    *text += if facts.is_former { " former\n" } else { "\n" };
    for (member, state) in &facts.members {
        push_numbered(
            text,
            if ty.is_enum() { "value" } else { "field" },
            &member.name,
            member.number,
        );
        if member.is_list {
            *text += " list";
        }
        if member.kind.is_some() {
            *text += " holds";
            push_kind(text, member.kind.as_ref());
        }
        state.mark.into_iter().for_each(|mark| push_mark(text, " mark", mark));
        *text += if state.is_removed { " removed\n" } else { "\n" };
    }
}

pub(crate) fn read_shared(source: &Arc<Source>, reading: Reading) -> Result<SharedFacts> {
    let mut reader = Reader { source, facts: SharedFacts::default(), section: Section::None };
    for_each_line(source, &source.text, reading, &mut |line| reader.line(&line))?;
    reader.start(Section::None);
    Ok(reader.facts)
}

struct Reader<'a> {
    source: &'a Arc<Source>,
    facts: SharedFacts,
    section: Section<'a>,
}

/// What the lines belong to, until the next heading.
enum Section<'a> {
    None,
    Type(StoredType, TypeFacts),
    LeftTable(String, Box<TableReader<'a>>),
}

impl<'a> Reader<'a> {
    fn line(&mut self, line: &Line) -> Result<(), LockError> {
        match (line.words, &mut self.section) {
            (["protected", message, field, rest @ ..], _) => {
                let (fact, state) = read_protection(message, field, rest).ok_or_else(unreadable)?;
                self.facts.protected.insert(fact, state);
            }
            (["stored", rest @ ..], _) => self.start(read_heading(rest).ok_or_else(unreadable)?),
            (["left-by", key], _) => {
                self.start(Section::LeftTable(
                    (*key).to_owned(),
                    Box::new(TableReader::new(self.source)),
                ));
            }
            (["value" | "field", name, rest @ ..], Section::Type(_, facts)) => {
                let (member, state) = read_member(name, rest).ok_or_else(unreadable)?;
                facts.members.insert(member, state);
            }
            (_, Section::LeftTable(_, table)) => table.line(line)?,
            _ => return Err(unreadable()),
        }
        Ok(())
    }

    /// A heading can stand twice after git has merged two files. Both sections count.
    fn start(&mut self, next: Section<'a>) {
        match std::mem::replace(&mut self.section, next) {
            Section::None => {}
            Section::Type(ty, mut facts) => {
                let own = Arc::make_mut(self.facts.types.entry(ty).or_default());
                own.members.append(&mut facts.members);
                own.is_former = facts.is_former;
            }
            Section::LeftTable(key, reader) => {
                let table = TableFacts { status: Status::LeftBy(key), ..reader.finish() };
                merge::leave(&mut self.facts.left_tables, &table, |first| {
                    merge::tables(first, &table, None)
                });
            }
        }
    }
}

fn read_protection(
    message: &str,
    field: &str,
    words: &[&str],
) -> Option<(Protection, ProtectionState)> {
    let (name, number) = numbered(field)?;
    let mut field = FieldId::new(&message.into(), &name.into(), number);
    let (mut reason, mut state) = (None, ProtectionState::default());
    let mut words = words.iter().copied();
    while let Some(word) = words.next() {
        match word {
            "part" => field.inner.push(words.next()?.parse().ok()?),
            "tag" => reason = Some(Reason::Tag(words.next()?.to_owned())),
            "data-policy" => reason = Some(Reason::DataPolicy),
            "ignored" => reason = Some(Reason::Ignored),
            "inherited-from" => state.inherited_from = Some(words.next()?.into()),
            "former" => state.is_former = true,
            _ => return None,
        }
    }
    Some((Protection { field, reason: reason? }, state))
}

fn read_heading<'a>(words: &[&str]) -> Option<Section<'a>> {
    let mut words = words.iter().copied();
    let kind = kind_of(&mut words)?;
    let form = match words.next()? {
        "by-name" => Form::ByName,
        "by-number" => Form::ByNumber,
        _ => return None,
    };
    let is_former = match (words.next(), words.next()) {
        (None, _) => false,
        (Some("former"), None) => true,
        _ => return None,
    };
    Some(Section::Type(
        StoredType::new(&kind, form)?,
        TypeFacts { is_former, ..TypeFacts::default() },
    ))
}

fn read_member(name: &str, words: &[&str]) -> Option<(Member, MemberState)> {
    let (name, number) = numbered(name)?;
    let mut member = Member { number, name: name.into(), kind: None, is_list: false };
    let (mut state, mut words) = (MemberState::default(), words.iter().copied().peekable());
    while let Some(word) = words.next() {
        match word {
            "list" => member.is_list = true,
            "holds" if words.next_if_eq(&UNKNOWN_KIND).is_some() => {}
            "holds" => member.kind = Some(kind_of(&mut words)?),
            "mark" => state.mark = Some(mark_of(words.next()?)?),
            "removed" => state.is_removed = true,
            _ => return None,
        }
    }
    Some((member, state))
}
