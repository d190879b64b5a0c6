//! Decodes IDs as they come. The parts, joined, are what `Tokenizer::decode` gives.

use super::flow::{End, Flow, shared_len};
use super::sentencepiece::PieceJoiner;
use super::utf8::{Invalid, release};
use super::{Method, Skip};
use crate::error::Result;
use crate::spec::Model;
use crate::tokenizer::Tokenizer;

/// Belongs to the tokenizer that it was made with.
pub struct StreamDecoder {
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
    pub fn new(tokenizer: &Tokenizer, prompt: &[u32], skip: Skip) -> Result<Self> {
        let state = match (&tokenizer.decoding.method, &tokenizer.spec.model) {
            (Method::Bytes, _) => Some(State::Bytes(Vec::new())),
            (Method::Chain(steps), _) => Flow::new(steps).map(State::Chain),
            (Method::JoinWithSpaces, _) => Some(State::Words { is_first: true }),
            (Method::SentencePiece(decoder), Model::SentencePiece(model)) if !decoder.denormalizes() => {
                Some(State::Pieces(PieceJoiner::new(model)))
            }
            (Method::SentencePiece(_), _) => None,
        };
        let state = state.unwrap_or(State::Whole {
            ids: Vec::new(),
            seen: String::new(),
        });
        let (mut decoder, mut unused) = (Self { skip, state }, String::new());
        for &id in prompt {
            decoder.push(tokenizer, id, &mut unused)?;
            unused.clear();
        }
        decoder.end(tokenizer, End::Prompt, &mut unused)?;
        Ok(decoder)
    }

    /// Appends the text that `id` completes. An unknown ID changes nothing.
    pub fn push(&mut self, tokenizer: &Tokenizer, id: u32, text: &mut String) -> Result<()> {
        if !tokenizer.is_decoded(id, self.skip)? {
            return Ok(());
        }
        match (&mut self.state, &tokenizer.decoding.method, &tokenizer.spec.model) {
            (State::Bytes(bytes), ..) => {
                bytes.extend_from_slice(tokenizer.token_bytes(id).unwrap_or_default());
                release(bytes, Invalid::EachSequence, false, text);
            }
            (State::Chain(flow), Method::Chain(steps), _) => {
                flow.push(steps, tokenizer.id_to_token(id), End::Nothing, text)?;
            }
            (State::Words { is_first }, ..) => {
                text.extend((!std::mem::take(is_first)).then_some(' '));
                text.extend(tokenizer.id_to_token(id));
            }
            (State::Pieces(joiner), _, Model::SentencePiece(model)) => {
                joiner.push(model, tokenizer.piece(model, id), text)
            }
            (State::Whole { ids, .. }, ..) => ids.push(id),
            _ => unreachable!("a decoder is used with its own tokenizer"),
        }
        Ok(())
    }

    /// Appends what was held back, now that no more is to come.
    pub fn flush(&mut self, tokenizer: &Tokenizer, text: &mut String) -> Result<()> {
        self.end(tokenizer, End::Text, text)
    }

    fn end(&mut self, tokenizer: &Tokenizer, end: End, text: &mut String) -> Result<()> {
        match (&mut self.state, &tokenizer.decoding.method) {
            (State::Bytes(bytes), _) if end == End::Text => release(bytes, Invalid::EachSequence, true, text),
            (State::Pieces(joiner), _) if end == End::Text => joiner.end_bytes(text),
            (State::Chain(flow), Method::Chain(steps)) => flow.push(steps, None, end, text)?,
            (State::Whole { ids, seen }, _) => {
                let whole = tokenizer.decode(ids, self.skip)?;
                *text += &whole[shared_len(&whole, seen)..];
                *seen = whole;
            }
            _ => {}
        }
        Ok(())
    }
}
