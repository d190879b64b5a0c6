//! tiktoken's `allowed_special` and `disallowed_special`.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use tokmill_core::{Options, Specials};

use crate::encoding::Compiled;
use crate::errors::{disallowed, in_text};
use crate::shutdown::protect_thread;
use crate::text::strings;

/// `"all"`, or a collection of strings.
pub enum Choice<'py> {
    All,
    These(Vec<Bound<'py, PyString>>),
}

impl Choice<'_> {
    pub const NONE: Self = Self::These(Vec::new());
}

impl<'py> FromPyObject<'_, 'py> for Choice<'py> {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if value.is_none() || value.cast::<PyTuple>().is_ok_and(|tuple| tuple.is_empty()) {
            return Ok(Self::NONE);
        }
        match value.cast::<PyString>() {
            Ok(word) if *word == "all" => Ok(Self::All),
            Ok(word) if *word != "" => Err(PyTypeError::new_err(format!(
                "expected \"all\" or a set of tokens, such as {{{:?}}}",
                *word
            ))),
            _ => {
                protect_thread();
                strings(value.try_iter()?, "special token").map(Self::These)
            }
        }
    }
}

impl Compiled {
    /// The special tokens among `chosen`. `other` is called with each string that is not one.
    fn specials(
        &self,
        chosen: &[Bound<PyString>],
        mut other: impl FnMut(&Bound<PyString>) -> PyResult<()>,
    ) -> PyResult<Specials> {
        if chosen.is_empty() {
            return Ok(Specials::None);
        }
        let mut mask = vec![false; self.tokenizer.spec().added.len()];
        for token in chosen {
            match token.to_str().ok().and_then(|token| self.special_places.get(token)) {
                Some(&place) => mask[place] = true,
                None => other(token)?,
            }
        }
        Ok(Specials::Some(mask))
    }

    /// A disallowed string that is no special token is searched for here, in `texts`.
    #[inline]
    pub fn options(
        &self,
        texts: &[Bound<PyString>],
        allowed: Choice,
        forbidden: Choice,
        add_special_tokens: bool,
    ) -> PyResult<Options> {
        let allowed = match allowed {
            Choice::All => Specials::All,
            Choice::These(tokens) => self.specials(&tokens, |_| Ok(()))?,
        };
        let search = |token: &Bound<PyString>| {
            for (index, text) in texts.iter().enumerate() {
                if text.contains(token)? {
                    let error = disallowed(token);
                    return Err(if texts.len() > 1 {
                        in_text(text.py(), error, index)
                    } else {
                        error
                    });
                }
            }
            Ok(())
        };
        let disallowed = match (forbidden, &allowed) {
            (Choice::These(tokens), _) => self.specials(&tokens, search)?,
            (Choice::All, Specials::None) => Specials::All,
            (Choice::All, Specials::All) => Specials::None,
            (Choice::All, Specials::Some(mask)) => Specials::Some(mask.iter().map(|allowed| !allowed).collect()),
        };
        Ok(Options {
            allowed,
            disallowed,
            add_special_tokens,
        })
    }
}

/// The options of every call that tiktoken lacks: a special token in the text is text.
pub fn ordinary(add_special_tokens: bool) -> Options {
    Options {
        add_special_tokens,
        ..Options::default()
    }
}
