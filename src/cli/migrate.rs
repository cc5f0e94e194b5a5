//! `migrate`.

use super::args::{MigrateArgs, ReportFormat};
use super::connection::block_on;
use super::{Exit, output, project, reports};
use crate::error::Result;
use crate::project::{Migrate, ProjectBuilder};

pub(super) fn run(mut args: MigrateArgs) -> Result<Exit> {
    args.project.only.extend(args.name);
    let project =
        project::load(&ProjectBuilder { against: args.against, ..args.project.builder() })?;
    let store = args.store.store();
    let mut wanted = args.from.map_or_else(Migrate::in_place, Migrate::copy_from);
    if args.allow_losing_ingestion_time {
        wanted = wanted.losing_ingestion_time();
    }
    if args.in_parts {
        wanted = wanted.in_parts();
    }
    let migration = block_on(project.migration(&store, &wanted))?;
    output::print(&migration.sql)?;
    migration.obstacles.iter().for_each(|error| reports::print_error(error, ReportFormat::Text));
    Ok(migration.obstacles.iter().map(Exit::of_error).max().unwrap_or(Exit::Fine))
}
