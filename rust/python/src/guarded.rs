//! Encoding in which content never becomes a control token.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::spec::{Model, PieceKind};

use crate::encoding::Encoding;
use crate::gil;
use crate::lists::list_of;
use crate::text::text_of;

#[pymethods]
impl Encoding {
    /// The IDs of a text in which no special token or marker overlaps a (start, end) in `content`; None is all of it.
    fn _encode_guarded<'py>(
        &self,
        text: &Bound<'py, PyString>,
        content: Option<Vec<(usize, usize)>>,
        markers: Vec<u32>,
    ) -> PyResult<Bound<'py, PyList>> {
        let py = text.py();
        let tokenizer = self.tokenizer()?;
        let text = text_of(text)?;
        let content: Option<Vec<Range<usize>>> =
            content.map(|ranges| ranges.into_iter().map(|(start, end)| start..end).collect());
        let ids = gil::run(py, text.len(), || {
            let guard = tokenizer.guard(&markers);
            if let Some(content) = content {
                return guard.encode_prompt(text, &content);
            }
            let mut ids = Vec::new();
            guard.encode_document(&mut tokenizer.session(), text, &mut ids)?;
            Ok(ids)
        })?;
        self.compiled()?.list(py, &ids)
    }

    /// The tokens that are matched whole but are not special: added ones, and SentencePiece's user-defined pieces.
    fn _unflagged_tokens<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let spec = self.tokenizer()?.spec();
        let added = spec
            .added
            .iter()
            .filter(|token| !token.special)
            .map(|token| (&*token.content, token.id));
        let kinds = if let Model::SentencePiece(model) = &spec.model {
            &model.kinds[..]
        } else {
            &[]
        };
        let user_defined = (0..).zip(kinds).filter(|&(_, &kind)| kind == PieceKind::UserDefined);
        let user_defined = user_defined.filter_map(|(id, _)| Some((spec.vocab.get_str(id)?, id)));
        list_of(py, added.chain(user_defined))
    }
}
