//! Training, and adding tokens.

use std::ffi::CString;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyRuntimeError, PyUserWarning};
use pyo3::prelude::*;
use pyo3::types::PyString;
use tokmill_core::formats::Warnings;
use tokmill_core::parallel::available_threads;
use tokmill_core::spec::Algorithm;
use tokmill_core::train::{self, Family, Score, Settings};
use tokmill_core::{Error, convert, interrupt};

use crate::encoding::Encoding;
use crate::errors::detached;
use crate::spec::Spec;
use crate::text::{text_of, texts_of};
use crate::threads::read_setting;

/// Units of text that are taken from Python at a time for each thread, and what a text costs beyond its length.
const BATCH: usize = 1 << 20;
const OVERHEAD: usize = 64;
const REPORT_INTERVAL: Duration = Duration::from_millis(100);

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Trainer>()
}

/// As warnings from the line that called `train` or `save`, which is `depth` frames up.
fn warn(py: Python, warnings: Warnings, depth: i32) -> PyResult<()> {
    let category = py.get_type::<PyUserWarning>();
    warnings
        .into_iter()
        .try_for_each(|warning| PyErr::warn(py, &category, &CString::new(warning)?, depth))
}

/// `_train.Options`, which has been checked and has its defaults filled in.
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
    threads: usize,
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
        Ok(Self {
            trainer: Some(detached(py, || train::Trainer::new(family, settings))?.into()),
            threads,
        })
    }

    /// Counts the words of each text. `report` is told how many more have been read.
    fn feed(this: &Bound<Self>, texts: &Bound<PyAny>, report: &Bound<PyAny>) -> PyResult<()> {
        let (py, room) = (this.py(), BATCH * this.try_borrow()?.threads);
        let mut texts = texts.try_iter()?.fuse();
        loop {
            let (mut batch, mut read) = (Vec::<Bound<PyString>>::new(), 0);
            while read + OVERHEAD * batch.len() < room
                && let Some(text) = texts.next()
            {
                let text = text?.cast_into::<PyString>()?;
                read += text.len()?;
                batch.push(text);
            }
            if batch.is_empty() {
                return Ok(());
            }
            // Borrowed only now, because the iterator may call `next_cut`.
            let (batch, mut this) = (texts_of(&batch)?, this.try_borrow_mut()?);
            let trainer = this.trainer.as_mut().ok_or_else(finished)?;
            detached(py, || trainer.feed(&batch))?;
            py.check_signals()?;
            report.call1((batch.len(),))?;
        }
    }

    /// The start and end of a gap, at or after `start`, at which a text can be fed as two.
    fn next_cut(&self, text: &Bound<PyString>, start: usize) -> PyResult<Option<(usize, usize)>> {
        let trainer = self.trainer.as_ref().ok_or_else(finished)?;
        Ok(trainer.next_cut(text_of(text)?, start).map(|gap| (gap.start, gap.end)))
    }

    /// `report` is told now and then what share of the work is done.
    fn learn(&mut self, py: Python, name: &str, report: Py<PyAny>) -> PyResult<Spec> {
        let trainer = self.trainer.take().ok_or_else(finished)?;
        let (mut warnings, mut raised, mut reported) = (Warnings::new(), None, Instant::now());
        let learnt = detached(py, || {
            let mut progress = |done: f64| {
                if raised.is_none() && reported.elapsed() > REPORT_INTERVAL {
                    (raised, reported) = (Python::attach(|py| report.call1(py, (done,)).err()), Instant::now());
                }
                if raised.is_some() {
                    Err(Error::Stopped)
                } else {
                    interrupt::check()
                }
            };
            trainer.learn(&mut progress, &mut warnings)
        });
        let spec = raised.map_or(learnt, Err)?;
        warn(py, warnings, 2).map(|()| Spec::new(name, spec))
    }
}

#[pymethods]
impl Encoding {
    fn _with_tokens(&self, py: Python, name: &str, tokens: Vec<String>, special: bool) -> PyResult<Spec> {
        let base = self.tokenizer()?.spec();
        Ok(Spec::new(
            name,
            detached(py, || convert::with_tokens(base, &tokens, special))?,
        ))
    }
}
