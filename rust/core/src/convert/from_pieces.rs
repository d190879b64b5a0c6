//! A SentencePiece model in the Hugging Face dialect, where the two libraries can be made to agree on every text.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::merges::last_steps;
use crate::error::{Error, Result, quote, unsupported};
use crate::model::bpe::HeapMerger;
use crate::spec::{
    AddedToken, Algorithm, Behavior, Bpe, Decoder, Merge, Model, Normalizer, Pattern, PieceKind, PreTokenizer,
    SPACE_MARK, SentencePiece, Spec, Syntax, TextRules, Unigram,
};
use crate::tokenizer::Tokenizer;
use crate::vocab::Vocab;

/// sentencepiece adds Unigram scores in `f32`, and tokenizers in `f64`. The total stays under 2^17, so multiples of
/// this add up exactly in both, and both choose the same split.
pub const SCORE_STEP: f32 = 1.0 / 128.0;
const LARGEST_SCORE: f32 = 100.0;
/// tokenizers looks for `<s>` and `<0x41>` in text as for any token. With this score they lose to their characters.
pub const NEVER_CHOSEN: f64 = -1e6;

pub fn convert(tokenizer: &Tokenizer, model: &SentencePiece) -> Result<Spec> {
    let spec = tokenizer.spec();
    let tokens = Tokens::new(&spec.vocab, model);
    check_text_rules(model)?;
    tokens.check()?;

    let mut converted = spec.clone();
    converted.normalizers.extend(normalizers(&model.normalizer));
    converted.decoders = Some(decoders(&model.normalizer));
    for id in tokens.of_kind(PieceKind::UserDefined) {
        converted.added.push(AddedToken {
            special: false,
            normalized: true,
            ..AddedToken::special(tokens.spelling(id).into(), id)
        });
    }
    let unk = tokens.of_kind(PieceKind::Unknown).next();
    let byte_fallback = model.byte_fallback;
    match model.algorithm {
        Algorithm::Bpe => {
            converted.model = Model::Bpe(Bpe {
                merges: merges_in_order(tokenizer, model)?.into(),
                unk,
                fuse_unk: true,
                byte_fallback,
                ..Bpe::default()
            });
        }
        Algorithm::Unigram => {
            let scores = unigram_scores(model)?.into();
            converted.model = Model::Unigram(Unigram {
                scores,
                unk,
                byte_fallback,
            });
            if !(0..spec.vocab.end()).all(|index| tokens.is_in_alphabet(index)) {
                converted
                    .pre_tokenizers
                    .push(isolate_unknowns(&tokens.alphabet, byte_fallback));
            }
        }
    }
    Ok(converted)
}

fn refusal(reason: &str) -> Error {
    unsupported!("{reason}: save it as a .model")
}

struct Tokens<'a> {
    vocab: &'a Vocab,
    model: &'a SentencePiece,
    /// The characters that are normal tokens.
    alphabet: BTreeSet<char>,
}

impl<'a> Tokens<'a> {
    fn new(vocab: &'a Vocab, model: &'a SentencePiece) -> Self {
        let normal = (0..vocab.end()).filter(|&index| model.kinds[index as usize] == PieceKind::Normal);
        let alphabet = normal.filter_map(|index| only_char(vocab.get_str(index)?)).collect();
        Self { vocab, model, alphabet }
    }

    fn spelling(&self, index: u32) -> &'a str {
        self.vocab.get_str(index).unwrap_or_default()
    }

    fn of_kind(&self, kind: PieceKind) -> impl Iterator<Item = u32> {
        (0..self.vocab.end()).filter(move |&index| self.model.kinds[index as usize] == kind)
    }

    fn is_in_alphabet(&self, index: u32) -> bool {
        self.spelling(index).chars().all(|c| self.alphabet.contains(&c))
    }

    fn check(&self) -> Result<()> {
        // An added token can stand for a user-defined one, unless the dummy space would be put before it too.
        let takes_added = self.model.algorithm == Algorithm::Bpe && !self.model.normalizer.add_dummy_prefix;
        let user_defined = self.of_kind(PieceKind::UserDefined);
        let unmatched = user_defined.filter(|&index| !takes_added || self.spelling(index).contains(' '));
        if let Some(index) = unmatched.chain(self.of_kind(PieceKind::Unused)).next() {
            let token = quote(self.spelling(index));
            return Err(refusal(&format!(
                "tokenizers has no match for a user-defined or unused piece, such as {token}"
            )));
        }
        if let Some(index) = self
            .of_kind(PieceKind::Normal)
            .find(|&index| !self.is_in_alphabet(index))
        {
            let token = quote(self.spelling(index));
            return Err(refusal(&format!(
                "the piece {token} has a character that is not a piece"
            )));
        }
        Ok(())
    }
}

fn check_text_rules(model: &SentencePiece) -> Result<()> {
    let rules = &model.normalizer;
    let maps_characters = |rules: &TextRules| !rules.charsmap.is_empty();
    if maps_characters(rules) || model.denormalizer.as_ref().is_some_and(maps_characters) {
        return Err(refusal(
            "tokenizers applies a SentencePiece character map in another way, which gives other IDs",
        ));
    }
    if rules.remove_extra_whitespaces || !rules.escape_whitespaces || model.space_as_suffix {
        return Err(refusal(
            "we convert a SentencePiece model only if it keeps each space, as a \"▁\" before the word",
        ));
    }
    Ok(())
}

fn normalizers(rules: &TextRules) -> Vec<Normalizer> {
    let mut stages = Vec::new();
    if rules.add_dummy_prefix {
        stages.push(Normalizer::Prepend {
            prepend: SPACE_MARK.into(),
        });
    }
    stages.push(Normalizer::Replace {
        pattern: Pattern::String(" ".into()),
        content: SPACE_MARK.into(),
    });
    stages
}

fn decoders(rules: &TextRules) -> Vec<Decoder> {
    let unmark = Decoder::Replace {
        pattern: Pattern::String(SPACE_MARK.into()),
        content: " ".into(),
    };
    let mut stages = vec![unmark, Decoder::ByteFallback, Decoder::Fuse];
    if rules.add_dummy_prefix {
        stages.push(Decoder::Strip {
            content: ' ',
            start: 1,
            stop: 0,
        });
    }
    stages
}

fn unigram_scores(model: &SentencePiece) -> Result<Vec<f64>> {
    let mut scores = Vec::with_capacity(model.scores.len());
    for (&score, &kind) in model.scores.iter().zip(&model.kinds) {
        if kind != PieceKind::Normal {
            scores.push(NEVER_CHOSEN);
        } else if score % SCORE_STEP == 0.0 && score.abs() <= LARGEST_SCORE {
            scores.push(score.into());
        } else {
            return Err(refusal(
                "tokenizers rounds the sums of these Unigram scores in another way, which gives other IDs",
            ));
        }
    }
    Ok(scores)
}

fn only_char(token: &str) -> Option<char> {
    token.chars().next().filter(|c| c.len_utf8() == token.len())
}

/// No score makes `<0x41>` lose to a split with an unknown character in it. No normal token has such a character, so
/// cutting around those changes nothing else.
fn isolate_unknowns(alphabet: &BTreeSet<char>, byte_fallback: bool) -> PreTokenizer {
    let codes: Vec<u32> = alphabet.iter().map(|&c| c.into()).collect();
    let range = |run: &[u32]| format!(r"\x{{{:X}}}-\x{{{:X}}}", run[0], run[run.len() - 1]);
    let known: String = codes.chunk_by(|a, b| a + 1 == *b).map(range).collect();
    // With no fallback, a run of unknown characters is one token.
    let source = format!("[^{known}]{}", if byte_fallback { "" } else { "+" });
    PreTokenizer::Split {
        pattern: Pattern::Regex(source, Syntax::Oniguruma),
        behavior: Behavior::Isolated,
        invert: false,
    }
}

/// Of tokens with one score, sentencepiece makes the leftmost first, which a list of merges cannot say. But Llama's
/// runs of spaces tie, and there the leftmost run grows as far as it can: the same as putting the longest first.
fn merges_in_order(tokenizer: &Tokenizer, model: &SentencePiece) -> Result<Vec<Merge>> {
    let vocab = &tokenizer.spec().vocab;
    let all = tokenizer.merges().unwrap_or_default();
    let score = |merge: &Merge| model.scores[merge.product as usize];
    let ranks: Vec<u32> = all
        .chunk_by(|a, b| score(a) == score(b))
        .zip(0..)
        .flat_map(|(tied, rank)| vec![rank; tied.len()])
        .collect();
    let mut merges = last_steps(&all, vocab, |nth| ranks[nth]);
    // The tokens that merges with a better score join.
    let mut parts = HashSet::default();
    for tied in merges.chunk_by_mut(|a, b| score(a) == score(b)) {
        tied.sort_by_key(|merge| std::cmp::Reverse(vocab.get(merge.product).map(<[u8]>::len)));
        if tied.len() > 1 && (tied.iter().any(|merge| parts.contains(&merge.product)) || !runs_agree(tied, vocab)) {
            let [first, second] = [0, 1].map(|nth| quote(vocab.get(tied[nth].product).unwrap_or_default()));
            return Err(unsupported!(
                "the pieces {first} and {second} have one score, which a list of merges cannot say: save it as a .model"
            ));
        }
        parts.extend(tied.iter().flat_map(|merge| [merge.left, merge.right]));
    }
    Ok(merges)
}

/// Whether `tied` only builds runs of one character, and gives the same tokens in its own order as leftmost first.
/// Both orders work through a run from the left, and a step changes at most the token before it. So if they agree on
/// runs up to a few tokens long, they agree on all.
fn runs_agree(tied: &[Merge], vocab: &Vocab) -> bool {
    const LONGEST_TRIED: usize = 64;
    let unit = tied[tied.len() - 1].left;
    let longest = vocab.get_str(tied[0].product).map_or(0, |token| token.chars().count());
    if longest > LONGEST_TRIED || tied.len() >= longest {
        return false;
    }
    let is_run = |part: u32| part == unit || tied.iter().any(|merge| merge.product == part);
    let merged = |len: usize, in_order: bool| {
        let rule = |left, right| {
            let nth = tied
                .iter()
                .position(|merge| (merge.left, merge.right) == (left, right))?;
            Some([if in_order { nth as u32 } else { 0 }, tied[nth].product])
        };
        Vec::from_iter(HeapMerger::default().merge(&vec![unit; len], rule))
    };
    vocab.get_str(unit).and_then(only_char).is_some()
        && tied.iter().all(|merge| is_run(merge.left) && is_run(merge.right))
        && (1..=4 * longest).all(|len| merged(len, true) == merged(len, false))
}
