//! What `tokmill._shard` calls.

use std::path::PathBuf;

use pyo3::prelude::*;
use tokmill_corpus::{Batch, Input, Settings, Source, canonical_form, megatron};

use super::arrow::one_chunk_of;
use super::errors::{from_python, to_python};
use super::iterators::items_of;
use crate::encoding::Encoding;
use crate::gil::detached;
use crate::shutdown::attach;
use crate::threads::threads;

/// `_shard.batches.Reading`.
#[derive(FromPyObject)]
struct Reading {
    field: String,
    markers: Vec<u32>,
    before: Vec<u32>,
    after: Vec<u32>,
    width: usize,
    skip_bad: bool,
    keep_empty: bool,
}

/// From a `_shard.batches.Source`.
fn to_source(source: &Bound<PyAny>) -> PyResult<(usize, Source)> {
    let (input, format, content, start, stop): (usize, String, Bound<PyAny>, u64, u64) = source.extract()?;
    let source = match format.as_str() {
        "text" => Source::Text(Input::File(content.extract()?)),
        "jsonl" => Source::Jsonl(Input::File(content.extract()?), start..stop),
        _ => Source::Column {
            column: one_chunk_of(&content)?,
            offset: start,
            progress: stop,
        },
    };
    Ok((input, source))
}

#[pymethods]
impl Encoding {
    /// Calls `commit` with the fields of each `_shard.batches.Batch`, in order, from any thread.
    fn _encode_corpus(
        &self,
        py: Python,
        sources: &Bound<PyAny>,
        reading: Reading,
        num_threads: Option<isize>,
        commit: Py<PyAny>,
    ) -> PyResult<()> {
        let tokenizer = self.tokenizer()?;
        let threads = threads(py, num_threads)?;
        let Reading {
            field,
            markers,
            before,
            after,
            width,
            skip_bad,
            keep_empty,
        } = reading;
        let settings = Settings {
            field,
            markers,
            before,
            after,
            width,
            skip_bad,
            keep_empty,
            threads,
        };
        let sources = items_of(sources, to_source)?;
        let commit = |batch: Batch| {
            let ends = Vec::from_iter(batch.ends.into_iter().flat_map(u64::to_ne_bytes));
            let fields = (
                batch.input,
                batch.offset,
                batch.progress,
                batch.rows,
                batch.ids,
                ends,
                batch.bad,
            );
            attach(|py| commit.call1(py, fields).map(drop)).map_err(from_python)
        };
        detached(py, || Ok(tokmill_corpus::encode(tokenizer, &settings, sources, commit)))?.map_err(to_python)
    }

    fn _canonical_form(&self) -> PyResult<Vec<u8>> {
        Ok(canonical_form(self.tokenizer()?.spec()))
    }
}

#[pyfunction]
pub fn is_seekable(path: PathBuf) -> PyResult<bool> {
    tokmill_corpus::is_seekable(&path).map_err(to_python)
}

#[pyclass(module = "tokmill._native")]
pub struct MegatronIndex {
    index: megatron::Index,
    width: u64,
}

#[pymethods]
impl MegatronIndex {
    #[new]
    fn new(width: u64) -> Self {
        Self {
            index: megatron::Index::default(),
            width,
        }
    }

    /// Takes some of a batch's `ends`, and what to add to each.
    fn add(&mut self, ends: &[u8], shift: i64) -> PyResult<[Vec<u8>; 3]> {
        let ends = ends
            .as_chunks()
            .0
            .iter()
            .map(|&end| u64::from_ne_bytes(end).wrapping_add_signed(shift));
        self.index.add(ends, self.width).map_err(to_python)
    }

    fn frame(&self) -> [Vec<u8>; 2] {
        self.index.frame(self.width)
    }
}
