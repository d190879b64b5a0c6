//! Token IDs from Python.

use std::ffi::CStr;
use std::slice::from_raw_parts;

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyList, PyTuple};
use pyo3::{ffi, intern};

use crate::arguments::{items, type_name};
use crate::gil::heeding_signals;
use crate::immortal::{Immortals, TESTED_MINOR_VERSIONS};

/// One ID. The error for an integer that no ID could be names it.
pub fn id_from_python(token: &Bound<PyAny>) -> PyResult<u32> {
    token.extract().map_err(|error: PyErr| {
        if !error.is_instance_of::<PyOverflowError>(token.py()) {
            return error;
        }
        PyOverflowError::new_err(format!("{token} is out of range: a token ID is from 0 to {}", u32::MAX))
    })
}

/// Reads any iterable of integers. With `lenient`, one that no ID could be, such as -100, is left out.
pub fn from_python(tokens: &Bound<PyAny>, lenient: bool) -> PyResult<Vec<u32>> {
    let py = tokens.py();
    if let Some(ids) = of_plain_ints(tokens).or_else(|| of_array(tokens, lenient)) {
        return Ok(ids);
    }
    if let Some(ids) = of_tensor(tokens)? {
        return Ok(ids);
    }
    let mut ids = Vec::new();
    for token in heeding_signals(py, items(tokens, "token IDs")?.zip(0usize..)) {
        let (token, index) = token?;
        let token = token?;
        match id_from_python(&token) {
            Ok(id) => ids.push(id),
            Err(error) if error.is_instance_of::<PyOverflowError>(py) && lenient => {}
            Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
                return Err(PyOverflowError::new_err(format!("token {index}: {}", error.value(py))));
            }
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                let message = format!("token {index}: expected an integer, and got {}", type_name(&token));
                return Err(PyTypeError::new_err(message));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(ids)
}

/// `None` unless it is a list or a tuple of exact `int`s in range. The general way then finds out what is wrong.
pub fn of_plain_ints(tokens: &Bound<PyAny>) -> Option<Vec<u32>> {
    let one_digit = one_digit_tag(tokens.py());
    if let Ok(list) = tokens.cast_exact::<PyList>() {
        return pyo3::sync::critical_section::with_critical_section(list, || {
            if list.is_empty() {
                return Some(Vec::new());
            }
            // SAFETY: a list that is not empty points to that many objects. It is locked, and no Python code runs here
            // that could change it.
            let objects = unsafe { from_raw_parts((*list.as_ptr().cast::<ffi::PyListObject>()).ob_item, list.len()) };
            of_objects(objects, |&object| object, one_digit)
        });
    }
    of_objects(
        tokens.cast_exact::<PyTuple>().ok()?.as_slice(),
        Bound::as_ptr,
        one_digit,
    )
}

#[inline(never)]
fn of_objects<T>(
    items: &[T],
    object_of: impl Fn(&T) -> *mut ffi::PyObject,
    one_digit: Option<usize>,
) -> Option<Vec<u32>> {
    const AHEAD: usize = 32;
    let ints = Immortals::now();
    let mut ids = vec![0; items.len()];
    for (at, (id, item)) in ids.iter_mut().zip(items).enumerate() {
        let object = object_of(item);
        if let Some(own) = ints.recognize(object) {
            *id = own;
            continue;
        }
        // Python's own ints are scattered, and would miss the processor's cache one after another.
        if let Some(later) = items.get(at + AHEAD) {
            tokmill_core::prefetch(object_of(later));
        }
        // SAFETY: its container keeps the object alive, and reading an exact `int` runs no Python code. An overflow is -1.
        *id = unsafe {
            match one_digit {
                _ if ffi::PyLong_CheckExact(object) == 0 => return None,
                Some(tag) if tag_of(object) == tag => digit_of(object),
                _ => ffi::PyLong_AsLongLongAndOverflow(object, &mut 0).try_into().ok()?,
            }
        };
    }
    Some(ids)
}

/// The tag of a positive `int` of one digit, if we know this interpreter's layout. To call CPython for each item would
/// take as long as all the rest of decoding.
fn one_digit_tag(py: Python) -> Option<usize> {
    static TAG: PyOnceLock<Option<usize>> = PyOnceLock::new();
    *TAG.get_or_init(py, || {
        let (oldest, newest) = TESTED_MINOR_VERSIONS;
        let is_tested = cfg!(not(any(PyPy, GraalPy))) && (oldest..=newest).contains(&py.version_info().minor);
        // A build with digits of 15 bits needs two for this.
        let value = 1u32 << 20;
        let sample = PyInt::new(py, value);
        // SAFETY: it is an `int` of a tested version.
        unsafe { (is_tested && digit_of(sample.as_ptr()) == value).then(|| tag_of(sample.as_ptr())) }
    })
}

/// The word after the header, which holds the sign and the number of digits.
///
/// # Safety
/// `int` is one, in a tested version of CPython.
#[inline(always)]
unsafe fn tag_of(int: *mut ffi::PyObject) -> usize {
    // SAFETY: every `int` has this word.
    unsafe { int.add(1).cast::<usize>().read() }
}

/// # Safety
/// As for `tag_of`, and it is not zero.
#[inline(always)]
unsafe fn digit_of(int: *mut ffi::PyObject) -> u32 {
    // SAFETY: the digits follow the tag.
    unsafe { int.add(1).cast::<usize>().add(1).cast::<u32>().read() }
}

/// `None` unless it is a NumPy array of integers in one dimension. The general way reads any other.
fn of_array(tokens: &Bound<PyAny>, lenient: bool) -> Option<Vec<u32>> {
    // SAFETY: the object keeps its type alive, and every type has a name.
    let name = unsafe { CStr::from_ptr((*tokens.get_type_ptr()).tp_name) };
    // The name is looked at first, because a cast would import NumPy. Another subclass may hide some items.
    if name != c"numpy.ndarray" && name != c"memmap" {
        return None;
    }
    let array = tokens.cast::<PyUntypedArray>().ok()?;
    let dtype = array.dtype();
    if dtype.is_native_byteorder() == Some(false) {
        return None;
    }
    let read = match (dtype.kind(), dtype.itemsize()) {
        (b'i', 1) => of_items::<i8>,
        (b'i', 2) => of_items::<i16>,
        (b'i', 4) => of_items::<i32>,
        // An unsigned value that this makes negative is out of range either way.
        (b'i' | b'u', 8) => of_items::<i64>,
        (b'u', 1) => of_items::<u8>,
        (b'u', 2) => of_items::<u16>,
        (b'u', 4) => of_items::<u32>,
        _ => return None,
    };
    // SAFETY: the items are integers of that size.
    unsafe { read(array, lenient) }
}

/// # Safety
/// The items of `array` have the size of `T`, which is an integer.
unsafe fn of_items<T: Into<i64>>(array: &Bound<PyUntypedArray>, lenient: bool) -> Option<Vec<u32>> {
    let (&[len], &[stride]) = (array.shape(), array.strides()) else {
        return None;
    };
    // SAFETY: it is an array.
    let first = unsafe { (*array.as_array_ptr()).fields.data }.cast::<T>();
    // SAFETY: the array has `len` items, `stride` bytes apart, and no Python code runs here that could free them.
    let item = |at: usize, stride: isize| unsafe { first.byte_offset(at as isize * stride).read_unaligned() }.into();
    // A stride that the compiler knows lets it vectorize.
    let ids = if stride == size_of::<T>() as isize {
        in_range((0..len).map(|at| item(at, size_of::<T>() as isize)))
    } else {
        in_range((0..len).map(|at| item(at, stride)))
    };
    let those_in_range = || (0..len).filter_map(|at| item(at, stride).try_into().ok()).collect();
    ids.or_else(|| lenient.then(those_in_range))
}

/// A tensor makes an object for each item that is iterated over, which is far slower than its `tolist`.
fn of_tensor(tokens: &Bound<PyAny>) -> PyResult<Option<Vec<u32>>> {
    let py = tokens.py();
    let Some(tolist) = tokens.getattr_opt(intern!(py, "tolist"))? else {
        return Ok(None);
    };
    let Some(shape) = tokens.getattr_opt(intern!(py, "shape"))? else {
        return Ok(None);
    };
    // Ctrl-C cannot stop `tolist`, whose list takes 40 bytes for each ID.
    match shape.extract::<[usize; 1]>() {
        Ok([len]) if len <= 1 << 20 => Ok(of_plain_ints(&tolist.call0()?)),
        _ => Ok(None),
    }
}

/// `None` unless every value could be an ID.
#[inline(always)]
fn in_range(values: impl Iterator<Item = i64> + Clone) -> Option<Vec<u32>> {
    let all_bits = values.clone().fold(0, |bits, value| bits | value);
    u32::try_from(all_bits).ok()?;
    Some(values.map(|value| value as u32).collect())
}
