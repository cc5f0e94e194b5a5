//! Builds the command for the wheel.
//!
//! maturin packs either a module or a program. A Python script that called into the module would
//! take three times as long as the program to check one table.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if !cfg!(feature = "command") {
        return Ok(());
    }
    for path in ["../src", "../Cargo.toml", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
    }
    let (out, target) = (PathBuf::from(env::var("OUT_DIR")?), env::var("TARGET")?);
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--locked", "--profile", "dist", "--manifest-path", "../Cargo.toml"])
        .args(["--target", &target, "--target-dir"])
        .arg(out.join("target"))
        .status()?;
    if !status.success() {
        return Err("the command could not be built".into());
    }

    let name = if target.contains("windows") { "bqschemaupdater.exe" } else { "bqschemaupdater" };
    // pip puts what a wheel has in this folder on the PATH.
    let scripts = out.join(concat!("bqschemaupdater-", env!("CARGO_PKG_VERSION"), ".data/scripts"));
    fs::create_dir_all(&scripts)?;
    fs::copy(out.join("target").join(target).join("dist").join(name), scripts.join(name))?;
    Ok(())
}
