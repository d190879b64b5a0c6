//! `Encoding`'s methods that fit text into a number of tokens.

mod chunk;
mod stream;

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::PyString;
use tokmill_core::budget::{Budget, Keep, Packed, Template};

use crate::arguments::{choose, natural};
use crate::encoding::Encoding;
use crate::gil;
use crate::text::{batch, text_of, texts_of};

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<chunk::Chunk>()?;
    module.add_class::<stream::StreamDecoder>()
}

fn budget(max_tokens: i64, add_special_tokens: bool) -> PyResult<Budget> {
    Ok(Budget {
        max_tokens: natural("max_tokens", max_tokens)?,
        add_special_tokens,
    })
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
        let keep = choose("keep", keep, &[("start", Keep::Start), ("end", Keep::End)])?;
        let tokenizer = self.tokenizer()?;
        let units = text_of(text)?;
        let budget = budget(max_tokens, add_special_tokens)?;
        let likely = gil::units_within(&[units], budget.max_tokens);
        let kept = gil::run(text.py(), likely, || tokenizer.truncate(units, budget, keep))?;
        substring(text, kept)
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
        let tokenizer = self.tokenizer()?;
        let texts = [text_of(a)?, text_of(b)?];
        gil::run(a.py(), gil::units_of(&texts), || {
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
        let tokenizer = self.tokenizer()?;
        let strings = batch(passages)?;
        let budget = budget(max_tokens, add_special_tokens)?;
        let texts = texts_of(&strings)?;
        let units = gil::units_of(&texts) + gil::units_of(&[template.before, template.after]);
        let Packed { kept, n_tokens } =
            gil::run(passages.py(), units + texts.len() * template.separator.len(), || {
                tokenizer.pack(&texts, template, budget)
            })?;
        Ok((kept, n_tokens))
    }
}
