//! What the command line shows and streams.

mod reader;
mod stream;
mod walk;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::explain::Word;
use tokmill_core::{Options, Specials};

use crate::encoding::Encoding;
use crate::errors::{OrRaise, detached};
use crate::ints::list_of;
use crate::text::text_of;

type Explained<'a> = (String, Vec<&'a [u8]>, Vec<(usize, u32)>, Vec<(u32, Option<f64>)>);

fn options(allow_special: bool, add_special_tokens: bool) -> Options {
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
        let (tokenizer, py, text) = (self.tokenizer()?, text.py(), text_of(text)?.to_string_lossy());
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
        Ok(words
            .into_iter()
            .map(
                |Word {
                     text,
                     symbols,
                     merges,
                     tokens,
                 }| (text, symbols, merges, tokens),
            )
            .collect())
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<reader::TextReader>()?;
    module.add_function(wrap_pyfunction!(walk::walk_folder, module)?)
}
