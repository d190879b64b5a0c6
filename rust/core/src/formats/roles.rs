//! The roles of special tokens with well-known names, for files that assign none.

use crate::spec::{Model, Roles, Spec};

// In each list, the first that a tokenizer has wins.
const BOS: &[&str] = &[
    "<s>",
    "<bos>",
    "<|begin_of_text|>",
    "<|startoftext|>",
    "<｜begin▁of▁sentence｜>",
];
const EOS: &[&str] = &[
    "</s>",
    "<eos>",
    "<|end_of_text|>",
    "<|endoftext|>",
    "<｜end▁of▁sentence｜>",
];
const PAD: &[&str] = &[
    "<pad>",
    "[PAD]",
    "<|finetune_right_pad_id|>",
    "<|finetune_right_pad|>",
    "<｜▁pad▁｜>",
];
const UNK: &[&str] = &["<unk>", "[UNK]"];

pub fn conventional_roles(spec: &Spec) -> Roles {
    let special_id = |name: &&str| {
        let token = spec
            .added
            .iter()
            .find(|token| token.special && token.content == *name)?;
        Some(token.id)
    };
    let first_of = |names: &[&str]| names.iter().find_map(special_id);
    let unk = match &spec.model {
        Model::Bpe(model) => model.unk,
        Model::WordPiece(model) => Some(model.unk),
        Model::Unigram(model) => model.unk,
        Model::Ranks | Model::SentencePiece(_) => None,
    };
    Roles {
        bos: first_of(BOS),
        eos: first_of(EOS),
        pad: first_of(PAD),
        unk: unk.map(|index| spec.vocab.id_of(index)).or_else(|| first_of(UNK)),
    }
}
