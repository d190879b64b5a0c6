//! For each family: the symbols that it starts from, and the tokenizer around what it learns.

use foldhash::{HashMap, HashSet};

use super::lexicon::{CONTINUING, Lexicon, Spelling};
use super::slots::{SEPARATOR, Slot, lay_out};
use super::words::{Words, as_text};
use super::{Progress, Score, Settings, alphabet, bpe, likelihood, unigram};
use crate::byte_alphabet;
use crate::convert::SCORE_STEP;
use crate::error::{Result, invalid, quote};
use crate::formats::{self, conventional_roles};
use crate::spec::{
    AddedToken, Algorithm, BertRules, Decoder, Framing, Model, Normalizer, PieceKind, PreTokenizer, Roles, SPACE_MARK,
    SentencePiece, Spec, WordPiece,
};
use crate::vocab::Vocab;

/// The limits on a token's length, unless the caller has another.
pub const LONGEST_IN_BYTES: usize = 1024;
pub const LONGEST_IN_CHARACTERS: usize = 16;
/// BERT takes a longer word for unknown.
const LONGEST_BERT_WORD: usize = 100;

const ALPHABET_TAKES: &str = "one for each character of the alphabet and each special or fallback token; \
    a lower character_coverage makes the alphabet smaller";

fn byte_tokens() -> Vec<Vec<u8>> {
    byte_alphabet::in_id_order().iter().map(|&byte| vec![byte]).collect()
}

/// The bytes in GPT-2's order, then the merges, then the special tokens.
pub fn byte_bpe(pattern: &str, settings: &Settings, merged: Vec<Vec<u8>>) -> Result<Spec> {
    let ranks = Vocab::from_tokens(byte_tokens().into_iter().chain(merged))?;
    let special = settings.special_tokens.iter().cloned().zip(ranks.end()..);
    let mut spec = Spec::from_ranks(ranks, pattern, special);
    spec.roles = conventional_roles(&spec);
    Ok(spec)
}

pub fn learn_byte_bpe(words: Words, pattern: &str, settings: &Settings, progress: Progress) -> Result<Spec> {
    let mut symbols = [0; 256];
    for (byte, id) in byte_alphabet::in_id_order().into_iter().zip(0..) {
        symbols[usize::from(byte)] = id;
    }
    let slots = lay_out(words, |word, out| {
        out.extend(word.iter().map(|&byte| symbols[usize::from(byte)]));
        Ok(())
    })?;
    let longest = settings.max_token_length.unwrap_or(LONGEST_IN_BYTES);
    let mut lexicon = Lexicon::new(byte_tokens(), &settings.special_tokens, Spelling::Bytes, longest);
    let wanted = settings.vocab_size - 256 - settings.special_tokens.len();
    bpe::learn(slots, &mut lexicon, wanted, settings.min_frequency, progress)?;
    byte_bpe(pattern, settings, lexicon.tokens.split_off(256))
}

/// The special tokens, with the unknown token first unless it is among them.
fn with_unknown(unknown: &str, settings: &Settings) -> Vec<String> {
    let special = &settings.special_tokens;
    let first = (!special.iter().any(|token| token == unknown)).then(|| unknown.to_owned());
    first.into_iter().chain(special.iter().cloned()).collect()
}

pub fn wordpiece(lowercase: bool, settings: &Settings, learnt: &[Vec<u8>]) -> Result<Spec> {
    let special = with_unknown("[UNK]", settings);
    let vocab = Vocab::from_tokens(
        special
            .iter()
            .map(String::as_bytes)
            .chain(learnt.iter().map(Vec::as_slice)),
    )?;
    let rules = BertRules {
        clean_text: true,
        handle_chinese_chars: true,
        strip_accents: None,
        lowercase,
        llama_cpp: None,
    };
    let [unk, cls, sep] = ["[UNK]", "[CLS]", "[SEP]"].map(|name| vocab.find(name));
    let model = WordPiece {
        unk: unk.unwrap_or(0),
        prefix: CONTINUING.into(),
        max_word_chars: LONGEST_BERT_WORD,
        whole_words: false,
    };
    let mut spec = Spec {
        added: special
            .into_iter()
            .zip(0..)
            .map(|(content, id)| AddedToken::special(content, id))
            .collect(),
        normalizers: vec![Normalizer::BertNormalizer(rules)],
        pre_tokenizers: vec![PreTokenizer::BertPreTokenizer],
        framing: cls
            .zip(sep)
            .map_or_else(Framing::default, |(cls, sep)| Framing::bert(cls, sep)),
        decoders: Some(vec![Decoder::WordPiece {
            prefix: CONTINUING.into(),
            cleanup: true,
        }]),
        ..Spec::new(vocab, Model::WordPiece(model))
    };
    spec.roles = conventional_roles(&spec);
    Ok(spec)
}

pub fn learn_wordpiece(
    words: Words,
    lowercase: bool,
    score: Score,
    settings: &Settings,
    progress: Progress,
) -> Result<Spec> {
    let special = with_unknown("[UNK]", settings);
    let mut chars = alphabet::covering(&words, settings.character_coverage)?;
    chars.sort_unstable();
    let mut continuing = HashSet::default();
    words.for_each(|word, _| {
        continuing.extend(as_text(word).chars().skip(1));
        Ok(())
    })?;
    // A character, and whether it continues a word.
    let later = chars.iter().filter(|c| continuing.contains(*c)).map(|&c| (c, true));
    let spelled = |(c, continues): (char, bool)| format!("{}{c}", if continues { CONTINUING } else { "" });
    let forms: Vec<(char, bool)> = chars
        .iter()
        .map(|&c| (c, false))
        .chain(later)
        .filter(|&form| !special.contains(&spelled(form)))
        .collect();
    let wanted = settings.room(special.len() + forms.len(), ALPHABET_TAKES)?;

    let symbols: HashMap<(char, bool), u32> = forms.iter().copied().zip(0..).collect();
    let slots = lay_out(words, |word, out| {
        let symbol = |(at, c): (usize, char)| symbols.get(&(c, at > 0)).copied().unwrap_or(SEPARATOR);
        out.extend(as_text(word).char_indices().map(symbol));
        // Such a word is unknown as a whole, whatever is learnt.
        if out.len() > LONGEST_BERT_WORD || out.contains(&SEPARATOR) {
            out.clear();
        }
        Ok(())
    })?;
    let tokens = forms.into_iter().map(|form| spelled(form).into_bytes()).collect();
    let longest = settings.max_token_length.unwrap_or(LONGEST_BERT_WORD);
    let mut lexicon = Lexicon::new(tokens, &special, Spelling::WordPiece, longest);
    match score {
        Score::Frequency => {
            bpe::learn(slots, &mut lexicon, wanted, settings.min_frequency, progress)?;
        }
        Score::Likelihood => likelihood::learn(slots, &mut lexicon, wanted, settings.min_frequency, progress)?,
    }
    wordpiece(lowercase, settings, &lexicon.tokens)
}

/// The tokens that come before the learnt ones.
fn fixed_tokens(byte_fallback: bool, settings: &Settings) -> Vec<(String, PieceKind)> {
    let mut fixed = Vec::new();
    for token in with_unknown("<unk>", settings) {
        let kind = if token == "<unk>" {
            PieceKind::Unknown
        } else {
            PieceKind::Control
        };
        fixed.push((token, kind));
    }
    if byte_fallback {
        fixed.extend((0..=255).map(|byte| (byte_alphabet::fallback_piece(byte), PieceKind::Byte)));
    }
    fixed
}

fn sentencepiece(
    algorithm: Algorithm,
    byte_fallback: bool,
    settings: &Settings,
    learnt: &[(String, f32)],
) -> Result<Spec> {
    let fixed = fixed_tokens(byte_fallback, settings);
    let scores = fixed
        .iter()
        .map(|_| 0.0)
        .chain(learnt.iter().map(|token| token.1))
        .collect();
    let kinds = fixed
        .iter()
        .map(|token| token.1)
        .chain(learnt.iter().map(|_| PieceKind::Normal))
        .collect();
    let model = SentencePiece::verbatim(algorithm, scores, kinds, byte_fallback, true);
    let vocab = Vocab::from_tokens(
        fixed
            .iter()
            .map(|token| &token.0)
            .chain(learnt.iter().map(|token| &token.0)),
    )?;
    let unnamed = formats::sentencepiece::assemble(vocab.clone(), model.clone(), [""; 3])?;
    let Roles { bos, eos, pad, .. } = conventional_roles(&unnamed);
    let name = |role: Option<u32>| role.and_then(|id| unnamed.vocab.get_str(id)).unwrap_or_default();
    formats::sentencepiece::assemble(vocab, model, [bos, eos, pad].map(name))
}

pub fn blank_sentencepiece(algorithm: Algorithm, byte_fallback: bool, settings: &Settings) -> Result<Spec> {
    if algorithm == Algorithm::Unigram && settings.max_token_length > Some(unigram::LONGEST_TOKEN) {
        return Err(invalid!(
            "max_token_length is at most {} for Unigram",
            unigram::LONGEST_TOKEN
        ));
    }
    if let Some(token) = settings.special_tokens.iter().find(|token| token.contains('\0')) {
        return Err(invalid!(
            "special_tokens: sentencepiece takes no token with a NUL, as {} has",
            quote(token)
        ));
    }
    sentencepiece(algorithm, byte_fallback, settings, &[(SPACE_MARK.into(), -1.0)])
}

pub fn learn_sentencepiece(
    words: Words,
    algorithm: Algorithm,
    byte_fallback: bool,
    settings: &Settings,
    progress: Progress,
) -> Result<Spec> {
    let fixed: Vec<String> = fixed_tokens(byte_fallback, settings)
        .into_iter()
        .map(|token| token.0)
        .collect();
    let mut chars = alphabet::covering(&words, settings.character_coverage)?;
    if !chars.contains(&SPACE_MARK) {
        chars.push(SPACE_MARK);
    }
    chars.retain(|c| !settings.special_tokens.contains(&c.to_string()));
    let wanted = settings.room(fixed.len() + chars.len(), ALPHABET_TAKES)?;

    let symbols: HashMap<char, u32> = chars.iter().copied().zip(0..).collect();
    let slots = lay_out(words, |word, out| {
        out.extend(
            as_text(word)
                .chars()
                .map(|c| symbols.get(&c).copied().unwrap_or(SEPARATOR)),
        );
        if algorithm == Algorithm::Unigram && out.len() > unigram::LONGEST_WORD {
            *out = out.chunks(unigram::LONGEST_WORD).collect::<Vec<_>>().join(&SEPARATOR);
        }
        Ok(())
    })?;
    let longest = settings.max_token_length.unwrap_or(LONGEST_IN_CHARACTERS);
    let learnt = match algorithm {
        Algorithm::Bpe => {
            let tokens = chars.iter().map(|c| c.to_string().into_bytes()).collect();
            let mut lexicon = Lexicon::new(tokens, &fixed, Spelling::Text, longest);
            bpe::learn(slots, &mut lexicon, wanted, settings.min_frequency, progress)?;
            lexicon
                .tokens
                .iter()
                .zip(1..)
                .map(|(token, rank)| (as_text(token).into(), -rank as f32))
                .collect()
        }
        Algorithm::Unigram => {
            let special: HashSet<Vec<u32>> = fixed
                .iter()
                .filter_map(|token| token.chars().map(|c| symbols.get(&c).copied()).collect())
                .collect();
            let allowed = |token: &[Slot]| !special.contains(&Vec::from_iter(token.iter().map(|slot| slot.symbol)));
            let score = |probability: f64| (probability.ln() as f32 / SCORE_STEP).floor() * SCORE_STEP;
            let mut tokens: Vec<(String, f32)> = unigram::learn(&slots, wanted, longest, allowed, settings, progress)?
                .into_iter()
                .map(|(token, probability)| {
                    (
                        token.iter().map(|&nth| chars[nth as usize]).collect(),
                        score(probability),
                    )
                })
                .collect();
            tokens.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
            tokens
        }
    };
    sentencepiece(algorithm, byte_fallback, settings, &learnt)
}
