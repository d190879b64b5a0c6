//! The argument of `encode_batch`, in the forms that transformers passes.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};
use tokmill_core::{Input, Text};

use crate::text::text_of;

/// Every `str` of a batch, kept for the fields that are worked out later. A *side* is a text or a list of words.
pub struct Inputs {
    strings: Vec<Py<PyString>>,
    /// Where each side starts among them, and where the last ends.
    bounds: Vec<usize>,
    is_split_into_words: bool,
    /// 2 if the samples are pairs, else 1.
    pub sides: usize,
}

/// The members of a list or a tuple. A subclass may list others when tokenizers iterates over it.
fn members<'py>(value: &Bound<'py, PyAny>) -> Option<Vec<Bound<'py, PyAny>>> {
    match value.cast_exact::<PyList>() {
        Ok(list) => Some(list.iter().collect()),
        Err(_) => Some(value.cast_exact::<PyTuple>().ok()?.iter().collect()),
    }
}

/// tokenizers refuses these, where we would read U+FFFD.
fn has_surrogate(text: Text) -> bool {
    let is_surrogate = |unit: u32| unit >> 11 == 0xD800 >> 11;
    // With no early exit, the loops are vectorized.
    match text {
        Text::Utf8(_) | Text::Latin1(_) => false,
        Text::Ucs2(units) => units.iter().fold(false, |has, &unit| has | is_surrogate(unit.into())),
        Text::Ucs4(units) => units.iter().fold(false, |has, &unit| has | is_surrogate(unit)),
    }
}

impl Inputs {
    /// `None` unless the samples are all single or all pairs, and tokenizers would take them.
    pub fn read(batch: &Bound<PyAny>, is_split_into_words: bool) -> Option<Self> {
        let samples = members(batch)?;
        let is_single = |sample: &Bound<PyAny>| {
            if !is_split_into_words {
                return sample.is_instance_of::<PyString>();
            }
            let first = members(sample).and_then(|members| members.into_iter().next());
            first.is_none_or(|first| first.is_instance_of::<PyString>())
        };
        let mut inputs = Self {
            strings: Vec::with_capacity(samples.len()),
            bounds: vec![0],
            is_split_into_words,
            sides: if is_single(samples.first()?) { 1 } else { 2 },
        };
        for sample in samples {
            if inputs.sides == 1 {
                inputs.push_side(sample)?;
                continue;
            }
            let [first, second] = members(&sample)?.try_into().ok()?;
            inputs.push_side(first)?;
            inputs.push_side(second)?;
        }
        Some(inputs)
    }

    fn push_side(&mut self, side: Bound<PyAny>) -> Option<()> {
        if self.is_split_into_words {
            for word in members(&side)? {
                self.push_string(word)?;
            }
        } else {
            self.push_string(side)?;
        }
        self.bounds.push(self.strings.len());
        Some(())
    }

    fn push_string(&mut self, value: Bound<PyAny>) -> Option<()> {
        let string = value.cast_into::<PyString>().ok()?;
        if has_surrogate(text_of(&string).ok()?) {
            return None;
        }
        self.strings.push(string.unbind());
        Some(())
    }

    pub fn count(&self) -> usize {
        (self.bounds.len() - 1) / self.sides
    }

    fn bounds_of(&self, samples: Range<usize>) -> &[usize] {
        &self.bounds[samples.start * self.sides..=samples.end * self.sides]
    }

    /// Every text or word of some samples.
    pub fn texts<'a>(&'a self, py: Python<'a>, samples: Range<usize>) -> PyResult<Vec<Text<'a>>> {
        let bounds = self.bounds_of(samples);
        let strings = &self.strings[bounds[0]..bounds[bounds.len() - 1]];
        let mut texts = Vec::with_capacity(strings.len());
        for string in strings {
            texts.push(text_of(string.bind(py))?);
        }
        Ok(texts)
    }

    /// The first sides of some samples, and their second sides if they are pairs. `texts` are those of the samples.
    pub fn by_side<'a>(&self, texts: &'a [Text<'a>], samples: Range<usize>) -> [Vec<Input<'a>>; 2] {
        let bounds = self.bounds_of(samples);
        let mut sides = [Vec::new(), Vec::new()];
        for (nth, [start, end]) in bounds.array_windows().enumerate() {
            let own = &texts[start - bounds[0]..end - bounds[0]];
            sides[nth % self.sides].push(match self.is_split_into_words {
                true => Input::Words(own),
                false => Input::Text(own[0]),
            });
        }
        sides
    }
}
