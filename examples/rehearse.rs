//! Checks a project, and applies it to a folder that stands in for BigQuery.
//!
//! ```sh
//! cargo run --example rehearse -- examples/shop/bqschema.toml target/rehearsal
//! ```

use std::error::Error;

use bqschemaupdater::{Consent, Project, Store};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, config, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: rehearse CONFIG FOLDER".into());
    };
    let project = Project::load(config)?;
    for table in project.tables() {
        for column in table.schema().columns() {
            println!("{}.{} is {}", table.name(), column.name(), column.column_type());
        }
    }

    let check = project.check()?;
    if check.report.is_refused() {
        return Err(check.report.to_string().into());
    }

    // For the real tables, use `Store::from(BigQuery::new())`.
    let plan = Store::local(folder).plan(project.checked_tables()?, Consent::new()).await?;
    println!("{}", plan.report());
    for (table, outcome) in plan.apply().await?.outcomes() {
        println!("{}: {outcome}", table.table());
    }
    Ok(())
}
