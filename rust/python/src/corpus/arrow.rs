//! `Encoding`'s methods on Arrow columns, which come in through the PyCapsule interface.

use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tokmill_core::{Text, Tokenizer};
use tokmill_corpus::ColumnTexts;
use tokmill_corpus::arrow::{ArrowArrayStream, Column};

use super::errors::to_python;
use crate::encoding::Encoding;
use crate::gil::detached;
use crate::options::ordinary;
use crate::threads::threads;

/// The chunks of a column of strings.
fn chunks_of(column: &Bound<PyAny>) -> PyResult<Vec<Column>> {
    let chunks = if let Some(export) = column.getattr_opt("__arrow_c_array__")? {
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) = export.call0()?.extract()?;
        let schema_struct = schema.pointer_checked(Some(c"arrow_schema"))?.cast();
        let mut array_struct = array.pointer_checked(Some(c"arrow_array"))?.cast();
        // SAFETY: capsules with these names hold these structs, which the producer made for this call alone. We hold
        // the capsules, and run no Python code, so no signal handler or collection can release them meanwhile.
        let chunk = unsafe { Column::from_array(schema_struct.as_ref(), array_struct.as_mut()) };
        chunk.map_err(to_python)?.map(|chunk| vec![chunk])
    } else if let Some(export) = column.getattr_opt("__arrow_c_stream__")? {
        let capsule = export.call0()?.cast_into::<PyCapsule>()?;
        let mut in_capsule = capsule
            .pointer_checked(Some(c"arrow_array_stream"))?
            .cast::<ArrowArrayStream>();
        // SAFETY: as above. The stream's callbacks may run Python code, so it is first moved out of the capsule.
        let stream = unsafe { in_capsule.as_mut() }.take();
        Column::from_stream(stream).map_err(to_python)?
    } else {
        None
    };
    chunks.ok_or_else(|| {
        let values = column.getattr("type").or_else(|_| column.getattr("dtype"));
        PyTypeError::new_err(format!(
            "expected one Arrow column of string, large string or string view, and got a {}{}",
            column
                .get_type()
                .name()
                .map_or_else(|_| "value".into(), |name| name.to_string()),
            values.map(|values| format!(" of {values}")).unwrap_or_default()
        ))
    })
}

/// An Arrow array of strings that is known to be in one piece.
pub fn one_chunk_of(array: &Bound<PyAny>) -> PyResult<Column> {
    match <[Column; 1]>::try_from(chunks_of(array)?) {
        Ok([chunk]) => Ok(chunk),
        Err(_) => Err(PyTypeError::new_err("expected an Arrow array of one chunk")),
    }
}

/// Runs `work` on the texts that are not null, and tells which rows those are.
fn with_texts<T: Send>(
    tokenizer: &Tokenizer,
    column: &Bound<PyAny>,
    work: impl FnOnce(&[Text]) -> tokmill_core::Result<T> + Send,
) -> PyResult<(T, Vec<bool>)> {
    let chunks = chunks_of(column)?;
    detached(column.py(), || {
        let texts = ColumnTexts::new(&chunks)?;
        let result = work(&texts.texts).map_err(|error| texts.name_row(tokenizer, error))?;
        Ok((result, texts.is_valid))
    })
}

#[pymethods]
impl Encoding {
    /// `encode_ordinary` for each string of an Arrow column, as a PyArrow array of large_list<uint32>. Nulls stay null.
    ///
    /// The column may come from PyArrow, Polars, pandas or any library with Arrow's PyCapsule interface.
    #[pyo3(signature = (column, *, num_threads = None, add_special_tokens = false))]
    fn encode_arrow<'py>(
        &self,
        column: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = column.py();
        let tokenizer = self.tokenizer()?;
        let threads = threads(py, num_threads)?;
        let arrays = py.import("tokmill._arrow")?;
        let options = &ordinary(add_special_tokens);
        let (flat, is_valid) = with_texts(tokenizer, column, |texts| {
            tokenizer.encode_batch(texts, options, threads)
        })?;
        let offsets = PyArray1::from_iter(py, flat.offsets.into_iter().map(|at| at as i64));
        arrays.call_method1(
            "id_lists",
            (
                PyArray1::from_vec(py, flat.ids),
                offsets,
                PyArray1::from_vec(py, is_valid),
            ),
        )
    }

    /// `count` for each string of an Arrow column, as a PyArrow array of int64. Nulls stay null.
    #[pyo3(signature = (column, *, num_threads = None, add_special_tokens = false))]
    fn count_arrow<'py>(
        &self,
        column: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = column.py();
        let tokenizer = self.tokenizer()?;
        let threads = threads(py, num_threads)?;
        let arrays = py.import("tokmill._arrow")?;
        let options = &ordinary(add_special_tokens);
        let (counts, is_valid) = with_texts(tokenizer, column, |texts| {
            tokenizer.count_batch(texts, options, threads)
        })?;
        let counts = PyArray1::from_iter(py, counts.into_iter().map(|count| count as i64));
        arrays.call_method1("counts", (counts, PyArray1::from_vec(py, is_valid)))
    }
}
