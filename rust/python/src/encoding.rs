//! The native base of `tokmill.Encoding`: how it gets its tokenizer, and what it says about single tokens.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::{PyKeyError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use tokmill_core::spec::Dialect;
use tokmill_core::{Tokenizer, formats};

use crate::errors::OrRaise;
use crate::ints::id_from_python;
use crate::options::LastSets;
use crate::shutdown::attach;
use crate::shutdown::protect_thread_once;
use crate::spec::{Spec, ranks_to_dict};

pub struct Compiled {
    pub tokenizer: Tokenizer,
    /// Where each special token is in `Spec::added`.
    pub special_places: HashMap<String, usize>,
    pub last_sets: LastSets,
}

/// Made empty and then filled once, because subclasses and pickles of tiktoken's class expect two steps.
#[pyclass(frozen, subclass, module = "tokmill._native")]
pub struct Encoding(OnceLock<Arc<Compiled>>);

impl Encoding {
    #[inline]
    pub fn compiled(&self) -> PyResult<&Arc<Compiled>> {
        // Every method comes through here.
        protect_thread_once();
        self.0
            .get()
            .ok_or_else(|| PyRuntimeError::new_err("Encoding.__init__ has not been called"))
    }

    #[inline]
    pub fn tokenizer(&self) -> PyResult<&Tokenizer> {
        Ok(&self.compiled()?.tokenizer)
    }

    fn fill(&self, compiled: Arc<Compiled>) -> PyResult<()> {
        self.0
            .set(compiled)
            .map_err(|_| PyRuntimeError::new_err("an Encoding cannot be changed"))
    }

    pub fn adopt(&self, tokenizer: Tokenizer) -> PyResult<()> {
        // The pool of workers is sized by the number of threads.
        attach(crate::threads::read_setting)?;
        let special = tokenizer
            .spec()
            .added
            .iter()
            .enumerate()
            .filter(|(_, token)| token.special);
        let special_places = special.map(|(place, token)| (token.content.clone(), place)).collect();
        self.fill(Arc::new(Compiled {
            tokenizer,
            special_places,
            last_sets: LastSets::default(),
        }))
    }
}

/// The bytes of a `bytes`, or the UTF-8 of a `str`.
pub fn utf8_or_bytes<'a>(value: &'a Bound<PyAny>) -> PyResult<&'a [u8]> {
    match value.cast::<PyString>() {
        Ok(text) => text.to_str().map(str::as_bytes),
        Err(_) => Ok(value.cast::<PyBytes>()?.as_bytes()),
    }
}

#[pymethods]
impl Encoding {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self(OnceLock::new())
    }

    fn _compile(&self, py: Python, mut spec: PyRefMut<Spec>) -> PyResult<()> {
        self.adopt(spec.compile(py)?)
    }

    fn _share(&self, other: &Self) -> PyResult<()> {
        self.fill(other.compiled()?.clone())
    }

    /// The tokenizer in the file format of its own dialect, or `None` for ranks.
    fn _own_file(&self, py: Python) -> PyResult<Option<Vec<u8>>> {
        let spec = self.tokenizer()?.spec();
        let write = || match spec.dialect() {
            Dialect::Tiktoken => Ok(None),
            Dialect::HuggingFace => formats::huggingface::write(spec).map(Some),
            Dialect::SentencePiece => formats::sentencepiece::write(spec).map(Some),
        };
        py.detach(write).or_raise()
    }

    fn _rank_pattern(&self) -> PyResult<Option<&str>> {
        Ok(self.tokenizer()?.spec().rank_pattern())
    }

    fn _rank_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        ranks_to_dict(py, self.tokenizer()?.tokens().surfaces())
    }

    fn _special_pairs(&self) -> PyResult<Vec<(&str, u32)>> {
        Ok(self
            .tokenizer()?
            .spec()
            .added
            .iter()
            .filter(|token| token.special)
            .map(|token| (&*token.content, token.id))
            .collect())
    }

    fn _max_id(&self) -> PyResult<u32> {
        Ok(self.tokenizer()?.tokens().max_id())
    }

    /// The IDs that begin, end and pad a text, and that of the unknown token.
    fn _roles(&self) -> PyResult<[Option<u32>; 4]> {
        let roles = self.tokenizer()?.spec().roles;
        Ok([roles.bos, roles.eos, roles.pad, roles.unk])
    }

    fn _decodes_to_bytes(&self) -> PyResult<bool> {
        Ok(self.tokenizer()?.tokens().decodes_to_bytes())
    }

    /// The ID of a token as the vocabulary spells it, or None.
    fn token_to_id(&self, token: &Bound<PyString>) -> PyResult<Option<u32>> {
        let tokenizer = self.tokenizer()?;
        Ok(token
            .to_str()
            .ok()
            .and_then(|token| tokenizer.tokens().id_of_spelling(token)))
    }

    /// A token as the vocabulary spells it, or None. Bytes are spelled as GPT-2 does: a space is "Ġ".
    fn id_to_token(&self, id: i128) -> PyResult<Option<Cow<'_, str>>> {
        let tokenizer = self.tokenizer()?;
        Ok(u32::try_from(id).ok().and_then(|id| tokenizer.tokens().spelling(id)))
    }

    /// The ID of the one token, special or not, that has these bytes. Raises KeyError if there is none.
    fn encode_single_token(&self, text_or_bytes: &Bound<PyAny>) -> PyResult<u32> {
        let bytes = utf8_or_bytes(text_or_bytes)?;
        self.tokenizer()?
            .tokens()
            .id_of_bytes(bytes)
            .ok_or_else(|| PyKeyError::new_err(bytes.to_vec()))
    }

    /// The bytes of one token, special or not. Raises KeyError if there is none.
    fn decode_single_token_bytes(&self, #[pyo3(from_py_with = id_from_python)] token: u32) -> PyResult<&[u8]> {
        self.tokenizer()?
            .tokens()
            .bytes(token)
            .ok_or_else(|| PyKeyError::new_err(token.to_string()))
    }

    /// The bytes of every token of the model, sorted.
    fn token_byte_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let tokenizer = self.tokenizer()?;
        PyList::new(
            py,
            tokenizer
                .tokens()
                .sorted()
                .iter()
                .map(|&index| tokenizer.tokens().surfaces().get(index)),
        )
    }
}
