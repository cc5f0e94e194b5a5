//! `init`, `adopt` and `import`: a first project, from the protos or from tables that exist.

mod adopt;
mod decompile;
mod guess;
mod import;
mod init;

pub use adopt::{Adopt, Adoption, Fate, Omission};
pub use import::{Import, write_option_files};
pub(crate) use init::PLACEHOLDER_PROJECT;
pub use init::{Init, Initialised};
