//! Makes a test of each case in `testdata/`, so that one failure hides no other.

mod inputs;
mod rules;
#[path = "../it/support/mod.rs"]
#[expect(dead_code, reason = "the other test program uses the rest")]
mod support;
mod transcripts;

fn main() -> std::process::ExitCode {
    let mut trials = inputs::trials();
    trials.extend(rules::trials());
    trials.extend(transcripts::trials());
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}

/// A test that fails by panicking, as ordinary ones do.
fn trial(name: String, test: impl FnOnce() + Send + 'static) -> libtest_mimic::Trial {
    libtest_mimic::Trial::test(name, || {
        test();
        Ok(())
    })
}
