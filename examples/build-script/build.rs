fn main() -> Result<(), Box<dyn std::error::Error>> {
    bqschemaupdater::build::compile()?;
    // The Rust structs of the same messages, made with no protoc either.
    prost_build::compile_fds(protox::compile(["shop/order.proto"], ["proto"])?)?;
    Ok(())
}
