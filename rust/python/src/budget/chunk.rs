//! `Encoding.chunk`, and what it returns.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use tokmill_core::budget;

use super::{budget, substring};
use crate::arguments::natural;
use crate::encoding::Encoding;
use crate::gil::{self, heeding_signals};
use crate::text::{batch, text_of, texts_of};
use crate::threads::threads_for;

/// A part of a text: `text` is `source[start:end]`, and has `n_tokens` tokens when encoded alone.
#[pyclass(frozen, get_all, module = "tokmill._native")]
pub struct Chunk {
    text: Py<PyString>,
    start: usize,
    end: usize,
    n_tokens: usize,
}

#[pymethods]
impl Chunk {
    #[new]
    fn new(text: Py<PyString>, start: usize, end: usize, n_tokens: usize) -> Self {
        Self {
            text,
            start,
            end,
            n_tokens,
        }
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (&self.text, self.start, self.end, self.n_tokens).into_pyobject(py)
    }

    fn __eq__(&self, py: Python, other: &Self) -> PyResult<bool> {
        self.__getnewargs__(py)?.eq(other.__getnewargs__(py)?)
    }

    fn __hash__(&self, py: Python) -> PyResult<isize> {
        self.__getnewargs__(py)?.hash()
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        let Self {
            text,
            start,
            end,
            n_tokens,
        } = self;
        Ok(format!(
            "Chunk(text={}, start={start}, end={end}, n_tokens={n_tokens})",
            text.bind(py).repr()?
        ))
    }
}

fn with_text<'py>(source: &Bound<'py, PyString>, chunks: Vec<budget::Chunk>) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(source.py());
    for budget::Chunk { start, end, n_tokens } in chunks {
        source.py().check_signals()?;
        list.append(Chunk {
            text: substring(source, start..end)?.unbind(),
            start,
            end,
            n_tokens,
        })?;
    }
    Ok(list)
}

#[pymethods]
impl Encoding {
    /// Cuts a text into chunks of at most `max_tokens`, each ending at the largest boundary that fits: a paragraph, a
    /// line, a sentence, a word or a character.
    ///
    /// Only white space is left out. With `overlap`, each chunk repeats up to that many tokens of the one before, and
    /// at least a character. Raises ValueError if a single character is over the budget.
    ///
    /// >>> [chunk.text for chunk in enc.chunk("One two. Three four five.", 5)]
    /// ['One two.', 'Three four five.']
    #[pyo3(signature = (text, max_tokens, overlap = 0, *, add_special_tokens = false))]
    fn chunk<'py>(
        &self,
        text: &Bound<'py, PyString>,
        max_tokens: i64,
        overlap: i64,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let budget = budget(max_tokens, add_special_tokens)?;
        let overlap = natural("overlap", overlap)?;
        let tokenizer = self.tokenizer()?;
        let units = text_of(text)?;
        let chunks = gil::run(text.py(), units.len(), || tokenizer.chunk(units, budget, overlap))?;
        with_text(text, chunks)
    }

    /// `chunk` for each text, on all cores.
    #[pyo3(signature = (texts, max_tokens, overlap = 0, *, num_threads = None, add_special_tokens = false))]
    fn chunk_batch<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        max_tokens: i64,
        overlap: i64,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let budget = budget(max_tokens, add_special_tokens)?;
        let overlap = natural("overlap", overlap)?;
        let tokenizer = self.tokenizer()?;
        let strings = batch(texts)?;
        let units = texts_of(&strings)?;
        let threads = threads_for(texts.py(), num_threads, &units)?;
        let all = gil::run(texts.py(), gil::units_of(&units), || {
            tokenizer.chunk_batch(&units, budget, overlap, threads)
        })?;
        heeding_signals(texts.py(), strings.iter().zip(all))
            .map(|pair| pair.and_then(|(source, chunks)| with_text(source, chunks)))
            .collect()
    }
}
