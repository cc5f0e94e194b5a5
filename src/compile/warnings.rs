//! What is doubtful about a field, though it compiles.

use foldhash::HashSet;

use super::declared::Declared;
use super::{CompileError, Profile};
use crate::diagnostic::Diagnostic;
use crate::error::Problem;
use crate::proto::{Field, Label, Linked, TypeId};
use crate::schema::{Column, EpochUnit, fold_case};

pub(super) struct Warnings<'a> {
    linked: &'a Linked,
    profile: Profile,
    /// A field is warned of once, however many columns it has.
    warned: HashSet<(TypeId, i32)>,
    pub list: Vec<Diagnostic>,
}

impl<'a> Warnings<'a> {
    pub fn new(linked: &'a Linked, profile: Profile) -> Self {
        Self { linked, profile, warned: HashSet::default(), list: Vec::new() }
    }

    /// An ignored field has no `column`.
    pub fn check(
        &mut self,
        owner: TypeId,
        field: &Field,
        declared: &Declared,
        column: Option<&Column>,
    ) {
        let name = || format!("{}.{}", self.linked.get(owner).name(), field.name);
        let mut problems = Vec::new();
        if column.is_some()
            && field.label == Label::Repeated
            && field.options.as_ref().is_some_and(|options| options.require)
        {
            problems.push(CompileError::RequireOnList(name()));
        }
        if let Some(writer) = self.profile.writer() {
            let expected =
                self.profile.column_name_option(field).map_or(&*field.name, String::as_str);
            let mismatch = match column {
                None => Some("is ignored".to_owned()),
                Some(_) => (fold_case(expected) != fold_case(&declared.name))
                    .then(|| format!("is stored as `{}`", declared.name)),
            };
            problems.extend(mismatch.map(|reason| CompileError::Unmatched {
                writer: writer.name(),
                field: name(),
                reason,
            }));
            let objection = column.and_then(|column| {
                let unit = column.origin.as_ref().and_then(|origin| origin.unit);
                if unit.is_some_and(|unit| unit != EpochUnit::Microseconds) {
                    return Some("it reads an integer TIMESTAMP as microseconds".to_owned());
                }
                let (wire, ty) =
                    (self.linked.wire_of(owner, field), self.linked.type_of(owner, field));
                writer.objection(wire, ty, column.ty.kind)
            });
            problems.extend(objection.map(|reason| CompileError::Unwritable {
                writer: writer.name(),
                field: name(),
                reason,
            }));
        }
        if !problems.is_empty() && self.warned.insert((owner, field.number)) {
            self.list.extend(
                problems.into_iter().map(|problem| problem.at(&field.position).diagnostic()),
            );
        }
    }
}
