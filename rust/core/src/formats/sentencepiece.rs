//! SentencePiece's `.model`: a protocol buffer, of which we declare the fields that bear on encoding.

use prost::Message;

use crate::error::{Error, Result, invalid, quote, unsupported};
use crate::model::FallbackBytes;
use crate::spec::{AddedToken, Algorithm, Framing, Model, Part, PieceKind, Roles, SentencePiece, Spec, TextRules};
use crate::vocab::{Vocab, VocabBuilder};

/// As in sentencepiece. Finding the merges that make a piece takes time quadratic in its length.
pub(super) const LONGEST_PIECE: usize = 7999;

// The bytes that start these fields.
const PIECE_TAG: u8 = 0x0A;
const SPELLING_TAG: u8 = 0x0A;
const SCORE_AND_TYPE_TAGS: [u8; 2] = [0x15, 0x18];

/// The ID of a role that no token has, and a name for it that matches no token.
const NO_ID: i32 = -1;
const NO_NAME: &str = "<no such piece>";

#[derive(Message)]
struct ModelProto {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    /// A `TrainerSpec`, left as bytes so that a save keeps the fields that we do not declare. Repeats of it merge.
    #[prost(bytes, repeated, tag = "2")]
    trainer: Vec<Vec<u8>>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<NormalizerSpec>,
    #[prost(message, optional, tag = "5")]
    denormalizer: Option<NormalizerSpec>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    piece: String,
    #[prost(float, optional, tag = "2")]
    score: Option<f32>,
    #[prost(int32, optional, tag = "3", default = 1)]
    kind: Option<i32>,
}

/// In order of their numbers, from 1.
pub(super) const KINDS: [PieceKind; 6] = [
    PieceKind::Normal,
    PieceKind::Unknown,
    PieceKind::Control,
    PieceKind::UserDefined,
    PieceKind::Unused,
    PieceKind::Byte,
];

#[derive(Message)]
struct TrainerSpec {
    #[prost(int32, optional, tag = "3", default = 1)]
    model_type: Option<i32>,
    #[prost(int32, optional, tag = "4")]
    vocab_size: Option<i32>,
    #[prost(bool, optional, tag = "24")]
    treat_whitespace_as_suffix: Option<bool>,
    #[prost(bool, optional, tag = "35")]
    byte_fallback: Option<bool>,
    #[prost(int32, optional, tag = "40")]
    unk_id: Option<i32>,
    #[prost(int32, optional, tag = "41")]
    bos_id: Option<i32>,
    #[prost(int32, optional, tag = "42")]
    eos_id: Option<i32>,
    #[prost(int32, optional, tag = "43")]
    pad_id: Option<i32>,
    #[prost(string, optional, tag = "44", default = " \u{2047} ")]
    unk_surface: Option<String>,
    #[prost(string, optional, tag = "45")]
    unk_piece: Option<String>,
    #[prost(string, optional, tag = "46", default = "<s>")]
    bos_piece: Option<String>,
    #[prost(string, optional, tag = "47", default = "</s>")]
    eos_piece: Option<String>,
    #[prost(string, optional, tag = "48", default = "<pad>")]
    pad_piece: Option<String>,
}

#[derive(Message)]
struct NormalizerSpec {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(bytes, tag = "2")]
    precompiled_charsmap: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = true)]
    add_dummy_prefix: Option<bool>,
    #[prost(bool, optional, tag = "4", default = true)]
    remove_extra_whitespaces: Option<bool>,
    #[prost(bool, optional, tag = "5", default = true)]
    escape_whitespaces: Option<bool>,
}

impl From<NormalizerSpec> for TextRules {
    fn from(proto: NormalizerSpec) -> Self {
        Self {
            add_dummy_prefix: proto.add_dummy_prefix(),
            remove_extra_whitespaces: proto.remove_extra_whitespaces(),
            escape_whitespaces: proto.escape_whitespaces(),
            name: proto.name,
            charsmap: proto.precompiled_charsmap,
        }
    }
}

impl From<&TextRules> for NormalizerSpec {
    fn from(rules: &TextRules) -> Self {
        Self {
            name: rules.name.clone(),
            precompiled_charsmap: rules.charsmap.clone(),
            add_dummy_prefix: Some(rules.add_dummy_prefix),
            remove_extra_whitespaces: Some(rules.remove_extra_whitespaces),
            escape_whitespaces: Some(rules.escape_whitespaces),
        }
    }
}

#[derive(Default)]
struct Pieces {
    vocab: VocabBuilder,
    scores: Vec<f32>,
    kinds: Vec<PieceKind>,
}

impl Pieces {
    fn push(&mut self, piece: &Piece) -> Result<()> {
        if piece.piece.len() > LONGEST_PIECE {
            return Err(invalid!(
                "the piece {} is over the limit of {LONGEST_PIECE} bytes",
                quote(&piece.piece)
            ));
        }
        let is_sound = !piece.piece.is_empty() && piece.score().is_finite();
        let kind = match KINDS.get((piece.kind() as usize).wrapping_sub(1)) {
            Some(&kind) if is_sound => kind,
            _ => {
                return Err(invalid!(
                    "the piece {} is empty, or has a bad type or score",
                    quote(&piece.piece)
                ));
            }
        };
        self.vocab.push(piece.piece.as_bytes(), self.kinds.len() as u32)?;
        self.kinds.push(kind);
        self.scores.push(piece.score());
        Ok(())
    }
}

fn damaged(error: prost::DecodeError) -> Error {
    invalid!("the SentencePiece model is damaged or cut short: {error}")
}

/// Whether the file starts as a model does: with a piece whose spelling is followed by its score or its type.
pub(super) fn starts_with_a_piece(file: &[u8]) -> bool {
    let after_spelling = || {
        let mut rest = file.strip_prefix(&[PIECE_TAG])?;
        prost::decode_length_delimiter(&mut rest).ok()?;
        rest = rest.strip_prefix(&[SPELLING_TAG])?;
        let len = prost::decode_length_delimiter(&mut rest).ok()?;
        rest.get(len).copied()
    };
    // The search finds a model whose first piece has neither field, too.
    let has_tag_early = || file.iter().take(80).any(|byte| SCORE_AND_TYPE_TAGS.contains(byte));
    after_spelling().is_some_and(|tag| SCORE_AND_TYPE_TAGS.contains(&tag))
        || file.starts_with(&[PIECE_TAG]) && has_tag_early()
}

pub fn read(mut file: &[u8]) -> Result<Spec> {
    // The pieces come first, and are read through one buffer: a `String` for each would double the time to load.
    let mut pieces = Pieces::default();
    let mut piece = Piece::default();
    while let [PIECE_TAG, rest @ ..] = file {
        file = rest;
        piece.clear();
        piece.merge_length_delimited(&mut file).map_err(damaged)?;
        pieces.push(&piece)?;
    }
    let proto = ModelProto::decode(file).map_err(damaged)?;
    for piece in &proto.pieces {
        pieces.push(piece)?;
    }
    let Some(normalizer) = proto.normalizer.filter(|_| !proto.trainer.is_empty()) else {
        return Err(invalid!(
            "the SentencePiece model is cut short: after {} pieces, it lacks its normalizer",
            pieces.kinds.len()
        ));
    };
    let trainer_spec = proto.trainer.concat();
    let trainer = TrainerSpec::decode(&trainer_spec[..]).map_err(damaged)?;
    let model = SentencePiece {
        algorithm: match trainer.model_type() {
            1 => Algorithm::Unigram,
            2 => Algorithm::Bpe,
            _ => {
                return Err(unsupported!(
                    "we run SentencePiece's Unigram and BPE models, and not its word or character models"
                ));
            }
        },
        scores: pieces.scores,
        kinds: pieces.kinds,
        byte_fallback: trainer.byte_fallback(),
        unk_surface: trainer.unk_surface().into(),
        space_as_suffix: trainer.treat_whitespace_as_suffix(),
        normalizer: normalizer.into(),
        denormalizer: proto.denormalizer.map(Into::into),
        trainer_spec,
    };
    let vocab = pieces.vocab.finish()?;
    assemble(
        vocab,
        model,
        [trainer.bos_piece(), trainer.eos_piece(), trainer.pad_piece()],
    )
}

fn control_id(vocab: &Vocab, model: &SentencePiece, name: &str) -> Option<u32> {
    vocab
        .find(name)
        .filter(|&id| model.kinds[id as usize] == PieceKind::Control)
}

/// Checks a model, and finds its special tokens. `roles` names the pieces that begin, end and pad a text.
pub fn assemble(vocab: Vocab, model: SentencePiece, roles: [&str; 3]) -> Result<Spec> {
    if let Some([first, second]) = vocab.first_repeat() {
        return Err(invalid!(
            "pieces {first} and {second} are both {}",
            quote(vocab.get(first).unwrap_or_default())
        ));
    }
    let of_kind = |kind: PieceKind| {
        model
            .kinds
            .iter()
            .zip(0..)
            .filter(move |(other, _)| **other == kind)
            .map(|(_, id)| id)
    };
    let byte_pieces = of_kind(PieceKind::Byte).count();
    let has_right_bytes = if model.byte_fallback {
        byte_pieces == 256 && FallbackBytes::new(&vocab).is_complete()
    } else {
        byte_pieces == 0
    };
    if !has_right_bytes {
        return Err(invalid!(
            "byte_fallback is {}, but the model has {byte_pieces} of the 256 byte pieces",
            model.byte_fallback
        ));
    }
    let unknowns = of_kind(PieceKind::Unknown).count();
    if unknowns > 1 || unknowns == 0 && !model.byte_fallback {
        return Err(invalid!("the model must have one unknown piece, and has {unknowns}"));
    }
    let [bos, eos, pad] = roles.map(|name| control_id(&vocab, &model, name));
    Ok(Spec {
        added: of_kind(PieceKind::Control)
            .filter_map(|id| Some(AddedToken::special(vocab.get_str(id)?.into(), id)))
            .collect(),
        framing: Framing::around_each(bos, None),
        roles: Roles {
            bos,
            eos,
            pad,
            unk: of_kind(PieceKind::Unknown).next(),
        },
        ..Spec::new(vocab, Model::SentencePiece(model))
    })
}

/// The fields that the model was read with, followed by those that we set. Of a field that is there twice, the later
/// value counts.
fn trainer_spec(spec: &Spec, model: &SentencePiece) -> Result<Vec<u8>> {
    let old = TrainerSpec::decode(&model.trainer_spec[..]).map_err(damaged)?;
    let name = |id: u32| spec.vocab.get_str(id).map(String::from);
    let control = |name: &str| control_id(&spec.vocab, model, name);
    let is_new = model.trainer_spec.is_empty();
    // The ID and the name to set for a role, given the token that has it and the name that the model was read with.
    let changes = |role: Option<u32>, old_name: &str| {
        let named = control(old_name);
        match role {
            Some(id) if role == named && !is_new && (id as i32) < old.vocab_size() => (None, None),
            Some(id) => (Some(id as i32), name(id)),
            None if named.is_some() => (Some(NO_ID), Some(NO_NAME.into())),
            None if is_new => (Some(NO_ID), None),
            None => (None, None),
        }
    };
    let [bos, eos, pad] = roles_in_file(spec, model, &old);
    let (bos_id, bos_piece) = changes(bos, old.bos_piece());
    let (eos_id, eos_piece) = changes(eos, old.eos_piece());
    let (pad_id, pad_piece) = changes(pad, old.pad_piece());
    let unk = model.kinds.iter().position(|&kind| kind == PieceKind::Unknown);
    let set = TrainerSpec {
        model_type: Some(if model.algorithm == Algorithm::Unigram { 1 } else { 2 }),
        vocab_size: Some(spec.vocab.end() as i32),
        treat_whitespace_as_suffix: Some(model.space_as_suffix),
        byte_fallback: Some(model.byte_fallback),
        unk_surface: Some(model.unk_surface.clone()),
        unk_id: Some(unk.map_or(NO_ID, |id| id as i32)),
        unk_piece: unk.and_then(|id| name(id as u32)),
        bos_id,
        bos_piece,
        eos_id,
        eos_piece,
        pad_id,
        pad_piece,
    };
    Ok([&model.trainer_spec[..], &set.encode_to_vec()].concat())
}

/// The tokens that begin, end and pad a text, as the file should name them. `spec.roles` may have others, from a
/// `tokenizer_config.json`: those only fill a role that the model lacks.
fn roles_in_file(spec: &Spec, model: &SentencePiece, old: &TrainerSpec) -> [Option<u32>; 3] {
    let is_control = |id: &u32| model.kinds.get(*id as usize) == Some(&PieceKind::Control);
    let read_with = |name: &str| control_id(&spec.vocab, model, name).filter(|_| !model.trainer_spec.is_empty());
    // A reader builds the framing from this role, so no other token may take it.
    let bos = match spec.framing.single.first().map(|frame| frame.part) {
        Some(Part::Token(id)) => Some(id),
        _ => None,
    };
    let eos = read_with(old.eos_piece()).or(spec.roles.eos.filter(is_control));
    let free_pad = spec
        .roles
        .pad
        .filter(is_control)
        .filter(|&id| ![bos, eos].contains(&Some(id)));
    [bos, eos, read_with(old.pad_piece()).or(free_pad)]
}

pub fn write(spec: &Spec) -> Result<Vec<u8>> {
    let Model::SentencePiece(model) = &spec.model else {
        return Err(unsupported!("it is not a SentencePiece model"));
    };
    let piece = |index: u32| Piece {
        piece: spec.vocab.get_str(index).unwrap_or_default().into(),
        score: Some(model.scores[index as usize]),
        kind: KINDS
            .iter()
            .zip(1..)
            .find(|(kind, _)| **kind == model.kinds[index as usize])
            .map(|(_, number)| number),
    };
    let proto = ModelProto {
        pieces: (0..spec.vocab.end()).map(piece).collect(),
        trainer: vec![trainer_spec(spec, model)?],
        normalizer: Some((&model.normalizer).into()),
        denormalizer: model.denormalizer.as_ref().map(Into::into),
    };
    Ok(proto.encode_to_vec())
}
