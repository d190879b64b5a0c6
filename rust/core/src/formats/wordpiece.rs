//! BERT's `vocab.txt`: one token on each line, numbered from 0.

use super::{Warnings, as_text, conventional_roles};
use crate::error::{Result, invalid, quote};
use crate::spec::{AddedToken, BertRules, Decoder, Framing, Model, Normalizer, PreTokenizer, Spec, WordPiece};
use crate::vocab::Vocab;

/// The unknown, class, separator, padding and mask tokens.
pub const USUAL_NAMES: [&str; 5] = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"];

/// `rules` is `None` if nobody has said whether the model is cased. `names` is in the order of `USUAL_NAMES`.
pub fn read(file: &[u8], rules: Option<BertRules>, names: [&str; 5], warnings: &mut Warnings) -> Result<Spec> {
    let text = as_text(file)?;
    let vocab = Vocab::from_tokens(
        text.trim_end_matches([' ', '\t', '\r', '\n'])
            .lines()
            .map(str::trim_end),
    )?;
    if let Some((index, _)) = vocab.iter().find(|(_, token)| token.is_empty()) {
        warnings.push(format!(
            "line {}: it is blank, but takes an ID, which shifts those after it",
            index + 1
        ));
    } else if let Some([first, second]) = vocab.first_repeat() {
        let token = quote(vocab.get(first).unwrap_or_default());
        warnings.push(format!(
            "line {}: {token} is already on line {}, and the later ID wins",
            second + 1,
            first + 1
        ));
    }
    let [unk, cls, sep, ..] = names.map(|name| vocab.find(name));
    let unk = unk.ok_or_else(|| {
        invalid!(
            "read as a WordPiece vocabulary, it lacks the unknown token {}",
            names[0]
        )
    })?;
    let rules = rules.ok_or_else(|| {
        invalid!("a WordPiece vocabulary does not say whether its model is cased, and no tokenizer_config.json beside it does: pass lowercase=True or lowercase=False")
    })?;
    let mut spec = Spec {
        added: names
            .iter()
            .filter_map(|&name| Some(AddedToken::special(name.into(), vocab.find(name)?)))
            .collect(),
        normalizers: vec![Normalizer::BertNormalizer(rules)],
        pre_tokenizers: vec![PreTokenizer::BertPreTokenizer],
        framing: cls
            .zip(sep)
            .map_or_else(Framing::default, |(cls, sep)| Framing::bert(cls, sep)),
        decoders: Some(vec![Decoder::WordPiece {
            prefix: "##".into(),
            cleanup: true,
        }]),
        ..Spec::new(
            vocab,
            Model::WordPiece(WordPiece {
                unk,
                prefix: "##".into(),
                max_word_chars: 100,
            }),
        )
    };
    spec.roles = conventional_roles(&spec);
    Ok(spec)
}
