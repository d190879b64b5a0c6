//! A shorter way in for the commonest call: one brief `str`, and no other argument.
//!
//! For a line of text, PyO3's reading of the arguments is a noticeable part of the work. So some methods get a front that answers
//! such a call itself. It leaves any other call, and any that fails, to the method as PyO3 made it, which is its safe twin.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use pyo3::ffi::{self, PyCFunctionFastWithKeywords, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};
use tokmill_core::{Options, Specials};

use crate::encoding::Encoding;
use crate::gil;
use crate::text::text_of;

const ENCODE_ORDINARY: usize = 0;
const ENCODE: usize = 1;
const COUNT: usize = 2;

static GENERAL: [OnceLock<PyCFunctionFastWithKeywords>; 3] = [const { OnceLock::new() }; _];

static ORDINARY: Options = disallowing(Specials::None);
static CHECKED: Options = disallowing(Specials::All);

const fn disallowing(disallowed: Specials) -> Options {
    Options {
        allowed: Specials::None,
        disallowed,
        add_special_tokens: false,
    }
}

pub fn install(py: Python) -> PyResult<()> {
    put_in_front::<ENCODE_ORDINARY>(py, "encode_ordinary")?;
    put_in_front::<ENCODE>(py, "encode")?;
    put_in_front::<COUNT>(py, "count")
}

/// The method keeps its name, signature and docstring.
fn put_in_front<const METHOD: usize>(py: Python, name: &str) -> PyResult<()> {
    let class = py.get_type::<Encoding>();
    let method = class.getattr(name)?;
    assert!(method.get_type_ptr() == &raw mut ffi::PyMethodDescr_Type);
    // SAFETY: an object of that type has this layout, and its definition is never freed.
    let mut definition = unsafe { *(*method.as_ptr().cast::<ffi::PyMethodDescrObject>()).d_method };
    assert!(definition.ml_flags == ffi::METH_FASTCALL | ffi::METH_KEYWORDS);
    // SAFETY: those flags say that the function is of this kind.
    GENERAL[METHOD].get_or_init(|| unsafe { definition.ml_meth.PyCFunctionFastWithKeywords });
    definition.ml_meth.PyCFunctionFastWithKeywords = front::<METHOD>;
    let definition = Box::leak(Box::new(definition));
    // SAFETY: the definition is never freed. The call gives a new reference or sets an error.
    let method = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyDescr_NewMethod(class.as_type_ptr(), definition)) };
    class.setattr(name, method?)
}

/// # Safety
/// CPython calls it, as a method of `Encoding`.
unsafe extern "C" fn front<const METHOD: usize>(
    this: *mut PyObject,
    arguments: *const *mut PyObject,
    count: ffi::Py_ssize_t,
    keywords: *mut PyObject,
) -> *mut PyObject {
    if count == 1 && keywords.is_null() {
        // SAFETY: the thread is attached. CPython has checked the type of `this`, and keeps it and the argument alive.
        let (encoding, text) = unsafe {
            let py = Python::assume_attached();
            let encoding = Borrowed::from_ptr(py, this).cast_unchecked::<Encoding>();
            (encoding, Borrowed::from_ptr(py, *arguments))
        };
        if let Ok(Some(result)) = catch_unwind(AssertUnwindSafe(|| answer::<METHOD>(encoding.get(), &text))) {
            return result;
        }
    }
    let general = GENERAL[METHOD].get().expect("set before this is installed");
    // SAFETY: it takes these same arguments.
    unsafe { general(this, arguments, count, keywords) }
}

/// A new reference, or null with an error set. That is only for an error in making the list, which might not come again.
#[inline(always)]
fn answer<const METHOD: usize>(encoding: &Encoding, text: &Bound<PyAny>) -> Option<*mut PyObject> {
    let py = text.py();
    let compiled = encoding.compiled().ok()?;
    let text = text_of(text.cast_exact::<PyString>().ok()?).ok()?;
    if !gil::is_brief(text.len()) {
        return None;
    }
    let options = if METHOD == ENCODE { &CHECKED } else { &ORDINARY };
    let mut session = compiled.tokenizer.session();
    let ids = compiled.tokenizer.encode_with(&mut session, text, options).ok()?;
    if METHOD == COUNT {
        return Some(PyInt::new(py, ids.len()).into_ptr());
    }
    match compiled.list(py, ids) {
        Ok(list) => Some(list.into_ptr()),
        Err(error) => {
            error.restore(py);
            Some(std::ptr::null_mut())
        }
    }
}
