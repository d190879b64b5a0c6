//! `Encoding`'s methods on Arrow columns, which come in through the PyCapsule interface.

use numpy::PyArray1;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tokmill_core::{Error, Text, interrupt};
use tokmill_corpus::arrow::Column;

use super::to_python;
use crate::encoding::Encoding;
use crate::errors::detached;
use crate::options::ordinary;
use crate::threads::threads;

/// The chunks of a column of strings.
pub fn chunks_of(column: &Bound<PyAny>) -> PyResult<Vec<Column>> {
    let chunks = if let Some(export) = column.getattr_opt("__arrow_c_array__")? {
        let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) = export.call0()?.extract()?;
        let (schema, array) = (
            schema.pointer_checked(Some(c"arrow_schema"))?,
            array.pointer_checked(Some(c"arrow_array"))?,
        );
        // SAFETY: capsules with these names hold these structs, and these were made for us alone.
        unsafe { Column::from_array(schema.cast().as_ref(), array.cast().as_mut()) }.map(|chunk| vec![chunk])
    } else if let Some(export) = column.getattr_opt("__arrow_c_stream__")? {
        let capsule = export.call0()?.cast_into::<PyCapsule>()?;
        // SAFETY: as above. The capsule releases the stream, which its arrays outlive.
        let stream = unsafe { capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast().as_mut() };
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

/// Runs `work` on the texts that are not null, and tells which rows those are.
fn with_texts<T: Send>(
    column: &Bound<PyAny>,
    work: impl FnOnce(&[Text]) -> tokmill_core::Result<T> + Send,
) -> PyResult<(T, Vec<bool>)> {
    let chunks = &mut chunks_of(column)?;
    detached(column.py(), || {
        let (chunks, mut texts, mut is_valid) = (&mut *chunks, Vec::new(), Vec::new());
        for text in chunks
            .iter()
            .flat_map(|chunk| (0..chunk.rows()).map(|row| chunk.get(row)))
        {
            let text = text.map_err(|reason| Error::Invalid(format!("row {}: {reason}", is_valid.len())))?;
            if is_valid.len() % 256 == 0 {
                interrupt::check()?;
            }
            is_valid.push(text.is_some());
            texts.extend(text.map(Text::from));
        }
        Ok((work(&texts)?, is_valid))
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
        let (py, tokenizer, threads) = (column.py(), self.tokenizer()?, threads(column.py(), num_threads)?);
        let (arrays, options) = (py.import("tokmill._arrow")?, &ordinary(add_special_tokens));
        let (flat, is_valid) = with_texts(column, |texts| tokenizer.encode_batch(texts, options, threads))?;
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
        let (py, tokenizer, threads) = (column.py(), self.tokenizer()?, threads(column.py(), num_threads)?);
        let (arrays, options) = (py.import("tokmill._arrow")?, &ordinary(add_special_tokens));
        let (counts, is_valid) = with_texts(column, |texts| tokenizer.count_batch(texts, options, threads))?;
        let counts = PyArray1::from_iter(py, counts.into_iter().map(|count| count as i64));
        arrays.call_method1("counts", (counts, PyArray1::from_vec(py, is_valid)))
    }
}
