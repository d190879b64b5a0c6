//! The content of the files of each format.

use super::lists::{merges_and_vocab, rank_file, wordpiece_vocab};
use super::to_json::tokenizer_json;
use super::to_pieces::sentencepiece_model;
use crate::error::Result;
use crate::formats::{Format, Warnings};
use crate::tokenizer::Tokenizer;

/// One file; or for `Format::Merges`, `merges.txt` and then `vocab.json`.
pub fn files(tokenizer: &Tokenizer, format: Format, warnings: &mut Warnings) -> Result<Vec<Vec<u8>>> {
    Ok(match format {
        Format::Json => vec![tokenizer_json(tokenizer)?],
        Format::Merges => merges_and_vocab(tokenizer, warnings)?.into(),
        Format::Ranks => vec![rank_file(tokenizer)?],
        Format::SentencePiece => vec![sentencepiece_model(tokenizer)?],
        Format::WordPiece => vec![wordpiece_vocab(tokenizer, warnings)?],
    })
}
