//! `init`, `adopt` and `import`: a first project, from the protos or from tables that exist.

pub(crate) mod adopt;
mod decompile;
mod guess;
pub(crate) mod import;
pub(crate) mod init;
