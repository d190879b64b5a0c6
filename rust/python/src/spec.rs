//! Tokenizer files and rank tables, read into a `Spec` that an `Encoding` then compiles.

use std::collections::BTreeMap;
use std::ffi::CString;

use pyo3::exceptions::{PyOverflowError, PyRuntimeError, PyTypeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyString};
use tokmill_core::formats::wordpiece::{Config, Setting};
use tokmill_core::formats::{self, Extras, Format, Warnings};
use tokmill_core::spec::AddedToken;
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

#[pyclass(module = "tokmill._native", name = "Format", frozen, eq, from_py_object)]
#[derive(Clone, Copy, PartialEq)]
pub struct FileFormat(pub Format);

#[pymethods]
impl FileFormat {
    #[staticmethod]
    fn for_name(name: &Bound<PyString>) -> PyResult<Self> {
        Format::for_name(&name.to_string_lossy()).map(Self).or_raise()
    }

    #[staticmethod]
    fn of_content(name: &str, file: &[u8]) -> PyResult<Self> {
        Format::of_content(file)
            .map(Self)
            .map_err(|error| error.within(name))
            .or_raise()
    }

    #[getter]
    fn has_vocab_json(&self) -> bool {
        self.0.has_vocab_json()
    }
}

/// The error for one entry of a dict, of the same type, with the entry named.
fn bad_entry(error: PyErr, expected: &str, key: &Bound<PyAny>, value: &Bound<PyAny>) -> PyErr {
    let message = format!("{expected}, and has {key:?}: {value:?}");
    if error.is_instance_of::<PyOverflowError>(key.py()) {
        PyOverflowError::new_err(message)
    } else if error.is_instance_of::<PyTypeError>(key.py()) {
        PyTypeError::new_err(message)
    } else {
        error
    }
}

pub fn special_tokens(special: &Bound<PyDict>) -> PyResult<Vec<(String, u32)>> {
    const EXPECTED: &str = "special_tokens must map each str to an ID from 0 to 2^32 - 1";
    let mut tokens = Vec::with_capacity(special.len());
    for (token, id) in special {
        let entry = || Ok((token.extract()?, id.extract()?));
        tokens.push(entry().map_err(|error| bad_entry(error, EXPECTED, &token, &id))?);
    }
    Ok(tokens)
}

fn setting(value: &Bound<PyAny>) -> Setting {
    if value.is_none() {
        Setting::Null
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Setting::Flag(flag.is_true())
    } else if let Ok(text) = value.cast::<PyString>() {
        Setting::Text(text.to_string_lossy().into())
    } else {
        Setting::Other
    }
}

/// The name and the content of a `vocab.json`.
type VocabFile<'py> = (String, Bound<'py, PyBytes>);

fn read_vocab(vocab: Option<VocabFile>) -> PyResult<Option<Vocab>> {
    let Some((name, file)) = vocab else {
        return Ok(None);
    };
    let content = file.as_bytes();
    named(file.py(), &name, |_| formats::vocab_json::read(content)).map(Some)
}

pub fn with_pattern(ranks: Vocab, pattern: &str, special: Vec<(String, u32)>) -> tokmill_core::Spec {
    let mut spec = tokmill_core::Spec::from_ranks(ranks, pattern, special);
    spec.roles = formats::conventional_roles(&spec);
    spec
}

pub fn ranks_to_dict<'py>(py: Python<'py>, ranks: &Vocab) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for (index, token) in ranks.iter() {
        dict.set_item(PyBytes::new(py, token), ranks.id_of(index))?;
    }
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
    fn from_rank_dict(name: &str, mergeable_ranks: &Bound<PyDict>) -> PyResult<Self> {
        const EXPECTED: &str = "mergeable_ranks must map each token's bytes to an ID from 0 to 2^32 - 1";
        let mut builder = VocabBuilder::default();
        for (token, rank) in mergeable_ranks {
            let bad = |error| bad_entry(error, EXPECTED, &token, &rank);
            let bytes = token.cast::<PyBytes>().map_err(|error| bad(error.into()))?;
            let id = rank.extract().map_err(bad)?;
            builder.push(bytes.as_bytes(), id).or_raise()?;
        }
        let ranks = named(mergeable_ranks.py(), name, |_| builder.finish())?;
        Ok(Self::bare_ranks(name, ranks))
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

    /// A file of any format. `vocab`, `config` and `lowercase` are `formats::Extras`.
    #[staticmethod]
    #[pyo3(signature = (name, file, vocab = None, config = None, lowercase = None))]
    fn open(
        py: Python,
        name: &str,
        file: &[u8],
        vocab: Option<VocabFile>,
        config: Option<&Bound<PyDict>>,
        lowercase: Option<bool>,
    ) -> PyResult<Self> {
        let settings = config.into_iter().flatten();
        let extras = Extras {
            vocab: read_vocab(vocab)?,
            config: Config(
                settings
                    .map(|(key, value)| (key.to_string(), setting(&value)))
                    .collect(),
            ),
            lowercase,
        };
        let spec = named(py, name, |warnings| formats::open(file, extras, warnings))?;
        Ok(Self::new(name, spec))
    }

    #[staticmethod]
    fn read_merges(py: Python, name: &str, file: &[u8], vocab: Option<VocabFile>) -> PyResult<Self> {
        let vocab = read_vocab(vocab)?;
        let spec = named(py, name, |warnings| formats::merges::read(file, vocab, warnings))?;
        Ok(Self::new(name, spec))
    }

    /// Whether these are ranks that still need `set_pattern`.
    fn lacks_pattern(&mut self) -> PyResult<bool> {
        Ok(self.get()?.rank_pattern() == Some(""))
    }

    fn set_pattern(&mut self, pat_str: &str, special_tokens: &Bound<PyDict>) -> PyResult<()> {
        let special = self::special_tokens(special_tokens)?;
        let ranks = self.take()?.vocab;
        self.spec = Some(with_pattern(ranks, pat_str, special));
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

    /// The inverse of `Encoding._token_flags`.
    fn set_token_flags(&mut self, by_token: BTreeMap<String, [bool; 4]>) -> PyResult<()> {
        for token in &mut self.get()?.added {
            if let Some(&flags) = by_token.get(&token.content) {
                [token.lstrip, token.rstrip, token.single_word, token.normalized] = flags;
            }
        }
        Ok(())
    }

    fn id_of(&mut self, token: &str) -> PyResult<Option<u32>> {
        Ok(self.get()?.id_of(token))
    }

    /// In the order of `Encoding._roles`. A role given as None stays as it is.
    fn set_roles(&mut self, ids: [Option<u32>; 4]) -> PyResult<()> {
        let roles = &mut self.get()?.roles;
        let [bos, eos, pad, unk] = ids;
        roles.bos = bos.or(roles.bos);
        roles.eos = eos.or(roles.eos);
        roles.pad = pad.or(roles.pad);
        roles.unk = unk.or(roles.unk);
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
