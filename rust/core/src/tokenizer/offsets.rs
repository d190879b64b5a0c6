//! The plain path: every stage in turn, with no cache and no SIMD. It knows where each token came from, and it is the
//! twin that the fast path is tested against.

use super::{Options, Segment, Tokenizer};
use crate::aligned::{Buffer, Span, View};
use crate::byte_alphabet;
use crate::error::{Result, invalid, unsupported};
use crate::interrupt::paced;
use crate::model::{Model, Token};
use crate::pretokenize::walk;
use crate::spec::Trim;
use crate::text::Text;

/// A token, and the bytes of the text that it stands for. Both ends are between characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located {
    pub id: u32,
    pub span: Span,
}

/// How many blanks a token's spelling starts and ends with.
type Blanks = (usize, usize);

impl Tokenizer {
    /// The tokens of a text, each with all the characters that it has a part of. Framing stands at `(0, 0)`.
    pub fn locate(&self, text: &str, options: &Options) -> Result<Vec<Located>> {
        let tokens = self.walk_plainly(text, options, |piece, out| {
            self.model.tokens(piece, &self.spec.vocab, out)
        })?;
        Ok(self
            .frame(tokens.into_iter().map(|(token, _)| token), options)
            .collect())
    }

    /// IDs with offsets as tokenizers reports them: in characters, and trimmed of spaces if a post-processor says so.
    /// A pair of surrogates counts as two characters, as it does in Python.
    pub fn encode_with_offsets(&self, source: Text, options: &Options) -> Result<Vec<Located>> {
        let mut scratch = Vec::new();
        let text = source.to_str(&mut scratch);
        let tokens = self.walk_plainly(text, options, |piece, out| {
            self.model.tokens(piece, &self.spec.vocab, out)
        })?;
        let (mut chars_before, mut count) = (vec![0; text.len() + 1], 0);
        for (at, c) in paced(text.char_indices()) {
            count += if c.len_utf16() == 2 && !matches!(source, Text::Utf8(_)) {
                source.slice(count..source.len()).advance(1)
            } else {
                1
            };
            chars_before[at + c.len_utf8()] = count;
        }
        let in_chars = |(nth, (Located { id, span }, blanks))| {
            let span = (chars_before[span.0], chars_before[span.1]);
            Located {
                id,
                span: self
                    .spec
                    .framing
                    .trims
                    .iter()
                    .fold(span, |span, &how| trim(span, blanks, nth == 0, how)),
            }
        };
        Ok(self
            .frame(tokens.into_iter().enumerate().map(in_chars), options)
            .collect())
    }

    /// A Unigram model's tokens, drawn with probability proportional to `exp(alpha * score)`.
    pub fn sample(&self, text: &str, alpha: f64, seed: Option<u64>, options: &Options) -> Result<Vec<u32>> {
        let Model::Unigram(model) = &self.model else {
            return Err(unsupported!(
                "only a Unigram model can be sampled from, and this is not one"
            ));
        };
        if !(0.0..=1e6).contains(&alpha) {
            return Err(invalid!("alpha must be from 0 to 1e6, not {alpha}"));
        }
        let mut rng = seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        let tokens = self.walk_plainly(text, options, |piece, out| model.sample(piece, alpha, &mut rng, out))?;
        Ok(self
            .frame(tokens.into_iter().map(|(token, _)| token), options)
            .map(|token| token.id)
            .collect())
    }

    fn frame(&self, tokens: impl Iterator<Item = Located>, options: &Options) -> impl Iterator<Item = Located> {
        let ids = |side: usize| {
            if options.add_special_tokens {
                &self.framing[side][..]
            } else {
                &[]
            }
        };
        let [before, after] = [0, 1].map(|side| ids(side).iter().map(|&id| Located { id, span: (0, 0) }));
        before.chain(paced(tokens)).chain(after)
    }

    fn walk_plainly(
        &self,
        text: &str,
        options: &Options,
        mut model: impl FnMut(&[u8], &mut Vec<Token>) -> Result<()>,
    ) -> Result<Vec<(Located, Blanks)>> {
        self.special_tokens.forbid(text, &options.disallowed)?;
        let (mut spans, mut tokens, mut out) = (Vec::new(), Vec::new(), Vec::<(Located, Blanks)>::new());
        let mut staged: Vec<Buffer> = self.stages.iter().map(|_| Buffer::default()).collect();
        let blanks = |spelled: Option<&str>| {
            spelled
                .filter(|_| !self.spec.framing.trims.is_empty())
                .map_or((0, 0), count_blanks)
        };
        let source = View::tracked(text, &mut spans);
        self.segments(
            source,
            &options.allowed,
            &self.normalizers,
            &mut Default::default(),
            &mut |segment| match segment {
                Segment::Token(id, view) => {
                    out.push((
                        Located {
                            id,
                            span: view.span(0..view.text.len()),
                        },
                        blanks(Some(view.text)),
                    ));
                    Ok(())
                }
                Segment::Text(view) => walk(&self.stages, &mut staged, view, &mut |piece| {
                    model(piece.text.as_bytes(), &mut tokens)?;
                    for Token { index, range } in paced(tokens.drain(..)) {
                        let token = Located {
                            id: self.spec.vocab.id_of(index),
                            span: piece.span(range),
                        };
                        match out.last_mut() {
                            Some((last, _)) if Some(index) == self.fused && last.id == token.id => {
                                last.span.1 = token.span.1
                            }
                            _ => out.push((token, blanks(self.spec.vocab.get_str(index)))),
                        }
                    }
                    Ok(())
                }),
            },
        )?;
        Ok(out)
    }
}

fn count_blanks(spelled: &str) -> Blanks {
    let is_blank = |&c: &char| c == byte_alphabet::letter(b' ') || c.is_whitespace();
    (
        spelled.chars().take_while(is_blank).count(),
        spelled.chars().rev().take_while(is_blank).count(),
    )
}

fn trim((start, end): Span, (leading, trailing): Blanks, is_first: bool, how: Trim) -> Span {
    let was_added = how.keep_prefix_space && leading == 1 && (is_first || start == 0);
    let start = if was_added { start } else { (start + leading).min(end) };
    (
        start,
        end.checked_sub(trailing).map_or(end, |trimmed| trimmed.max(start)),
    )
}
