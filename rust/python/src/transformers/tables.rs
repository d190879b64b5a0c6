//! Nested lists of IDs as an array, several times as fast as NumPy reads them.

use numpy::{PyArray1, PyArrayDyn, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::ints::of_plain_ints;

/// The int64 array of a list of rows that are equally long and not empty, and hold IDs or pairs of offsets. None for
/// anything else.
#[pyfunction]
pub fn table_of<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyArrayDyn<i64>>>> {
    let table = |(cells, shape)| PyArray1::from_vec(value.py(), cells).reshape(shape);
    read(value).map(table).transpose()
}

fn read(value: &Bound<PyAny>) -> Option<(Vec<i64>, Vec<usize>)> {
    let rows = value.cast_exact::<PyList>().ok()?;
    let first_row = rows.iter().next()?.cast_into_exact::<PyList>().ok()?;
    let width = first_row.len();
    let has_pairs = first_row.iter().next()?.is_exact_instance_of::<PyTuple>();
    let mut shape = vec![rows.len(), width];
    shape.extend(has_pairs.then_some(2));

    let as_row = |row: Bound<'_, PyAny>| row.cast_exact::<PyList>().is_ok_and(|row| row.len() == width);
    if !rows.iter().all(as_row) {
        return None;
    }
    let mut cells = Vec::with_capacity(shape.iter().product());
    let mut append = |values: &Bound<PyAny>, len: usize| {
        let values = of_plain_ints(values).filter(|values| values.len() == len)?;
        cells.extend(values.into_iter().map(i64::from));
        Some(())
    };
    for row in rows {
        if !has_pairs {
            append(&row, width)?;
            continue;
        }
        for pair in row.cast_exact::<PyList>().ok()? {
            append(&pair, 2)?;
        }
    }
    Some((cells, shape))
}
