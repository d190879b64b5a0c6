//! Adds tokens to a tokenizer, and moves no ID.

use foldhash::{HashMap, HashSet};

use crate::byte_alphabet::spell;
use crate::error::{Result, invalid, quote};
use crate::formats::conventional_roles;
use crate::spec::{AddedToken, Dialect, Model, PieceKind, SPACE_MARK, Spec};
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
    spec.vocab
        .iter()
        .try_for_each(|(index, token)| builder.push(token, spec.vocab.id_of(index)))?;
    tokens.into_iter().try_for_each(|(token, id)| builder.push(token, id))?;
    let old = std::mem::replace(&mut spec.vocab, builder.finish()?);
    let renumber = |index: &mut u32| *index = spec.vocab.index_of(old.id_of(*index)).expect("every token is kept");
    match &mut spec.model {
        Model::Bpe(model) => {
            let parts = model
                .merges
                .iter_mut()
                .flat_map(|merge| [&mut merge.left, &mut merge.right, &mut merge.product]);
            parts.chain(&mut model.unk).for_each(renumber);
        }
        Model::WordPiece(model) => renumber(&mut model.unk),
        // These have no gaps among their IDs, or hold no index.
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
    let outside = spec
        .added
        .iter()
        .filter(|token| spec.vocab.find(&token.content).is_none());
    let follow_on = spec.vocab.max_id() == size.checked_sub(1) && outside.zip(size..).all(|(token, id)| token.id == id);
    if follow_on { Ok(()) } else { enlist_added(spec) }
}

/// A copy in which each of `tokens` is always one token. One that the vocabulary spells so already keeps its ID.
pub fn with_tokens(base: &Spec, tokens: &[String], special: bool) -> Result<Spec> {
    check_new_tokens(tokens)?;
    let added: HashMap<&str, bool> = base
        .added
        .iter()
        .map(|token| (&*token.content, token.special))
        .collect();
    if let Some(token) = tokens.iter().find(|token| added.get(token.as_str()) == Some(&!special)) {
        let kind = if special {
            "an added token that is not special"
        } else {
            "a special token"
        };
        return Err(invalid!("{} is already {kind}", quote(token)));
    }
    let new = tokens.iter().filter(|token| !added.contains_key(token.as_str()));
    let mut spec = base.clone();
    match spec.dialect() {
        Dialect::SentencePiece => add_pieces(&mut spec, new, special)?,
        dialect => {
            let mut free = next_id(base)?..=u32::MAX;
            for content in new {
                let same_spelling = dialect == Dialect::HuggingFace || spell(content.as_bytes()) == *content;
                let known = base
                    .vocab
                    .find(content)
                    .filter(|_| same_spelling)
                    .map(|index| base.vocab.id_of(index));
                let id = known
                    .or_else(|| free.next())
                    .ok_or_else(|| invalid!("no ID is left for {}", quote(content)))?;
                // tokenizers' own defaults.
                let normalized = !special && dialect == Dialect::HuggingFace;
                spec.added.push(AddedToken {
                    special,
                    normalized,
                    ..AddedToken::special(content.clone(), id)
                });
            }
            if dialect == Dialect::HuggingFace {
                pin_added(&mut spec)?;
            }
        }
    }
    spec.roles.pad = spec.roles.pad.or(conventional_roles(&spec).pad);
    Ok(spec)
}

/// SentencePiece's special tokens are control pieces, and its other added tokens are user-defined pieces.
fn add_pieces<'a>(spec: &mut Spec, tokens: impl Iterator<Item = &'a String>, special: bool) -> Result<()> {
    let Model::SentencePiece(model) = &mut spec.model else {
        return Ok(());
    };
    let kind = if special {
        PieceKind::Control
    } else {
        PieceKind::UserDefined
    };
    let marks_spaces = !special && model.normalizer.escape_whitespaces;
    let pieces: Vec<String> = tokens
        .map(|token| {
            if marks_spaces {
                token.replace(' ', &SPACE_MARK.to_string())
            } else {
                token.clone()
            }
        })
        .collect();
    check_new_tokens(&pieces)?;
    let mut appended = Vec::new();
    for piece in pieces {
        let id = spec.vocab.find(&piece).unwrap_or(model.kinds.len() as u32);
        match model.kinds.get_mut(id as usize) {
            _ if piece.contains('\0') => {
                return Err(invalid!(
                    "sentencepiece takes no piece with a NUL, as {} has",
                    quote(piece)
                ));
            }
            Some(PieceKind::Unknown) if special => continue,
            Some(old @ (PieceKind::Normal | PieceKind::Unused | PieceKind::UserDefined)) if !special => *old = kind,
            Some(_) => return Err(invalid!("{} is already a piece of another kind", quote(piece))),
            None => {
                model.kinds.push(kind);
                model.scores.push(0.0);
                spec.added
                    .extend(special.then(|| AddedToken::special(piece.clone(), id)));
                appended.push((piece, id));
            }
        }
    }
    extend_vocab(spec, appended.iter().map(|(piece, id)| (piece.as_bytes(), *id)))
}
