fn main() -> bqschemaupdater::Result<()> {
    bqschemaupdater::build::compile()
}
