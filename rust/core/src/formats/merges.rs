//! GPT-2's `merges.txt`, alone or with its `vocab.json`.

use foldhash::{HashMap, HashMapExt, HashSet};

use super::roles::conventional_roles;
use super::text::{as_text, filled_lines};
use super::warnings::{Warnings, warn_of_missing_letters};
use crate::array::Array;
use crate::byte_alphabet;
use crate::error::{Result, invalid, quote};
use crate::spec::{AddedToken, Bpe, ByteLevel, Decoder, Merge, Model, PreTokenizer, Spec};
use crate::vocab::Vocab;

const END_OF_TEXT: &str = "<|endoftext|>";

/// A merge's number in its file, and its two symbols.
type Pair<'a> = (usize, &'a str, &'a str);

/// Turns pairs of symbols into merges. `place` names a pair's number in a message, such as `line 12`.
pub(super) fn resolve<'a>(
    pairs: impl Iterator<Item = Pair<'a>>,
    vocab: &Vocab,
    prefix: &str,
    place: &str,
    warnings: &mut Warnings,
) -> Result<Array<Merge>> {
    let mut seen = HashMap::with_capacity(pairs.size_hint().0);
    let mut merges = Vec::new();
    let mut joined = Vec::new();
    let mut has_warned = false;
    for (number, left, right) in pairs {
        joined.clear();
        joined.extend_from_slice(left.as_bytes());
        joined.extend_from_slice(right.as_bytes().get(prefix.len()..).unwrap_or_default());
        let find = |token: &[u8]| {
            vocab
                .find(token)
                .ok_or_else(|| invalid!("{place} {number}: {} is not in the vocabulary", quote(token)))
        };
        let merge = Merge {
            left: find(left.as_bytes())?,
            right: find(right.as_bytes())?,
            product: find(&joined)?,
        };
        if left.is_empty() || right.is_empty() {
            return Err(invalid!("{place} {number}: one side of the merge is empty"));
        }
        if let Some(earlier) = seen.insert((merge.left, merge.right), merges.len()) {
            merges[earlier] = None;
            if !has_warned {
                let merge = quote([left, right].join(" "));
                warnings.push(format!(
                    "{place} {number}: the merge {merge} is there twice, and the later rank wins"
                ));
                has_warned = true;
            }
        }
        merges.push(Some(merge));
    }
    Ok(merges.into_iter().flatten().collect())
}

/// With no vocabulary the IDs are GPT-2's: the bytes, then the merges in order, then `<|endoftext|>`. `suffix` marks the
/// end of a word, as in CLIP.
pub fn read(file: &[u8], vocab: Option<Vocab>, suffix: &str, warnings: &mut Warnings) -> Result<Spec> {
    let text = as_text(file)?;
    let pairs = read_pairs(&text)?;
    let &(last_line, ..) = pairs.last().ok_or_else(|| invalid!("it holds no merges"))?;

    let letters = byte_alphabet::in_id_order().map(|byte| byte_alphabet::letter(byte).to_string());
    let last_letters = letters.clone().map(|letter| letter + suffix);
    let made: Vec<String> = letters
        .into_iter()
        .chain(pairs.iter().map(|(_, left, right)| [*left, right].concat()))
        .collect();
    let is_made: HashSet<&str> = made.iter().chain(&last_letters).map(String::as_str).collect();
    for &(number, left, right) in &pairs {
        if let Some(part) = [left, right].into_iter().find(|part| !is_made.contains(part)) {
            return Err(invalid!(
                "line {number}: {} is not a byte and no merge makes it, so a line is missing or these are not \
                 byte-level merges",
                quote(part)
            ));
        }
    }
    let vocab = match vocab {
        Some(vocab) => vocab,
        None => number_in_order(&made, &pairs)?,
    };
    let merges = resolve(pairs.iter().copied(), &vocab, "", "line", warnings)?;
    warn_of_missing_letters(&vocab, warnings);

    let unmade = (0..vocab.end())
        .filter_map(|index| Some((index, vocab.get_str(index)?)))
        .filter(|(_, token)| !is_made.contains(token));
    let (special, others): (Vec<_>, Vec<_>) =
        unmade.partition(|(_, token)| token.starts_with('<') && token.ends_with('>'));
    if let Some((_, token)) = others.iter().find(|(_, token)| is_two_of(&is_made, token)) {
        warnings.push(format!(
            "line {last_line}: no merge up to here makes the vocabulary's {}: the file may be cut short",
            quote(token)
        ));
    }
    let added = special
        .iter()
        .map(|&(index, token)| AddedToken::special(token.into(), vocab.id_of(index)))
        .collect();
    let byte_level = ByteLevel {
        use_regex: true,
        ..ByteLevel::default()
    };
    let mut spec = Spec {
        added,
        pre_tokenizers: vec![PreTokenizer::ByteLevel(byte_level)],
        decoders: Some(vec![Decoder::ByteLevel(byte_level)]),
        ..Spec::new(
            vocab,
            Model::Bpe(Bpe {
                merges,
                suffix: suffix.into(),
                ..Bpe::default()
            }),
        )
    };
    spec.roles = conventional_roles(&spec);
    Ok(spec)
}

fn read_pairs(text: &str) -> Result<Vec<Pair<'_>>> {
    let mut lines = filled_lines(text).peekable();
    if lines.peek().is_some_and(|(_, line)| line.starts_with("#version")) {
        lines.next();
    }
    let split = |(number, line)| match str::split_ascii_whitespace(line).collect::<Vec<_>>()[..] {
        [left, right] => Ok((number, left, right)),
        _ => Err(invalid!(
            "line {number}: expected two symbols separated by a space, found {}",
            quote(line)
        )),
    };
    lines.map(split).collect()
}

/// `made` holds the bytes, and then the product of each pair.
fn number_in_order(made: &[String], pairs: &[Pair]) -> Result<Vocab> {
    let end = Some(END_OF_TEXT).filter(|end| !made.iter().any(|token| token == end));
    let vocab = Vocab::from_tokens(made.iter().map(String::as_str).chain(end))?;
    if let Some(indexes) = vocab.first_repeat() {
        let [first, second] = indexes.map(|index| pairs[index as usize - 256].0);
        return Err(invalid!(
            "line {second}: line {first} already makes this token, so the IDs are unclear: pass vocab="
        ));
    }
    Ok(vocab)
}

/// Whether `token` is two of `parts` joined. A long one is passed over, because
/// the search is quadratic and serves only a warning.
fn is_two_of(parts: &HashSet<&str>, token: &str) -> bool {
    token.len() < 256
        && token
            .char_indices()
            .any(|(at, _)| parts.contains(&token[..at]) && parts.contains(&token[at..]))
}
