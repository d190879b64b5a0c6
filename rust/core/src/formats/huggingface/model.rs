//! The `model` of a `tokenizer.json`. Its lists are long, so they are read without a tree of values in between.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::error::{Result, invalid, quote, unsupported};
use crate::formats::json::{Spelling, parse};
use crate::formats::warnings::Warnings;
use crate::formats::{merges, vocab_json};
use crate::spec::{Bpe, Model, Unigram, WordPiece};
use crate::vocab::Vocab;

#[derive(Deserialize)]
pub(super) struct Fields<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    vocab: &'a RawValue,
    #[serde(borrow)]
    merges: Option<Vec<Pair<'a>>>,
    unk_token: Option<String>,
    unk_id: Option<u32>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    max_input_chars_per_word: Option<usize>,
    dropout: Option<f64>,
    fuse_unk: Option<bool>,
    byte_fallback: Option<bool>,
    ignore_merges: Option<bool>,
    /// Version 2.0's way to say `ByteLevel`.
    pub byte_level: Option<bool>,
}

/// `"a b"` in older files, `["a", "b"]` in newer ones.
enum Pair<'a> {
    Joined(Cow<'a, str>),
    Apart(Spelling<'a>, Spelling<'a>),
}

impl<'de: 'a, 'a> Deserialize<'de> for Pair<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PairVisitor;
        impl<'de> Visitor<'de> for PairVisitor {
            type Value = Pair<'de>;

            fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str("a merge of two symbols")
            }

            fn visit_borrowed_str<E>(self, merge: &'de str) -> Result<Self::Value, E> {
                Ok(Pair::Joined(merge.into()))
            }

            fn visit_str<E>(self, merge: &str) -> Result<Self::Value, E> {
                Ok(Pair::Joined(merge.to_owned().into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
                let mut next = |nth| {
                    parts
                        .next_element()?
                        .ok_or_else(|| de::Error::invalid_length(nth, &self))
                };
                Ok(Pair::Apart(next(0)?, next(1)?))
            }
        }
        deserializer.deserialize_any(PairVisitor)
    }
}

fn find_unknown(vocab: &Vocab, token: &str) -> Result<u32> {
    let index = vocab.find(token);
    index.ok_or_else(|| invalid!("the unknown token {} is not in the vocabulary", quote(token)))
}

impl Fields<'_> {
    pub(super) fn read(self, warnings: &mut Warnings) -> Result<(Vocab, Model)> {
        // The oldest files name no type.
        let guessed = if self.merges.is_some() {
            "BPE"
        } else if self.vocab.get().starts_with('[') {
            "Unigram"
        } else if self.max_input_chars_per_word.is_some() {
            "WordPiece"
        } else {
            "WordLevel"
        };
        match self.kind.as_deref().unwrap_or(guessed) {
            "BPE" => self.bpe(warnings),
            "WordPiece" => self.wordpiece(),
            "WordLevel" => self.word_level(),
            "Unigram" => self.unigram(warnings),
            other => Err(unsupported!("we do not run the model type {}", quote(other))),
        }
    }

    fn bpe(self, warnings: &mut Warnings) -> Result<(Vocab, Model)> {
        if self.dropout.is_some_and(|dropout| dropout != 0.0) {
            return Err(unsupported!(
                "we do not run BPE dropout, whose result is random: set dropout to null"
            ));
        }
        let vocab = vocab_json::parse(self.vocab.get()).map_err(|error| error.within("vocab"))?;
        let listed = self.merges.ok_or_else(|| invalid!("it has no merges"))?;
        let mut pairs = Vec::with_capacity(listed.len());
        for (pair, number) in listed.iter().zip(1..) {
            match pair {
                Pair::Apart(Spelling(left), Spelling(right)) => pairs.push((number, &**left, &**right)),
                Pair::Joined(line) if line.starts_with("#version") => {}
                Pair::Joined(line) => {
                    let parts = line.split_once(' ').filter(|(_, right)| !right.contains(' '));
                    let (left, right) = parts.ok_or_else(|| {
                        invalid!(
                            "merge {number}: expected two symbols separated by a space, found {}",
                            quote(&**line)
                        )
                    })?;
                    pairs.push((number, left, right));
                }
            }
        }
        let prefix = self.continuing_subword_prefix.unwrap_or_default();
        let unk = self.unk_token.as_ref().and_then(|token| vocab.find(token));
        if let Some(token) = self.unk_token.filter(|token| unk.is_none() && !token.is_empty()) {
            warnings.push(format!(
                "the unknown token {} is not in the vocabulary, so unknown characters are dropped",
                quote(token)
            ));
        }
        let model = Bpe {
            merges: merges::resolve(pairs.into_iter(), &vocab, &prefix, "merge", warnings)?,
            unk,
            prefix,
            suffix: self.end_of_word_suffix.unwrap_or_default(),
            fuse_unk: self.fuse_unk == Some(true),
            byte_fallback: self.byte_fallback == Some(true),
            ignore_merges: self.ignore_merges == Some(true),
        };
        Ok((vocab, Model::Bpe(model)))
    }

    fn wordpiece(self) -> Result<(Vocab, Model)> {
        let vocab = vocab_json::parse(self.vocab.get()).map_err(|error| error.within("vocab"))?;
        let model = WordPiece {
            unk: find_unknown(&vocab, self.unk_token.as_deref().unwrap_or("[UNK]"))?,
            prefix: self.continuing_subword_prefix.unwrap_or_else(|| "##".into()),
            max_word_chars: self.max_input_chars_per_word.unwrap_or(100),
            whole_words: false,
        };
        Ok((vocab, Model::WordPiece(model)))
    }

    fn word_level(self) -> Result<(Vocab, Model)> {
        let vocab = vocab_json::parse(self.vocab.get()).map_err(|error| error.within("vocab"))?;
        let model = WordPiece {
            unk: find_unknown(&vocab, self.unk_token.as_deref().unwrap_or("<unk>"))?,
            prefix: String::new(),
            // A longer word is no token.
            max_word_chars: vocab.iter().map(|(_, token)| token.len()).max().unwrap_or(0),
            whole_words: true,
        };
        Ok((vocab, Model::WordPiece(model)))
    }

    fn unigram(self, warnings: &mut Warnings) -> Result<(Vocab, Model)> {
        let scored: Vec<(Spelling, f64)> = parse(self.vocab.get()).map_err(|error| error.within("vocab"))?;
        let vocab = Vocab::from_tokens(scored.iter().map(|(Spelling(token), _)| token.as_bytes()))?;
        if let Some([first, second]) = vocab.first_repeat() {
            warnings.push(format!(
                "pieces {first} and {second} are both {}, and the later wins",
                quote(vocab.get(first).unwrap_or_default())
            ));
        }
        if let Some(unk) = self.unk_id.filter(|&unk| unk >= vocab.end()) {
            return Err(invalid!("unk_id is {unk}, but there are only {} pieces", vocab.end()));
        }
        let model = Unigram {
            scores: scored.iter().map(|&(_, score)| score).collect(),
            unk: self.unk_id,
            byte_fallback: self.byte_fallback == Some(true),
        };
        Ok((vocab, Model::Unigram(model)))
    }
}
