//! The symbols that a piece starts from when the vocabulary is text: one for each character.

use foldhash::HashMap;

use super::rules::NO_SYMBOL;
use crate::interrupt::paced;
use crate::model::FallbackBytes;
use crate::stored::stored;
use crate::vocab::Vocab;

/// A symbol for each of a set of characters.
#[derive(Default)]
pub struct CharMap {
    basic: Vec<u32>,
    astral: HashMap<char, u32>,
}
stored!(CharMap { basic, astral });

impl CharMap {
    pub fn insert(&mut self, c: char, symbol: u32) {
        if c.len_utf16() == 2 {
            self.astral.insert(c, symbol);
            return;
        }
        self.basic.resize(self.basic.len().max(c as usize + 1), NO_SYMBOL);
        self.basic[c as usize] = symbol;
    }

    #[inline]
    pub fn get(&self, c: char) -> Option<u32> {
        self.basic
            .get(c as usize)
            .or_else(|| self.astral.get(&c))
            .copied()
            .filter(|&symbol| symbol != NO_SYMBOL)
    }
}

pub fn only_char(token: &[u8]) -> Option<char> {
    if token.len() > 4 {
        return None;
    }
    str::from_utf8(token).ok()?.parse().ok()
}

#[derive(Default)]
pub struct Letters {
    pub chars: CharMap,
    pub prefix: String,
    pub suffix: String,
    pub fallback: Option<FallbackBytes>,
    /// With none, a character that is not in the vocabulary is dropped.
    pub unk: Option<u32>,
    pub fuse_unk: bool,
}
stored!(Letters {
    chars,
    prefix,
    suffix,
    fallback,
    unk,
    fuse_unk
});

impl Letters {
    /// Whether the tables, from an image, give only such symbols, and indexes under `end`.
    pub fn is_in_range(&self, end: u32, is_symbol: impl Fn(u32) -> bool) -> bool {
        let symbols = self.chars.basic.iter().chain(self.chars.astral.values());
        symbols.copied().filter(|&symbol| symbol != NO_SYMBOL).all(is_symbol)
            && self.unk.is_none_or(|unk| unk < end)
            && self.fallback.iter().all(|fallback| fallback.is_in_range(end))
    }

    /// The one symbol that a character starts as, wherever it stands.
    pub fn lone_symbol(&self, c: char) -> Option<u32> {
        if !self.prefix.is_empty() || !self.suffix.is_empty() {
            return None;
        }
        let as_byte = || {
            let byte = [u8::try_from(c).ok().filter(u8::is_ascii)?];
            self.fallback.as_ref()?.spell(&byte)?.next()
        };
        self.chars.get(c).or_else(as_byte)
    }

    /// Gives each symbol with the number of bytes that tokenizers counts for it.
    #[inline]
    pub fn start(&self, piece: &str, vocab: &Vocab, mut push: impl FnMut(u32, usize)) {
        let has_affixes = !self.prefix.is_empty() || !self.suffix.is_empty();
        let mut affixed = String::new();
        // An unknown waits for the next known character, so fallback bytes after it are given first, as in tokenizers.
        let mut waiting: Option<(u32, usize)> = None;
        for (at, c) in paced(piece.char_indices()) {
            let mut spelled = &piece[at..at + c.len_utf8()];
            let len = c.len_utf8();
            let known = if has_affixes {
                affixed.clear();
                affixed += if at > 0 { &self.prefix } else { "" };
                affixed += spelled;
                affixed += if at + len == piece.len() { &self.suffix } else { "" };
                spelled = &affixed;
                vocab.find(spelled)
            } else {
                self.chars.get(c)
            };
            if let Some(symbol) = known {
                if let Some((unk, len)) = waiting.take() {
                    push(unk, len);
                }
                push(symbol, len);
            } else if let Some(bytes) = self
                .fallback
                .as_ref()
                .and_then(|fallback| fallback.spell(spelled.as_bytes()))
            {
                for symbol in bytes {
                    push(symbol, 1);
                }
            } else if let Some(unk) = self.unk {
                match &mut waiting {
                    Some((_, total)) if self.fuse_unk => *total += len,
                    Some((_, total)) => {
                        push(unk, *total);
                        *total = len;
                    }
                    None => waiting = Some((unk, len)),
                }
            }
        }
        if let Some((unk, len)) = waiting {
            push(unk, len);
        }
    }
}
