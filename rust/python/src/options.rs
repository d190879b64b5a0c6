//! tiktoken's `allowed_special` and `disallowed_special`.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyFrozenSet, PySet, PyString, PyTuple};
use tokmill_core::{Options, Specials};

use crate::encoding::Compiled;
use crate::errors::{disallowed, in_text};
use crate::shutdown::protect_thread;
use crate::text::strings;

/// A set of so many tokens is remembered, because to compare it is several times as quick as to look up each member.
const LARGE_SET: usize = 16;

/// `"all"`, or a collection of strings.
pub enum Choice<'py> {
    All,
    These(Vec<Bound<'py, PyString>>),
    /// A `set` or a `frozenset`, whose members have not been read.
    LargeSet(Bound<'py, PyAny>),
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
        if value.is_exact_instance_of::<PySet>() || value.is_exact_instance_of::<PyFrozenSet>() {
            match value.len()? {
                0 => return Ok(Self::NONE),
                LARGE_SET.. => return Ok(Self::LargeSet(value.to_owned())),
                _ => {}
            }
        }
        match value.cast::<PyString>() {
            Ok(word) if *word == "all" => Ok(Self::All),
            Ok(word) if *word != "" => Err(PyTypeError::new_err(format!(
                "expected \"all\" or a set of tokens, such as {{{:?}}}",
                *word
            ))),
            _ => members(&value).map(Self::These),
        }
    }
}

fn members<'py>(collection: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    protect_thread();
    strings(collection.try_iter()?, "special token")
}

/// What some strings are to one tokenizer.
struct Sorted {
    specials: Specials,
    /// Those that are not special tokens.
    others: Vec<Py<PyString>>,
}

/// A set, frozen, and what its members are.
type SortedSet = Arc<(Py<PyAny>, Sorted)>;

/// The large set that an argument last was.
#[derive(Default)]
struct LastSet(Mutex<Option<SortedSet>>);

#[derive(Default)]
pub struct LastSets {
    allowed: LastSet,
    disallowed: LastSet,
}

impl Compiled {
    fn sort(&self, chosen: Vec<Bound<PyString>>) -> Sorted {
        let mut mask = vec![false; self.tokenizer.spec().added.len()];
        let mut others = Vec::new();
        for token in chosen {
            match token.to_str().ok().and_then(|token| self.special_places.get(token)) {
                Some(&place) => mask[place] = true,
                None => others.push(token.unbind()),
            }
        }
        let specials = Specials::Some(mask);
        Sorted { specials, others }
    }

    /// Never waits for the lock, which may be held by a thread that a forked child does not have.
    fn sort_large(&self, set: &Bound<PyAny>, last: &LastSet) -> PyResult<SortedSet> {
        let known = last.0.try_lock().ok().and_then(|known| known.clone());
        if let Some(known) = known
            && (set.is(&known.0) || set.eq(&known.0)?)
        {
            return Ok(known);
        }
        let frozen = set.py().get_type::<PyFrozenSet>().call1((set,))?;
        let sorted = self.sort(members(&frozen)?);
        let new = Arc::new((frozen.unbind(), sorted));
        // Freed after the lock, because that can run finalizers.
        let _old = last.0.try_lock().map(|mut known| known.replace(new.clone()));
        Ok(new)
    }

    /// The special tokens of a choice. `other` is called with each string that is not one.
    #[inline]
    fn specials(
        &self,
        choice: Choice,
        last: &LastSet,
        other: impl FnMut(&Py<PyString>) -> PyResult<()>,
    ) -> PyResult<Specials> {
        match choice {
            Choice::All => Ok(Specials::All),
            Choice::These(tokens) if tokens.is_empty() => Ok(Specials::None),
            Choice::These(tokens) => {
                let sorted = self.sort(tokens);
                sorted.others.iter().try_for_each(other)?;
                Ok(sorted.specials)
            }
            Choice::LargeSet(set) => {
                let (_, sorted) = &*self.sort_large(&set, last)?;
                sorted.others.iter().try_for_each(other)?;
                Ok(sorted.specials.clone())
            }
        }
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
        let allowed = self.specials(allowed, &self.last_sets.allowed, |_| Ok(()))?;
        let search = |token: &Py<PyString>| {
            for (index, text) in texts.iter().enumerate() {
                if text.contains(token)? {
                    let error = disallowed(token.bind(text.py()));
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
            (Choice::All, Specials::None) => Specials::All,
            (Choice::All, Specials::All) => Specials::None,
            (Choice::All, Specials::Some(mask)) => Specials::Some(mask.iter().map(|allowed| !allowed).collect()),
            (chosen, _) => self.specials(chosen, &self.last_sets.disallowed, search)?,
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
