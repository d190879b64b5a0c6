//! BERT's `vocab.txt`: one token on each line, numbered from 0.

use std::collections::HashMap;

use super::roles::conventional_roles;
use super::text::as_text;
use super::warnings::Warnings;
use crate::error::{Result, invalid, quote, unsupported};
use crate::spec::{AddedToken, BertRules, Decoder, Framing, Model, Normalizer, PreTokenizer, Spec, WordPiece};
use crate::vocab::Vocab;

/// The key that names each special token in a `Config`, and the token's usual name.
pub const SPECIAL_TOKENS: [(&str, &str); 5] = [
    ("unk_token", "[UNK]"),
    ("cls_token", "[CLS]"),
    ("sep_token", "[SEP]"),
    ("pad_token", "[PAD]"),
    ("mask_token", "[MASK]"),
];

/// A value in `tokenizer_config.json`.
#[derive(Debug, PartialEq, Eq)]
pub enum Setting {
    Null,
    Flag(bool),
    Text(String),
    Other,
}

#[derive(Default)]
pub struct Config(pub HashMap<String, Setting>);

impl Config {
    fn flag(&self, key: &str) -> Result<Option<bool>> {
        match self.0.get(key) {
            None | Some(Setting::Null) => Ok(None),
            Some(&Setting::Flag(flag)) => Ok(Some(flag)),
            Some(_) => Err(invalid!("in its tokenizer_config.json, {key} must be true or false")),
        }
    }

    fn text(&self, key: &str) -> Option<&str> {
        match self.0.get(key) {
            Some(Setting::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// `None` if nobody has said whether the model is cased.
    fn rules(&self, lowercase: Option<bool>) -> Result<Option<BertRules>> {
        let skips_splitting = self.0.get("do_basic_tokenize") == Some(&Setting::Flag(false));
        let has_own_splitter =
            self.0.contains_key("word_tokenizer_type") && self.text("word_tokenizer_type") != Some("basic");
        if skips_splitting || has_own_splitter {
            return Err(unsupported!(
                "its tokenizer_config.json asks for a word splitter other than BERT's, which we do not run"
            ));
        }
        let configured = self.flag("do_lower_case")?;
        if configured.is_some() && lowercase.is_some() && configured != lowercase {
            return Err(invalid!(
                "lowercase= contradicts do_lower_case in the tokenizer_config.json beside it"
            ));
        }
        let strip_accents = self.flag("strip_accents")?;
        let handle_chinese_chars = self.flag("tokenize_chinese_chars")?.unwrap_or(true);
        Ok(configured.or(lowercase).map(|lowercase| BertRules {
            clean_text: true,
            handle_chinese_chars,
            strip_accents,
            lowercase,
            llama_cpp: None,
        }))
    }
}

pub(super) fn read(file: &[u8], config: &Config, lowercase: Option<bool>, warnings: &mut Warnings) -> Result<Spec> {
    let rules = config.rules(lowercase)?;
    let names = SPECIAL_TOKENS.map(|(key, usual)| config.text(key).unwrap_or(usual));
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
        invalid!(
            "a WordPiece vocabulary does not say whether its model is cased, and no tokenizer_config.json \
             beside it does: pass lowercase=True or lowercase=False"
        )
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
                whole_words: false,
            }),
        )
    };
    spec.roles = conventional_roles(&spec);
    Ok(spec)
}
