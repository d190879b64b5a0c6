//! Encoding in which content never becomes a control token.

use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use tokmill_core::interrupt;
use tokmill_core::spec::{Model, PieceKind};

use crate::encoding::Encoding;
use crate::errors::detached;
use crate::ints::to_list;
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
        let (tokenizer, py, text) = (self.tokenizer()?, text.py(), text_of(text)?);
        let content: Option<Vec<Range<usize>>> =
            content.map(|ranges| ranges.into_iter().map(|(start, end)| start..end).collect());
        let ids = detached(py, || {
            let (guard, mut ids) = (tokenizer.guard(&markers), Vec::new());
            let Some(content) = content else {
                let sink = &mut |more: &[u32]| {
                    ids.extend_from_slice(more);
                    interrupt::check()
                };
                return guard
                    .encode_document(&mut tokenizer.session(), text, sink)
                    .map(|()| ids);
            };
            guard.encode_prompt(text, &content)
        })?;
        to_list(py, &ids)
    }

    /// The tokens that are matched whole but are not special: added ones, and SentencePiece's user-defined pieces.
    fn _unflagged_tokens(&self) -> PyResult<Vec<(&str, u32)>> {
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
        Ok(added
            .chain(user_defined.filter_map(|(id, _)| Some((spec.vocab.get_str(id)?, id))))
            .collect())
    }
}
