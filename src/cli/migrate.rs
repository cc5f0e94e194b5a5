//! `migrate`.

use super::args::MigrateArgs;
use super::connection::block_on;
use super::{Exit, output, project};
use crate::error::Result;
use crate::migrate::IngestionTimes;
use crate::project::ProjectBuilder;

pub(super) fn run(mut args: MigrateArgs) -> Result<Exit> {
    args.project.only.extend(args.name);
    let project =
        project::load(&ProjectBuilder { against: args.against, ..args.project.builder() })?;
    let store = args.store.store();
    let times = if args.allow_losing_ingestion_time {
        IngestionTimes::MayBeLost
    } else {
        IngestionTimes::MustStay
    };
    let sql = match args.from {
        Some(from) => block_on(project.migration_from(&store, &from, times))?,
        None => block_on(project.migration(&store))?,
    };
    output::print(&sql)?;
    Ok(Exit::Fine)
}
