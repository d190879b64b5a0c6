//! Each kind of GGUF tokenizer as a model and its stages.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};

use super::header::Header;
use super::{Defaults, for_each_token, role, splits};
use crate::array::Array;
use crate::byte_alphabet::{self, fallback_byte};
use crate::error::{Result, invalid, quote, unsupported};
use crate::formats::merges;
use crate::formats::warnings::{Warnings, warn_of_missing_letters};
use crate::model::FallbackBytes;
use crate::model::bpe::HeapMerger;
use crate::respell;
use crate::spec::{
    Algorithm, BertRules, Bpe, ByteLevel, Decoder, Marks, Merge, Metaspace, Model, Normalizer, Pattern, PieceKind,
    PreTokenizer, PrependScheme, Roles, SPACE_MARK, SentencePiece, Spec, WordPiece,
};
use crate::vocab::Vocab;

type Read = Result<(Spec, Defaults)>;

/// A pair that is listed twice keeps its first rank.
fn read_merges(header: &Header, vocab: &Vocab, warnings: &mut Warnings) -> Result<Array<Merge>> {
    let lines = header.texts("tokenizer.ggml.merges")?;
    let lines = lines.ok_or_else(|| invalid!("it lacks tokenizer.ggml.merges"))?;
    let mut seen = HashSet::default();
    seen.reserve(lines.len());
    let mut pairs = Vec::with_capacity(lines.len());
    for (line, number) in lines.into_iter().zip(1..) {
        // The first symbol may be a space itself.
        let Some((space, _)) = line.match_indices(' ').find(|&(at, _)| at > 0) else {
            let line = quote(line);
            return Err(invalid!(
                "merge {number}: expected two symbols separated by a space, found {line}"
            ));
        };
        if seen.insert(line) {
            pairs.push((number, &line[..space], &line[space + 1..]));
        }
    }
    merges::resolve(pairs.into_iter(), vocab, "", "merge", warnings)
}

fn read_scores(header: &Header, vocab: &Vocab) -> Result<Vec<f32>> {
    let scores = header.numbers("tokenizer.ggml.scores")?;
    let scores = scores.unwrap_or_else(|| vec![0.0; vocab.end() as usize]);
    let scores = for_each_token(scores, vocab, "scores")?;
    if let Some(id) = scores.iter().position(|score| !score.is_finite()) {
        return Err(invalid!("the score of token {id} is {}", scores[id]));
    }
    // The sum makes the two zeros one, as they are when llama.cpp compares them.
    Ok(scores.into_iter().map(|score| score + 0.0).collect())
}

pub(super) fn byte_level(header: &Header, vocab: Vocab, kinds: &[PieceKind], warnings: &mut Warnings) -> Read {
    let name = header.text("tokenizer.ggml.pre")?.unwrap_or_default();
    let family = splits::family(&name)?;
    let model = Bpe {
        merges: read_merges(header, &vocab, warnings)?,
        ignore_merges: family.ignores_merges,
        ..Bpe::default()
    };
    warn_of_missing_letters(&vocab, warnings);
    let lacks = |byte| vocab.find(byte_alphabet::spell(&[byte])).is_none();
    let lacks_bytes = byte_alphabet::in_utf8().any(lacks);
    // These stand for their own text, and not for the bytes that their letters spell.
    let is_text = |&id: &u32| matches!(kinds[id as usize], PieceKind::Control | PieceKind::UserDefined);
    let mut decoders = respell::decoders((0..vocab.end()).filter(is_text).filter_map(|id| vocab.get_str(id)));
    decoders.push(Decoder::ByteLevel(ByteLevel::default()));
    let mut spec = Spec {
        pre_tokenizers: family.stages(),
        decoders: Some(decoders),
        ..Spec::new(vocab, Model::Bpe(model))
    };
    spec.departures.gguf_model = lacks_bytes;
    let defaults = Defaults {
        roles: Roles {
            bos: family.has_bos.then_some(11),
            eos: Some(11),
            ..Roles::default()
        },
        adds_bos: family.adds_bos,
        adds_eos: false,
    };
    Ok((spec, defaults))
}

/// BPE over characters, with a mark for each space and bytes for what is unknown.
pub(super) fn gemma4(header: &Header, vocab: Vocab, _: &[PieceKind], warnings: &mut Warnings) -> Read {
    let merges = read_merges(header, &vocab, warnings)?;
    check_newlines(&vocab, &merges)?;
    if !FallbackBytes::new(&vocab).is_complete() {
        return Err(invalid!("it lacks some of the tokens <0x00> to <0xFF>"));
    }
    let model = Bpe {
        merges,
        byte_fallback: true,
        ..Bpe::default()
    };
    let mark = Normalizer::Replace {
        pattern: Pattern::String(" ".into()),
        content: SPACE_MARK.into(),
    };
    let unmark = Decoder::Replace {
        pattern: Pattern::String(SPACE_MARK.into()),
        content: " ".into(),
    };
    let spec = Spec {
        normalizers: vec![mark],
        decoders: Some(vec![unmark, Decoder::ByteFallback, Decoder::Fuse]),
        ..Spec::new(vocab, Model::Bpe(model))
    };
    Ok((spec, Defaults::default()))
}

/// llama.cpp splits at each run of newlines, and looks the run up whole. We do neither, which is the same if no merge
/// joins a newline to other text and the merges make every such token.
fn check_newlines(vocab: &Vocab, merges: &[Merge]) -> Result<()> {
    let spelling = |index: u32| vocab.get(index).unwrap_or_default();
    let is_run = |token: &[u8]| token.iter().all(|&byte| byte == b'\n');
    let refuse = |token: &[u8]| {
        unsupported!(
            "we run a gemma4 model only if its merges keep newlines apart and make each run of them, unlike {}",
            quote(token)
        )
    };
    let mut rules = HashMap::default();
    for (merge, rank) in merges.iter().zip(0..) {
        let product = spelling(merge.product);
        if is_run(product) {
            rules.insert((merge.left, merge.right), [rank, merge.product]);
        } else if product.contains(&b'\n') {
            return Err(refuse(product));
        }
    }
    let mut merger = HeapMerger::default();
    for (_, run) in vocab.iter().filter(|(_, token)| is_run(token)) {
        let newline = vocab.find("\n").ok_or_else(|| refuse(run))?;
        let symbols = vec![newline; run.len()];
        if merger
            .merge(&symbols, |left, right| rules.get(&(left, right)).copied())
            .count()
            > 1
        {
            return Err(refuse(run));
        }
    }
    Ok(())
}

/// SentencePiece's BPE, in which a merge may make a token of any type.
pub(super) fn llama(header: &Header, vocab: Vocab, _: &[PieceKind], _: &mut Warnings) -> Read {
    let roles = Roles {
        bos: Some(1),
        eos: Some(2),
        pad: None,
        unk: Some(0),
    };
    let byte_fallback = FallbackBytes::new(&vocab).is_complete();
    let kind = |(_, token)| match fallback_byte(token) {
        Some(_) if byte_fallback => PieceKind::Byte,
        _ => PieceKind::Normal,
    };
    let mut kinds: Vec<PieceKind> = vocab.iter().map(kind).collect();
    // llama.cpp fails on text that such a vocabulary lacks.
    if !byte_fallback {
        kinds[unknown_token(header, &vocab, roles)? as usize] = PieceKind::Unknown;
    }
    let adds_space = header.flag("tokenizer.ggml.add_space_prefix")?.unwrap_or(true);
    let scores = read_scores(header, &vocab)?;
    let model = SentencePiece::verbatim(Algorithm::Bpe, scores, kinds, byte_fallback, adds_space);
    let defaults = Defaults {
        roles,
        adds_bos: true,
        adds_eos: false,
    };
    Ok((as_gguf_model(Spec::new(vocab, Model::SentencePiece(model))), defaults))
}

/// SentencePiece's Unigram.
pub(super) fn t5(header: &Header, vocab: Vocab, kinds: &[PieceKind], _: &mut Warnings) -> Read {
    let roles = Roles {
        bos: None,
        eos: Some(1),
        pad: Some(0),
        unk: Some(2),
    };
    // There is no byte fallback, and one unknown token. The model makes neither bytes nor the other unknown ones.
    let kind = |&kind: &PieceKind| match kind {
        PieceKind::Byte | PieceKind::Unknown => PieceKind::Control,
        other => other,
    };
    let mut kinds: Vec<PieceKind> = kinds.iter().map(kind).collect();
    kinds[unknown_token(header, &vocab, roles)? as usize] = PieceKind::Unknown;
    let collapses = header.flag("tokenizer.ggml.remove_extra_whitespaces")? == Some(true);
    // llama.cpp collapses spaces by putting one before each word, the first too.
    let adds_space = header.flag("tokenizer.ggml.add_space_prefix")? == Some(true) || collapses;
    let scores = read_scores(header, &vocab)?;
    check_sums(&scores, &kinds)?;
    let mut model = SentencePiece::verbatim(Algorithm::Unigram, scores, kinds, false, adds_space);
    model.normalizer.remove_extra_whitespaces = collapses;
    let charsmap = header.bytes("tokenizer.ggml.precompiled_charsmap")?;
    model.normalizer.charsmap = charsmap.unwrap_or_default().into();
    let defaults = Defaults {
        roles,
        adds_bos: false,
        adds_eos: true,
    };
    Ok((as_gguf_model(Spec::new(vocab, Model::SentencePiece(model))), defaults))
}

/// llama.cpp keeps one `f64` total over a text, and we start each piece from zero. The two agree while no sum is rounded,
/// which for scores in this range is until the total passes 2^27.
fn check_sums(scores: &[f32], kinds: &[PieceKind]) -> Result<()> {
    const MAGNITUDES: RangeInclusive<f32> = 0.125..=20_000.0;
    let is_summed = |id: usize| matches!(kinds[id], PieceKind::Normal | PieceKind::Unused);
    let is_unusual = |id: &usize| is_summed(*id) && scores[*id] != 0.0 && !MAGNITUDES.contains(&scores[*id].abs());
    match (0..scores.len()).find(is_unusual) {
        Some(id) => Err(unsupported!(
            "token {id} has the score {:e}, and we add up exactly only those of a size in {MAGNITUDES:?}",
            scores[id]
        )),
        None => Ok(()),
    }
}

/// WordPiece, in which a mark starts each word and the later parts have none.
pub(super) fn bert(header: &Header, vocab: Vocab, _: &[PieceKind], _: &mut Warnings) -> Read {
    let roles = Roles {
        bos: Some(101),
        eos: None,
        pad: Some(0),
        unk: Some(100),
    };
    let lowercase = header.flag("tokenizer.ggml.normalizer.lowercase")?;
    let strip_accents = header.flag("tokenizer.ggml.normalizer.strip_accents")?;
    // These keys are newer than the build that we follow, so a file with one is held to the builds that read them.
    let marks = match lowercase.or(strip_accents) {
        Some(_) => Marks::Stripped,
        None => Marks::Kept,
    };
    let rules = BertRules {
        clean_text: true,
        handle_chinese_chars: true,
        strip_accents,
        lowercase: lowercase.unwrap_or(true),
        llama_cpp: Some(marks),
    };
    let model = WordPiece {
        unk: unknown_token(header, &vocab, roles)?,
        prefix: String::new(),
        max_word_chars: u32::MAX as usize,
        whole_words: false,
    };
    let unmark = Decoder::Metaspace(Metaspace {
        replacement: SPACE_MARK,
        prepend_scheme: PrependScheme::Always,
        split: true,
    });
    let spec = Spec {
        normalizers: vec![Normalizer::BertNormalizer(rules)],
        pre_tokenizers: vec![PreTokenizer::BertPreTokenizer],
        decoders: Some(vec![unmark]),
        ..Spec::new(vocab, Model::WordPiece(model))
    };
    let defaults = Defaults {
        roles,
        ..Defaults::default()
    };
    Ok((as_gguf_model(spec), defaults))
}

fn unknown_token(header: &Header, vocab: &Vocab, defaults: Roles) -> Result<u32> {
    role(header, vocab, "unknown", defaults.unk)?.ok_or_else(|| invalid!("it has no unknown token"))
}

fn as_gguf_model(mut spec: Spec) -> Spec {
    spec.departures.gguf_model = true;
    spec
}
