//! Cuts text into pieces that encode alone. Nothing here knows a vocabulary.
//!
//! Split patterns come in a few families, and `read` turns a pattern into the parameters of one. Each family is written
//! twice: as a scalar function that reads like the regex, and as algebra on the masks of a [`Window`]. The tests hold
//! both to the regex engine.

mod ascii_cased;
mod batch;
mod blanks;
mod cl100k;
pub(crate) mod classes;
mod cut_table;
mod deepseek;
mod gpt2;
pub mod known;
mod neighbours;
mod o200k;
pub(crate) mod read;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod variants;
mod window;
mod word_ends;

use ascii_cased::AsciiCased;
pub(crate) use batch::{Batch, Cutter, FULL, SPAN, Taken};
pub(crate) use blanks::Blanks;
use cl100k::Cl100k;
pub(crate) use cut_table::CutTable;
use deepseek::DeepSeek;
use gpt2::Gpt2;
use o200k::O200k;
use rules::Rules;
use window::Window;
pub(crate) use window::bits;
pub(crate) use word_ends::WordEnds;

use crate::simd::{Simd, dispatch, prefetch};

trait Grammar: Copy {
    #[inline(always)]
    fn table() -> &'static classes::Table {
        classes::CLASSES
    }

    /// The length of the first piece of a text that is not empty.
    fn first_piece(self, text: &str) -> usize;

    /// The first few piece boundaries in a window, with none left out between them. `text` starts with the window.
    fn boundaries(self, window: &Window, text: &[u8]) -> u64;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Splitter {
    Gpt2(Gpt2),
    Cl100k(Cl100k),
    O200k(O200k<false>),
    Kimi(O200k<true>),
    AsciiCased(AsciiCased),
    DeepSeek(DeepSeek),
}

impl Splitter {
    pub const GPT2: Self = Self::Gpt2(Gpt2::PUBLISHED);

    pub fn first_piece(self, text: &str) -> usize {
        match self {
            Self::Gpt2(grammar) => grammar.first_piece(text),
            Self::Cl100k(grammar) => grammar.first_piece(text),
            Self::O200k(grammar) => grammar.first_piece(text),
            Self::Kimi(grammar) => grammar.first_piece(text),
            Self::AsciiCased(grammar) => grammar.first_piece(text),
            Self::DeepSeek(grammar) => grammar.first_piece(text),
        }
    }

    pub fn cutter(self) -> Box<dyn Cutter> {
        match self {
            // The most used are compiled once more, with their parameters as constants.
            Self::Gpt2(Gpt2::PUBLISHED) => Box::new(ByWindows(|| Gpt2::PUBLISHED)),
            Self::Cl100k(Cl100k::CL100K) => Box::new(ByWindows(|| Cl100k::CL100K)),
            Self::Cl100k(Cl100k::LLAMA3) => Box::new(ByWindows(|| Cl100k::LLAMA3)),
            Self::Cl100k(Cl100k::QWEN) => Box::new(ByWindows(|| Cl100k::QWEN)),
            Self::O200k(O200k(Rules::O200K)) => Box::new(ByWindows(|| O200k::<false>(Rules::O200K))),
            Self::DeepSeek(DeepSeek::PUBLISHED) => Box::new(ByWindows(|| DeepSeek::PUBLISHED)),
            Self::Gpt2(grammar) => Box::new(ByWindows(move || grammar)),
            Self::Cl100k(grammar) => Box::new(ByWindows(move || grammar)),
            Self::O200k(grammar) => Box::new(ByWindows(move || grammar)),
            Self::Kimi(grammar) => Box::new(ByWindows(move || grammar)),
            Self::AsciiCased(grammar) => Box::new(ByWindows(move || grammar)),
            Self::DeepSeek(grammar) => Box::new(ByWindows(move || grammar)),
        }
    }
}

/// Holds a function that gives the grammar, so that a constant one is part of the type.
struct ByWindows<F>(F);

impl<G: Grammar, F: Fn() -> G + Send + Sync> Cutter for ByWindows<F> {
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken {
        dispatch!(|simd| cut_by_windows(self.0(), simd, text, batch))
    }
}

#[inline(always)]
fn cut_by_windows<G: Grammar>(grammar: G, simd: impl Simd, text: &str, batch: &mut Batch) -> Taken {
    let start = batch.used();
    let loaded = batch.load(text.as_bytes());
    let mut at = start;
    while at < loaded.min(FULL) {
        let rest = &text.as_bytes()[at - start..];
        // The next batch's text is usually not in any cache yet.
        prefetch(rest.as_ptr().wrapping_add(FULL));
        let mut window = Window::new(simd, batch.block(at), rest.len());
        // Called in each arm, so that the first is compiled with the masks that it lacks known to be empty.
        let ends = !1
            & if window.non_ascii == 0 {
                grammar.boundaries(&window, rest)
            } else {
                window.classify_non_ascii(simd, batch.block(at), G::table());
                grammar.boundaries(&window, rest)
            };
        if ends != 0 {
            batch.end_pieces(simd, at, ends);
            // `ilog2` compiles to an instruction that is slow on AMD, and the next window waits for this.
            at += 64 - (ends >> 1).leading_zeros() as usize;
            continue;
        }
        let len = grammar.first_piece(&text[at - start..]);
        if at + len > loaded {
            return if at == 0 {
                Taken::Long(len)
            } else {
                Taken::Batched(at - start)
            };
        }
        at += len;
        batch.end_piece(at);
    }
    Taken::Batched(at - start)
}
