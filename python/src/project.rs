//! `Project`. Its methods are described in `_native.pyi`.

use std::path::PathBuf;

use bqschemaupdater::Schema;
use pyo3::prelude::*;
use rayon::{ThreadBuilder, ThreadPoolBuilder};

use crate::encoder::Encoder;
use crate::errors::{Error, catching_panics, exception};

/// The tables of a config.
///
/// Only `load` releases the GIL. The other methods take locks, which would stay taken in a process
/// that another thread forked meanwhile.
#[pyclass(frozen, module = "bqschemaupdater")]
pub struct Project(bqschemaupdater::Project);

#[pymethods]
impl Project {
    #[staticmethod]
    #[pyo3(signature = (config = "bqschema.toml".into(), env = None))]
    fn load(py: Python<'_>, config: PathBuf, env: Option<String>) -> PyResult<Self> {
        let mut builder = bqschemaupdater::Project::builder();
        // The lock files are read later, when the process may be in another folder.
        builder.config(std::path::absolute(config)?);
        if let Some(env) = env {
            builder.env(env);
        }
        py.detach(|| on_own_threads(|| builder.load())).map(Self)
    }

    #[getter]
    fn tables(&self) -> Vec<&str> {
        self.0.tables().iter().map(|table| table.name()).collect()
    }

    fn schema<'py>(&self, py: Python<'py>, table: &str) -> PyResult<Bound<'py, PyAny>> {
        as_dicts(py, &*on_own_threads(|| self.0.schema(table))?)
    }

    fn load_schema<'py>(&self, py: Python<'py>, table: &str) -> PyResult<Bound<'py, PyAny>> {
        as_dicts(py, &*on_own_threads(|| self.0.load_schema(table))?)
    }

    #[pyo3(signature = (table, *, ignore_unknown = false))]
    fn encoder(&self, table: &str, ignore_unknown: bool) -> PyResult<Encoder> {
        let encoder = on_own_threads(|| self.0.encoder(table))?;
        Ok(Encoder::new(if ignore_unknown { encoder.ignoring_unknown() } else { encoder }))
    }
}

fn as_dicts<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    py.import("json")?.call_method1("loads", (schema.to_json(),))
}

/// rayon's global pool would have no threads in a forked process, so each call has a pool of its own.
fn on_own_threads<T: Send>(
    work: impl FnOnce() -> bqschemaupdater::Result<T> + Send,
) -> PyResult<T> {
    catching_panics(|| {
        ThreadPoolBuilder::new().build_scoped(ThreadBuilder::run, |pool| pool.install(work))
    })?
    .map_err(|cause| Error::new_err(format!("cannot start a thread: {cause}")))?
    .map_err(exception)
}
