//! The twin that the fast path is tested against: every stage in turn and the model on each word, with no sections, no
//! shortcut, no cache and no SIMD.

use super::pipeline::Step;
use super::policy::Plain;
use super::{Aligned, Options, Tokenizer};
use crate::engine::{Place, count_blanks};
use crate::error::{Result, invalid};
use crate::interrupt::paced;
use crate::model::Token;
use crate::text::Text;
use crate::view::{Span, Spans, View};

impl Tokenizer {
    /// Equals `align`.
    pub fn align_plainly(&self, text: Text, options: &Options) -> Result<Aligned> {
        let utf8 = text.to_string_lossy();
        let spans = spans_of_bytes(text, &utf8)?;
        let source = View::tracked(&utf8, Spans::Listed(&spans));
        self.special_tokens.forbid(&utf8, &options.disallowed)?;
        let model = |word: &[u8], out: &mut Vec<Token>| self.model.tokens(word, &self.spec.vocab, out);
        let mut aligned = self.walk_plainly(source, options, model)?;
        self.number_marked_words(&aligned.ids, &mut aligned.places);
        Ok(aligned)
    }

    /// `model` gives the tokens of one word.
    pub(super) fn walk_plainly(
        &self,
        source: View,
        options: &Options,
        mut model: impl FnMut(&[u8], &mut Vec<Token>) -> Result<()>,
    ) -> Result<Aligned> {
        let vocab = &self.spec.vocab;
        let trims = !self.spec.framing.trims.is_empty();
        let blanks = |spelling: Option<&str>| spelling.filter(|_| trims).map_or([0; 2], count_blanks);
        let mut out = Aligned::default();
        let mut tokens = Vec::new();
        let mut word = 0;
        self.walk(source, &Plain(&options.allowed), &mut Default::default(), |step| {
            match step {
                Step::Token(id, view) => {
                    out.ids.push(id);
                    out.places.push(Place {
                        span: view.span(),
                        word,
                        blanks: blanks(Some(view.text)),
                    });
                }
                Step::Word(view) | Step::Text(view) => {
                    model(view.text.as_bytes(), &mut tokens)?;
                    tokens.dedup_by(|next, last| {
                        let fuses = next.index == last.index && Some(last.index) == self.fused;
                        if fuses {
                            last.range.end = next.range.end;
                        }
                        fuses
                    });
                    for Token { index, range } in paced(tokens.drain(..)) {
                        out.ids.push(vocab.id_of(index));
                        out.places.push(Place {
                            span: view.spans.of(range),
                            word,
                            blanks: blanks(vocab.get_str(index)),
                        });
                    }
                }
            }
            word += 1;
            Ok(())
        })?;
        Ok(out)
    }
}

/// For each byte, the units of its character.
fn spans_of_bytes(text: Text, utf8: &str) -> Result<Vec<Span>> {
    u32::try_from(text.len()).map_err(|_| invalid!("offsets are given for texts of under 2^32 characters"))?;
    let mut spans = Vec::with_capacity(utf8.len());
    let mut start = 0;
    for c in paced(utf8.chars()) {
        let end = start + text.slice(start..text.len()).advance(1);
        spans.extend(std::iter::repeat_n((start as u32, end as u32), c.len_utf8()));
        start = end;
    }
    Ok(spans)
}
