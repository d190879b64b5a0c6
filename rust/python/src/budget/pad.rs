//! `Encoding.encode_padded`.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokmill_core::budget::{Padded, Padding};

use super::{choose, natural};
use crate::encoding::Encoding;
use crate::errors::detached;
use crate::options::Choice;
use crate::text::{batch, texts_of};
use crate::threads::threads_for;

#[pymethods]
impl Encoding {
    /// A model's inputs: int64 arrays `input_ids`, `attention_mask` and `token_type_ids`, with a row for each text.
    ///
    /// `pairs` holds a second text for each. Rows are cut to `max_length`, and padded to the longest of them or, with
    /// `padding="max_length"`, to that. Unlike the other methods, this adds the special tokens unless told not to.
    #[pyo3(
        signature = (
            texts, pairs = None, max_length = None, padding_side = "right", pad_id = None, *,
            padding = "longest", allowed_special = Choice::NONE, add_special_tokens = true, num_threads = None
        ),
        text_signature = "($self, texts, pairs=None, max_length=None, padding_side='right', pad_id=None, *, \
            padding='longest', allowed_special=(), add_special_tokens=True, num_threads=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn encode_padded<'py>(
        &self,
        texts: &Bound<'py, PyAny>,
        pairs: Option<&Bound<'py, PyAny>>,
        max_length: Option<i64>,
        padding_side: &str,
        pad_id: Option<i64>,
        padding: &str,
        allowed_special: Choice,
        add_special_tokens: bool,
        num_threads: Option<isize>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let py = texts.py();
        let tokenizer = self.tokenizer()?;
        let max_length = max_length.map(|length| natural("max_length", length)).transpose()?;
        let min_width = choose("padding", padding, [("longest", Some(0)), ("max_length", max_length)])?
            .ok_or_else(|| PyValueError::new_err("padding=\"max_length\" needs a max_length"))?;
        let on_left = choose("padding_side", padding_side, [("right", false), ("left", true)])?;
        let id = pad_id.or(tokenizer.spec().roles.pad.map(i64::from)).ok_or_else(|| {
            PyValueError::new_err("this tokenizer names no padding token: pass pad_id=, such as the end-of-text ID")
        })?;
        let id = id
            .try_into()
            .map_err(|_| PyValueError::new_err(format!("pad_id must be a token ID, not {id}")))?;
        let padding = Padding {
            max_length,
            min_width,
            on_left,
            id,
        };
        let options = self
            .compiled()?
            .options(&[], allowed_special, Choice::NONE, add_special_tokens)?;

        let (firsts, seconds) = (batch(texts)?, pairs.map(batch).transpose()?);
        let (texts, pairs) = (texts_of(&firsts)?, seconds.as_deref().map(texts_of).transpose()?);
        let mut threads = threads_for(py, num_threads, &texts)?;
        if let Some(pairs) = &pairs {
            threads = threads.max(threads_for(py, num_threads, pairs)?);
        }
        let Padded {
            width,
            ids,
            mask,
            type_ids,
        } = detached(py, || {
            tokenizer.encode_padded(&texts, pairs.as_deref(), &options, padding, threads)
        })?;
        let arrays = PyDict::new(py);
        for (name, table) in [
            ("input_ids", ids),
            ("attention_mask", mask),
            ("token_type_ids", type_ids),
        ] {
            arrays.set_item(name, PyArray1::from_vec(py, table).reshape([texts.len(), width])?)?;
        }
        Ok(arrays)
    }
}
