//! Everything that decides a tokenizer's IDs, as bytes to be hashed: not its name, file layout, framing or decoder.
//!
//! Stored manifests hold the hash, so for a tokenizer that loads today these bytes must never change. A setting that
//! is added later may appear only where it departs from today's behaviour. `tests/test_shard_manifest.py` pins them.

use serde_json::{Value, json};
use tokmill_core::Spec;
use tokmill_core::spec::{Algorithm, Departures, Model, PieceKind};

/// A line of compact JSON with sorted keys; each token's ID, length and bytes; then the merges or the scores.
pub fn canonical_form(spec: &Spec) -> Vec<u8> {
    let id = |index: u32| spec.vocab.id_of(index);
    let (model, numbers): (Value, Vec<u8>) = match &spec.model {
        Model::Ranks => (json!(["ranks"]), Vec::new()),
        Model::Bpe(bpe) => (
            json!([
                "bpe",
                bpe.unk.map(id),
                bpe.prefix,
                bpe.suffix,
                bpe.fuse_unk,
                bpe.byte_fallback,
                bpe.ignore_merges
            ]),
            bpe.merges
                .iter()
                .flat_map(|merge| [merge.left, merge.right])
                .flat_map(|at| id(at).to_le_bytes())
                .collect(),
        ),
        Model::WordPiece(model) if model.whole_words => (json!(["wordlevel", id(model.unk)]), Vec::new()),
        Model::WordPiece(model) => (
            json!(["wordpiece", id(model.unk), model.prefix, model.max_word_chars]),
            Vec::new(),
        ),
        Model::Unigram(model) => (
            json!(["unigram", model.unk.map(id), model.byte_fallback]),
            model.scores.iter().flat_map(|score| score.to_le_bytes()).collect(),
        ),
        Model::SentencePiece(model) => {
            let rules = &model.normalizer;
            let name = if model.algorithm == Algorithm::Bpe {
                "sentencepiece-bpe"
            } else {
                "sentencepiece-unigram"
            };
            let spaces = [
                rules.add_dummy_prefix,
                rules.remove_extra_whitespaces,
                rules.escape_whitespaces,
            ];
            let scores = model.scores.iter().flat_map(|score| score.to_le_bytes());
            (
                json!([name, model.byte_fallback, model.space_as_suffix, spaces]),
                scores
                    .chain(model.kinds.iter().map(|&kind| code(kind)))
                    .chain(rules.charsmap.clone())
                    .collect(),
            )
        }
    };
    let mut added = Vec::from_iter(&spec.added);
    added.sort_by_key(|token| (token.id, &token.content));
    let mut head = json!({
        "added_tokens": added,
        "model": model,
        "normalizers": spec.normalizers,
        "pre_tokenizers": spec.pre_tokenizers,
        "tokens": spec.vocab.count(),
    });
    if spec.departures != Departures::default() {
        let Departures {
            longest_first,
            dummy_at_start_only,
            gguf_model,
        } = spec.departures;
        head["departures"] = json!([longest_first, dummy_at_start_only, gguf_model]);
    }
    head.sort_all_objects();
    let mut form = format!("{head}\n").into_bytes();
    form.reserve(16 * spec.vocab.count() + numbers.len());
    for (index, token) in spec.vocab.iter() {
        form.extend([id(index), token.len() as u32].map(u32::to_le_bytes).as_flattened());
        form.extend(token);
    }
    form.extend(numbers);
    form
}

/// As in a `.model` file.
fn code(kind: PieceKind) -> u8 {
    match kind {
        PieceKind::Normal => 1,
        PieceKind::Unknown => 2,
        PieceKind::Control => 3,
        PieceKind::UserDefined => 4,
        PieceKind::Unused => 5,
        PieceKind::Byte => 6,
    }
}
