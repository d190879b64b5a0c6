//! `Encoding`'s methods that fit text into a number of tokens.

mod chunk;
mod pad;
mod stream;

use std::ops::Range;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use tokmill_core::budget::{Budget, Keep, Packed, Template};

use crate::encode::DETACH_FROM;
use crate::encoding::Encoding;
use crate::errors::{OrRaise, detached};
use crate::text::{batch, text_of, texts_of};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<chunk::Chunk>()?;
    module.add_class::<stream::StreamDecoder>()
}

fn natural(name: &str, value: i64) -> PyResult<usize> {
    usize::try_from(value).map_err(|_| PyValueError::new_err(format!("{name} must not be negative, and is {value}")))
}

fn budget(max_tokens: i64, add_special_tokens: bool) -> PyResult<Budget> {
    Ok(Budget {
        max_tokens: natural("max_tokens", max_tokens)?,
        add_special_tokens,
    })
}

/// Which of the two words that an argument may be it is.
fn choose<T: Copy>(name: &str, given: &str, choices: [(&str, T); 2]) -> PyResult<T> {
    let [(first, _), (second, _)] = choices;
    let chosen = choices
        .into_iter()
        .find(|&(word, _)| word == given)
        .map(|(_, value)| value);
    chosen.ok_or_else(|| PyValueError::new_err(format!("{name} must be {first:?} or {second:?}, not {given:?}")))
}

/// Does `work` on `len` units of text, without the GIL if that is worth while.
fn run<T: Send>(py: Python, len: usize, work: impl FnOnce() -> tokmill_core::Result<T> + Send) -> PyResult<T> {
    if len < DETACH_FROM {
        work().or_raise()
    } else {
        detached(py, work)
    }
}

/// `text[range]`, even if a subclass of `str` slices in its own way.
fn substring<'py>(text: &Bound<'py, PyString>, range: Range<usize>) -> PyResult<Bound<'py, PyString>> {
    // SAFETY: `text` is a `str`, the call checks the range, and it gives a new reference to a `str` or sets an error.
    unsafe {
        let part = pyo3::ffi::PyUnicode_Substring(text.as_ptr(), range.start as isize, range.end as isize);
        Ok(Bound::from_owned_ptr_or_err(text.py(), part)?.cast_into_unchecked())
    }
}

#[pymethods]
impl Encoding {
    /// The start or the end of a text: a part that fits `max_tokens`, and would not with one character more.
    ///
    /// >>> enc.truncate("hello big world", 2)
    /// 'hello big'
    #[pyo3(signature = (text, max_tokens, keep = "start", *, add_special_tokens = false))]
    fn truncate<'py>(
        &self,
        text: &Bound<'py, PyString>,
        max_tokens: i64,
        keep: &str,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let keep = choose("keep", keep, [("start", Keep::Start), ("end", Keep::End)])?;
        let (tokenizer, units, budget) = (
            self.tokenizer()?,
            text_of(text)?,
            budget(max_tokens, add_special_tokens)?,
        );
        substring(
            text,
            run(text.py(), units.len(), || tokenizer.truncate(units, budget, keep))?,
        )
    }

    /// How many leading tokens two texts have in common, which is what a prompt cache can reuse.
    ///
    /// >>> enc.count_shared_prefix("hello big world", "hello bigger world")
    /// 1
    #[pyo3(signature = (a, b, *, add_special_tokens = false))]
    fn count_shared_prefix(
        &self,
        a: &Bound<PyString>,
        b: &Bound<PyString>,
        add_special_tokens: bool,
    ) -> PyResult<usize> {
        let (tokenizer, texts) = (self.tokenizer()?, [text_of(a)?, text_of(b)?]);
        run(a.py(), texts[0].len() + texts[1].len(), || {
            tokenizer.count_shared_prefix(texts, add_special_tokens)
        })
    }

    /// For `tokmill.pack`: how many passages fit, and the count of the prompt with them.
    fn _pack(
        &self,
        passages: &Bound<PyAny>,
        max_tokens: i64,
        before: &Bound<PyString>,
        after: &Bound<PyString>,
        separator: &Bound<PyString>,
        add_special_tokens: bool,
    ) -> PyResult<(usize, usize)> {
        let template = Template {
            before: text_of(before)?,
            separator: text_of(separator)?,
            after: text_of(after)?,
        };
        let (tokenizer, strings, budget) = (
            self.tokenizer()?,
            batch(passages)?,
            budget(max_tokens, add_special_tokens)?,
        );
        let texts = texts_of(&strings)?;
        let Packed { kept, n_tokens } = detached(passages.py(), || tokenizer.pack(&texts, template, budget))?;
        Ok((kept, n_tokens))
    }
}
