//! `Encoding`'s methods from one text to its tokens.

use std::borrow::Cow;
use std::mem::take;
use std::slice::from_ref;
use std::sync::Mutex;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::{Error, Options, Text, Tokenizer};

use crate::arguments::natural;
use crate::arrays::{Array, need_numpy};
use crate::encoding::{Compiled, Encoding, utf8_or_bytes};
use crate::errors::OrRaise;
use crate::gil::{self, detached};
use crate::immortal::Immortals;
use crate::lists::{list_of, list_of_ids};
use crate::options::{Choice, ordinary};
use crate::text::text_of;
use crate::threads::threads;

/// Longer text is shared out among the cores.
const PARALLEL_FROM: usize = 3 * Tokenizer::SECTION;

/// Memory for the IDs of one text, which is handed on from call to call. A new block each time would often be new pages.
struct Scratch(Vec<u32>);

static SPARE: Mutex<Vec<u32>> = Mutex::new(Vec::new());

impl Scratch {
    /// Never waits: the lock may be held by a thread that a forked child does not have.
    fn take() -> Self {
        Self(SPARE.try_lock().map(|mut spare| take(&mut *spare)).unwrap_or_default())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.0.capacity() <= PARALLEL_FROM
            && let Ok(mut spare) = SPARE.try_lock()
        {
            self.0.clear();
            *spare = take(&mut self.0);
        }
    }
}

impl Compiled {
    /// Calls `finish` with the IDs of one text.
    #[inline]
    fn with_ids<T>(
        &self,
        string: &Bound<PyString>,
        options: &Options,
        finish: impl FnOnce(Cow<[u32]>) -> PyResult<T>,
    ) -> PyResult<T> {
        let text = text_of(string)?;
        if !gil::is_brief(text.len()) {
            return self.with_ids_of_long(string.py(), text, options, finish);
        }
        let mut session = self.tokenizer.session();
        finish(
            self.tokenizer
                .encode_with(&mut session, text, options)
                .or_raise()?
                .into(),
        )
    }

    #[inline(never)]
    fn with_ids_of_long<T>(
        &self,
        py: Python,
        text: Text,
        options: &Options,
        finish: impl FnOnce(Cow<[u32]>) -> PyResult<T>,
    ) -> PyResult<T> {
        let tokenizer = &self.tokenizer;
        // No worker is held while the GIL is awaited: a crowd of threads would leave none for those that could run.
        if text.len() < PARALLEL_FROM {
            let mut ids = Scratch::take();
            gil::run(py, text.len(), || {
                tokenizer.encode_into(&mut tokenizer.session(), text, options, &mut ids.0)
            })?;
            return finish(ids.0[..].into());
        }
        let threads = threads(py, None)?;
        let flat = detached(py, || {
            tokenizer.encode_batch(&[text], options, threads).map_err(Error::alone)
        })?;
        finish(flat.ids.into())
    }

    #[inline(always)]
    pub fn list<'py>(&self, py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
        // The whole vocabulary's ints are made by the first call, and not as pauses in later ones.
        Immortals::up_to(py, self.tokenizer.spec().vocab.end());
        list_of_ids(py, ids)
    }
}

#[pymethods]
impl Encoding {
    /// The token IDs of a text, reading anything that spells a special token as ordinary text.
    ///
    /// >>> enc.encode_ordinary("hello world")
    /// [31373, 995]
    #[pyo3(signature = (text, *, add_special_tokens = false))]
    fn encode_ordinary<'py>(
        &self,
        text: &Bound<'py, PyString>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let compiled = self.compiled()?;
        compiled.with_ids(text, &ordinary(add_special_tokens), |ids| {
            compiled.list(text.py(), &ids)
        })
    }

    /// The token IDs of a text.
    ///
    /// Text that spells a special token could steer a model, so it raises ValueError. Tokens in `allowed_special`
    /// become their IDs, and tokens in neither set are read as ordinary text. `add_special_tokens` puts the model's own
    /// framing around the result, such as [CLS] and [SEP].
    ///
    /// >>> enc.encode("hello <|endoftext|>", allowed_special="all")
    /// [31373, 220, 50256]
    #[pyo3(
        signature = (text, *, allowed_special = Choice::NONE, disallowed_special = Choice::All, add_special_tokens = false),
        text_signature = "($self, text, *, allowed_special=(), disallowed_special='all', add_special_tokens=False)"
    )]
    fn encode<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Choice,
        disallowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let compiled = self.compiled()?;
        let options = compiled.options(from_ref(text), allowed_special, disallowed_special, add_special_tokens)?;
        compiled.with_ids(text, &options, |ids| compiled.list(text.py(), &ids))
    }

    /// `encode`, to a NumPy array of uint32.
    #[pyo3(
        signature = (text, *, allowed_special = Choice::NONE, disallowed_special = Choice::All, add_special_tokens = false),
        text_signature = "($self, text, *, allowed_special=(), disallowed_special='all', add_special_tokens=False)"
    )]
    fn encode_to_numpy<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Choice,
        disallowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<Array<'py, u32>> {
        need_numpy(text.py(), "encode_to_numpy")?;
        let compiled = self.compiled()?;
        let options = compiled.options(from_ref(text), allowed_special, disallowed_special, add_special_tokens)?;
        compiled.with_ids(text, &options, |ids| match ids {
            Cow::Borrowed(ids) => Ok(PyArray1::from_slice(text.py(), ids)),
            Cow::Owned(ids) => Ok(PyArray1::from_vec(text.py(), ids)),
        })
    }

    /// The number of tokens that `encode_ordinary` gives. With a limit, it stops early: min(count, limit + 1).
    #[pyo3(signature = (text, limit = None, *, add_special_tokens = false))]
    fn count(&self, text: &Bound<PyString>, limit: Option<i64>, add_special_tokens: bool) -> PyResult<usize> {
        let py = text.py();
        let tokenizer = self.tokenizer()?;
        let text = text_of(text)?;
        let options = &ordinary(add_special_tokens);
        if text.len() >= PARALLEL_FROM && limit.is_none() {
            let threads = threads(py, None)?;
            return Ok(detached(py, || {
                tokenizer.count_batch(&[text], options, threads).map_err(Error::alone)
            })?[0]);
        }
        let limit = limit.map_or(Ok(usize::MAX), |limit| natural("limit", limit))?;
        gil::run(py, gil::units_within(&[text], limit), || {
            tokenizer.count(&mut tokenizer.session(), text, options, limit)
        })
    }

    /// The tokens of a text, as the vocabulary spells them.
    ///
    /// >>> enc.pieces("hello world")
    /// ['hello', 'Ġworld']
    #[pyo3(
        signature = (text, *, allowed_special = Choice::NONE, add_special_tokens = false),
        text_signature = "($self, text, *, allowed_special=(), add_special_tokens=False)"
    )]
    fn pieces<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let compiled = self.compiled()?;
        let options = compiled.options(&[], allowed_special, Choice::NONE, add_special_tokens)?;
        let spelling = |&id: &u32| compiled.tokenizer.tokens().spelling(id).unwrap_or_default();
        compiled.with_ids(text, &options, |ids| list_of(text.py(), ids.iter().map(spelling)))
    }

    /// One of a Unigram model's possible splits, at random. A larger `alpha` favours the likelier splits more.
    #[pyo3(signature = (text, *, alpha = 0.1, seed = None, add_special_tokens = false))]
    fn sample<'py>(
        &self,
        text: &Bound<'py, PyString>,
        alpha: f64,
        seed: Option<i128>,
        add_special_tokens: bool,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = text.py();
        let tokenizer = self.tokenizer()?;
        let text = text_of(text)?;
        let seed = seed.map(|seed| seed as u64);
        let ids = gil::run(py, text.len(), || {
            tokenizer.sample(text.to_str(&mut Vec::new()), alpha, seed, add_special_tokens)
        })?;
        self.compiled()?.list(py, &ids)
    }

    /// The IDs that more text could not change, and the rows of tokens that could follow them.
    #[pyo3(
        signature = (text, *, allowed_special = Choice::NONE, disallowed_special = Choice::All),
        text_signature = "($self, text, *, allowed_special=(), disallowed_special='all')"
    )]
    fn encode_with_unstable(
        &self,
        text: &Bound<PyString>,
        allowed_special: Choice,
        disallowed_special: Choice,
    ) -> PyResult<(Vec<u32>, Py<PyList>)> {
        let py = text.py();
        let compiled = self.compiled()?;
        let options = compiled.options(from_ref(text), allowed_special, disallowed_special, false)?;
        let text = text_of(text)?.to_string_lossy();
        let (stable, completions) = gil::run(py, gil::open_ended(text.len()), || {
            compiled.tokenizer.encode_with_unstable(&text, &options)
        })?;
        Ok((stable, list_of(py, completions)?.unbind()))
    }

    fn _encode_single_piece(&self, text_or_bytes: &Bound<PyAny>) -> PyResult<Vec<u32>> {
        let tokenizer = self.tokenizer()?;
        let piece = utf8_or_bytes(text_or_bytes)?;
        gil::run(text_or_bytes.py(), piece.len(), || tokenizer.encode_piece(piece, true))
    }

    fn _encode_bytes(&self, py: Python, text: &[u8]) -> PyResult<Vec<u32>> {
        let tokenizer = self.tokenizer()?;
        gil::run(py, text.len(), || tokenizer.encode_bytes(text))
    }
}
