//! Adds tokens to a tokenizer, and moves no ID.

use foldhash::{HashMap, HashSet};

use crate::byte_alphabet::spell;
use crate::error::{Result, invalid, quote, unsupported};
use crate::formats::conventional_roles;
use crate::normalize::{self, Path};
use crate::respell;
use crate::spec::{AddedToken, Dialect, Model, PieceKind, SPACE_MARK, Spec};
use crate::view::View;
use crate::vocab::VocabBuilder;

/// One more than the highest ID.
pub fn next_id(spec: &Spec) -> Result<u32> {
    let highest = spec.added.iter().map(|token| token.id).chain(spec.vocab.max_id()).max();
    highest
        .map_or(Some(0), |id| id.checked_add(1))
        .ok_or_else(|| invalid!("no ID is left after {}", u32::MAX))
}

pub fn check_new_tokens(tokens: &[String]) -> Result<()> {
    let mut seen = HashSet::default();
    match tokens.iter().find(|token| token.is_empty() || !seen.insert(*token)) {
        Some(token) if token.is_empty() => Err(invalid!("a token cannot be empty")),
        Some(token) => Err(invalid!(
            "{} is a duplicate: each token may be listed once",
            quote(token)
        )),
        None => Ok(()),
    }
}

/// Puts tokens with free IDs in the model's vocabulary. Scores and merges for them are left to the caller.
pub fn extend_vocab<'a>(spec: &mut Spec, tokens: impl Iterator<Item = (&'a [u8], u32)>) -> Result<()> {
    let mut builder = VocabBuilder::default();
    for (index, token) in spec.vocab.iter() {
        builder.push(token, spec.vocab.id_of(index))?;
    }
    for (token, id) in tokens {
        builder.push(token, id)?;
    }
    let old = std::mem::replace(&mut spec.vocab, builder.finish()?);
    let renumber = |index: &mut u32| *index = spec.vocab.index_of(old.id_of(*index)).expect("every token is kept");
    match &mut spec.model {
        Model::Bpe(model) => {
            let mut merges = model.merges.to_vec();
            for merge in &mut merges {
                renumber(&mut merge.left);
                renumber(&mut merge.right);
                renumber(&mut merge.product);
            }
            model.merges = merges.into();
            if let Some(unk) = &mut model.unk {
                renumber(unk);
            }
        }
        Model::WordPiece(model) => renumber(&mut model.unk),
        // These have no unused IDs, or hold no index.
        Model::Unigram(_) | Model::SentencePiece(_) | Model::Ranks => {}
    }
    Ok(())
}

/// Lists the added tokens in the model's vocabulary too: the only way to make tokenizers give them chosen IDs.
pub fn enlist_added(spec: &mut Spec) -> Result<()> {
    let outside: Vec<AddedToken> = spec
        .added
        .iter()
        .filter(|token| spec.vocab.find(&token.content).is_none())
        .cloned()
        .collect();
    extend_vocab(spec, outside.iter().map(|token| (token.content.as_bytes(), token.id)))
}

/// `enlist_added`, unless counting on from the model's size gives the right IDs.
pub fn pin_added(spec: &mut Spec) -> Result<()> {
    let size = spec.vocab.count() as u32;
    let contents: Vec<&str> = spec.added.iter().map(|token| token.content.as_str()).collect();
    let indexes = spec.added.iter().zip(spec.vocab.find_each(&contents));
    let outside = indexes.filter(|(_, index)| index.is_none()).map(|(token, _)| token);
    let follow_on = spec.vocab.max_id() == size.checked_sub(1) && outside.zip(size..).all(|(token, id)| token.id == id);
    if follow_on { Ok(()) } else { enlist_added(spec) }
}

/// How `with_tokens` has its tokens found. What is `None` gets tokenizers' default, or stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Matching {
    pub lstrip: Option<bool>,
    pub rstrip: Option<bool>,
    pub single_word: Option<bool>,
    pub normalized: Option<bool>,
}

impl Matching {
    fn apply(self, token: &mut AddedToken) {
        token.lstrip = self.lstrip.unwrap_or(token.lstrip);
        token.rstrip = self.rstrip.unwrap_or(token.rstrip);
        token.single_word = self.single_word.unwrap_or(token.single_word);
        token.normalized = self.normalized.unwrap_or(token.normalized);
    }

    /// A SentencePiece model finds its special tokens as they are spelled, and the others after normalizing.
    fn check_for_sentencepiece(self, special: bool) -> Result<()> {
        let settings = [
            ("lstrip", self.lstrip, false),
            ("rstrip", self.rstrip, false),
            ("single_word", self.single_word, false),
            ("normalized", self.normalized, !special),
        ];
        match settings.iter().find(|&&(_, given, only)| given == Some(!only)) {
            Some((name, ..)) => Err(unsupported!(
                "a SentencePiece model cannot set {name} for a token: use the model's tokenizer.json"
            )),
            None => Ok(()),
        }
    }
}

/// A copy in which each of `tokens` is always one token. One that the vocabulary spells so already keeps its ID.
pub fn with_tokens(base: &Spec, tokens: &[String], special: bool, matching: Matching) -> Result<Spec> {
    check_new_tokens(tokens)?;
    let contents = base.added.iter().map(|token| token.content.as_str());
    let places: HashMap<&str, usize> = contents.zip(0..).collect();
    let mut spec = base.clone();
    let mut new = Vec::new();
    for token in tokens {
        match places.get(token.as_str()).map(|&place| &mut spec.added[place]) {
            None => new.push(token),
            Some(added) if added.special == special => matching.apply(added),
            Some(_) if special => {
                return Err(invalid!(
                    "{} is already an added token that is not special",
                    quote(token)
                ));
            }
            Some(_) => return Err(invalid!("{} is already a special token", quote(token))),
        }
    }
    // A folder's config may have added tokens after the last piece, and then no piece can follow.
    if spec.dialect() == Dialect::SentencePiece && next_id(&spec)? == spec.vocab.end() {
        matching.check_for_sentencepiece(special)?;
        add_pieces(&mut spec, &new, special)?;
    } else {
        add_beside_model(&mut spec, &new, special, matching)?;
    }
    spec.roles.pad = spec.roles.pad.or(conventional_roles(&spec).pad);
    Ok(spec)
}

fn add_beside_model(spec: &mut Spec, tokens: &[&String], special: bool, matching: Matching) -> Result<()> {
    let is_json = spec.dialect() == Dialect::HuggingFace;
    let first_new = spec.added.len();
    let mut free = next_id(spec)?..=u32::MAX;
    for (&content, index) in tokens.iter().zip(spec.vocab.find_each(tokens)) {
        let is_spelled_alike = is_json || spell(content.as_bytes()) == *content;
        let id = match index {
            Some(index) if is_spelled_alike => spec.vocab.id_of(index),
            _ => free
                .next()
                .ok_or_else(|| invalid!("no ID is left for {}", quote(content)))?,
        };
        let mut token = AddedToken::special(content.clone(), id);
        token.special = special;
        // tokenizers' own default.
        token.normalized = is_json && !special;
        matching.apply(&mut token);
        spec.added.push(token);
    }
    if is_json {
        respell_added(spec, first_new)?;
        pin_added(spec)?;
    }
    Ok(())
}

/// Makes a byte-level decoder give the added tokens from `first_new` on as they are written. One that the vocabulary has
/// stays the bytes that it is there.
fn respell_added(spec: &mut Spec, first_new: usize) -> Result<()> {
    let Some(mut respelled) = respell::tokens(spec) else {
        return Ok(());
    };
    let normalizers = normalize::compile(&spec.normalizers)?;
    let mut buffers = Default::default();
    for token in &spec.added[first_new..] {
        // tokenizers decodes such a token to its normalized content.
        let stages = if token.normalized { &normalizers[..] } else { &[] };
        let spelling = normalize::normalize(stages, View::new(&token.content), Path::Plain, &mut buffers)?.text;
        if respell::is_misread(spelling) && spec.vocab.find(spelling).is_none() {
            respelled.push(spelling.into());
        }
    }
    if let Some(decoders) = &mut spec.decoders {
        let before_last = ..decoders.len() - 1;
        decoders.splice(before_last, respell::decoders(respelled.iter().map(String::as_str)));
    }
    Ok(())
}

/// SentencePiece's special tokens are control pieces, and its other added tokens are user-defined pieces.
fn add_pieces(spec: &mut Spec, tokens: &[&String], special: bool) -> Result<()> {
    let Model::SentencePiece(model) = &mut spec.model else {
        return Ok(());
    };
    let kind = if special {
        PieceKind::Control
    } else {
        PieceKind::UserDefined
    };
    let marks_spaces = !special && model.normalizer.escape_whitespaces;
    let space = if marks_spaces { SPACE_MARK } else { ' ' }.to_string();
    let spellings: Vec<String> = tokens.iter().map(|token| token.replace(' ', &space)).collect();
    check_new_tokens(&spellings)?;
    let mut appended = Vec::new();
    for (spelling, index) in spellings.iter().zip(spec.vocab.find_each(&spellings)) {
        if spelling.contains('\0') {
            return Err(invalid!(
                "sentencepiece takes no piece with a NUL, as {} has",
                quote(spelling)
            ));
        }
        let id = index.unwrap_or(model.kinds.len() as u32);
        match model.kinds.get_mut(id as usize) {
            Some(PieceKind::Unknown) if special => {}
            Some(old @ (PieceKind::Normal | PieceKind::Unused | PieceKind::UserDefined)) if !special => *old = kind,
            Some(_) => return Err(invalid!("{} is already a piece of another kind", quote(spelling))),
            None => {
                model.kinds.push(kind);
                model.scores.push(0.0);
                appended.push(spelling.as_bytes());
                if special {
                    spec.added.push(AddedToken::special(spelling.clone(), id));
                }
            }
        }
    }
    spec.vocab = spec.vocab.appended(&appended)?;
    Ok(())
}
