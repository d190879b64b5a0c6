//! Decodes IDs as they come. The parts, joined, are what `Decoding::decode` gives.

use super::flow::{End, Flow, shared_len};
use super::sentencepiece::PieceJoiner;
use super::utf8::{Invalid, release};
use super::{Decoding, Method, Skip};
use crate::error::Result;

pub struct StreamDecoder {
    decoding: Decoding,
    skip: Skip,
    state: State,
}

enum State {
    /// The start of a character.
    Bytes(Vec<u8>),
    Chain(Flow),
    Words {
        is_first: bool,
    },
    Pieces(PieceJoiner),
    /// The decoder rewrites the text as a whole, so nothing is sure until the end. `seen` is the prompt's text.
    Whole {
        ids: Vec<u32>,
        seen: String,
    },
}

impl StreamDecoder {
    /// The text goes on from `prompt`, and repeats no character that the prompt has in full.
    pub fn new(decoding: &Decoding, prompt: &[u32], skip: Skip) -> Result<Self> {
        let state = match &*decoding.method {
            Method::Bytes => Some(State::Bytes(Vec::new())),
            Method::Chain(steps) => Flow::new(steps).map(State::Chain),
            Method::JoinWithSpaces => Some(State::Words { is_first: true }),
            Method::SentencePiece(decoder, model) if !decoder.denormalizes() => {
                Some(State::Pieces(PieceJoiner::new(model)))
            }
            Method::SentencePiece(..) => None,
        };
        let state = state.unwrap_or(State::Whole {
            ids: Vec::new(),
            seen: String::new(),
        });
        let (mut decoder, mut unused) = (
            Self {
                decoding: decoding.clone(),
                skip,
                state,
            },
            String::new(),
        );
        for &id in prompt {
            decoder.push(id, &mut unused)?;
            unused.clear();
        }
        decoder.end(End::Prompt, &mut unused)?;
        Ok(decoder)
    }

    /// Appends the text that `id` completes. An unknown ID changes nothing.
    pub fn push(&mut self, id: u32, text: &mut String) -> Result<()> {
        if !self.decoding.is_decoded(id, self.skip)? {
            return Ok(());
        }
        match (&mut self.state, &*self.decoding.method) {
            (State::Bytes(bytes), ..) => {
                bytes.extend_from_slice(self.decoding.tokens.bytes(id).unwrap_or_default());
                release(bytes, Invalid::EachSequence, false, text);
            }
            (State::Chain(flow), Method::Chain(steps)) => {
                flow.push(steps, self.decoding.tokens.spelling(id), End::Nothing, text)?;
            }
            (State::Words { is_first }, ..) => {
                text.extend((!std::mem::take(is_first)).then_some(' '));
                text.extend(self.decoding.tokens.spelling(id));
            }
            (State::Pieces(joiner), Method::SentencePiece(_, model)) => {
                joiner.push(model, self.decoding.piece(model, id), text)
            }
            (State::Whole { ids, .. }, ..) => ids.push(id),
            _ => unreachable!("a decoder is used with its own tokenizer"),
        }
        Ok(())
    }

    /// Appends what was held back, now that no more is to come.
    pub fn flush(&mut self, text: &mut String) -> Result<()> {
        self.end(End::Text, text)
    }

    fn end(&mut self, end: End, text: &mut String) -> Result<()> {
        match (&mut self.state, &*self.decoding.method) {
            (State::Bytes(bytes), _) if end == End::Text => release(bytes, Invalid::EachSequence, true, text),
            (State::Pieces(joiner), _) if end == End::Text => joiner.end_bytes(text),
            (State::Chain(flow), Method::Chain(steps)) => flow.push(steps, None, end, text)?,
            (State::Whole { ids, seen }, _) => {
                let whole = self.decoding.decode(ids, self.skip)?;
                *text += &whole[shared_len(&whole, seen)..];
                *seen = whole;
            }
            _ => {}
        }
        Ok(())
    }
}
