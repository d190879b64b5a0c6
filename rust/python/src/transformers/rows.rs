//! The result of one `encode_batch`.
//!
//! The call works out only the IDs that truncation keeps. A sample is encoded again, whole and with its places, when a
//! caller first asks for more. That uses the tokenizer, the texts and the options of the call, whatever has changed since.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use tokmill_core::padded::{Columns, Layout, Padding, Row, Samples, Truncation};
use tokmill_core::{Options, Specials};

use super::inputs::Inputs;
use crate::arguments::choose;
use crate::encoding::{Compiled, Encoding};
use crate::errors::OrRaise;
use crate::gil;
use crate::lists::{list_of_ids, list_of_offsets};
use crate::padded::{SIDES, STRATEGIES};
use crate::threads::threads_for;

/// A backend's `truncation`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TruncationSettings {
    max_length: usize,
    stride: usize,
    strategy: String,
    direction: String,
}

impl TruncationSettings {
    fn read(self) -> PyResult<Option<Truncation>> {
        let side = choose("direction", &self.direction, &SIDES)?;
        let strategy = choose("strategy", &self.strategy, &STRATEGIES)?;
        Ok(strategy.map(|strategy| Truncation {
            max_length: self.max_length,
            strategy,
            side,
            overflows: false,
            stride: self.stride,
        }))
    }
}

/// A backend's `padding`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PaddingSettings {
    length: Option<usize>,
    pad_to_multiple_of: Option<usize>,
    pad_id: u32,
    pad_type_id: u32,
    pad_token: String,
    direction: String,
}

impl PaddingSettings {
    fn read(&self, samples: &Samples) -> PyResult<Padding> {
        let longest = || (0..samples.count()).map(|sample| samples.width(sample)).max();
        let width = self.length.or_else(longest).unwrap_or(0);
        let multiple = self.pad_to_multiple_of.unwrap_or(1);
        Ok(Padding {
            width: Some(width.checked_next_multiple_of(multiple).unwrap_or(width)),
            side: choose("direction", &self.direction, &SIDES)?,
            id: self.pad_id,
            type_id: self.pad_type_id,
        })
    }
}

/// All that a call was given.
struct Call {
    compiled: Arc<Compiled>,
    inputs: Inputs,
    layout: Layout,
}

impl Call {
    /// The outer error is a signal handler's.
    fn encode(
        &self,
        py: Python,
        samples: Range<usize>,
        layout: &Layout,
        num_threads: Option<isize>,
    ) -> PyResult<tokmill_core::Result<Samples>> {
        let texts = self.inputs.texts(py, samples.clone())?;
        let [firsts, seconds] = self.inputs.by_side(&texts, samples);
        let pairs = (self.inputs.sides == 2).then_some(&seconds[..]);
        let threads = threads_for(py, num_threads, &texts)?;
        let cut = layout.truncation.filter(|truncation| !truncation.overflows);
        let units = gil::units_within(&texts, cut.map_or(usize::MAX, |truncation| truncation.max_length));
        let tokenizer = &self.compiled.tokenizer;
        gil::run(py, units, || {
            Ok(tokenizer.encode_samples(&firsts, pairs, layout, threads))
        })
    }
}

/// A row is named by the index of its sample and its number there. Row 0 is what truncation keeps.
type Address = (usize, usize);

#[pyclass(frozen, module = "tokmill._native")]
pub struct Rows {
    call: Call,
    padding: Padding,
    pad_token: String,
    /// Row 0 of every sample, with no offsets.
    kept: Samples,
    /// Each sample alone, with all its rows and their places.
    whole: Vec<OnceLock<Box<Samples>>>,
}

#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are tokenizers' arguments and settings")]
pub fn encode_rows(
    encoding: &Encoding,
    batch: &Bound<PyAny>,
    is_pretokenized: bool,
    add_special_tokens: bool,
    encode_special_tokens: bool,
    truncation: Option<TruncationSettings>,
    padding: Option<PaddingSettings>,
    num_threads: Option<isize>,
) -> PyResult<Option<Rows>> {
    let Some(inputs) = Inputs::read(batch, is_pretokenized) else {
        return Ok(None);
    };
    let options = Options {
        allowed: if encode_special_tokens {
            Specials::None
        } else {
            Specials::All
        },
        disallowed: Specials::None,
        add_special_tokens,
    };
    let call = Call {
        compiled: encoding.compiled()?.clone(),
        inputs,
        layout: Layout {
            options,
            truncation: truncation.map_or(Ok(None), TruncationSettings::read)?,
            // Whoever splits words wants their numbers, which cost next to nothing.
            columns: Columns {
                word_ids: is_pretokenized,
                ..Columns::default()
            },
        },
    };
    let kept = call.encode(batch.py(), 0..call.inputs.count(), &call.layout, num_threads)?;
    // No window of ours can move over a text that has no room.
    let Some(kept) = kept.ok().filter(|kept| !kept.drops_a_text()) else {
        return Ok(None);
    };
    Ok(Some(Rows {
        call,
        padding: padding
            .as_ref()
            .map_or(Ok(Padding::NONE), |padding| padding.read(&kept))?,
        pad_token: padding.map(|padding| padding.pad_token).unwrap_or_default(),
        whole: (0..kept.count()).map(|_| OnceLock::new()).collect(),
        kept,
    }))
}

impl Rows {
    fn whole(&self, py: Python, (sample, number): Address) -> PyResult<&Samples> {
        let no_such_row = || PyIndexError::new_err("there is no such row");
        let slot = self.whole.get(sample).ok_or_else(no_such_row)?;
        let whole = match slot.get() {
            Some(whole) => whole,
            None => {
                // Not inside `get_or_init`: the work may give up the GIL to a thread that would wait for the slot.
                let whole = self.encode_whole(py, sample)?;
                slot.get_or_init(|| whole.into())
            }
        };
        if number >= whole.row_count(0) {
            return Err(no_such_row());
        }
        Ok(whole)
    }

    fn encode_whole(&self, py: Python, sample: usize) -> PyResult<Samples> {
        let layout = &self.call.layout;
        let layout = Layout {
            options: layout.options.clone(),
            truncation: layout.truncation.map(|truncation| Truncation {
                overflows: true,
                ..truncation
            }),
            columns: Columns {
                offsets: true,
                word_ids: true,
                special_mask: false,
            },
        };
        self.call.encode(py, sample..sample + 1, &layout, Some(1))?.or_raise()
    }

    /// A row that may have no offsets, and no word IDs unless the call worked them out.
    fn row(&self, py: Python, at: Address) -> PyResult<Row<'_>> {
        let (sample, number) = at;
        if number > 0 || sample >= self.kept.count() {
            return self.placed_row(py, at);
        }
        let template = self.call.compiled.tokenizer.template();
        Ok(self.kept.row(sample, 0, self.padding, template))
    }

    fn placed_row(&self, py: Python, at: Address) -> PyResult<Row<'_>> {
        let template = self.call.compiled.tokenizer.template();
        Ok(self.whole(py, at)?.row(0, at.1, self.padding, template))
    }

    /// A row that has word IDs.
    fn numbered_row(&self, py: Python, at: Address) -> PyResult<Row<'_>> {
        if self.call.layout.columns.word_ids {
            self.row(py, at)
        } else {
            self.placed_row(py, at)
        }
    }

    /// The spelling of every token of each text of a sample.
    fn spell(&self, py: Python, sample: usize) -> PyResult<Vec<Vec<String>>> {
        let texts = self.call.inputs.texts(py, sample..sample + 1)?;
        let sides = self.call.inputs.by_side(&texts, sample..sample + 1);
        let tokenizer = &self.call.compiled.tokenizer;
        let options = &self.call.layout.options;
        let spell_all = || {
            sides
                .iter()
                .flatten()
                .map(|&side| tokenizer.spell(side, options))
                .collect()
        };
        gil::run(py, gil::units_of(&texts), spell_all)
    }
}

/// Each method is the field or the method of tokenizers' `Encoding` that has its name, for one row.
#[pymethods]
impl Rows {
    fn __len__(&self) -> usize {
        self.kept.count()
    }

    #[getter]
    fn n_sequences(&self) -> usize {
        self.call.inputs.sides
    }

    fn width(&self, py: Python, at: Address) -> PyResult<usize> {
        Ok(self.row(py, at)?.width())
    }

    fn ids<'py>(&self, py: Python<'py>, at: Address) -> PyResult<Bound<'py, PyList>> {
        self.call.compiled.list(py, &self.row(py, at)?.ids())
    }

    fn type_ids<'py>(&self, py: Python<'py>, at: Address) -> PyResult<Bound<'py, PyList>> {
        list_of_ids(py, &self.row(py, at)?.type_ids())
    }

    fn attention_mask<'py>(&self, py: Python<'py>, at: Address) -> PyResult<Bound<'py, PyList>> {
        list_of_ids(py, &self.row(py, at)?.attention_mask())
    }

    fn special_tokens_mask<'py>(&self, py: Python<'py>, at: Address) -> PyResult<Bound<'py, PyList>> {
        list_of_ids(py, &self.row(py, at)?.special_tokens_mask())
    }

    fn sequence_ids(&self, py: Python, at: Address) -> PyResult<Vec<Option<usize>>> {
        Ok(self.row(py, at)?.sequence_ids())
    }

    fn sequence_ranges(&self, py: Python, at: Address) -> PyResult<Vec<(usize, usize, usize)>> {
        let ranges = self.row(py, at)?.sequence_ranges();
        Ok(ranges
            .map(|(sequence, range)| (sequence, range.start, range.end))
            .collect())
    }

    fn offsets<'py>(&self, py: Python<'py>, at: Address) -> PyResult<Bound<'py, PyList>> {
        let offsets = self.placed_row(py, at)?.offsets();
        list_of_offsets(py, offsets.len(), offsets.into_iter())
    }

    fn word_ids(&self, py: Python, at: Address) -> PyResult<Vec<Option<u32>>> {
        Ok(self.numbered_row(py, at)?.word_ids())
    }

    /// `framing` has the spellings of the post-processor's tokens, in order.
    fn tokens<'py>(&self, py: Python<'py>, at: Address, framing: Vec<String>) -> PyResult<Bound<'py, PyList>> {
        let tokenizer = &self.call.compiled.tokenizer;
        let mut row = self.row(py, at)?;
        let mut texts = None;
        if row.text_ids().any(|id| tokenizer.is_spelled_by_text(id)) {
            row = self.placed_row(py, at)?;
            texts = Some(self.spell(py, at.0)?);
        }
        PyList::new(
            py,
            row.spellings(tokenizer.tokens(), texts.as_deref(), &framing, &self.pad_token),
        )
    }

    fn overflowing(&self, py: Python, at: Address) -> PyResult<Vec<Address>> {
        if self.call.layout.truncation.is_none() {
            return Ok(Vec::new());
        }
        let numbers = self.whole(py, at)?.overflow(0, at.1);
        Ok(numbers.map(|number| (at.0, number)).collect())
    }

    fn token_to_sequence(&self, py: Python, at: Address, token: usize) -> PyResult<Option<usize>> {
        Ok(self.row(py, at)?.token_to_sequence(token))
    }

    fn token_to_chars(&self, py: Python, at: Address, token: usize) -> PyResult<Option<(u32, u32)>> {
        Ok(self.placed_row(py, at)?.token_to_chars(token))
    }

    fn token_to_word(&self, py: Python, at: Address, token: usize) -> PyResult<Option<u32>> {
        Ok(self.numbered_row(py, at)?.token_to_word(token))
    }

    fn word_to_tokens(&self, py: Python, at: Address, word: u32, sequence: usize) -> PyResult<Option<(usize, usize)>> {
        Ok(self.numbered_row(py, at)?.word_to_tokens(word, sequence))
    }

    fn word_to_chars(&self, py: Python, at: Address, word: u32, sequence: usize) -> PyResult<Option<(u32, u32)>> {
        Ok(self.placed_row(py, at)?.word_to_chars(word, sequence))
    }

    fn char_to_token(&self, py: Python, at: Address, char: u32, sequence: usize) -> PyResult<Option<usize>> {
        Ok(self.placed_row(py, at)?.char_to_token(char, sequence))
    }

    fn char_to_word(&self, py: Python, at: Address, char: u32, sequence: usize) -> PyResult<Option<u32>> {
        Ok(self.placed_row(py, at)?.char_to_word(char, sequence))
    }
}
