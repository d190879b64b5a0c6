//! `num_threads` and `TOKMILL_NUM_THREADS`.
//!
//! C's `getenv` can crash while another thread sets a variable. So we read `os.environ`, and tell the core.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use tokmill_core::Text;
use tokmill_core::parallel::{choose_threads, group_by_size};

/// No call shares out fewer units of text than this, unless it cuts one text into sections.
const SMALLEST_TASK: usize = 32 << 10;

/// Tells the core what `TOKMILL_NUM_THREADS` is now.
pub fn read_setting(py: Python) -> PyResult<()> {
    static GET: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let find = || PyResult::Ok(py.import("os")?.getattr("environ")?.getattr("get")?.unbind());
    let get = GET.get_or_try_init(py, find)?.bind(py);
    let setting = get.call1((intern!(py, "TOKMILL_NUM_THREADS"), intern!(py, "")))?;
    choose_threads(setting.cast::<PyString>()?.to_string_lossy().parse().ok());
    Ok(())
}

/// The most threads that a call may use. The core lowers that to the number available.
pub fn threads(py: Python, num_threads: Option<isize>) -> PyResult<usize> {
    read_setting(py)?;
    checked(num_threads)
}

/// `threads`, but a small batch gets one thread and is spared the look at the environment.
pub fn threads_for(py: Python, num_threads: Option<isize>, texts: &[Text]) -> PyResult<usize> {
    let is_one_task = group_by_size(texts, SMALLEST_TASK).nth(1).is_none();
    if is_one_task && texts.last().is_none_or(|text| text.len() < SMALLEST_TASK) {
        checked(num_threads)?;
        return Ok(1);
    }
    threads(py, num_threads)
}

fn checked(num_threads: Option<isize>) -> PyResult<usize> {
    match num_threads {
        Some(..=0) => Err(PyValueError::new_err("num_threads must be greater than 0")),
        threads => Ok(threads.map_or(usize::MAX, isize::unsigned_abs)),
    }
}
