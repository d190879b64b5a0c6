//! The content of the files of each format.

use super::lists::{merges_and_vocab, rank_file, wordpiece_vocab};
use super::to_json::tokenizer_json;
use super::to_pieces::sentencepiece_model;
use crate::error::{Result, unsupported};
use crate::formats::{Format, Warnings};
use crate::spec::{Algorithm, Model, Spec};
use crate::tokenizer::Tokenizer;

/// One file; or for `Format::Merges`, `merges.txt` and then `vocab.json`.
pub fn files(tokenizer: &Tokenizer, format: Format, warnings: &mut Warnings) -> Result<Vec<Vec<u8>>> {
    refuse_departures(tokenizer.spec(), format)?;
    Ok(match format {
        Format::Gguf => return Err(unsupported!("we do not write GGUF")),
        Format::Json => vec![tokenizer_json(tokenizer)?],
        Format::Merges => merges_and_vocab(tokenizer, warnings)?.into(),
        Format::Ranks => vec![rank_file(tokenizer)?],
        Format::SentencePiece => vec![sentencepiece_model(tokenizer, warnings)?],
        Format::WordPiece => vec![wordpiece_vocab(tokenizer, warnings)?],
    })
}

fn refuse_departures(spec: &Spec, format: Format) -> Result<()> {
    let departures = spec.departures;
    // Its pieces merge as those of the `tokenizer.json` that is made from them.
    let converts = format == Format::Json
        && matches!(&spec.model, Model::SentencePiece(model) if model.algorithm == Algorithm::Bpe);
    if departures.gguf_model && !converts {
        Err(unsupported!(
            "only llama.cpp runs a vocabulary as this GGUF model needs"
        ))
    } else if departures.longest_first {
        Err(unsupported!(
            "only llama.cpp finds added tokens as this GGUF model needs"
        ))
    } else if departures.dummy_at_start_only && format == Format::Json {
        Err(unsupported!(
            "its config has legacy=false, and tokenizers cannot both leave the space out after a special token and put it \
             before a text as sentencepiece does: convert the .model file alone"
        ))
    } else {
        Ok(())
    }
}
