//! The program and the library, through their real interfaces.

mod adopt;
mod apply;
mod bad_input;
mod bounds;
mod build_script;
mod chaos;
#[cfg(unix)]
mod credentials;
mod docs;
mod erasure;
mod faults;
mod fleet;
mod git;
mod layers;
mod library;
mod locks;
mod memory;
mod merges;
mod migrate;
mod model;
mod outside;
mod properties;
mod protection;
mod remedies;
mod rows;
mod sources;
mod support;
mod verdict;
