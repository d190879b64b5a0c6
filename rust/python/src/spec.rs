//! Tokenizer files and rank tables, read into a `Spec` that an `Encoding` then compiles.

use std::ffi::CString;

use pyo3::exceptions::{PyRuntimeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use tokmill_core::formats::{self, Format, Warnings};
use tokmill_core::spec::{AddedToken, BertRules};
use tokmill_core::{Vocab, VocabBuilder};

use crate::errors::OrRaise;

#[pyclass(module = "tokmill._native")]
pub struct Spec {
    /// The file, for messages.
    pub name: String,
    spec: Option<tokmill_core::Spec>,
}

/// Runs a reader, and puts the file's name in its errors and warnings.
pub fn named<T: Send>(
    py: Python,
    name: &str,
    read: impl FnOnce(&mut Warnings) -> tokmill_core::Result<T> + Send,
) -> PyResult<T> {
    let mut warnings = Warnings::new();
    let result = py
        .detach(|| read(&mut warnings))
        .map_err(|error| error.within(name))
        .or_raise()?;
    for warning in warnings {
        let message = CString::new(tokmill_core::Error::Invalid(warning).within(name).to_string())?;
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, 2)?;
    }
    Ok(result)
}

#[pyfunction]
pub fn detect_format(py: Python, name: &str, file: &[u8]) -> PyResult<&'static str> {
    Ok(match named(py, name, |_| formats::detect(file))? {
        Format::Json => "json",
        Format::Merges => "merges",
        Format::Ranks => "ranks",
        Format::SentencePiece => "sentencepiece",
        Format::WordPiece => "wordpiece",
    })
}

pub fn special_tokens(special: &Bound<PyDict>) -> PyResult<Vec<(String, u32)>> {
    special
        .iter()
        .map(|(token, id)| Ok((token.extract()?, id.extract()?)))
        .collect()
}

pub fn with_pattern(ranks: Vocab, pattern: &str, special: Vec<(String, u32)>) -> tokmill_core::Spec {
    let mut spec = tokmill_core::Spec::from_ranks(ranks, pattern, special);
    spec.roles = formats::conventional_roles(&spec);
    spec
}

pub fn ranks_to_dict<'py>(py: Python<'py>, ranks: &Vocab) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    ranks
        .iter()
        .try_for_each(|(index, token)| dict.set_item(PyBytes::new(py, token), ranks.id_of(index)))?;
    Ok(dict)
}

fn already_compiled() -> PyErr {
    PyRuntimeError::new_err("this Spec has been compiled")
}

impl Spec {
    pub fn new(name: &str, spec: tokmill_core::Spec) -> Self {
        Self {
            name: name.into(),
            spec: Some(spec),
        }
    }

    fn bare_ranks(name: &str, ranks: Vocab) -> Self {
        Self::new(name, with_pattern(ranks, "", Vec::new()))
    }

    fn get(&mut self) -> PyResult<&mut tokmill_core::Spec> {
        self.spec.as_mut().ok_or_else(already_compiled)
    }

    pub fn take(&mut self) -> PyResult<tokmill_core::Spec> {
        self.spec.take().ok_or_else(already_compiled)
    }
}

#[pymethods]
impl Spec {
    /// Ranks have no pattern until `set_pattern` is called.
    #[staticmethod]
    fn from_rank_dict(name: &str, ranks: &Bound<PyDict>) -> PyResult<Self> {
        let mut builder = VocabBuilder::default();
        for (token, rank) in ranks {
            builder
                .push(token.cast::<PyBytes>()?.as_bytes(), rank.extract()?)
                .or_raise()?;
        }
        Ok(Self::bare_ranks(name, named(ranks.py(), name, |_| builder.finish())?))
    }

    #[staticmethod]
    fn embedded_gpt2(space_runs: bool) -> PyResult<Self> {
        Ok(Self::bare_ranks("gpt2", formats::gpt2::ranks(space_runs).or_raise()?))
    }

    #[staticmethod]
    fn read_ranks(py: Python, name: &str, file: &[u8]) -> PyResult<Self> {
        Ok(Self::bare_ranks(
            name,
            named(py, name, |warnings| formats::ranks::read(file, warnings))?,
        ))
    }

    /// `read_ranks(file).rank_file()` with no warning, or nothing if the file is damaged.
    #[staticmethod]
    fn tidy_ranks(file: &[u8]) -> Vec<u8> {
        let ranks = formats::ranks::read(file, &mut Warnings::new());
        ranks
            .map(|ranks| formats::ranks::write(&ranks).into())
            .unwrap_or_default()
    }

    #[staticmethod]
    fn read_json(py: Python, name: &str, file: &[u8]) -> PyResult<Self> {
        Ok(Self::new(
            name,
            named(py, name, |warnings| formats::read_json(file, warnings))?,
        ))
    }

    #[staticmethod]
    fn read_sentencepiece(py: Python, name: &str, file: &[u8]) -> PyResult<Self> {
        Ok(Self::new(
            name,
            named(py, name, |_| formats::sentencepiece::read(file))?,
        ))
    }

    /// `vocab` is the name and content of a `vocab.json`.
    #[staticmethod]
    fn read_merges(py: Python, name: &str, file: &[u8], vocab: Option<(String, Bound<PyBytes>)>) -> PyResult<Self> {
        let read_vocab = |name: &str, file: &[u8]| named(py, name, |_| formats::merges::read_vocab_json(file));
        let vocab = vocab
            .map(|(name, file)| read_vocab(&name, file.as_bytes()))
            .transpose()?;
        Ok(Self::new(
            name,
            named(py, name, |warnings| formats::merges::read(file, vocab, warnings))?,
        ))
    }

    /// `tokens` names the unknown, class, separator, padding and mask tokens, where they are not the usual ones.
    #[staticmethod]
    fn read_wordpiece(
        py: Python,
        name: &str,
        file: &[u8],
        lowercase: Option<bool>,
        strip_accents: Option<bool>,
        handle_chinese_chars: bool,
        tokens: [Option<String>; 5],
    ) -> PyResult<Self> {
        let rules = lowercase.map(|lowercase| BertRules {
            clean_text: true,
            handle_chinese_chars,
            strip_accents,
            lowercase,
        });
        let names = std::array::from_fn(|nth| tokens[nth].as_deref().unwrap_or(formats::wordpiece::USUAL_NAMES[nth]));
        Ok(Self::new(
            name,
            named(py, name, |warnings| {
                formats::wordpiece::read(file, rules, names, warnings)
            })?,
        ))
    }

    fn set_pattern(&mut self, pattern: &str, special: &Bound<PyDict>) -> PyResult<()> {
        self.spec = Some(with_pattern(self.take()?.vocab, pattern, special_tokens(special)?));
        Ok(())
    }

    /// The inverse of `Encoding._ordinary_pairs`.
    fn add_ordinary_tokens(&mut self, tokens: Vec<(String, u32)>) -> PyResult<()> {
        let spec = self.get()?;
        for (content, id) in tokens {
            spec.added.push(AddedToken {
                special: false,
                ..AddedToken::special(content, id)
            });
        }
        Ok(())
    }

    fn id_of(&mut self, token: &str) -> PyResult<Option<u32>> {
        Ok(self.get()?.id_of(token))
    }

    /// In the order of `Encoding._roles`. A role given as None stays as it is.
    fn set_roles(&mut self, ids: [Option<u32>; 4]) -> PyResult<()> {
        let roles = &mut self.get()?.roles;
        for (role, id) in [&mut roles.bos, &mut roles.eos, &mut roles.pad, &mut roles.unk]
            .into_iter()
            .zip(ids)
        {
            *role = id.or(*role);
        }
        Ok(())
    }

    fn rank_dict<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        ranks_to_dict(py, &self.get()?.vocab)
    }

    /// The ranks as a clean file.
    fn rank_file(&mut self) -> PyResult<Vec<u8>> {
        Ok(formats::ranks::write(&self.get()?.vocab).into())
    }
}
