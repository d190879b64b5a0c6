//! `Encoding.encode_with_offsets`, and the twin that the tests hold it to.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

use crate::encoding::Encoding;
use crate::gil;
use crate::lists::{list_of, list_of_offsets};
use crate::options::Choice;
use crate::text::text_of;

#[pymethods]
impl Encoding {
    /// The IDs, and for each the (start, end) of the characters that it came from.
    ///
    /// >>> enc.encode_with_offsets("hello world")
    /// ([31373, 995], [(0, 5), (5, 11)])
    #[pyo3(
        signature = (text, *, allowed_special = Choice::NONE, add_special_tokens = false),
        text_signature = "($self, text, *, allowed_special=(), add_special_tokens=False)"
    )]
    fn encode_with_offsets<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>)> {
        let py = text.py();
        let compiled = self.compiled()?;
        let tokenizer = &compiled.tokenizer;
        let options = compiled.options(&[], allowed_special, Choice::NONE, add_special_tokens)?;
        let text = text_of(text)?;
        let tokens = gil::run(py, text.len(), || {
            tokenizer.align(&mut tokenizer.session(), text, &options)
        })?;
        let template = tokenizer.template();
        let [before, after] = template.around(add_special_tokens);
        let ids = [before, &tokens.ids, after].concat();
        let offsets = template.locate(&tokens, add_special_tokens).map(|token| token.offsets);
        let offsets = list_of_offsets(py, ids.len(), offsets)?;
        Ok((compiled.list(py, &ids)?, offsets))
    }

    /// The IDs, offsets and word IDs of the plain path.
    #[pyo3(signature = (text, *, allowed_special = Choice::NONE, add_special_tokens = false))]
    fn _encode_plainly<'py>(
        &self,
        text: &Bound<'py, PyString>,
        allowed_special: Choice,
        add_special_tokens: bool,
    ) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>, Bound<'py, PyList>)> {
        let py = text.py();
        let compiled = self.compiled()?;
        let options = compiled.options(&[], allowed_special, Choice::NONE, add_special_tokens)?;
        let text = text_of(text)?;
        let tokens = gil::detached(py, || compiled.tokenizer.align_plainly(text, &options))?;
        let located = || compiled.tokenizer.template().locate(&tokens, add_special_tokens);
        Ok((
            list_of(py, located().map(|token| token.id))?,
            list_of(py, located().map(|token| token.offsets))?,
            list_of(py, located().map(|token| token.word))?,
        ))
    }
}
