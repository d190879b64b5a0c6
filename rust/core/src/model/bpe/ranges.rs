//! Checks the tables that come from an image.

use super::Bpe;
use super::rules::NO_SYMBOL;
use crate::stored::every;

impl Bpe {
    /// Whether each symbol that can be left after merging is under `end`, or has a stand-in.
    pub fn is_in_range(&self, end: u32) -> bool {
        let is_index = |index: u32| index < end;
        let is_symbol = |symbol: u32| is_index(symbol) || self.stand_ins.contains_key(&symbol);
        // Only a vocabulary of text drops what it has no symbol for.
        let is_first_symbol = |symbol: u32| is_symbol(symbol) || symbol == NO_SYMBOL && self.letters.is_some();
        let replacements = self.stand_ins.values().flatten().flatten();
        self.rules.is_in_range(end)
            && (self.bytes.is_some() || self.letters.is_some())
            && (self.bytes.iter()).all(|bytes| bytes.is_in_range(is_first_symbol))
            && (self.letters.iter()).all(|letters| letters.is_in_range(end, is_first_symbol))
            && self.ascii.iter().all(|ascii| ascii.is_in_range(is_symbol))
            && self.stand_ins.keys().all(|&symbol| symbol < NO_SYMBOL)
            && self.unreachable.values().chain(replacements).copied().all(is_index)
            && self.common.if_built().is_none_or(|common| every(common, is_index))
    }
}
