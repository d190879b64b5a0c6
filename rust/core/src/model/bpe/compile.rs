//! Turns each dialect's idea of BPE into one table of rules.

use foldhash::{HashMap, HashMapExt};

use super::ascii::AsciiStart;
use super::bytes::ByteStart;
use super::halves::Halves;
use super::heap::HeapMerger;
use super::last_steps::LastSteps;
use super::letters::{CharMap, Letters, only_char};
use super::rules::{NO_RANK, NO_SYMBOL, Rule, Rules};
use super::{Bpe, Scratch};
use crate::array::Array;
use crate::byte_alphabet;
use crate::error::{Result, invalid};
use crate::lazy::Lazy;
use crate::model::{FallbackBytes, Resolved};
use crate::spec::{self, PieceKind};
use crate::vocab::Vocab;

fn table(rules: &mut [Rule]) -> Result<Rules> {
    if rules.len() >= NO_RANK as usize {
        return Err(invalid!("{} merges are over the limit of {}", rules.len(), NO_RANK - 1));
    }
    Ok(Rules::new(rules))
}

/// A file that was converted from ranks lists every way to divide a token, one after another. Where a token stands for
/// `one_text` only, just one of those pairs can ever meet. So they may share a rank, and then the table is direct.
fn ranked(merges: &[spec::Merge], one_text: bool) -> Vec<Rule> {
    let mut rules = Vec::with_capacity(merges.len());
    for (ways, rank) in merges.chunk_by(|a, b| one_text && a.product == b.product).zip(0..) {
        rules.extend(ways.iter().map(|merge| Rule {
            left: merge.left,
            right: merge.right,
            rank,
            product: merge.product,
        }));
    }
    rules
}

impl Bpe {
    pub fn from_ranks(ranks: &Vocab) -> Result<Self> {
        let LastSteps {
            symbols,
            rules: mut list,
            unreachable,
        } = LastSteps::new(ranks);
        let rules = table(&mut list)?;
        let bytes = ByteStart::new(symbols, &list, rules.lookup(), ranks);
        let missing = (0..=255)
            .zip(bytes.symbols)
            .filter(|&(_, symbol)| symbol >= ranks.end());
        Ok(Self {
            rules,
            unreachable: unreachable
                .iter()
                .filter_map(|&index| Some((ranks.get(index)?.into(), index)))
                .collect(),
            stand_ins: missing.map(|(byte, symbol)| (symbol, Err(byte))).collect(),
            ascii: AsciiStart::new(&list, ranks, |c| bytes.lone_symbol(c)),
            bytes: Some(bytes),
            letters: None,
            common: Lazy::new(),
            spells_bytes: false,
            whole_first: true,
        })
    }

    /// `raw` is the vocabulary as bytes, if it spells them. A byte with no token is dropped: before the merging, or with
    /// `drops_late` after it.
    pub fn from_merges(model: &spec::Bpe, vocab: &Vocab, raw: Option<&Vocab>, drops_late: bool) -> Result<Self> {
        let mut chars = CharMap::default();
        for (index, c) in vocab
            .iter()
            .filter_map(|(index, token)| Some((index, only_char(token)?)))
        {
            chars.insert(c, index);
        }
        let mut stand_ins = HashMap::new();
        for letter in byte_alphabet::in_utf8().map(byte_alphabet::letter) {
            if drops_late && chars.get(letter).is_none() {
                let symbol = vocab.end() + stand_ins.len() as u32;
                chars.insert(letter, symbol);
                stand_ins.insert(symbol, Ok(Vec::new()));
            }
        }
        let symbols = std::array::from_fn(|byte| chars.get(byte_alphabet::letter(byte as u8)).unwrap_or(NO_SYMBOL));
        let has_affixes = !model.prefix.is_empty() || !model.suffix.is_empty();
        let replaces_bytes = symbols.contains(&NO_SYMBOL) && (model.unk.is_some() || model.byte_fallback);
        let bytes = raw.filter(|_| !has_affixes && !replaces_bytes);
        let mut list = ranked(&model.merges, bytes.is_some());
        let rules = table(&mut list)?;
        let bytes = bytes.map(|raw| ByteStart::new(symbols, &list, rules.lookup(), raw));
        let letters = Letters {
            chars,
            prefix: model.prefix.clone(),
            suffix: model.suffix.clone(),
            fallback: model.byte_fallback.then(|| FallbackBytes::new(vocab)),
            unk: model.unk,
            fuse_unk: model.fuse_unk,
        };
        let lone_symbol = |c| match raw {
            Some(_) => bytes.as_ref()?.lone_symbol(c),
            None => letters.lone_symbol(c),
        };
        let mut bpe = Self {
            ascii: AsciiStart::new(&list, raw.unwrap_or(vocab), lone_symbol),
            bytes,
            rules,
            letters: Some(letters),
            common: Lazy::new(),
            spells_bytes: raw.is_some(),
            whole_first: model.ignore_merges,
            unreachable: HashMap::new(),
            stand_ins,
        };
        if model.ignore_merges {
            bpe.unreachable = bpe.find_unreachable(vocab, raw.unwrap_or(vocab))?;
        }
        Ok(bpe)
    }

    /// The earliest tokens, which are the most frequent, that a piece of text can be and that encode to themselves.
    /// `raw` is the vocabulary as bytes.
    pub fn common_tokens(&self, vocab: &Vocab, raw: &Vocab) -> &[u32] {
        &self.common.get(|| self.find_common(vocab, raw))[..]
    }

    fn find_common(&self, vocab: &Vocab, raw: &Vocab) -> Array<u32> {
        const COMMON: usize = 1 << 18;
        // A token need not be UTF-8, and at either end the cache would take the byte 0xFF for padding.
        let early = raw
            .iter()
            .take(COMMON)
            .filter(|(_, token)| token.last().is_some_and(|&last| last != 0xFF) && token[0] != 0xFF);
        if self.letters.is_none() {
            return early.map(|(index, _)| index).collect();
        }
        let tokens: Vec<(u32, &[u8])> = early.filter(|(_, token)| str::from_utf8(token).is_ok()).collect();
        let resolved = self.encode_tokens(&tokens, vocab).unwrap_or_default();
        let places = tokens.iter().zip(&resolved.places);
        places
            .filter(|((index, _), place)| resolved.ids[(*place).clone()] == [*index])
            .map(|((index, _), _)| *index)
            .collect()
    }

    fn encode_tokens(&self, tokens: &[(u32, &[u8])], vocab: &Vocab) -> Result<Resolved> {
        let mut resolved = Resolved::default();
        resolved.reset(tokens.len());
        self.encode_pieces(
            tokens.iter().map(|token| token.1.into()),
            vocab,
            &mut Scratch::default(),
            &mut resolved,
        )?;
        Ok(resolved)
    }

    fn find_unreachable(&self, vocab: &Vocab, raw: &Vocab) -> Result<HashMap<Box<[u8]>, u32>> {
        let tokens: Vec<(u32, &[u8])> = raw.iter().filter(|(_, token)| str::from_utf8(token).is_ok()).collect();
        let resolved = self.encode_tokens(&tokens, vocab)?;
        let spelled_so = |index: u32, token: &[u8]| {
            !self.spells_bytes || vocab.get(index) == Some(byte_alphabet::spell(token).as_bytes())
        };
        let is_unreachable = |&(nth, (index, token)): &_| resolved.ids_of(nth) != [index] && spelled_so(index, token);
        Ok(tokens
            .into_iter()
            .enumerate()
            .filter(is_unreachable)
            .map(|(_, (index, token))| (token.into(), index))
            .collect())
    }

    /// sentencepiece merges any two neighbours whose joined text is a token, best score first.
    pub fn from_scores(model: &spec::SentencePiece, vocab: &Vocab, unk: Option<u32>) -> Result<Self> {
        let merges = |index: u32| matches!(model.kinds[index as usize], PieceKind::Normal | PieceKind::Unused);
        let score = |index: u32| model.scores[index as usize];
        let mut tokens: Vec<(u32, &str)> = (0..vocab.end())
            .filter(|&index| merges(index))
            .filter_map(|i| Some((i, vocab.get_str(i)?)))
            .collect();
        tokens.sort_by(|a, b| score(b.0).total_cmp(&score(a.0)));

        let fallback = model.byte_fallback.then(|| FallbackBytes::new(vocab));
        let unknown = |c: char| -> Vec<u32> {
            let text = c.to_string();
            let bytes = fallback.as_ref().and_then(|fallback| fallback.spell(text.as_bytes()));
            bytes.map_or_else(|| Vec::from_iter(unk), Iterator::collect)
        };
        let mut chars = CharMap::default();
        let mut stand_ins = HashMap::new();
        for (index, c) in tokens
            .iter()
            .filter_map(|&(index, token)| Some((index, only_char(token.as_bytes())?)))
        {
            chars.insert(c, index);
        }
        // A character may merge into a token without being one.
        for c in tokens.iter().flat_map(|(_, token)| token.chars()) {
            if chars.get(c).is_none() {
                let symbol = vocab.end() + stand_ins.len() as u32;
                if symbol >= NO_SYMBOL {
                    return Err(invalid!("too many of the pieces' characters are not pieces themselves"));
                }
                chars.insert(c, symbol);
                stand_ins.insert(symbol, Ok(unknown(c)));
            }
        }

        let symbol = |part: &str| match part.chars().next() {
            Some(c) if c.len_utf8() == part.len() => chars.get(c),
            _ => vocab.find(part).filter(|&index| merges(index)),
        };
        let halves = Halves::new(&tokens, vocab.end(), symbol);
        let mut ends = Vec::new();
        let mut list = Vec::with_capacity(2 * tokens.len());
        let mut rank = 0;
        for (nth, &(product, token)) in tokens.iter().enumerate() {
            // Tokens of equal score share a rank.
            if nth > 0 && score(tokens[nth - 1].0).total_cmp(&score(product)).is_ne() {
                rank += 1;
            }
            halves.each(product, token.len() as u32, &mut ends, |left, right| {
                list.push(Rule {
                    left,
                    right,
                    rank,
                    product,
                })
            });
        }
        let rules = table(&mut list)?;

        // An unused token that survives the merging is taken apart again, into the two that made it.
        tokens.retain(|&(index, _)| model.kinds[index as usize] == PieceKind::Unused);
        tokens.sort_by_key(|(_, token)| token.len());
        let mut merger = HeapMerger::default();
        for (index, token) in tokens {
            let start: Vec<u32> = token.chars().filter_map(|c| chars.get(c)).collect();
            let parts = merger.merge(&start, |left, right| {
                rules.lookup().get(left, right).filter(|rule| rule[1] != index)
            });
            let settle = |(part, _)| {
                stand_ins
                    .get(&part)
                    .cloned()
                    .and_then(Result::ok)
                    .unwrap_or_else(|| vec![part])
            };
            let ids = match only_char(token.as_bytes()) {
                Some(c) => unknown(c),
                None => parts.flat_map(settle).collect(),
            };
            stand_ins.insert(index, Ok(ids));
        }
        let letters = Letters {
            chars,
            fallback,
            unk,
            ..Letters::default()
        };
        let unreachable = HashMap::new();
        Ok(Self {
            rules,
            bytes: None,
            ascii: AsciiStart::new(&list, vocab, |c| letters.lone_symbol(c)),
            letters: Some(letters),
            common: Lazy::new(),
            spells_bytes: false,
            whole_first: false,
            unreachable,
            stand_ins,
        })
    }
}
