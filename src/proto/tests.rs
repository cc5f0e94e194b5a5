//! What the model keeps of each syntax.

use itertools::Itertools;

use super::model::{Encoding, Presence};
use super::*;

fn link(text: &str) -> Linked {
    try_link(text).unwrap()
}

fn try_link(text: &str) -> crate::error::Result<Linked> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.proto"), text).unwrap();
    let workspace = Workspace::under(Roots::of(&[folder.path().into()]));
    Ok(workspace.link(&[Wanted { name: "M", position: None }])?.0)
}

/// The same file, long enough to be parsed one type at a time.
fn large(text: &str) -> String {
    " ".repeat(super::parts::MIN_DIVIDED_BYTES) + text
}

fn root(linked: &Linked) -> (TypeId, &Message) {
    let FieldType::Message(id, message) = linked.get(linked.roots[0]) else { panic!() };
    (id, message)
}

/// The names of the fields of `M` for which `wanted` holds.
fn fields(linked: &Linked, wanted: impl Fn(Wire, FieldType) -> bool) -> String {
    let (id, message) = root(linked);
    let found =
        message.fields.iter().filter(|f| wanted(linked.wire_of(id, f), linked.type_of(id, f)));
    found.map(|field| &*field.name).join(" ")
}

fn has_presence(wire: Wire, _: FieldType) -> bool {
    wire.presence == Presence::Explicit
}

fn is_delimited(wire: Wire, _: FieldType) -> bool {
    wire.encoding == Encoding::Delimited
}

#[test]
fn proto3() {
    let linked = link(
        "syntax = 'proto3'; enum E { Z = 0; N = -3; }
         message M { sint32 a = 1; optional bool b = 2; oneof o { string c = 3; bytes d = 4; } M m = 5;
                     map<int32, E> p = 6; E e = 7; reserved 20 to 22, 9; }",
    );
    assert_eq!(fields(&linked, has_presence), "b c d m");
    assert_eq!(fields(&linked, |wire, _| wire.oneof == Some(0)), "c d");
    assert_eq!(fields(&linked, |_, ty| ty.is_map_entry()), "p");
    assert_eq!(fields(&linked, |_, ty| matches!(ty, FieldType::Scalar(Scalar::Sint32))), "a");
    let (id, message) = root(&linked);
    assert_eq!(*message.reserved_numbers, [9..10, 20..23]);
    let FieldType::Enum(definition) = linked.named(id, "E") else { panic!() };
    let values: Vec<_> = definition.values.iter().map(|v| (v.name(), v.number())).collect();
    assert_eq!(values, [("Z", 0), ("N", -3)]);
}

#[test]
fn proto2() {
    let linked = link(
        "enum E { A = 1; }
         message M { optional E e = 1; repeated group G = 2 { optional bool x = 1; } required M m = 3; }",
    );
    assert_eq!(fields(&linked, has_presence), "e m");
    assert_eq!(fields(&linked, is_delimited), "g");
}

#[test]
fn editions_inherit_features_from_the_file() {
    let linked = link(
        "edition = '2023'; option features = { field_presence: IMPLICIT message_encoding: DELIMITED };
         enum C { option features.enum_type = CLOSED; A = 1; } enum O { Z = 0; }
         message M { int32 a = 1; C c = 2 [features.field_presence = EXPLICIT]; O o = 3; M m = 4;
                     M n = 5 [features.message_encoding = LENGTH_PREFIXED]; map<int32, M> p = 6;
                     bool r = 7 [features = { field_presence: LEGACY_REQUIRED }]; }",
    );
    assert_eq!(fields(&linked, has_presence), "c m n r");
    assert_eq!(fields(&linked, is_delimited), "m");
    assert_eq!(fields(&link("edition = '2024'; message M { int32 a = 1; }"), has_presence), "a");
}

#[test]
fn a_type_that_is_parsed_on_its_own_keeps_its_lines_and_comments() {
    let text = "// Licence.\nsyntax =\n 'proto3';\nmessage A { broken } // Of A.\n// Of M.\nmessage M {\n  B b = 1;\n}\nmessage B {}";
    assert_eq!(try_link(text).err().unwrap().position().unwrap().line(), 4);
    let linked = link(&large(text));
    let (_, message) = root(&linked);
    assert_eq!(&*message.comments.leading, " Of M.\n");
    assert_eq!(message.fields[0].position.as_ref().unwrap().line(), 7);
}

#[test]
fn a_mistake_that_could_change_a_reached_type_is_found_at_its_line() {
    for (rest, line) in [
        ("message M { B b = 1; }\nmessage B {\n  broken }", 5),
        ("message M { bool a = 1; }\n  bool b = 2;\n}", 4),
        ("message M { bool a = 1; }\nmessage M { bool b = 2; }", 4),
        ("message M { bool a = 1; }\nmesage B {}", 4),
        ("message M { bool a = 1; }\nmessage B {", 4),
    ] {
        let error =
            try_link(&large(&format!("syntax = 'proto3';\nmessage A {{}}\n{rest}"))).err().unwrap();
        assert_eq!(error.position().unwrap().line(), line, "{rest}");
    }
}

#[test]
fn a_files_features_count_before_and_after_its_types() {
    let option = "option features.field_presence = IMPLICIT;";
    let types = "message A {} message M { int32 a = 1; }";
    let linked = link(&large(&format!("edition = '2023'; {option} {types}")));
    assert_eq!(fields(&linked, has_presence), "");
    let linked = link(&large(&format!("edition = '2023'; {types} {option}")));
    assert_eq!(fields(&linked, has_presence), "");
}
