//! `Encoding.chunk`, and what it returns.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use tokmill_core::budget::{self, Syntax};

use super::{budget, substring};
use crate::arguments::{choose, natural};
use crate::encoding::Encoding;
use crate::gil::{self, heeding_signals};
use crate::text::{batch, text_of, texts_of};
use crate::threads::threads_for;

/// A part of a text: `text` is `source[start:end]`, and has `n_tokens` tokens when encoded alone.
///
/// For Markdown, `headings` has the titles that its start lies under, outermost first.
#[pyclass(frozen, get_all, module = "tokmill._native")]
pub struct Chunk {
    text: Py<PyString>,
    start: usize,
    end: usize,
    n_tokens: usize,
    headings: Py<PyTuple>,
}

#[pymethods]
impl Chunk {
    #[new]
    #[pyo3(
        signature = (text, start, end, n_tokens, headings = Vec::new()),
        text_signature = "(text, start, end, n_tokens, headings=())"
    )]
    fn new(
        py: Python,
        text: Py<PyString>,
        start: usize,
        end: usize,
        n_tokens: usize,
        headings: Vec<Py<PyString>>,
    ) -> PyResult<Self> {
        Ok(Self {
            text,
            start,
            end,
            n_tokens,
            headings: PyTuple::new(py, headings)?.unbind(),
        })
    }

    /// With no headings, the pickle is one that every release can read.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        if self.headings.bind(py).is_empty() {
            return (&self.text, self.start, self.end, self.n_tokens).into_pyobject(py);
        }
        (&self.text, self.start, self.end, self.n_tokens, &self.headings).into_pyobject(py)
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
            headings,
        } = self;
        let headings = match headings.bind(py) {
            none if none.is_empty() => String::new(),
            some => format!(", headings={}", some.repr()?),
        };
        Ok(format!(
            "Chunk(text={}, start={start}, end={end}, n_tokens={n_tokens}{headings})",
            text.bind(py).repr()?
        ))
    }
}

fn with_text<'py>(source: &Bound<'py, PyString>, chunks: Vec<budget::Chunk>) -> PyResult<Bound<'py, PyList>> {
    let py = source.py();
    let list = PyList::empty(py);
    let mut titles = Arc::default();
    let mut headings = PyTuple::empty(py);
    for chunk in chunks {
        py.check_signals()?;
        if chunk.headings != titles {
            titles = chunk.headings;
            headings = PyTuple::new(py, titles.iter())?;
        }
        let budget::Chunk {
            start, end, n_tokens, ..
        } = chunk;
        list.append(Chunk {
            text: substring(source, start..end)?.unbind(),
            start,
            end,
            n_tokens,
            headings: headings.clone().unbind(),
        })?;
    }
    Ok(list)
}

fn syntax_named(name: Option<&str>) -> PyResult<Option<Syntax>> {
    let choices = [("markdown", Syntax::Markdown), ("code", Syntax::Code)];
    name.map(|name| choose("syntax", name, &choices)).transpose()
}

#[pymethods]
impl Encoding {
    /// Cuts a text into chunks of at most `max_tokens`, each ending at the largest boundary that fits: a paragraph, a
    /// line, a sentence, a word or a character.
    ///
    /// Only white space is left out. With `overlap`, each chunk repeats up to that many tokens of the one before, and
    /// at least a character. Raises ValueError if a single character is over the budget.
    ///
    /// With `syntax="markdown"`, chunks follow headings and blocks, and have `headings`. With `syntax="code"`, they follow
    /// indentation. A fence, table, list item or definition that fits stays whole.
    ///
    /// >>> [chunk.text for chunk in enc.chunk("One two. Three four five.", 5)]
    /// ['One two.', 'Three four five.']
    #[pyo3(signature = (text, max_tokens, overlap = 0, *, add_special_tokens = false, syntax = None))]
    fn chunk<'py>(
        &self,
        text: &Bound<'py, PyString>,
        max_tokens: i64,
        overlap: i64,
        add_special_tokens: bool,
        syntax: Option<&str>,
    ) -> PyResult<Bound<'py, PyList>> {
        let budget = budget(max_tokens, add_special_tokens)?;
        let overlap = natural("overlap", overlap)?;
        let syntax = syntax_named(syntax)?;
        let tokenizer = self.tokenizer()?;
        let units = text_of(text)?;
        let chunks = gil::run(text.py(), units.len(), || {
            tokenizer.chunk(units, budget, overlap, syntax)
        })?;
        with_text(text, chunks)
    }

    /// `chunk` for each text, on all cores.
    #[pyo3(signature = (texts, max_tokens, overlap = 0, *, num_threads = None, add_special_tokens = false, syntax = None))]
    fn chunk_batch<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        max_tokens: i64,
        overlap: i64,
        num_threads: Option<isize>,
        add_special_tokens: bool,
        syntax: Option<&str>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let budget = budget(max_tokens, add_special_tokens)?;
        let overlap = natural("overlap", overlap)?;
        let syntax = syntax_named(syntax)?;
        let tokenizer = self.tokenizer()?;
        let strings = batch(texts)?;
        let units = texts_of(&strings)?;
        let threads = threads_for(texts.py(), num_threads, &units)?;
        // Workers of an indexing job call this in a loop, and would keep every other thread waiting for the GIL.
        let all = gil::detached(texts.py(), || {
            tokenizer.chunk_batch(&units, budget, overlap, syntax, threads)
        })?;
        heeding_signals(texts.py(), strings.iter().zip(all))
            .map(|pair| pair.and_then(|(source, chunks)| with_text(source, chunks)))
            .collect()
    }
}
