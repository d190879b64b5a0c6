//! What the command line shows.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::{Options, Specials};

use crate::encoding::Encoding;
use crate::errors::OrRaise;
use crate::gil::detached;
use crate::lists::list_of;
use crate::text::text_of;

type Explained<'a> = (String, Vec<&'a [u8]>, Vec<(usize, u32)>, Vec<(u32, Option<f64>)>);

pub fn options(allow_special: bool, add_special_tokens: bool) -> Options {
    let allowed = if allow_special { Specials::All } else { Specials::None };
    Options {
        allowed,
        add_special_tokens,
        ..Options::default()
    }
}

#[pymethods]
impl Encoding {
    /// The text, cut between its tokens but never inside a character, and the IDs of each part.
    fn _cells<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allow_special: bool,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = text.py();
        let tokenizer = self.tokenizer()?;
        let text = text_of(text)?.to_string_lossy();
        let cells = detached(py, || {
            tokenizer.cells(&text, &options(allow_special, add_special_tokens))
        })?;
        list_of(py, cells.into_iter().map(|cell| (cell.text, cell.ids)))
    }

    /// For each word: its text, its first symbols, its merges, and its tokens with their scores.
    fn _explain(&self, text: &str, allow_special: bool) -> PyResult<Vec<Explained<'_>>> {
        let words = self
            .tokenizer()?
            .explain(text, &options(allow_special, false))
            .or_raise()?;
        let explained = words
            .into_iter()
            .map(|word| (word.text, word.symbols, word.merges, word.tokens));
        Ok(explained.collect())
    }
}
