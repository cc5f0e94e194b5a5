//! The files that need not be under a root: Google's common types, and our options.

use std::sync::Arc;

use prost_reflect::DescriptorPool;

use super::file::File;
use super::options;
use crate::source::Source;

macro_rules! google_files {
    ($($name:literal)*) => {
        &[$((concat!("google/", $name, ".proto"), include_str!(concat!($name, ".proto")))),*]
    };
}

/// Our own declarations of these types. `checks/` compares them with Google's.
const COMMON_TYPES: &[(&str, &str)] = google_files! {
    "rpc/code" "rpc/context/attribute_context" "rpc/context/audit_context" "rpc/error_details"
    "rpc/http" "rpc/status" "type/calendar_period" "type/color" "type/date" "type/datetime"
    "type/dayofweek" "type/decimal" "type/expr" "type/fraction" "type/interval" "type/latlng"
    "type/localized_text" "type/money" "type/month" "type/phone_number" "type/postal_address"
    "type/quaternion" "type/timeofday"
};

pub(super) fn file(import: &str) -> Option<Arc<File>> {
    if import.starts_with("google/protobuf/") {
        let file = DescriptorPool::global().get_file_by_name(import)?;
        return Some(File::from_descriptor(file.file_descriptor_proto().clone()));
    }
    if let Some((_, text)) = COMMON_TYPES.iter().find(|(name, _)| *name == import) {
        let mut file = protox_parse::parse(import, text).expect("our own files parse");
        // Without lines of their own, its columns are reported at the user's field.
        file.source_code_info = None;
        return Some(File::from_descriptor(file));
    }
    // The plugin's files are often imported from a folder of the user's choosing.
    let is_import = |name: &str| {
        import.strip_suffix(name).is_some_and(|dir| dir.is_empty() || dir.ends_with('/'))
    };
    let (_, text) = options::FILES.iter().find(|(name, _)| is_import(name))?;
    Some(File::from_source(Source::new(import, *text)))
}
