//! Every way to divide a token into two symbols.
//!
//! A token starts with its longest starting symbol, and with every symbol which that one starts with. The same holds for
//! its end. So a few lookups for each token find them all, where trying each place would take two for every
//! character.

/// A symbol, and its length in bytes. With a length of zero, it stands for none.
type Part = (u32, u32);

/// For each token, the longest other symbol that it starts with, and that it ends with.
pub struct Halves(Vec<[Part; 2]>);

impl Halves {
    /// `tokens` has every symbol of more than one character, each under `end`.
    pub fn new(tokens: &[(u32, &str)], end: u32, symbol: impl Fn(&str) -> Option<u32>) -> Self {
        let mut longest = vec![[(0, 0); 2]; end as usize];
        let part = |text: &str| Some((symbol(text)?, text.len() as u32));
        for &(index, token) in tokens {
            let mut divisions = (1..token.len()).filter_map(|at| token.split_at_checked(at));
            longest[index as usize] = [
                divisions.clone().rev().find_map(|(start, _)| part(start)),
                divisions.find_map(|(_, end)| part(end)),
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

    /// Calls `found` with each two symbols that make up a token of `len` bytes. `ends` is working memory.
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
