//! The manual says what the program does.

use std::fs;
use std::path::Path;

use crate::support::{BINARY, Run, Sandbox, repository};

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[cfg(unix)]
#[test]
fn the_readmes_commands_print_what_it_shows() {
    let (readme, sandbox) = (read("README.md"), Sandbox::new());
    sandbox.copy_from(&repository().join("examples/shop"), "examples/shop").commit();
    let first_command =
        blocks(&readme, "sh")[0].lines().find_map(|line| line.strip_prefix("cargo run -- "));
    sandbox.run(first_command.unwrap()).exits(0).says("created");

    let shown = blocks(&readme, "console").concat();
    let commands = shown.lines().filter_map(|line| line.strip_prefix("$ "));
    let steps: String = commands
        .map(|command| {
            format!("printf '$ %s\\n' {}\n{command}\n", shlex::try_quote(command).unwrap())
        })
        .collect();
    let script = format!(
        "exec 2>&1\nPATH='{}':$PATH\n{steps}",
        Path::new(BINARY).parent().unwrap().display()
    );
    assert_eq!(Run::of(sandbox.program("sh").args(["-c", &script]).spawn().unwrap()).stdout, shown);
}

#[test]
fn the_rules_page_is_the_catalogue() {
    assert_eq!(read("docs/rules.md"), Sandbox::new().run("explain").exits(0).stdout);
}

#[test]
fn the_example_config_works() {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&repository().join("examples/shop/proto"), "proto");
    let (configuration, mapping) = (read("docs/configuration.md"), read("docs/mapping.md"));
    let types = blocks(&mapping, "toml")[0];
    sandbox.write("bqschema.toml", blocks(&configuration, "toml")[0].replace("[types]\n", types));
    sandbox
        .run("apply --env dev --local tables --yes")
        .exits(0)
        .says("+ publish_time TIMESTAMP")
        .says("acme-dev.events.orders: created");
}

#[test]
fn the_config_for_many_tables_works() {
    let sandbox = Sandbox::new();
    sandbox.copy_from(&repository().join("examples/shop/proto"), "proto");
    let page = read("docs/configuration.md");
    let (_, section) = page.split_once("## Many tables and environments").unwrap();
    sandbox.write("bqschema.toml", blocks(section, "toml")[0]);
    let run = sandbox.run("apply --env stg --local tables --yes").exits(0);
    assert!(!run.says("partition expiry 1d").says("projects/acme-stg/").mentions("acme-prod"));
}

#[test]
fn every_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        Sandbox::new()
            .run(&format!("completions {shell}"))
            .exits(0)
            .says("allow-shorter-retention");
    }
}
