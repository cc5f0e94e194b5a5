//! `Encoder`. Its methods are described in `_native.pyi`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bqschemaupdater::{Batch, Encoded, RowFormat};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyBytes, PyList, PyMemoryView, PyString, PyType};

use crate::errors::{catching_panics, exception, row_error};

/// Less input takes microseconds, and getting the GIL back from a busy thread takes milliseconds.
const LEAST_BYTES_WITHOUT_GIL: usize = 16 << 10;

/// Turns messages into rows of one table.
#[pyclass(frozen, module = "bqschemaupdater")]
pub struct Encoder {
    inner: bqschemaupdater::Encoder,
    /// The first class that was found to be the table's message.
    class: PyOnceLock<Py<PyType>>,
    rows_with_unknown_fields: AtomicU64,
}

#[pymethods]
impl Encoder {
    #[pyo3(signature = (message, to = "load"))]
    fn encode<'py>(&self, message: Bound<'py, PyAny>, to: &str) -> PyResult<Bound<'py, PyBytes>> {
        let (py, format) = (message.py(), row_format(to)?);
        let data = self.bytes_of(message)?;
        let bytes = data.as_bytes();
        // Few rows are larger than this, so the buffer seldom has to grow.
        let mut row = Vec::with_capacity(bytes.len().clamp(160, 1 << 20) * 6);
        match run(py, bytes.len(), || self.inner.encode(bytes, format, &mut row))? {
            Ok(encoded) => self.count(encoded),
            Err(error) => return Err(row_error(&error, None, &data)?),
        }
        Ok(PyBytes::new(py, &row))
    }

    #[pyo3(signature = (messages, to = "load", *, rejects = None))]
    fn encode_many<'py>(
        &self,
        messages: Bound<'py, PyAny>,
        to: &str,
        rejects: Option<Bound<'py, PyList>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, format) = (messages.py(), row_format(to)?);
        let data: Vec<_> =
            messages.try_iter()?.map(|message| self.bytes_of(message?)).collect::<PyResult<_>>()?;
        let bytes: Vec<_> = data.iter().map(|data| data.as_bytes()).collect();
        let mut results = Results::new(self, bytes.len());
        let size = bytes.iter().map(|message| message.len() + 1).sum();
        run(py, size, || self.inner.encode_many(&bytes, format, |batch| results.add(batch)))?;
        results.convert(py);

        results.errors.sort_by_key(|(index, _)| *index);
        for (index, error) in &results.errors {
            let error = row_error(error, Some(*index), &data[*index])?;
            match &rejects {
                Some(rejects) => rejects.append(error.into_value(py))?,
                None => return Err(error),
            }
        }
        PyList::new(py, results.rows.into_iter().flatten().collect::<Vec<_>>())
    }

    fn descriptor(&self) -> Vec<u8> {
        self.inner.descriptor()
    }

    #[getter]
    fn rows_with_unknown_fields(&self) -> u64 {
        self.rows_with_unknown_fields.load(Ordering::Relaxed)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        // Every version must keep this function, so that it can refuse the pickles of the others.
        let restore = py.import("bqschemaupdater._native")?.getattr("restore_encoder")?;
        Ok((restore, (self.inner.save(),)))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.inner)
    }
}

#[pyfunction]
pub fn restore_encoder(saved: &str) -> PyResult<Encoder> {
    let restored = catching_panics(|| bqschemaupdater::Encoder::restore(saved))?;
    restored.map(Encoder::new).map_err(exception)
}

impl Encoder {
    pub fn new(inner: bqschemaupdater::Encoder) -> Self {
        Self { inner, class: PyOnceLock::new(), rows_with_unknown_fields: AtomicU64::new(0) }
    }

    fn count(&self, encoded: Encoded) {
        if encoded.has_unknown_fields {
            self.rows_with_unknown_fields.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn bytes_of<'py>(&self, message: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        let py = message.py();
        let message = match message.cast_into::<PyBytes>() {
            Ok(bytes) => return Ok(bytes),
            Err(error) => error.into_inner(),
        };
        if message.is_instance_of::<PyByteArray>() || message.is_instance_of::<PyMemoryView>() {
            // They are copied, since another thread could change them while the GIL is released.
            return Ok(py.get_type::<PyBytes>().call1((message,))?.cast_into()?);
        }
        self.check_class(message.get_type())?;
        // An unset `required` field is then a bad row that names its column.
        Ok(message.call_method0(intern!(py, "SerializePartialToString"))?.cast_into()?)
    }

    fn check_class(&self, class: Bound<'_, PyType>) -> PyResult<()> {
        let (py, wanted) = (class.py(), self.inner.message());
        if self.class.get(py).is_some_and(|known| known.is(&class)) {
            return Ok(());
        }
        let name = match class.getattr("DESCRIPTOR").and_then(|own| own.getattr("full_name")) {
            Ok(name) => name.cast_into::<PyString>()?,
            Err(_) => {
                let class = class.name()?;
                return Err(PyTypeError::new_err(format!(
                    "expected a `{wanted}` of Google's protobuf runtime or its bytes, not {class}"
                )));
            }
        };
        if name != wanted {
            return Err(PyTypeError::new_err(format!("the table takes `{wanted}`, not `{name}`")));
        }
        let _ = self.class.set(py, class.unbind());
        Ok(())
    }
}

fn row_format(to: &str) -> PyResult<RowFormat> {
    match to {
        "load" => Ok(RowFormat::Load),
        "insert-all" => Ok(RowFormat::InsertAll),
        "storage-write" => Ok(RowFormat::StorageWrite),
        _ => Err(PyValueError::new_err(format!(
            "`to` must be \"load\", \"insert-all\" or \"storage-write\", not {to:?}"
        ))),
    }
}

/// Releases the GIL if the input is large enough for other threads to gain by it.
fn run<T: Send>(py: Python<'_>, bytes: usize, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    catching_panics(|| if bytes < LEAST_BYTES_WITHOUT_GIL { work() } else { py.detach(work) })
}

/// Makes Python objects of the rows while they are in the CPU's cache, and other threads go on encoding.
struct Results<'a> {
    encoder: &'a Encoder,
    rows: Vec<Option<Py<PyBytes>>>,
    errors: Vec<(usize, bqschemaupdater::Error)>,
    waiting: Vec<Batch>,
    /// Another thread is keeping the GIL, so the remaining batches wait until the end.
    is_gil_busy: bool,
}

impl<'a> Results<'a> {
    fn new(encoder: &'a Encoder, count: usize) -> Self {
        let rows = (0..count).map(|_| None).collect();
        Self { encoder, rows, errors: Vec::new(), waiting: Vec::new(), is_gil_busy: false }
    }

    fn add(&mut self, batch: Batch) {
        self.waiting.push(batch);
        if !self.is_gil_busy {
            let start = Instant::now();
            Python::attach(|py| {
                self.is_gil_busy = start.elapsed() > Duration::from_millis(1);
                self.convert(py);
            });
        }
    }

    fn convert(&mut self, py: Python<'_>) {
        for batch in self.waiting.drain(..) {
            for (index, row) in batch.rows() {
                match row {
                    Ok((row, encoded)) => {
                        self.encoder.count(encoded);
                        self.rows[index] = Some(PyBytes::new(py, row).unbind());
                    }
                    Err(error) => self.errors.push((index, error)),
                }
            }
        }
    }
}
