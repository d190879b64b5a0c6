//! Training, and adding tokens.

use std::ffi::CString;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::PyString;
use tokmill_core::Error;
use tokmill_core::formats::Warnings;
use tokmill_core::parallel::available_threads;
use tokmill_core::spec::Algorithm;
use tokmill_core::train::{self, Family, Score, Settings};

use crate::corpus::{items_of, to_python, to_source};
use crate::encoding::Encoding;
use crate::gil::detached;
use crate::shutdown::attach;
use crate::spec::Spec;
use crate::text::{text_of, texts_of};
use crate::threads::read_setting;

/// The frame that called `train`, counted from the one that calls `learn`.
const CALLER_OF_TRAIN: i32 = 2;
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Trainer>()
}

/// `_training.options.Options`, which has been checked and has its defaults filled in.
#[derive(FromPyObject)]
struct Options<'py> {
    model: String,
    vocab_size: usize,
    special_tokens: Vec<String>,
    base: Option<Bound<'py, Encoding>>,
    pattern: Option<String>,
    character_coverage: f64,
    byte_fallback: bool,
    lowercase: bool,
    likelihood: bool,
    min_frequency: u64,
    max_token_length: Option<usize>,
    num_threads: Option<usize>,
}

#[pyclass(module = "tokmill._native")]
struct Trainer {
    /// Boxed because it holds vectors that need more alignment than Python gives an object.
    trainer: Option<Box<train::Trainer>>,
}

fn finished() -> PyErr {
    PyRuntimeError::new_err("this Trainer has finished")
}

#[pymethods]
impl Trainer {
    #[new]
    fn new(py: Python, options: Options) -> PyResult<Self> {
        let Options {
            vocab_size,
            special_tokens,
            character_coverage,
            min_frequency,
            max_token_length,
            ..
        } = options;
        let pieces = |algorithm| Family::SentencePiece {
            algorithm,
            byte_fallback: options.byte_fallback,
        };
        let score = if options.likelihood {
            Score::Likelihood
        } else {
            Score::Frequency
        };
        let family = match (options.base, options.pattern, &*options.model) {
            (Some(base), ..) => Family::Grown(base.get().tokenizer()?.spec().clone().into()),
            (_, Some(pattern), _) => Family::ByteBpe { pattern },
            (.., "wordpiece") => Family::WordPiece {
                lowercase: options.lowercase,
                score,
            },
            (.., "unigram") => pieces(Algorithm::Unigram),
            _ => pieces(Algorithm::Bpe),
        };
        read_setting(py)?;
        let threads = options.num_threads.unwrap_or(usize::MAX).min(available_threads());
        let settings = Settings {
            vocab_size,
            special_tokens,
            min_frequency,
            max_token_length,
            character_coverage,
            threads,
        };
        let trainer = detached(py, || train::Trainer::new(family, settings))?;
        Ok(Self {
            trainer: Some(trainer.into()),
        })
    }

    /// Counts the words of each text. `report` is told how many more have been read.
    fn feed(&self, texts: &Bound<PyAny>, report: &Bound<PyAny>) -> PyResult<()> {
        let py = texts.py();
        let trainer = self.trainer.as_ref().ok_or_else(finished)?;
        let feed = |strings: Vec<Bound<PyString>>| {
            let texts = texts_of(&strings)?;
            detached(py, || trainer.feed(&texts))?;
            py.check_signals()?;
            report.call1((texts.len(),)).map(drop)
        };
        let mut batch = trainer.batch();
        for (index, text) in texts.try_iter()?.enumerate() {
            let text = text?;
            let Ok(string) = text.cast::<PyString>() else {
                let found = text.get_type().name()?;
                return Err(PyTypeError::new_err(format!(
                    "texts[{index}] must be a str, not {found}"
                )));
            };
            batch.push(string.clone(), text_of(string)?.len());
            if batch.is_full() {
                feed(batch.take())?;
            }
        }
        feed(batch.take())
    }

    /// Counts the words in each of some `_corpus.reading.Documents`.
    fn feed_files(&self, files: &Bound<PyAny>, field: &str) -> PyResult<()> {
        let trainer = self.trainer.as_ref().ok_or_else(finished)?;
        let sources = items_of(files, to_source)?;
        detached(files.py(), || Ok(tokmill_corpus::feed_trainer(trainer, sources, field)))?.map_err(to_python)
    }

    /// `report` is told now and then what share of the work is done.
    fn learn(&mut self, py: Python, name: &str, report: Py<PyAny>) -> PyResult<Spec> {
        let trainer = self.trainer.take().ok_or_else(finished)?;
        let mut warnings = Warnings::new();
        let mut raised = None;
        let mut reported = Instant::now();
        let mut progress = |done: f64| {
            if reported.elapsed() > REPORT_INTERVAL {
                if let Err(error) = attach(|py| report.call1(py, (done,)).map(drop)) {
                    raised = Some(error);
                    return Err(Error::Stopped);
                }
                reported = Instant::now();
            }
            Ok(())
        };
        let learnt = detached(py, || trainer.learn(&mut progress, &mut warnings));
        if let Some(error) = raised {
            return Err(error);
        }
        let spec = learnt?;
        for warning in warnings {
            PyErr::warn(
                py,
                &py.get_type::<PyUserWarning>(),
                &CString::new(warning)?,
                CALLER_OF_TRAIN,
            )?;
        }
        Ok(Spec::new(name, spec))
    }
}
