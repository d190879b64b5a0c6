//! What the commands `count`, `compare` and `encode` call.

use pyo3::prelude::*;
use tokmill_core::Options;
use tokmill_corpus::Tally;

use super::errors::{from_python, to_python};
use super::reader::{TextReader, to_source};
use crate::encoding::Encoding;
use crate::gil::detached;
use crate::inspect::options;
use crate::lists::list_of_ids;
use crate::threads::read_setting;

impl Encoding {
    fn tally(&self, documents: &Bound<PyAny>, field: &str, options: &Options, in_detail: bool) -> PyResult<Tally> {
        let py = documents.py();
        let tokenizer = self.tokenizer()?;
        let source = to_source(documents)?;
        read_setting(py)?;
        let count = || Ok(tokmill_corpus::count(tokenizer, source, field, options, in_detail));
        detached(py, count)?.map_err(to_python)
    }
}

#[pymethods]
impl Encoding {
    fn _count_documents(
        &self,
        documents: &Bound<PyAny>,
        field: &str,
        allow_special: bool,
        add_special_tokens: bool,
    ) -> PyResult<usize> {
        let options = options(allow_special, add_special_tokens);
        Ok(self.tally(documents, field, &options, false)?.tokens)
    }

    /// Tokens, unknown tokens, tokens of raw bytes, bytes of UTF-8, and words between white space.
    fn _measure_documents(&self, documents: &Bound<PyAny>, field: &str) -> PyResult<[usize; 5]> {
        let tally = self.tally(documents, field, &Options::default(), true)?;
        Ok([tally.tokens, tally.unknown, tally.raw_bytes, tally.bytes, tally.words])
    }

    /// Calls `emit` with the IDs, in order, a list at a time. No list is empty.
    fn _encode_stream(
        &self,
        mut reader: PyRefMut<TextReader>,
        emit: &Bound<PyAny>,
        allow_special: bool,
        add_special_tokens: bool,
    ) -> PyResult<()> {
        let options = options(allow_special, add_special_tokens);
        let emit = |ids: &[u32]| {
            let list = list_of_ids(emit.py(), ids).map_err(from_python)?;
            emit.call1((list,)).map_err(from_python)?;
            Ok(())
        };
        tokmill_corpus::encode_text(self.tokenizer()?, reader.take_blocks()?, &options, emit).map_err(to_python)
    }
}
