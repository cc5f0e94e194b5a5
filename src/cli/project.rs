//! From arguments to a compiled project.

use super::args::ProjectArgs;
use super::output;
use crate::error::Result;
use crate::project::{Project, ProjectBuilder};

impl ProjectArgs {
    pub fn builder(&self) -> ProjectBuilder {
        ProjectBuilder {
            config: self.config.clone(),
            env: self.env.clone(),
            only: self.only.clone(),
            exclude: self.exclude.clone(),
            message: self.message.clone(),
            table: self.table.clone(),
            include: self.include.clone(),
            message_dir: self.message_dir.clone(),
            descriptor_set: self.descriptor_set.clone(),
            profile: self.profile,
            recursion_depth: self.recursion_depth,
            ..ProjectBuilder::default()
        }
    }
}

/// Loads the project, and prints its warnings.
pub(super) fn load(builder: &ProjectBuilder) -> Result<&'static Project> {
    Ok(keep(builder.load()?))
}

pub(super) fn keep(project: Project) -> &'static Project {
    project.warnings().iter().for_each(output::warn);
    // The process is about to end, and freeing a large project piece by piece would be felt.
    Box::leak(Box::new(project))
}
