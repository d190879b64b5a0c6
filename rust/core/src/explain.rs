//! How a text became its tokens, for people to read.

use crate::byte_alphabet::fallback_byte;
use crate::error::Result;
use crate::model::bpe::Bpe;
use crate::model::{Model, Token};
use crate::spec::{self, PieceKind, SPACE_MARK};
use crate::tokenizer::{Options, Plain, Step, Tokenizer};
use crate::view::View;

/// Whole characters of a text, and their tokens. Dropped text has no IDs, and framing has no text.
pub struct Cell<'a> {
    pub text: &'a str,
    pub ids: Vec<u32>,
}

/// A stretch of normalized text that no token crosses the ends of.
#[derive(Default)]
pub struct Word<'a> {
    pub text: String,
    /// What BPE starts from. The other models have none.
    pub symbols: Vec<&'a [u8]>,
    /// In order: the symbol at this place and the next one become this ID.
    pub merges: Vec<(usize, u32)>,
    /// The result, with each token's score in a Unigram model.
    pub tokens: Vec<(u32, Option<f64>)>,
}

impl Tokenizer {
    /// Cuts a text wherever one token ends between two characters and the next begins. The cells join to the text.
    pub fn cells<'a>(&self, text: &'a str, options: &Options) -> Result<Vec<Cell<'a>>> {
        let cell = |text: &'a str, ids: &[u32]| Cell { text, ids: ids.into() };
        let tokens = self.align(&mut self.session(), text.into(), options)?;
        let [before, after] = self.template().around(options.add_special_tokens);
        let mut cells: Vec<Cell> = before.iter().map(|&id| cell("", &[id])).collect();
        // The bytes of the last cell.
        let mut open = 0..0;
        for (&id, place) in tokens.ids.iter().zip(&tokens.places) {
            let start = place.span.0 as usize;
            let end = place.span.1 as usize;
            if let Some(last) = cells.last_mut().filter(|_| start < open.end) {
                open.end = open.end.max(end);
                last.text = &text[open.clone()];
                last.ids.push(id);
                continue;
            }
            if open.end < start {
                cells.push(cell(&text[open.end..start], &[]));
            }
            open = start..end.max(start);
            cells.push(cell(&text[open.clone()], &[id]));
        }
        if open.end < text.len() {
            cells.push(cell(&text[open.end..], &[]));
        }
        cells.extend(after.iter().map(|&id| cell("", &[id])));
        Ok(cells)
    }

    /// Whether a token is a fallback byte such as `<0x0A>`, or holds only a part of some character.
    pub fn is_raw_bytes(&self, id: u32) -> bool {
        let is_fallback = || {
            self.tokens()
                .spelling(id)
                .is_some_and(|token| fallback_byte(token.as_bytes()).is_some())
        };
        let bytes = self.tokens().bytes(id).unwrap_or_default();
        str::from_utf8(bytes).is_err() || bytes.len() == 1 && !self.tokens().decodes_to_bytes() && is_fallback()
    }

    /// What the model does with each word, framing aside. The time is quadratic in a word's length.
    pub fn explain(&self, text: &str, options: &Options) -> Result<Vec<Word<'_>>> {
        let mut words = Vec::new();
        self.walk(
            View::new(text),
            &Plain(&options.allowed),
            &mut Default::default(),
            |step| match step {
                Step::Token(id, view) => {
                    words.push(Word {
                        text: view.text.into(),
                        tokens: vec![(id, None)],
                        ..Word::default()
                    });
                    Ok(())
                }
                Step::Word(view) | Step::Text(view) => self.explain_piece(view.text, &mut words),
            },
        )?;
        Ok(words)
    }

    /// SentencePiece gives its model a whole text. No merge crosses the start of a token, so where one starts with a
    /// space mark, the two sides can be explained apart.
    fn explain_piece<'a>(&'a self, piece: &str, words: &mut Vec<Word<'a>>) -> Result<()> {
        let mut tokens = Vec::new();
        self.model.tokens(piece.as_bytes(), &self.spec.vocab, &mut tokens)?;
        tokens.dedup_by(|next, last| next.index == last.index && Some(last.index) == self.fused);
        let starts_word = |last: &Token, next: &Token| {
            let rest = piece
                .get(next.range.start..)
                .filter(|_| last.range.end <= next.range.start);
            !self.tokens().decodes_to_bytes() && rest.is_some_and(|rest| rest.starts_with(SPACE_MARK))
        };
        let mut groups = tokens.chunk_by(|last, next| !starts_word(last, next)).peekable();
        let mut start = 0;
        while let Some(group) = groups.next() {
            let end = groups.peek().map_or(piece.len(), |next| next[0].range.start);
            let text = &piece[start..end];
            start = end;
            let scored = |token: &Token| (self.spec.vocab.id_of(token.index), self.score(token.index));
            let mut word = Word {
                tokens: group.iter().map(scored).collect(),
                ..Word::default()
            };
            word.text = if self.tokens().decodes_to_bytes() {
                text.into()
            } else {
                text.replace(SPACE_MARK, " ")
            };
            if let Model::Bpe(model) = &*self.model {
                self.replay_merges(model, text, &mut word);
            }
            words.push(word);
        }
        Ok(())
    }

    fn replay_merges<'a>(&'a self, model: &Bpe, text: &str, word: &mut Word<'a>) {
        let mut symbols = Vec::new();
        model.start_plainly(text.as_bytes(), &self.spec.vocab, |symbol, _| symbols.push(symbol));
        // A character may take part in merges without being a token itself.
        let surface = |symbol| self.tokens().surfaces().get(symbol).filter(|_| self.is_token(symbol));
        word.symbols = symbols
            .iter()
            .map(|&symbol| surface(symbol).unwrap_or("□".as_bytes()))
            .collect();
        let first_merge = |symbols: &[u32]| {
            let rule = |at: usize| {
                model
                    .rule(symbols[at], symbols[at + 1])
                    .map(|[rank, product]| (rank, at, product))
            };
            (0..symbols.len().saturating_sub(1)).filter_map(rule).min()
        };
        while let Some((_, at, product)) = first_merge(&symbols) {
            symbols.remove(at);
            symbols[at] = product;
            word.merges.push((at, self.spec.vocab.id_of(product)));
        }
    }

    /// `None` for a token that the search does not choose by its own score, such as a fallback byte.
    fn score(&self, index: u32) -> Option<f64> {
        match (&*self.model, &self.spec.model) {
            (_, spec::Model::Unigram(model)) => {
                let stands_in = model.unk == Some(index) || self.is_raw_bytes(self.spec.vocab.id_of(index));
                (!stands_in).then(|| model.scores[index as usize])
            }
            (Model::Unigram(_), spec::Model::SentencePiece(model)) => {
                (model.kinds[index as usize] == PieceKind::Normal).then(|| model.scores[index as usize].into())
            }
            _ => None,
        }
    }
}
