//! `Encoding`'s methods from many texts to their tokens.

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::Options;

use crate::arrays::{Array, need_numpy};
use crate::encoding::Encoding;
use crate::errors::OrRaise;
use crate::gil;
use crate::options::{Choice, ordinary};
use crate::text::{batch, texts_of, tiktokens_batch};
use crate::threads::threads_for;

impl Encoding {
    fn lists<'py>(
        &self,
        py: Python<'py>,
        strings: &[Bound<PyString>],
        options: &Options,
        num_threads: Option<isize>,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let compiled = self.compiled()?;
        let tokenizer = &compiled.tokenizer;
        let texts = texts_of(strings)?;
        let threads = threads_for(py, num_threads, &texts)?;
        let units = gil::units_of(&texts);
        let mut lists = Vec::with_capacity(texts.len());
        // The GIL is kept, so each list can be made straight from the worker's memory.
        if gil::is_brief(units) {
            let mut session = tokenizer.session();
            for (index, &text) in texts.iter().enumerate() {
                let ids = tokenizer.encode_with(&mut session, text, options);
                lists.push(compiled.list(py, ids.map_err(|error| error.in_text(index)).or_raise()?)?);
            }
            return Ok(lists);
        }
        let flat = gil::run(py, units, || tokenizer.encode_batch(&texts, options, threads))?;
        for &[start, end] in flat.offsets.array_windows() {
            py.check_signals()?;
            lists.push(compiled.list(py, &flat.ids[start..end])?);
        }
        Ok(lists)
    }
}

#[pymethods]
impl Encoding {
    /// `encode_ordinary` for each text, on up to `num_threads` cores.
    #[pyo3(signature = (text, *, num_threads = 8, add_special_tokens = false))]
    fn encode_ordinary_batch<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<Vec<Bound<'py, PyList>>> {
        let strings = tiktokens_batch(text)?;
        self.lists(text.py(), &strings, &ordinary(add_special_tokens), num_threads)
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
        let compiled = self.compiled()?;
        let strings = tiktokens_batch(text)?;
        let options = compiled.options(&strings, allowed_special, disallowed_special, add_special_tokens)?;
        self.lists(text.py(), &strings, &options, num_threads)
    }

    /// All texts' IDs in one uint32 array, and int64 offsets: text i is ids[offsets[i]:offsets[i + 1]].
    #[pyo3(signature = (texts, *, num_threads = None, add_special_tokens = false))]
    fn encode_batch_flat<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        num_threads: Option<isize>,
        add_special_tokens: bool,
    ) -> PyResult<(Array<'py, u32>, Array<'py, i64>)> {
        let py = texts.py();
        need_numpy(py, "encode_batch_flat")?;
        let tokenizer = self.tokenizer()?;
        let strings = batch(texts)?;
        let texts = texts_of(&strings)?;
        let threads = threads_for(py, num_threads, &texts)?;
        let options = ordinary(add_special_tokens);
        let flat = gil::run(py, gil::units_of(&texts), || {
            tokenizer.encode_batch(&texts, &options, threads)
        })?;
        let offsets = flat.offsets.into_iter().map(|at| at as i64);
        Ok((PyArray1::from_vec(py, flat.ids), PyArray1::from_iter(py, offsets)))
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
        let options = ordinary(add_special_tokens);
        gil::run(py, gil::units_of(&texts), || {
            tokenizer.count_batch(&texts, &options, threads)
        })
    }
}
