//! A map that is read in the same order on every run.

/// It keeps the order of insertion.
pub(crate) type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
