//! A SentencePiece model in the Hugging Face dialect, where the two libraries can be made to agree on every text.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::merges::last_steps;
use crate::error::{Result, quote, unsupported};
use crate::model::bpe::HeapMerger;
use crate::spec::{
    AddedToken, Algorithm, Behavior, Bpe, Decoder, Merge, Model, Normalizer, Pattern, PieceKind, PreTokenizer,
    SPACE_MARK, SentencePiece, Spec, Syntax, Unigram,
};
use crate::tokenizer::Tokenizer;
use crate::vocab::Vocab;

/// sentencepiece adds Unigram scores in `f32`, and tokenizers in `f64`. The total stays under 2^17, so multiples of
/// this add up exactly in both, and both choose the same split.
pub const SCORE_STEP: f32 = 1.0 / 128.0;
const LARGEST_SCORE: f32 = 100.0;
/// tokenizers looks for `<s>` and `<0x41>` in text as for any piece. With this score they lose to their characters.
pub const NEVER_CHOSEN: f64 = -1e6;

pub fn convert(tokenizer: &Tokenizer, model: &SentencePiece) -> Result<Spec> {
    let (spec, rules) = (tokenizer.spec(), &model.normalizer);
    let piece = |index: u32| spec.vocab.get_str(index).unwrap_or_default();
    let of_kind = |kind: PieceKind| (0..spec.vocab.end()).filter(move |&index| model.kinds[index as usize] == kind);
    let refuse = |reason: &str| Err(unsupported!("{reason}: save it as a .model"));
    if !rules.charsmap.is_empty()
        || model
            .denormalizer
            .as_ref()
            .is_some_and(|rules| !rules.charsmap.is_empty())
    {
        return refuse("tokenizers applies a SentencePiece character map in another way, which gives other IDs");
    }
    if rules.remove_extra_whitespaces || !rules.escape_whitespaces || model.space_as_suffix {
        return refuse("we convert a SentencePiece model only if it keeps each space, as a \"▁\" before the word");
    }
    // An added token can stand for such a piece, unless the dummy space would be put before its content too.
    let takes_user_pieces = model.algorithm == Algorithm::Bpe && !rules.add_dummy_prefix;
    let user_defined =
        of_kind(PieceKind::UserDefined).filter(|&index| !takes_user_pieces || piece(index).contains(' '));
    if let Some(index) = user_defined.chain(of_kind(PieceKind::Unused)).next() {
        return refuse(&format!(
            "tokenizers has no match for a user-defined or unused piece, such as {}",
            quote(piece(index))
        ));
    }
    let alphabet: BTreeSet<char> = of_kind(PieceKind::Normal)
        .filter_map(|index| only_char(piece(index)))
        .collect();
    let is_spelled = |index: &u32| piece(*index).chars().all(|c| alphabet.contains(&c));
    if let Some(index) = of_kind(PieceKind::Normal).find(|index| !is_spelled(index)) {
        return refuse(&format!(
            "the piece {} has a character that is not a piece",
            quote(piece(index))
        ));
    }

    let (mark, unk) = (SPACE_MARK.to_string(), of_kind(PieceKind::Unknown).next());
    let replace = |from: &str, to: &str| (Pattern::String(from.into()), to.to_owned());
    let (mut converted, (pattern, content)) = (spec.clone(), replace(" ", &mark));
    converted.normalizers.extend(
        rules
            .add_dummy_prefix
            .then(|| Normalizer::Prepend { prepend: mark.clone() }),
    );
    converted.normalizers.push(Normalizer::Replace { pattern, content });
    let (pattern, content) = replace(&mark, " ");
    let strip = rules.add_dummy_prefix.then_some(Decoder::Strip {
        content: ' ',
        start: 1,
        stop: 0,
    });
    let decoders = [
        Decoder::Replace { pattern, content },
        Decoder::ByteFallback,
        Decoder::Fuse,
    ];
    converted.decoders = Some(decoders.into_iter().chain(strip).collect());
    converted
        .added
        .extend(of_kind(PieceKind::UserDefined).map(|id| AddedToken {
            special: false,
            normalized: true,
            ..AddedToken::special(piece(id).into(), id)
        }));

    let byte_fallback = model.byte_fallback;
    converted.model = match model.algorithm {
        Algorithm::Bpe => {
            let merges = merges_in_order(tokenizer, model)?;
            Model::Bpe(Bpe {
                merges,
                unk,
                fuse_unk: true,
                byte_fallback,
                ..Bpe::default()
            })
        }
        Algorithm::Unigram => {
            let is_exact = |score: f32| score % SCORE_STEP == 0.0 && score.abs() <= LARGEST_SCORE;
            if !of_kind(PieceKind::Normal).all(|index| is_exact(model.scores[index as usize])) {
                return refuse(
                    "tokenizers rounds the sums of these Unigram scores in another way, which gives other IDs",
                );
            }
            if !(0..spec.vocab.end()).all(|index| is_spelled(&index)) {
                converted
                    .pre_tokenizers
                    .push(isolate_unknowns(&alphabet, byte_fallback));
            }
            let score = |(&score, &kind): (&f32, _)| {
                if kind == PieceKind::Normal {
                    score.into()
                } else {
                    NEVER_CHOSEN
                }
            };
            let scores = model.scores.iter().zip(&model.kinds).map(score).collect();
            Model::Unigram(Unigram {
                scores,
                unk,
                byte_fallback,
            })
        }
    };
    Ok(converted)
}

fn only_char(piece: &str) -> Option<char> {
    piece.chars().next().filter(|c| c.len_utf8() == piece.len())
}

/// No score makes `<0x41>` lose to a split with an unknown character in it. No true piece has such a character, so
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

/// Of pieces with one score, sentencepiece makes the leftmost first, which a list of merges cannot say. But Llama's
/// runs of spaces tie, and there the leftmost run grows as far as it can: the same as putting the longest first.
fn merges_in_order(tokenizer: &Tokenizer, model: &SentencePiece) -> Result<Vec<Merge>> {
    let (vocab, all) = (&tokenizer.spec().vocab, tokenizer.merges().unwrap_or_default());
    let score = |merge: &Merge| model.scores[merge.product as usize];
    let ranks: Vec<u32> = all
        .chunk_by(|a, b| score(a) == score(b))
        .zip(0..)
        .flat_map(|(tied, rank)| vec![rank; tied.len()])
        .collect();
    let (mut merges, mut parts) = (last_steps(&all, vocab, |nth| ranks[nth]), HashSet::default());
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
/// Both ways eat a run from the left and reach back by one token at most, so a few tokens' length shows all they do.
fn runs_agree(tied: &[Merge], vocab: &Vocab) -> bool {
    const LONGEST_TRIED: usize = 64;
    let unit = tied[tied.len() - 1].left;
    let longest = vocab.get_str(tied[0].product).map_or(0, |piece| piece.chars().count());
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
