//! SentencePiece's `.model`: a protocol buffer, of which we declare the fields that bear on encoding.

use prost::Message;

use crate::error::{Result, invalid, quote, unsupported};
use crate::model::FallbackBytes;
use crate::spec::{AddedToken, Algorithm, Framing, Model, Part, PieceKind, Roles, SentencePiece, Spec, TextRules};
use crate::vocab::{Vocab, VocabBuilder};

/// As in sentencepiece. Finding the merges that make a piece takes time quadratic in its length.
const LONGEST_PIECE: usize = 7999;

#[derive(Message)]
struct ModelProto {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<TrainerSpec>,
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
const KINDS: [PieceKind; 6] = [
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
        let kind = KINDS.get((piece.kind() as usize).wrapping_sub(1)).filter(|_| is_sound);
        self.vocab.push(piece.piece.as_bytes(), self.kinds.len() as u32)?;
        self.kinds.push(
            *kind.ok_or_else(|| invalid!("the piece {} is empty, or has a bad type or score", quote(&piece.piece)))?,
        );
        self.scores.push(piece.score());
        Ok(())
    }
}

pub fn read(mut file: &[u8]) -> Result<Spec> {
    const PIECE_TAG: u8 = 0x0A;
    let damaged = |error| invalid!("the SentencePiece model is damaged or cut short: {error}");
    // The pieces come first, and are read through one buffer: a `String` for each would double the time to load.
    let (mut pieces, mut piece) = (Pieces::default(), Piece::default());
    while let [PIECE_TAG, rest @ ..] = file {
        file = rest;
        piece.clear();
        piece.merge_length_delimited(&mut file).map_err(damaged)?;
        pieces.push(&piece)?;
    }
    let proto = ModelProto::decode(file).map_err(damaged)?;
    proto.pieces.iter().try_for_each(|piece| pieces.push(piece))?;
    let (Some(trainer), Some(normalizer)) = (proto.trainer, proto.normalizer) else {
        return Err(invalid!(
            "the SentencePiece model is cut short: after {} pieces, it lacks its normalizer",
            pieces.kinds.len()
        ));
    };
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
    };
    let vocab = pieces.vocab.finish()?;
    assemble(
        vocab,
        model,
        [trainer.bos_piece(), trainer.eos_piece(), trainer.pad_piece()],
    )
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
    if byte_pieces != 256 * usize::from(model.byte_fallback)
        || model.byte_fallback && !FallbackBytes::new(&vocab).is_complete()
    {
        return Err(invalid!(
            "byte_fallback is {}, but the model has {byte_pieces} of the 256 byte pieces",
            model.byte_fallback
        ));
    }
    if !(usize::from(!model.byte_fallback)..=1).contains(&of_kind(PieceKind::Unknown).count()) {
        return Err(invalid!(
            "the model must have one unknown piece, and has {}",
            of_kind(PieceKind::Unknown).count()
        ));
    }
    let [bos, eos, pad] = roles.map(|piece| {
        vocab
            .find(piece)
            .filter(|&id| model.kinds[id as usize] == PieceKind::Control)
    });
    let text = |part: Part, type_id| {
        bos.map(Part::Token)
            .into_iter()
            .chain([part])
            .map(move |part| part.typed(type_id))
    };
    Ok(Spec {
        added: of_kind(PieceKind::Control)
            .filter_map(|id| Some(AddedToken::special(vocab.get_str(id)?.into(), id)))
            .collect(),
        framing: Framing {
            single: text(Part::First, 0).collect(),
            pair: text(Part::First, 0).chain(text(Part::Second, 1)).collect(),
            trims: Vec::new(),
        },
        roles: Roles {
            bos,
            eos,
            pad,
            unk: of_kind(PieceKind::Unknown).next(),
        },
        ..Spec::new(vocab, Model::SentencePiece(model))
    })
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
    let name = |role: Option<u32>| spec.vocab.get_str(role?).map(String::from);
    let trainer = TrainerSpec {
        model_type: Some(if model.algorithm == Algorithm::Unigram { 1 } else { 2 }),
        vocab_size: Some(spec.vocab.end() as i32),
        treat_whitespace_as_suffix: Some(model.space_as_suffix),
        byte_fallback: Some(model.byte_fallback),
        unk_surface: Some(model.unk_surface.clone()),
        unk_piece: name(spec.roles.unk),
        bos_piece: name(spec.roles.bos),
        eos_piece: name(spec.roles.eos),
        pad_piece: name(spec.roles.pad),
    };
    let proto = ModelProto {
        pieces: (0..spec.vocab.end()).map(piece).collect(),
        trainer: Some(trainer),
        normalizer: Some((&model.normalizer).into()),
        denormalizer: model.denormalizer.as_ref().map(Into::into),
    };
    Ok(proto.encode_to_vec())
}
