//! What a model's folder says beyond its tokenizer's file. The caller reads the config files and knows the classes of
//! transformers, and gives the outcome as JSON.

use foldhash::HashMap;
use serde::Deserialize;

use super::json::parse;
use super::warnings::Warnings;
use crate::error::{Result, invalid, quote};
use crate::spec::{
    AddedToken, Decoder, Frame, Framing, Model, Normalizer, Part, PieceKind, PreTokenizer, PrependScheme, Roles, Spec,
    Trim,
};
use crate::vocab::Vocab;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Amendments {
    /// For a file that is not a `tokenizer.json`.
    class: Option<Class>,
    /// In the order in which new ones are numbered.
    added_tokens: Vec<Listed>,
}

/// What a tokenizer class builds around a vocabulary. It alone names the special tokens and their roles.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Class {
    /// For `merges.txt`.
    stages: Option<Stages>,
    /// For `merges.txt`: what marks a word's last character.
    suffix: String,
    /// The token for what BPE lacks, and the unknown one among `first_pieces`.
    unknown: Option<String>,
    /// For a `.model`: the tokens that take the place of its first `replaced_pieces`.
    first_pieces: Vec<String>,
    replaced_pieces: usize,
    /// For a `.model`, in place of its own setting.
    add_dummy_prefix: Option<bool>,
    /// For a `.model`: `First` gives no dummy space to text after an added token.
    prepend_scheme: PrependScheme,
    framing: Option<Template>,
}

#[derive(Deserialize)]
struct Stages {
    normalizers: Vec<Normalizer>,
    pre_tokenizers: Vec<PreTokenizer>,
    decoders: Vec<Decoder>,
}

/// A `Framing` whose tokens have no IDs yet.
#[derive(Deserialize)]
struct Template {
    single: Vec<(Slot, u32)>,
    pair: Vec<(Slot, u32)>,
    is_roberta: bool,
    /// `Trim::keep_prefix_space`, if offsets are trimmed.
    trim: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Slot {
    /// 0 for the first text.
    Text(u8),
    Token(String),
}

#[derive(Deserialize)]
struct Listed {
    /// Whether the token's ID is one that the config gives. It decides only whether there is a warning.
    claims_id: bool,
    if_present: IfPresent,
    token: AddedToken,
}

/// What becomes of an added token that the file has too.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum IfPresent {
    Replace,
    MakeSpecial,
    Keep,
}

impl Amendments {
    pub fn from_json(json: &str) -> Result<Self> {
        parse(json).map_err(|error| error.within("its config"))
    }

    pub(super) fn suffix(&self) -> &str {
        self.class.as_ref().map_or("", |class| &class.suffix)
    }

    pub(super) fn apply(self, spec: &mut Spec, warnings: &mut Warnings) -> Result<()> {
        let Some(mut class) = self.class else {
            return add_tokens(spec, self.added_tokens, warnings);
        };
        let template = class.framing.take();
        class.build(spec)?;
        add_tokens(spec, self.added_tokens, warnings)?;
        if let Some(template) = template {
            spec.framing = template.framing(spec)?;
        }
        Ok(())
    }
}

impl Class {
    fn build(self, spec: &mut Spec) -> Result<()> {
        spec.roles = Roles::default();
        spec.added.clear();
        match &mut spec.model {
            Model::Bpe(model) => model.unk = self.unknown.and_then(|token| spec.vocab.find(token)),
            Model::SentencePiece(model) => {
                if !self.first_pieces.is_empty() {
                    let kind = |token: &String| match self.unknown.as_ref() {
                        Some(unknown) if unknown == token => PieceKind::Unknown,
                        _ => PieceKind::Control,
                    };
                    let replaced = self.replaced_pieces.min(model.kinds.len());
                    model.kinds.splice(..replaced, self.first_pieces.iter().map(kind));
                    model.scores.splice(..replaced, self.first_pieces.iter().map(|_| 0.0));
                    let kept = spec.vocab.iter().skip(replaced).map(|(_, token)| token);
                    spec.vocab = Vocab::from_tokens(self.first_pieces.iter().map(String::as_bytes).chain(kept))?;
                    let unknowns = model.kinds.iter().filter(|&&kind| kind == PieceKind::Unknown).count();
                    if unknowns != 1 || spec.vocab.first_repeat().is_some() {
                        return Err(invalid!(
                            "its tokenizer class puts {:?} in place of its first {replaced} pieces, which does not fit \
                             this model",
                            self.first_pieces
                        ));
                    }
                }
                let adds_dummy = &mut model.normalizer.add_dummy_prefix;
                *adds_dummy = self.add_dummy_prefix.unwrap_or(*adds_dummy);
                spec.departures.dummy_at_start_only = *adds_dummy && self.prepend_scheme == PrependScheme::First;
                for (_, id) in model
                    .kinds
                    .iter()
                    .zip(0..)
                    .filter(|(kind, _)| **kind == PieceKind::Control)
                {
                    let content = spec.vocab.get_str(id).unwrap_or_default();
                    spec.added.push(AddedToken::special(content.into(), id));
                }
            }
            Model::Ranks | Model::WordPiece(_) | Model::Unigram(_) => {}
        }
        if let Some(stages) = self.stages {
            spec.normalizers = stages.normalizers;
            spec.pre_tokenizers = stages.pre_tokenizers;
            spec.decoders = Some(stages.decoders);
        }
        Ok(())
    }
}

impl Template {
    fn framing(self, spec: &Spec) -> Result<Framing> {
        let frame = |(slot, type_id): &(Slot, u32)| -> Result<Frame> {
            let part = match slot {
                Slot::Text(0) => Part::First,
                Slot::Text(_) => Part::Second,
                Slot::Token(token) => {
                    let missing = || invalid!("its tokenizer class adds {}, which is no token", quote(token));
                    Part::Token(spec.id_of(token).ok_or_else(missing)?)
                }
            };
            Ok(part.typed(*type_id))
        };
        Ok(Framing {
            single: self.single.iter().map(frame).collect::<Result<_>>()?,
            pair: self.pair.iter().map(frame).collect::<Result<_>>()?,
            trims: Vec::from_iter(self.trim.map(|keep_prefix_space| Trim { keep_prefix_space })),
            is_roberta: self.is_roberta,
        })
    }
}

/// As in transformers, a token gets the vocabulary's ID or else the next one, whichever ID the config claims.
fn add_tokens(spec: &mut Spec, listed: Vec<Listed>, warnings: &mut Warnings) -> Result<()> {
    let contents = spec.added.iter().map(|token| token.content.clone());
    let mut places: HashMap<String, usize> = contents.zip(0..).collect();
    let past_added = spec.added.iter().map(|token| token.id.saturating_add(1)).max();
    let mut free = past_added.unwrap_or(0).max(spec.vocab.count() as u32)..=u32::MAX;
    let mut has_warned = false;
    for listed in listed.into_iter().filter(|listed| !listed.token.content.is_empty()) {
        let mut token = listed.token;
        let claimed = token.id;
        let place = places.get(&token.content).copied();
        let index = spec.vocab.find(&token.content);
        let known = place.map(|place| spec.added[place].id);
        token.id = known
            .or(index.map(|index| spec.vocab.id_of(index)))
            .or_else(|| free.next())
            .ok_or_else(|| invalid!("no ID is left for {}", quote(&token.content)))?;
        if listed.claims_id && claimed != token.id && !has_warned {
            warnings.push(format!(
                "its config claims the ID {claimed} for {}, but transformers gives it {}, and so do we",
                quote(&token.content),
                token.id
            ));
            has_warned = true;
        }
        if let Model::SentencePiece(model) = &spec.model {
            // sentencepiece finds its user-defined pieces itself.
            if !token.special && index.is_some_and(|index| model.kinds[index as usize] == PieceKind::UserDefined) {
                continue;
            }
            // Normalizing would put the dummy space before the token.
            token.normalized = false;
        }
        match (place, listed.if_present) {
            (None, _) => {
                places.insert(token.content.clone(), spec.added.len());
                spec.added.push(token);
            }
            (Some(place), IfPresent::Replace) => spec.added[place] = token,
            (Some(place), IfPresent::MakeSpecial) => spec.added[place].special = true,
            (Some(_), IfPresent::Keep) => {}
        }
    }
    Ok(())
}
