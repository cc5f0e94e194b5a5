//! Which nodes of a graph lead to which. Many columns share one graph of types, so it is searched
//! backwards from the few nodes of interest, and not forwards from each column.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

/// For each node, those that lead directly to it.
pub(super) struct Reach<T>(HashMap<T, Vec<T>>);

impl<T: Clone + Eq + Hash> Reach<T> {
    /// Each edge is from a node to one that it leads to.
    pub fn new(edges: impl IntoIterator<Item = (T, T)>) -> Self {
        let mut parents: HashMap<T, Vec<T>> = HashMap::default();
        for (parent, child) in edges {
            parents.entry(child).or_default().push(parent);
        }
        Self(parents)
    }

    /// The targets, and every node that leads to one.
    pub fn leading_to(&self, targets: impl IntoIterator<Item = T>) -> HashSet<T> {
        let (mut found, mut pending) = (HashSet::default(), Vec::from_iter(targets));
        while let Some(node) = pending.pop() {
            if found.insert(node.clone()) {
                pending.extend(self.0.get(&node).into_iter().flatten().cloned());
            }
        }
        found
    }

    /// For each node, the labels of all the targets that it is or leads to, in the order given.
    pub fn labels<L: Clone>(
        &self,
        targets: impl IntoIterator<Item = (L, Vec<T>)>,
    ) -> HashMap<T, Vec<L>> {
        let mut labels: HashMap<T, Vec<L>> = HashMap::default();
        for (label, nodes) in targets {
            for node in self.leading_to(nodes) {
                labels.entry(node).or_default().push(label.clone());
            }
        }
        labels
    }
}
