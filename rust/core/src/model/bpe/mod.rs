//! Byte-pair encoding, for all three dialects.

mod ascii;
mod bytes;
mod compile;
mod halves;
mod heap;
mod last_steps;
mod letters;
mod lockstep;
mod long;
mod ranges;
mod rules;
mod scan;
mod squeeze;
#[cfg(test)]
mod tests;

use ascii::AsciiStart;
use bytes::ByteStart;
use foldhash::HashMap;
pub(crate) use heap::HeapMerger;
use letters::Letters;
use lockstep::{Lockstep, MAX_SYMBOLS, ROOM};
use long::LongMerger;
use rules::Rules;

use super::{Piece, Resolved, Token, as_text};
use crate::array::Array;
use crate::byte_alphabet;
use crate::error::{Error, Result};
use crate::interrupt::paced;
use crate::lazy::Lazy;
use crate::stored::stored;
use crate::table::large_vec;
use crate::vocab::Vocab;

/// At least one of `bytes` and `letters` is there.
pub struct Bpe {
    rules: Rules,
    bytes: Option<ByteStart>,
    letters: Option<Letters>,
    ascii: Option<AsciiStart>,
    /// `letters` sees each byte of a piece as a character of GPT-2's alphabet.
    spells_bytes: bool,
    /// A piece that is a token is that token, whatever the merges would make of it.
    whole_first: bool,
    /// The only tokens for which `whole_first` changes the result.
    unreachable: HashMap<Box<[u8]>, u32>,
    /// Symbols that may merge but not remain: the IDs that replace each, or the byte that has no token.
    stand_ins: HashMap<u32, Result<Vec<u32>, u8>>,
    /// See `common_tokens`.
    common: Lazy<Array<u32>>,
}
stored!(Bpe {
    rules,
    bytes,
    letters,
    ascii,
    spells_bytes,
    whole_first,
    unreachable,
    stand_ins,
    common
});

#[derive(Default)]
pub struct Scratch {
    symbols: Vec<u32>,
    /// Each is made for its first piece.
    lockstep: Option<Box<Lockstep>>,
    merger: Option<LongMerger>,
}

impl Bpe {
    /// Puts the `n`th piece's IDs in the `n`th place of `out`.
    pub fn encode_pieces<'a>(
        &self,
        pieces: impl Iterator<Item = Piece<'a>>,
        vocab: &Vocab,
        scratch: &mut Scratch,
        out: &mut Resolved,
    ) -> Result<()> {
        let lockstep = scratch.lockstep.get_or_insert_with(Lockstep::new);
        let ascii = self.ascii.as_ref();
        for (nth, piece) in pieces.enumerate() {
            if lockstep.is_full() {
                lockstep.merge_into(&self.rules.lookup(), ascii, out);
            }
            let start = out.ids.len();
            if let Some(&index) = self.unreachable.get(piece.bytes()) {
                out.ids.push(index);
            } else if ascii.is_some_and(|ascii| lockstep.add_ascii(ascii, piece, nth))
                || self.add_bytes(piece.bytes(), lockstep, nth)
            {
                continue;
            } else {
                match self.start(piece.bytes(), vocab, &mut scratch.symbols) {
                    [] => {}
                    short if short.len() <= MAX_SYMBOLS => lockstep.add(short, nth),
                    long => (scratch.merger.get_or_insert_default()).merge(self.rules.lookup(), long, &mut out.ids),
                }
            }
            out.places[nth] = start..out.ids.len();
        }
        lockstep.merge_into(&self.rules.lookup(), ascii, out);
        if !self.stand_ins.is_empty() && paced(&out.ids).any(|symbol| self.stand_ins.contains_key(symbol)) {
            let merged = std::mem::take(&mut out.ids);
            for place in &mut out.places {
                let start = out.ids.len();
                for symbol in paced(&merged[place.clone()]) {
                    out.ids.extend(self.settle(symbol)?);
                }
                *place = start..out.ids.len();
            }
        }
        Ok(())
    }

    /// Queues a short piece of a byte-level model, with no copy of its symbols. Gives false for any other.
    #[inline(always)]
    fn add_bytes(&self, piece: &[u8], lockstep: &mut Lockstep, owner: usize) -> bool {
        let Some(bytes) = self.bytes.as_ref().filter(|_| piece.len() <= ROOM) else {
            return false;
        };
        let count = bytes.start(piece, lockstep.room());
        let fits = (1..=MAX_SYMBOLS).contains(&count);
        if fits {
            lockstep.add_from_room(count, owner);
        }
        fits
    }

    #[inline(never)]
    fn start<'s>(&self, piece: &[u8], vocab: &Vocab, symbols: &'s mut Vec<u32>) -> &'s [u32] {
        if symbols.capacity() < piece.len() {
            *symbols = large_vec(piece.len().max(1024));
        }
        if let Some(bytes) = &self.bytes {
            symbols.resize(symbols.len().max(piece.len()), 0);
            let count = bytes.start(piece, symbols);
            return &symbols[..count];
        }
        symbols.clear();
        self.start_plainly(piece, vocab, |symbol, _| symbols.push(symbol));
        symbols
    }

    /// Gives each first symbol, with its length in the piece as the vocabulary would spell it.
    #[inline]
    pub fn start_plainly(&self, piece: &[u8], vocab: &Vocab, mut push: impl FnMut(u32, usize)) {
        match (&self.letters, &self.bytes) {
            (Some(letters), _) if self.spells_bytes => letters.start(&byte_alphabet::spell(piece), vocab, push),
            (Some(letters), _) => letters.start(as_text(piece), vocab, push),
            (None, bytes) => {
                for symbol in paced(bytes.iter().flat_map(|bytes| bytes.plain(piece))) {
                    push(symbol, 1);
                }
            }
        }
    }

    /// The rank and product of a pair that merges.
    pub fn rule(&self, left: u32, right: u32) -> Option<[u32; 2]> {
        self.rules.lookup().get(left, right)
    }

    fn settle<'s>(&'s self, symbol: &'s u32) -> Result<&'s [u32]> {
        match self.stand_ins.get(symbol) {
            None => Ok(std::slice::from_ref(symbol)),
            Some(Ok(ids)) => Ok(ids),
            Some(Err(byte)) => Err(Error::Unencodable(format!(
                "the vocabulary has no token for the byte {byte:#04x}"
            ))),
        }
    }

    /// The plain way, with each token's place in the piece. For a rank table the piece need not be UTF-8.
    pub fn tokens(&self, piece: &[u8], vocab: &Vocab, out: &mut Vec<Token>) -> Result<()> {
        let whole = || {
            if self.spells_bytes {
                vocab.find(byte_alphabet::spell(piece))
            } else {
                vocab.find(piece)
            }
        };
        if self.whole_first
            && let Some(index) = whole()
        {
            out.push(Token {
                index,
                range: 0..piece.len(),
            });
            return Ok(());
        }
        self.merged_tokens(piece, vocab, out)
    }

    /// `tokens`, without looking the whole piece up first.
    pub fn merged_tokens(&self, piece: &[u8], vocab: &Vocab, out: &mut Vec<Token>) -> Result<()> {
        let mut symbols = Vec::new();
        let mut offsets = vec![0];
        self.start_plainly(piece, vocab, |symbol, len| {
            offsets.push(offsets[symbols.len()] + len);
            symbols.push(symbol);
        });
        // tokenizers adds up lengths in the spelled piece, where a byte may be two, and skips what it drops.
        let width = |&byte: &u8| {
            if self.spells_bytes {
                byte_alphabet::letter(byte).len_utf8()
            } else {
                1
            }
        };
        let source: Vec<usize> = paced(piece)
            .zip(0..)
            .flat_map(|(byte, at)| std::iter::repeat_n(at, width(byte)))
            .collect();
        let source = |spelled: usize| source[spelled.min(source.len() - 1)];
        let rules = self.rules.lookup();
        let mut start = 0;
        for (symbol, end) in paced(HeapMerger::default().merge(&symbols, |left, right| rules.get(left, right))) {
            let range = source(offsets[start])..source(offsets[end] - 1) + 1;
            out.extend(self.settle(&symbol)?.iter().map(|&index| Token {
                index,
                range: range.clone(),
            }));
            start = end;
        }
        Ok(())
    }

    /// The pairs that merge, in order of priority.
    pub fn merges(&self) -> Vec<crate::spec::Merge> {
        let mut rules: Vec<_> = self.rules.lookup().iter().collect();
        rules.sort_unstable_by_key(|rule| (rule.rank, rule.left, rule.right));
        rules
            .iter()
            .map(|rule| crate::spec::Merge {
                left: rule.left,
                right: rule.right,
                product: rule.product,
            })
            .collect()
    }
}
