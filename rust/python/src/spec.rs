//! Tokenizer files and rank tables, read into a `Spec` that an `Encoding` then compiles.

use std::collections::BTreeMap;
use std::ffi::CString;

use pyo3::exceptions::{PyOverflowError, PyRuntimeError, PyTypeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyString};
use tokmill_core::formats::wordpiece::{Config, Setting};
use tokmill_core::formats::{self, Amendments, Extras, Format, Warnings};
use tokmill_core::image::{Digest, Image, Key};
use tokmill_core::spec::AddedToken;
use tokmill_core::{ModelTables, Tokenizer, Vocab, VocabBuilder};

use crate::errors::OrRaise;
use crate::images::{self, Folder, Source};

#[pyclass(module = "tokmill._native")]
pub struct Spec {
    /// The file, for messages.
    name: String,
    spec: Option<tokmill_core::Spec>,
    /// From an image. A method that changes the model drops them.
    tables: Option<ModelTables>,
    rank_sha256: Option<String>,
    /// What `make_image` needs.
    unsaved: Option<(Key, Warnings)>,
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
    warn(py, name, &warnings)?;
    Ok(result)
}

fn warn(py: Python, name: &str, warnings: &Warnings) -> PyResult<()> {
    for warning in warnings {
        let message = CString::new(tokmill_core::Error::Invalid(warning.clone()).within(name).to_string())?;
        PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, 2)?;
    }
    Ok(())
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
    fn of_content(name: &str, file: Source) -> PyResult<Self> {
        file.format().map(Self).map_err(|error| error.within(name)).or_raise()
    }

    #[getter]
    fn has_vocab_json(&self) -> bool {
        self.0.has_vocab_json()
    }

    #[getter]
    fn is_gguf(&self) -> bool {
        self.0 == Format::Gguf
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

/// Stands for `formats::open` with these options, in an image's key.
fn open_options(config: &Config, lowercase: Option<bool>, amendments: Option<&str>) -> Digest {
    let settings = BTreeMap::from_iter(&config.0);
    Digest::of(format!("open {settings:?} {lowercase:?} {amendments:?}"))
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

fn with_pattern(ranks: Vocab, pattern: &str, special: Vec<(String, u32)>) -> tokmill_core::Spec {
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
            tables: None,
            rank_sha256: None,
            unsaved: None,
        }
    }

    fn from_image(name: &str, image: Image) -> Self {
        Self {
            tables: Some(image.tables),
            rank_sha256: Some(image.note).filter(|note| !note.is_empty()),
            ..Self::new(name, image.spec)
        }
    }

    /// Takes the file's image from one of the folders, or else runs `read`. `options` stands for all that `read` holds.
    fn load(
        py: Python,
        name: &str,
        file: &Source,
        vocab: Option<VocabFile>,
        options: Digest,
        folders: &[Folder],
        read: impl FnOnce(&[u8], Option<Vocab>, &mut Warnings) -> tokmill_core::Result<tokmill_core::Spec> + Send,
    ) -> PyResult<Self> {
        let beside = vocab.as_ref().map(|(_, content)| Digest::of(content.as_bytes()));
        let key_of = |digest| Key::new([digest, options].into_iter().chain(beside));
        let digest = if folders.is_empty() { None } else { file.digest() };
        if let Some(image) = digest.and_then(|digest| images::find(py, folders, key_of(digest))) {
            warn(py, name, &image.warnings)?;
            return Ok(Self::from_image(name, image));
        }
        let content = py.detach(|| file.content())?;
        let vocab = read_vocab(vocab)?;
        let (spec, warnings) = named(py, name, |warnings| {
            Ok((read(&content, vocab, warnings)?, warnings.clone()))
        })?;
        Ok(Self {
            // The key is of the very bytes that were read, whatever has happened to the file since it was scanned.
            unsaved: digest.map(|_| (key_of(Digest::of(&content)), warnings)),
            ..Self::new(name, spec)
        })
    }

    pub fn compile(&mut self, py: Python) -> PyResult<Tokenizer> {
        let spec = self.take()?;
        let tables = self.tables.take();
        let compile = || match tables {
            Some(tables) => Tokenizer::from_tables(spec, tables),
            None => Tokenizer::new(spec),
        };
        py.detach(compile).map_err(|error| error.within(&self.name)).or_raise()
    }

    fn bare_ranks(name: &str, ranks: Vocab) -> Self {
        Self::new(name, with_pattern(ranks, "", Vec::new()))
    }

    fn get(&mut self) -> PyResult<&mut tokmill_core::Spec> {
        self.spec.as_mut().ok_or_else(already_compiled)
    }

    fn take(&mut self) -> PyResult<tokmill_core::Spec> {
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
    #[pyo3(signature = (space_runs, folders = Vec::new()))]
    fn embedded_gpt2(py: Python, space_runs: bool, folders: Vec<Folder>) -> PyResult<Self> {
        let key = Key::new([Digest::of(format!("embedded gpt2 {space_runs}"))]);
        if let Some(image) = images::find(py, &folders, key) {
            return Ok(Self::from_image("gpt2", image));
        }
        let mut spec = Self::bare_ranks("gpt2", formats::gpt2::ranks(space_runs).or_raise()?);
        spec.unsaved = Some((key, Warnings::new()));
        Ok(spec)
    }

    /// The ranks in a file, if they have an image and their `rank_sha256` is this one.
    #[staticmethod]
    fn known_ranks(py: Python, name: &str, file: Source, sha256: &str, folders: Vec<Folder>) -> Option<Self> {
        let key = Key::new([file.digest()?, open_options(&Config::default(), None, None)]);
        let image = images::find(py, &folders, key)?;
        (image.note == sha256).then(|| Self::from_image(name, image))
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

    /// A file of any format. `vocab`, `config`, `lowercase` and the JSON of `amendments` are `formats::Extras`. `folders`
    /// may have its image.
    #[staticmethod]
    #[pyo3(signature = (name, file, vocab = None, config = None, lowercase = None, folders = Vec::new(), amendments = None))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn open(
        py: Python,
        name: &str,
        file: Source,
        vocab: Option<VocabFile>,
        config: Option<&Bound<PyDict>>,
        lowercase: Option<bool>,
        folders: Vec<Folder>,
        amendments: Option<&str>,
    ) -> PyResult<Self> {
        // No other format reads the settings, so models that differ only in those share an image.
        let config = config.filter(|_| matches!(file.format(), Ok(Format::WordPiece)));
        let settings = config.into_iter().flatten();
        let config = Config(
            settings
                .map(|(key, value)| (key.to_string(), setting(&value)))
                .collect(),
        );
        let options = open_options(&config, lowercase, amendments);
        Self::load(py, name, &file, vocab, options, &folders, |content, vocab, warnings| {
            formats::open(
                content,
                Extras {
                    vocab,
                    config,
                    lowercase,
                    amendments: amendments.map(Amendments::from_json).transpose()?.unwrap_or_default(),
                },
                warnings,
            )
        })
    }

    #[staticmethod]
    #[pyo3(signature = (name, file, vocab, folders = Vec::new()))]
    fn read_merges(
        py: Python,
        name: &str,
        file: Source,
        vocab: Option<VocabFile>,
        folders: Vec<Folder>,
    ) -> PyResult<Self> {
        Self::load(
            py,
            name,
            &file,
            vocab,
            Digest::of("merges"),
            &folders,
            |content, vocab, warnings| formats::merges::read(content, vocab, "", warnings),
        )
    }

    /// The model and the stages of a tokenizer that tokenizers has in memory, written as a `tokenizer.json`.
    #[staticmethod]
    fn read_live(py: Python, name: &str, file: Source, folders: Vec<Folder>) -> PyResult<Self> {
        Self::load(py, name, &file, None, Digest::of("live"), &folders, |content, _, _| {
            formats::huggingface::live::read(content)
        })
    }

    /// Whether it was read from a file that is worth an image, and has none.
    #[getter]
    fn lacks_image(&self) -> bool {
        self.unsaved.is_some()
    }

    /// Compiles the tables of a spec that `lacks_image`, and gives the image's file name and content. Call it before any
    /// change to the spec. None if the spec cannot be compiled, which is left for `Encoding._compile` to report.
    fn make_image(&mut self, py: Python) -> PyResult<Option<(String, Vec<u8>)>> {
        let Some((key, warnings)) = self.unsaved.take() else {
            return Ok(None);
        };
        let note = if self.lacks_pattern()? {
            self.rank_sha256()?
        } else {
            String::new()
        };
        let spec = self.get()?.clone();
        let Ok(image) = py.detach(|| Image::compile(spec, warnings, note)) else {
            return Ok(None);
        };
        let content = py.detach(|| image.to_bytes(key));
        *self = Self::from_image(&self.name, image);
        Ok(Some((key.file_name(), content)))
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

    /// The inverse of `Encoding._remainder`.
    fn restore(&mut self, remainder: &str) -> PyResult<()> {
        let spec = self.get()?;
        formats::remainder::restore(spec, remainder).or_raise()?;
        if spec.departures.gguf_model {
            self.tables = None;
        }
        Ok(())
    }

    fn is_special(&mut self, token: &str) -> PyResult<bool> {
        Ok(self
            .get()?
            .added
            .iter()
            .any(|added| added.special && added.content == token))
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

    /// The SHA-256 of `rank_file`.
    fn rank_sha256(&mut self) -> PyResult<String> {
        match &self.rank_sha256 {
            Some(known) => Ok(known.clone()),
            None => Ok(crate::digest::sha256(&self.rank_file()?)),
        }
    }

    /// The ranks as a clean file.
    fn rank_file(&mut self) -> PyResult<Vec<u8>> {
        Ok(formats::ranks::write(&self.get()?.vocab).into())
    }
}
