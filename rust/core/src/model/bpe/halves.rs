//! Every way to cut a piece into two symbols.
//!
//! The symbols that a piece starts with are its longest such one and those that this starts with, and so for its end.
//! So a few lookups for each piece find them all, where trying each cut would take two for every character.

/// A symbol, and its length in bytes. With a length of zero, it stands for none.
type Part = (u32, u32);

/// For each piece, the longest other symbol that it starts with, and that it ends with.
pub struct Halves(Vec<[Part; 2]>);

impl Halves {
    /// `pieces` has every symbol of more than one character, each under `end`.
    pub fn new(pieces: &[(u32, &str)], end: u32, symbol: impl Fn(&str) -> Option<u32>) -> Self {
        let (mut longest, part) = (vec![[(0, 0); 2]; end as usize], |text: &str| {
            Some((symbol(text)?, text.len() as u32))
        });
        for &(index, piece) in pieces {
            let mut cuts = (1..piece.len()).filter_map(|at| piece.split_at_checked(at));
            longest[index as usize] = [
                cuts.clone().rev().find_map(|cut| part(cut.0)),
                cuts.find_map(|cut| part(cut.1)),
            ]
            .map(Option::unwrap_or_default);
        }
        Self(longest)
    }

    /// Longest first.
    fn parts(&self, index: u32, side: usize) -> impl Iterator<Item = Part> {
        let longest = move |symbol: u32| {
            self.0
                .get(symbol as usize)
                .map(|parts| parts[side])
                .filter(|part| part.1 > 0)
        };
        std::iter::successors(longest(index), move |part| longest(part.0))
    }

    /// Calls `found` with each two symbols that make up a piece of `len` bytes. `ends` is working memory.
    pub fn each(&self, index: u32, len: u32, ends: &mut Vec<Part>, mut found: impl FnMut(u32, u32)) {
        ends.clear();
        ends.extend(self.parts(index, 1));
        for (left, left_len) in self.parts(index, 0) {
            while let Some((right, right_len)) = ends.pop_if(|end| left_len + end.1 <= len) {
                if left_len + right_len == len {
                    found(left, right);
                }
            }
        }
    }
}
