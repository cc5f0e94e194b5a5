//! Fields that something marks as sensitive, and the walk that says which field a column holds.

use std::sync::Arc;

use foldhash::HashMap;

use crate::schema::{Column, ColumnSource, Conversion, Schema, is_well_known};

/// A field, wherever its message is used.
///
/// The fields of a map's entry and of Google's well-known types are nobody's own. They are known by
/// the field that holds them, so that a tag on one `StringValue` says nothing of the others.
#[derive(Clone)]
pub(super) struct FieldId {
    pub message: Arc<str>,
    pub name: Arc<str>,
    pub number: i32,
    /// The numbers that lead on from there into such a type.
    pub inner: Vec<i32>,
}

impl FieldId {
    pub fn new(message: &Arc<str>, name: &Arc<str>, number: i32) -> Self {
        Self { message: message.clone(), name: name.clone(), number, inner: Vec::new() }
    }

    /// The field of a column whose RECORD, if it is in one, is filled by `holder`.
    pub fn of(source: &ColumnSource, holder: Option<(&Self, &Conversion)>) -> Self {
        match holder {
            Some((holder, conversion))
                if *conversion == Conversion::MapEntries || is_well_known(&source.message) =>
            {
                Self { inner: [&holder.inner[..], &[source.number]].concat(), ..holder.clone() }
            }
            _ => Self::new(&source.message, &source.field, source.number),
        }
    }

    pub fn full_name(&self) -> String {
        format!("{}.{}", self.message, self.name)
    }
}

/// Marks on fields. A field is found by its number or its name, since either may change alone.
pub(super) struct Marks<T> {
    marks: Vec<(Vec<i32>, T)>,
    by_number: HashMap<(Arc<str>, i32), Vec<usize>>,
    by_name: HashMap<(Arc<str>, Arc<str>), Vec<usize>>,
}

impl<T: PartialEq> Marks<T> {
    pub fn new() -> Self {
        Self { marks: Vec::new(), by_number: HashMap::default(), by_name: HashMap::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn insert(&mut self, field: &FieldId, mark: T) {
        let mark = (field.inner.clone(), mark);
        let by_number = self.by_number.entry((field.message.clone(), field.number)).or_default();
        let by_name = self.by_name.entry((field.message.clone(), field.name.clone())).or_default();
        // A message that many tables share would otherwise get its marks once from each.
        if by_number.iter().any(|index| self.marks[*index] == mark && by_name.contains(index)) {
            return;
        }
        by_number.push(self.marks.len());
        by_name.push(self.marks.len());
        self.marks.push(mark);
    }

    /// The marks on this field, on a part of it, or on something that it is a part of.
    pub fn on(&self, field: &FieldId) -> Vec<&T> {
        let by_number = self.by_number.get(&(field.message.clone(), field.number));
        let by_name = self.by_name.get(&(field.message.clone(), field.name.clone()));
        let marks = by_number.into_iter().chain(by_name).flatten().map(|&index| &self.marks[index]);
        let overlaps =
            |inner: &Vec<i32>| inner.starts_with(&field.inner) || field.inner.starts_with(inner);
        marks.filter(|(inner, _)| overlaps(inner)).map(|(_, mark)| mark).collect()
    }
}

/// Calls `visit` with each column that has a source, and its field.
pub(super) fn for_each_field<'a>(
    record: &'a Schema,
    holder: Option<(&FieldId, &Conversion)>,
    visit: &mut impl FnMut(&'a Column, &FieldId),
) {
    for column in &record.columns {
        let Some(source) = &column.source else {
            for_each_field(&column.fields, None, visit);
            continue;
        };
        let field = FieldId::of(source, holder);
        visit(column, &field);
        for_each_field(&column.fields, Some((&field, &source.conversion)), visit);
    }
}
