//! A Python iterable, for threads that do not hold the GIL.

use pyo3::prelude::*;

use crate::shutdown::attach;

use super::errors::from_python;

/// Takes the GIL for each item, and converts it meanwhile.
pub fn items_of<T>(
    iterable: &Bound<PyAny>,
    convert: fn(&Bound<PyAny>) -> PyResult<T>,
) -> PyResult<impl Iterator<Item = tokmill_corpus::Result<T>> + Send + use<T>> {
    let iterator = iterable.try_iter()?.unbind();
    Ok(std::iter::from_fn(move || {
        let item = attach(|py| iterator.bind(py).clone().next().map(|item| convert(&item?)))?;
        Some(item.map_err(from_python))
    }))
}
