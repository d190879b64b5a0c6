//! Turns tokens into text one at a time, and writes all that no later token can change.

use super::chain::Chain;
use super::handover::End;
use super::sentencepiece::PieceJoiner;
use crate::error::{Error, Result};
use crate::spec::{Model, Spec};
use crate::tokens::Tokens;

/// What it writes is UTF-8.
#[derive(Clone)]
pub enum Flow {
    Chain(Chain),
    SentencePiece(PieceJoiner),
}

impl Flow {
    pub fn new(spec: &Spec) -> Result<Self> {
        Ok(match (&spec.model, &spec.decoders) {
            (Model::SentencePiece(model), _) => {
                Self::SentencePiece(PieceJoiner::new(model, &spec.vocab, spec.departures.gguf_model)?)
            }
            (_, Some(decoders)) => Self::Chain(Chain::new(decoders)?),
            (_, None) => Self::Chain(Chain::joining_with_spaces()),
        })
    }

    /// An unknown ID is an error, and changes nothing.
    pub fn push(&mut self, tokens: &Tokens, id: u32, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Chain(chain) => chain.push(&tokens.spelling(id).ok_or(Error::UnknownId(id))?, out),
            Self::SentencePiece(joiner) => joiner.push(tokens, id, out),
        }
    }

    /// Writes what was held back until `end`.
    pub fn end(&mut self, end: End, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Chain(chain) => return chain.end(end, out),
            Self::SentencePiece(joiner) if end == End::Text => joiner.finish(out),
            Self::SentencePiece(_) => {}
        }
        Ok(())
    }

    /// Whether it holds back whole tokens that it has not decoded yet.
    pub fn defers_tokens(&self) -> bool {
        match self {
            Self::Chain(chain) => chain.defers_tokens(),
            Self::SentencePiece(joiner) => joiner.denormalizes(),
        }
    }

    /// Whether it is past the text's start, and holds nothing back.
    #[inline]
    pub fn is_at_rest(&self) -> bool {
        match self {
            Self::Chain(chain) => chain.is_at_rest(),
            Self::SentencePiece(joiner) => joiner.is_at_rest(),
        }
    }

    /// Forgets what it has held back since it was last at rest.
    pub fn put_at_rest(&mut self) {
        match self {
            Self::Chain(chain) => chain.put_at_rest(),
            Self::SentencePiece(joiner) => joiner.put_at_rest(),
        }
    }

    /// The byte that a token stands for in mid-text, if `push_byte_run` can take it.
    pub fn fallback_byte(&mut self, tokens: &Tokens, id: u32) -> Option<u8> {
        match self {
            Self::Chain(chain) => chain.fallback_byte(&tokens.spelling(id)?),
            Self::SentencePiece(joiner) => joiner.fallback_byte(tokens, id),
        }
    }

    /// Whether `push_byte_run` writes a run of ASCII as it is. The flow is at rest.
    pub fn keeps_ascii_runs(&self) -> bool {
        match self {
            Self::Chain(chain) => chain.keeps_ascii_runs(),
            Self::SentencePiece(_) => true,
        }
    }

    /// Equals pushing the tokens of `run`, when the flow is at rest and a token that is no byte follows.
    pub fn push_byte_run(&mut self, run: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Chain(chain) => return chain.push_byte_run(run, out),
            Self::SentencePiece(_) => PieceJoiner::write_bytes(run, out),
        }
        Ok(())
    }
}
