//! The `bqschemaupdater` program.

// Parsing makes many small allocations on several threads, which the system allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    bqschemaupdater::cli::run(std::env::args_os().collect())
}
