//! One row alone, as tokenizers' `Encoding` shows it: its fields, and the ways between tokens, words and characters.
//!
//! All that is about offsets or words needs samples that were encoded with their places.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::ops::Range;

use super::samples::{Filler, Passage, Row, Stretch};
use crate::tokens::Tokens;

impl<'a> Row<'a> {
    fn field<T: Clone, I: IntoIterator<Item = T>>(
        self,
        mut of_filler: impl FnMut(Filler) -> T,
        of_passage: impl Fn(Passage<'a>) -> I,
    ) -> Vec<T> {
        let mut values = Vec::with_capacity(self.width());
        for stretch in self.stretches() {
            match stretch {
                Stretch::Filler(filler) => values.extend(repeat_n(of_filler(filler), filler.count)),
                Stretch::Passage(passage) => values.extend(of_passage(passage)),
            }
        }
        values
    }

    pub fn ids(self) -> Vec<u32> {
        self.field(|filler| filler.id, |passage| passage.ids.iter().copied())
    }

    pub fn type_ids(self) -> Vec<u32> {
        self.field(|filler| filler.type_id, |passage| passage.each(passage.type_id))
    }

    pub fn attention_mask(self) -> Vec<u32> {
        self.field(|filler| u32::from(!filler.is_padding), |passage| passage.each(1))
    }

    pub fn special_tokens_mask(self) -> Vec<u32> {
        self.field(|_| 1, |passage| passage.each(0))
    }

    pub fn sequence_ids(self) -> Vec<Option<usize>> {
        self.field(|_| None, |passage| passage.each(Some(passage.sequence)))
    }

    pub fn offsets(self) -> Vec<(u32, u32)> {
        self.field(|_| (0, 0), Passage::offsets)
    }

    pub fn word_ids(self) -> Vec<Option<u32>> {
        self.field(|_| None, |passage| passage.places.iter().map(|place| Some(place.word)))
    }

    /// The IDs that stand for text.
    pub fn text_ids(self) -> impl Iterator<Item = u32> {
        self.passages().flat_map(|(_, passage)| passage.ids.iter().copied())
    }

    /// Each token's spelling. `framing` has those of the framing in order. `texts` has `Tokenizer::spell` of each text,
    /// unless the vocabulary spells all of `text_ids`.
    pub fn spellings<'s>(
        self,
        tokens: &'s Tokens,
        texts: Option<&'s [Vec<String>]>,
        framing: &'s [String],
        padding: &'s str,
    ) -> Vec<Cow<'s, str>> {
        let mut framing = framing.iter().map(String::as_str);
        let of_filler = |filler: Filler| match filler.is_padding {
            true => padding.into(),
            false => framing.next().unwrap_or_default().into(),
        };
        let of_passage = |passage: Passage<'a>| {
            let numbered = self.window(passage.sequence).zip(passage.ids);
            numbered.map(move |(nth, &id)| match texts {
                Some(texts) => Cow::from(&texts[passage.sequence][nth]),
                None => tokens.spelling(id).unwrap_or_default(),
            })
        };
        self.field(of_filler, of_passage)
    }

    /// Each text's tokens, and where they are in the row.
    fn passages(self) -> impl Iterator<Item = (Range<usize>, Passage<'a>)> {
        let mut end = 0;
        self.stretches().filter_map(move |stretch| match stretch {
            Stretch::Filler(filler) => {
                end += filler.count;
                None
            }
            Stretch::Passage(passage) => {
                end += passage.ids.len();
                Some((end - passage.ids.len()..end, passage))
            }
        })
    }

    /// The number of each text, and where its tokens are in the row.
    pub fn sequence_ranges(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.passages().map(|(range, passage)| (passage.sequence, range))
    }

    /// The passage that has a token of the row, and which of its tokens that is.
    fn locate(self, token: usize) -> Option<(Passage<'a>, usize)> {
        let (range, passage) = self.passages().find(|(range, _)| range.contains(&token))?;
        Some((passage, token - range.start))
    }

    fn sequence(self, sequence: usize) -> Option<(Range<usize>, Passage<'a>)> {
        self.passages().find(|(_, passage)| passage.sequence == sequence)
    }

    pub fn token_to_sequence(self, token: usize) -> Option<usize> {
        self.locate(token).map(|(passage, _)| passage.sequence)
    }

    pub fn token_to_chars(self, token: usize) -> Option<(u32, u32)> {
        self.locate(token).map(|(passage, nth)| passage.offsets_of(nth))
    }

    pub fn token_to_word(self, token: usize) -> Option<u32> {
        self.locate(token).map(|(passage, nth)| passage.places[nth].word)
    }

    pub fn word_to_tokens(self, word: u32, sequence: usize) -> Option<(usize, usize)> {
        let (range, passage) = self.sequence(sequence)?;
        let start = passage.places.partition_point(|place| place.word < word);
        let end = passage.places.partition_point(|place| place.word <= word);
        (start < end).then_some((range.start + start, range.start + end))
    }

    pub fn word_to_chars(self, word: u32, sequence: usize) -> Option<(u32, u32)> {
        let (start, end) = self.word_to_tokens(word, sequence)?;
        Some((self.token_to_chars(start)?.0, self.token_to_chars(end - 1)?.1))
    }

    pub fn char_to_token(self, char: u32, sequence: usize) -> Option<usize> {
        let (range, passage) = self.sequence(sequence)?;
        let nth = passage
            .offsets()
            .position(|(start, end)| (start..end).contains(&char))?;
        Some(range.start + nth)
    }

    pub fn char_to_word(self, char: u32, sequence: usize) -> Option<u32> {
        self.token_to_word(self.char_to_token(char, sequence)?)
    }
}

impl Passage<'_> {
    /// One value for every token.
    fn each<T: Clone>(self, value: T) -> std::iter::RepeatN<T> {
        repeat_n(value, self.ids.len())
    }
}
