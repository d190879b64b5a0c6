//! `Encoding`'s methods from text to tokens.

use std::borrow::Cow;
use std::slice::from_ref;

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::{Flat, Options, Tokenizer};

use crate::encoding::{Encoding, utf8_or_bytes};
use crate::errors::{OrRaise, detached};
use crate::immortal::Immortals;
use crate::ints::{list_of, to_list};
use crate::options::{Choice, ordinary};
use crate::text::{batch, strings, text_of, texts_of};
use crate::threads::{threads, threads_for};

/// Shorter text is done sooner than another thread could take the GIL and give it back.
pub const DETACH_FROM: usize = 4096;
/// Longer text is shared out among the cores.
const PARALLEL_FROM: usize = 3 * Tokenizer::SECTION;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

impl Encoding {
    /// Calls `finish` with the IDs of one text.
    #[inline]
    fn with_ids<T>(
        &self,
        string: &Bound<PyString>,
        options: &Options,
        finish: impl FnOnce(Cow<[u32]>) -> PyResult<T>,
    ) -> PyResult<T> {
        let (tokenizer, text, py) = (self.tokenizer()?, text_of(string)?, string.py());
        // No worker is held while the GIL is awaited: a crowd of threads would leave none for those that could run.
        match text.len() {
            ..DETACH_FROM => finish(
                tokenizer
                    .encode_with(&mut tokenizer.brief_session(), text, options)
                    .or_raise()?
                    .into(),
            ),
            PARALLEL_FROM.. => {
                let threads = threads(py, None)?;
                finish(
                    detached(py, || tokenizer.encode_batch(&[text], options, threads))?
                        .ids
                        .into(),
                )
            }
            _ => finish(detached(py, || tokenizer.encode(text, options))?[..].into()),
        }
    }

    #[inline]
    fn list<'py>(&self, py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
        // The whole vocabulary's ints are made by the first call, and not as pauses in later ones.
        Immortals::up_to(py, self.tokenizer()?.spec().vocab.end());
        to_list(py, ids)
    }

    fn flat(
        &self,
        py: Python,
        strings: &[Bound<PyString>],
        options: &Options,
        num_threads: Option<isize>,
    ) -> PyResult<Flat> {
        let tokenizer = self.tokenizer()?;
        let texts = texts_of(strings)?;
        let threads = threads_for(py, num_threads, &texts)?;
        detached(py, || tokenizer.encode_batch(&texts, options, threads))
    }
}

fn to_lists<'py>(py: Python<'py>, flat: &Flat) -> PyResult<Vec<Bound<'py, PyList>>> {
    let list = |ends: &[usize]| {
        py.check_signals()
            .and_then(|()| to_list(py, &flat.ids[ends[0]..ends[1]]))
    };
    flat.offsets.windows(2).map(list).collect()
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
        self.with_ids(text, &ordinary(add_special_tokens), |ids| self.list(text.py(), &ids))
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
        let options =
            self.compiled()?
                .options(from_ref(text), allowed_special, disallowed_special, add_special_tokens)?;
        self.with_ids(text, &options, |ids| self.list(text.py(), &ids))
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
        let options =
            self.compiled()?
                .options(from_ref(text), allowed_special, disallowed_special, add_special_tokens)?;
        self.with_ids(text, &options, |ids| match ids {
            Cow::Borrowed(ids) => Ok(PyArray1::from_slice(text.py(), ids)),
            Cow::Owned(ids) => Ok(PyArray1::from_vec(text.py(), ids)),
        })
    }

    /// `encode_ordinary` for each text, on up to `num_threads` cores.
    #[pyo3(signature = (text, *, num_threads = 8, add_special_tokens = false))]
    fn encode_ordinary_batch<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        to_lists(
            text.py(),
            &self.flat(text.py(), &strings(text)?, &ordinary(add_special_tokens), num_threads)?,
        )
    }

    /// `encode` for each text, on up to `num_threads` cores.
    #[pyo3(
        signature = (text, *, num_threads = 8, allowed_special = Choice::NONE, disallowed_special = Choice::All, add_special_tokens = false),
        text_signature = "($self, text, *, num_threads=8, allowed_special=(), disallowed_special='all', add_special_tokens=False)"
    )]
    fn encode_batch<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        allowed_special: Choice,
        disallowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let strings = strings(text)?;
        let options = self
            .compiled()?
            .options(&strings, allowed_special, disallowed_special, add_special_tokens)?;
        to_lists(text.py(), &self.flat(text.py(), &strings, &options, num_threads)?)
    }

    /// All texts' IDs in one uint32 array, and int64 offsets: text i is ids[offsets[i]:offsets[i + 1]].
    #[pyo3(signature = (texts, *, num_threads = None, add_special_tokens = false))]
    fn encode_batch_flat<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<(Array<'py, u32>, Array<'py, i64>)> {
        let Flat { ids, offsets } =
            self.flat(texts.py(), &batch(texts)?, &ordinary(add_special_tokens), num_threads)?;
        Ok((
            PyArray1::from_vec(texts.py(), ids),
            PyArray1::from_iter(texts.py(), offsets.into_iter().map(|at| at as i64)),
        ))
    }

    /// The number of tokens that `encode_ordinary` gives. With a limit, it stops early: min(count, limit + 1).
    #[pyo3(signature = (text, limit = None, *, add_special_tokens = false))]
    fn count(&self, text: &Bound<PyString>, limit: Option<i64>, add_special_tokens: bool) -> PyResult<usize> {
        let limit = limit
            .map(usize::try_from)
            .transpose()
            .map_err(|_| PyValueError::new_err("limit must not be negative"))?;
        let (tokenizer, py, text, options) = (
            self.tokenizer()?,
            text.py(),
            text_of(text)?,
            &ordinary(add_special_tokens),
        );
        if text.len() >= PARALLEL_FROM && limit.is_none() {
            let threads = threads(py, None)?;
            return Ok(detached(py, || tokenizer.count_batch(&[text], options, threads))?[0]);
        }
        let limit = limit.unwrap_or(usize::MAX);
        match text.len() {
            ..DETACH_FROM => tokenizer
                .count(&mut tokenizer.brief_session(), text, options, limit)
                .or_raise(),
            _ => detached(py, || tokenizer.count(&mut tokenizer.session(), text, options, limit)),
        }
    }

    /// `count` for each text, on all cores.
    #[pyo3(signature = (texts, *, num_threads = None, add_special_tokens = false))]
    fn count_batch(
        &self,
        texts: &Bound<PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<usize>> {
        let py = texts.py();
        let tokenizer = self.tokenizer()?;
        let strings = batch(texts)?;
        let texts = texts_of(&strings)?;
        let threads = threads_for(py, num_threads, &texts)?;
        detached(py, || {
            tokenizer.count_batch(&texts, &ordinary(add_special_tokens), threads)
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
        let (tokenizer, options) = (
            self.tokenizer()?,
            self.compiled()?
                .options(&[], allowed_special, Choice::NONE, add_special_tokens)?,
        );
        self.with_ids(text, &options, |ids| {
            list_of(
                text.py(),
                ids.iter()
                    .map(|&id| tokenizer.tokens().spelling(id).unwrap_or_default()),
            )
        })
    }

    /// The IDs, and for each the (start, end) of the characters that it came from.
    ///
    /// >>> enc.encode_with_offsets("hello world")
    /// ([31373, 995], [(0, 5), (5, 11)])
    #[pyo3(
        signature = (text, *, allowed_special = Choice::NONE, add_special_tokens = false),
        text_signature = "($self, text, *, allowed_special=(), add_special_tokens=False)"
    )]
    fn encode_with_offsets<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let (tokenizer, options) = (
            self.tokenizer()?,
            self.compiled()?
                .options(&[], allowed_special, Choice::NONE, add_special_tokens)?,
        );
        let (py, text) = (text.py(), text_of(text)?);
        let tokens = detached(py, || tokenizer.encode_with_offsets(text, &options))?;
        let ids = Vec::from_iter(tokens.iter().map(|token| token.id));
        Ok((to_list(py, &ids)?, list_of(py, tokens.iter().map(|token| token.span))?))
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
        let (tokenizer, py, text) = (self.tokenizer()?, text.py(), text_of(text)?);
        let (seed, options) = (seed.map(|seed| seed as u64), ordinary(add_special_tokens));
        to_list(
            py,
            &detached(py, || {
                tokenizer.sample(text.to_str(&mut Vec::new()), alpha, seed, &options)
            })?,
        )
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
    ) -> PyResult<(Vec<u32>, Vec<Vec<u32>>)> {
        let (tokenizer, options) = (
            self.tokenizer()?,
            self.compiled()?
                .options(from_ref(text), allowed_special, disallowed_special, false)?,
        );
        let (py, text) = (text.py(), text_of(text)?);
        let (stable, completions) = detached(py, || tokenizer.encode_with_unstable(&text.to_string_lossy(), &options))?;
        Ok((stable, Vec::from_iter(completions)))
    }

    fn _encode_single_piece(&self, text_or_bytes: &Bound<PyAny>) -> PyResult<Vec<u32>> {
        let (tokenizer, piece) = (self.tokenizer()?, utf8_or_bytes(text_or_bytes)?);
        detached(text_or_bytes.py(), || tokenizer.encode_piece(piece, true))
    }

    fn _encode_bytes(&self, py: Python, text: &[u8]) -> PyResult<Vec<u32>> {
        let tokenizer = self.tokenizer()?;
        detached(py, || tokenizer.encode_bytes(text))
    }
}
