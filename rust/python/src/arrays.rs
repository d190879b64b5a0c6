//! NumPy's arrays. A light install has no NumPy, and the `numpy` crate would panic at its first array.

use numpy::PyArray1;
use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Comes first in each `call` that makes an array.
#[inline]
pub fn need_numpy(py: Python, call: &str) -> PyResult<()> {
    static IMPORTED: PyOnceLock<()> = PyOnceLock::new();
    let import = || {
        py.import("numpy").map(drop).map_err(|cause| {
            if !cause.is_instance_of::<PyImportError>(py) {
                return cause;
            }
            let error = PyImportError::new_err(format!("{call} needs NumPy: pip install numpy"));
            error.set_cause(py, Some(cause));
            error
        })
    };
    IMPORTED.get_or_try_init(py, import).copied()
}
