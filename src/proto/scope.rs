//! Protobuf's rule for what a name means inside a message or a package.

use crate::text::dotted;

/// The full names that `name` may mean inside `scope`, innermost first.
pub(super) fn candidates<'a>(scope: &'a str, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let (scope, name) = name.strip_prefix('.').map_or((scope, name), |absolute| ("", absolute));
    std::iter::successors(Some(scope), |scope| outer(scope)).map(move |scope| dotted(scope, name))
}

fn outer(scope: &str) -> Option<&str> {
    match scope.rsplit_once('.') {
        Some((outer, _)) => Some(outer),
        None if scope.is_empty() => None,
        None => Some(""),
    }
}
