//! `Encoding.encode_padded`.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tokmill_core::padded::{Columns, Layout, Padded, Padding, Side, Strategy, Truncation};
use tokmill_core::{Input, Text};

use crate::arguments::{choose, items, natural};
use crate::arrays::need_numpy;
use crate::encoding::Encoding;
use crate::errors::in_text;
use crate::gil;
use crate::options::Choice;
use crate::text::{batch, texts_of};
use crate::threads::threads_for;

pub const SIDES: [(&str, Side); 2] = [("right", Side::Right), ("left", Side::Left)];
pub const STRATEGIES: [(&str, Option<Strategy>); 4] = [
    ("longest_first", Some(Strategy::LongestFirst)),
    ("only_first", Some(Strategy::OnlyFirst)),
    ("only_second", Some(Strategy::OnlySecond)),
    ("do_not_truncate", None),
];

/// transformers takes `True` and `False` for two of an argument's words.
#[derive(FromPyObject)]
enum WordOrFlag {
    #[pyo3(annotation = "str")]
    Word(String),
    #[pyo3(annotation = "bool")]
    Flag(bool),
}

impl WordOrFlag {
    fn word<'a>(&'a self, if_true: &'a str, if_false: &'a str) -> &'a str {
        match self {
            Self::Word(word) => word,
            Self::Flag(true) => if_true,
            Self::Flag(false) => if_false,
        }
    }
}

/// The `str`s of a batch of texts, or of a batch of lists of words.
struct Strings<'py> {
    all: Vec<Bound<'py, PyString>>,
    /// Where each list of words ends.
    ends: Option<Vec<usize>>,
}

impl<'py> Strings<'py> {
    fn read(texts: &Bound<'py, PyAny>, is_split_into_words: bool) -> PyResult<Self> {
        if !is_split_into_words {
            return Ok(Self {
                all: batch(texts)?,
                ends: None,
            });
        }
        let mut all = Vec::new();
        let mut ends = Vec::new();
        for words in items(texts, "lists of words")? {
            texts.py().check_signals()?;
            let words = crate::text::words(&words?).map_err(|error| in_text(texts.py(), error, ends.len()))?;
            all.extend(words);
            ends.push(all.len());
        }
        Ok(Self { all, ends: Some(ends) })
    }

    /// `texts` are those of `all`.
    fn inputs<'a>(&self, texts: &'a [Text<'a>]) -> Vec<Input<'a>> {
        let Some(ends) = &self.ends else {
            return texts.iter().copied().map(Input::Text).collect();
        };
        let starts = [0].iter().chain(ends);
        starts
            .zip(ends)
            .map(|(&start, &end)| Input::Words(&texts[start..end]))
            .collect()
    }
}

/// The `model_max_length` of the config beside the tokenizer. transformers writes a huge one for none.
fn model_max_length(encoding: &Bound<Encoding>) -> Option<usize> {
    let length = encoding.getattr("_config").ok()?.get_item("model_max_length").ok()?;
    length.extract().ok()
}

#[pymethods]
impl Encoding {
    /// A model's inputs: int64 arrays `input_ids`, `attention_mask` and `token_type_ids`, with a row for each text.
    ///
    /// `pairs` holds a second text for each. Rows are cut to `max_length`, and padded to the longest of them or, with
    /// `padding="max_length"`, to that. Unlike the other methods, this adds the special tokens unless told not to.
    ///
    /// The other keywords are transformers', and give what they give there. `return_word_ids` adds the arrays
    /// `word_ids` and `sequence_ids`, with -1 for none.
    #[pyo3(
        signature = (
            texts, pairs = None, max_length = None, padding_side = "right", pad_id = None, *,
            padding = WordOrFlag::Flag(true), truncation = None, truncation_side = "right", stride = 0,
            is_split_into_words = false, return_overflowing_tokens = false, return_offsets_mapping = false,
            return_special_tokens_mask = false, return_word_ids = false,
            allowed_special = Choice::NONE, add_special_tokens = true, num_threads = None
        ),
        text_signature = "($self, texts, pairs=None, max_length=None, padding_side='right', pad_id=None, *, \
            padding='longest', truncation=None, truncation_side='right', stride=0, \
            is_split_into_words=False, return_overflowing_tokens=False, return_offsets_mapping=False, \
            return_special_tokens_mask=False, return_word_ids=False, \
            allowed_special=(), add_special_tokens=True, num_threads=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn encode_padded<'py>(
        this: &Bound<'py, Self>,
        texts: &Bound<'py, PyAny>,
        pairs: Option<&Bound<'py, PyAny>>,
        max_length: Option<i64>,
        padding_side: &str,
        pad_id: Option<i64>,
        padding: WordOrFlag,
        truncation: Option<WordOrFlag>,
        truncation_side: &str,
        stride: i64,
        is_split_into_words: bool,
        return_overflowing_tokens: bool,
        return_offsets_mapping: bool,
        return_special_tokens_mask: bool,
        return_word_ids: bool,
        allowed_special: Choice,
        add_special_tokens: bool,
        num_threads: Option<isize>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let py = this.py();
        need_numpy(this.py(), "encode_padded")?;
        let compiled = this.get().compiled()?;
        let tokenizer = &compiled.tokenizer;
        let max_length = max_length.map(|length| natural("max_length", length)).transpose()?;
        let (strategy, max_length) = match truncation {
            None => (Some(Strategy::LongestFirst), max_length),
            Some(given) => (
                choose(
                    "truncation",
                    given.word("longest_first", "do_not_truncate"),
                    &STRATEGIES,
                )?,
                max_length.or_else(|| model_max_length(this)),
            ),
        };

        let widths = [("longest", false), ("max_length", true)];
        let has_fixed_width = choose("padding", padding.word("longest", "do_not_pad"), &widths)?;
        if has_fixed_width && max_length.is_none() {
            return Err(PyValueError::new_err("padding=\"max_length\" needs a max_length"));
        }
        let id = pad_id.or(tokenizer.spec().roles.pad.map(i64::from)).ok_or_else(|| {
            PyValueError::new_err("this tokenizer names no padding token: pass pad_id=, such as the end-of-text ID")
        })?;
        let padding = Padding {
            width: max_length.filter(|_| has_fixed_width),
            side: choose("padding_side", padding_side, &SIDES)?,
            id: u32::try_from(id).map_err(|_| PyValueError::new_err(format!("pad_id must be a token ID, not {id}")))?,
            type_id: 0,
        };

        let side = choose("truncation_side", truncation_side, &SIDES)?;
        let stride = natural("stride", stride)?;
        let truncation = strategy.zip(max_length).map(|(strategy, max_length)| Truncation {
            max_length,
            strategy,
            side,
            overflows: return_overflowing_tokens,
            stride,
        });
        let layout = Layout {
            options: compiled.options(&[], allowed_special, Choice::NONE, add_special_tokens)?,
            truncation,
            columns: Columns {
                offsets: return_offsets_mapping,
                special_mask: return_special_tokens_mask,
                word_ids: return_word_ids,
            },
        };

        let firsts = Strings::read(texts, is_split_into_words)?;
        let seconds = pairs
            .map(|pairs| Strings::read(pairs, is_split_into_words))
            .transpose()?;
        let mut texts = texts_of(&firsts.all)?;
        if let Some(seconds) = &seconds {
            texts.extend(texts_of(&seconds.all)?);
        }
        let (first_texts, second_texts) = texts.split_at(firsts.all.len());
        let inputs = firsts.inputs(first_texts);
        let pairs = seconds.as_ref().map(|seconds| seconds.inputs(second_texts));
        let threads = threads_for(py, num_threads, &texts)?;
        let cells = inputs.len().saturating_mul(padding.width.unwrap_or(0));
        let units = if return_overflowing_tokens {
            // Windows that barely move make many rows of even a short text.
            gil::open_ended(gil::units_of(&texts))
        } else {
            let kept = truncation.map_or(usize::MAX, |truncation| truncation.max_length);
            gil::units_within(&texts, kept)
        };
        let padded = gil::run(py, units.saturating_add(cells), || {
            tokenizer.encode_padded(&inputs, pairs.as_deref(), &layout, padding, threads)
        })?;
        to_arrays(py, padded, layout.columns, return_overflowing_tokens)
    }
}

fn to_arrays(py: Python<'_>, padded: Padded, columns: Columns, overflows: bool) -> PyResult<Bound<'_, PyDict>> {
    let rows = padded.samples.len();
    let width = padded.width;
    let table = |cells| PyArray1::from_vec(py, cells).reshape([rows, width]);
    let arrays = PyDict::new(py);
    arrays.set_item("input_ids", table(padded.ids)?)?;
    arrays.set_item("attention_mask", table(padded.mask)?)?;
    arrays.set_item("token_type_ids", table(padded.type_ids)?)?;
    if columns.special_mask {
        arrays.set_item("special_tokens_mask", table(padded.special_mask)?)?;
    }
    if columns.offsets {
        let offsets = PyArray1::from_vec(py, padded.offsets.into_flattened());
        arrays.set_item("offset_mapping", offsets.reshape([rows, width, 2])?)?;
    }
    if columns.word_ids {
        arrays.set_item("word_ids", table(padded.word_ids)?)?;
        arrays.set_item("sequence_ids", table(padded.sequence_ids)?)?;
    }
    if overflows {
        arrays.set_item("overflow_to_sample_mapping", PyArray1::from_vec(py, padded.samples))?;
    }
    Ok(arrays)
}
