//! The Python module. It only converts arguments, results and errors for the crate's public API.

mod encoder;
mod errors;
mod project;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::encoder::{Encoder, restore_encoder};
    #[pymodule_export]
    use crate::errors::{Error, RefusedError, RowError};
    #[pymodule_export]
    use crate::project::Project;

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
