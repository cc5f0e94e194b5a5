//! The crate's errors and panics, as exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use bqschemaupdater::ErrorKind;
use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

create_exception!(bqschemaupdater, Error, PyException, "A failure, with its cause and a remedy.");
create_exception!(bqschemaupdater, RefusedError, Error, "The protos have a change that is unsafe.");
create_exception!(bqschemaupdater, RowError, Error, "A message cannot be made a row.");

pub fn exception(error: bqschemaupdater::Error) -> PyErr {
    match error.kind() {
        ErrorKind::Refused => RefusedError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}

/// `index` is the message's place in a list, if it is in one.
pub fn row_error(
    error: &bqschemaupdater::Error,
    index: Option<usize>,
    data: &Bound<'_, PyAny>,
) -> PyResult<PyErr> {
    let place = index.map(|index| format!("index {index}: ")).unwrap_or_default();
    let exception = RowError::new_err(format!("{place}{error}"));
    let value = exception.value(data.py());
    value.setattr("index", index.unwrap_or(0))?;
    value.setattr("column", error.column())?;
    value.setattr("data", data)?;
    Ok(exception)
}

/// PyO3 would raise a panic as an exception that `except Exception` does not catch.
pub fn catching_panics<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| Error::new_err("bqschemaupdater has a bug, which standard error describes"))
}
