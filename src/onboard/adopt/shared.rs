//! Finds what several tables have in common, so that it is written once.

use std::collections::{BTreeMap, BTreeSet};

use super::fit::{FieldFit, Fit, Need};
use crate::config::Layout;
use crate::schema::{OverrideKey, is_well_known};

/// The commonest value, the first of those if there is a tie, and how often it occurs.
fn commonest<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts: Vec<(T, usize)> = Vec::new();
    for value in values {
        match counts.iter_mut().find(|(known, _)| *known == value) {
            Some((_, count)) => *count += 1,
            None => counts.push((value, 1)),
        }
    }
    counts.into_iter().rev().max_by_key(|(_, count)| *count)
}

/// The value that more than half of `needs` have, if it is one that a field lacks.
fn unmet_by_most<'a>(needs: &[&'a Need]) -> Option<(&'a str, usize)> {
    let (value, count) =
        commonest(needs.iter().filter(|need| !need.is_met).map(|need| need.value.as_str()))?;
    (count * 2 > needs.len()).then_some((value, count))
}

/// The lines for `[types]`.
pub(super) fn types<'a>(fits: impl IntoIterator<Item = &'a Fit>) -> Vec<(&'a str, &'a str)> {
    /// So many fields must agree before a type such as `double` is taken to be stored otherwise.
    const FEWEST_PLAIN_FIELDS: usize = 3;
    let mut by_type: BTreeMap<_, Vec<&FieldFit>> = BTreeMap::new();
    for field in fits.into_iter().flat_map(|fit| &fit.fields) {
        if let Some(ty) = &field.mappable_type {
            by_type.entry(ty).or_default().push(field);
        }
    }
    let mut lines = Vec::new();
    for (ty, fields) in by_type {
        // A field counts once, however many tables share it.
        let (mut needs, mut seen) = (Vec::new(), BTreeSet::new());
        for field in fields {
            needs.extend(
                field
                    .need(OverrideKey::Type)
                    .filter(|need| seen.insert((&field.message, &field.field, &need.value))),
            );
        }
        let Some((value, count)) = unmet_by_most(&needs) else { continue };
        if ty.is_general || (count == needs.len() && count >= FEWEST_PLAIN_FIELDS) {
            lines.push((ty.key.as_str(), value));
        }
    }
    lines
}

/// The keys for `[fields]`, each with one of the places where its field is.
pub(super) fn fields(fits: &[Fit]) -> Vec<(&FieldFit, OverrideKey, &str)> {
    use OverrideKey::*;
    let mut by_field: BTreeMap<_, Vec<&FieldFit>> = BTreeMap::new();
    for field in
        fits.iter().flat_map(|fit| &fit.fields).filter(|field| !is_well_known(&field.message))
    {
        by_field.entry((&field.message, &field.field)).or_default().push(field);
    }
    let mut keys = Vec::new();
    for places in by_field.into_values() {
        for key in [Name, Type, Mode, Default, PolicyTag] {
            let needs: Vec<_> = places.iter().filter_map(|field| field.need(key)).collect();
            let shared = match key {
                // One tagged column is enough, so that the field is tagged in later tables too.
                PolicyTag => commonest(
                    needs.iter().map(|need| need.value.as_str()).filter(|tag| !tag.is_empty()),
                )
                .filter(|(tag, _)| needs.iter().any(|need| !need.is_met && need.value == *tag)),
                // A default is only for a top-level column, so every place must want it.
                Default => {
                    unmet_by_most(&needs).filter(|(_, count)| *count > 1 && *count == places.len())
                }
                _ => unmet_by_most(&needs).filter(|(_, count)| *count > 1),
            };
            keys.extend(shared.map(|(value, _)| (places[0], key, value)));
        }
    }
    keys
}

/// What most of the layouts have. No table can take away a default label, so all must have that.
pub(super) fn defaults(layouts: &[Layout]) -> Layout {
    fn of_most<T: PartialEq + Clone + Default>(layouts: &[Layout], part: fn(&Layout) -> &T) -> T {
        match commonest(layouts.iter().map(part)) {
            Some((value, count)) if count * 2 > layouts.len() => value.clone(),
            _ => T::default(),
        }
    }
    let [first, _, ..] = layouts else { return Layout::default() };
    let mut labels = first.labels.clone();
    labels.retain(|key, value| layouts.iter().all(|layout| layout.labels.get(key) == Some(value)));
    let partition = of_most(layouts, |layout| &layout.partition);
    Layout {
        requires_filter: partition.is_some() && of_most(layouts, |layout| &layout.requires_filter),
        partition,
        cluster: of_most(layouts, |layout| &layout.cluster),
        labels,
        extra_columns: of_most(layouts, |layout| &layout.extra_columns),
        friendly_name: None,
    }
}
