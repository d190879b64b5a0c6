//! WordPiece: the longest token at each position, or one unknown for the whole word.

use super::{Token, as_text};
use crate::spec;
use crate::stored::stored;
use crate::trie::{Node, Trie};
use crate::vocab::Vocab;

pub struct WordPiece {
    trie: Trie,
    /// Where the tokens that begin a word start.
    beginning: Option<Node>,
    /// Where the tokens that continue a word start.
    continuing: Option<Node>,
    unk: u32,
    max_word_chars: usize,
}
stored!(WordPiece {
    trie,
    beginning,
    continuing,
    unk,
    max_word_chars
});

impl WordPiece {
    /// `first_prefix` marks the tokens that begin a word.
    pub fn new(model: &spec::WordPiece, vocab: &Vocab, first_prefix: &str) -> Self {
        let trie = Trie::new(vocab.iter());
        Self {
            beginning: trie.walk(trie.root(), first_prefix.as_bytes()),
            continuing: trie
                .walk(trie.root(), model.prefix.as_bytes())
                .filter(|_| !model.whole_words),
            trie,
            unk: model.unk,
            max_word_chars: model.max_word_chars,
        }
    }

    /// Whether the tables, from an image, give only indexes under `end`.
    pub fn is_in_range(&self, end: u32) -> bool {
        let mut starts = self.beginning.into_iter().chain(self.continuing);
        self.unk < end && self.trie.is_in_range(end) && starts.all(|node| self.trie.has_room_for(node))
    }

    /// Appends what `make` builds from each token.
    #[inline]
    pub fn encode<T>(&self, word: &[u8], out: &mut Vec<T>, make: impl Fn(Token) -> T) {
        let too_long = word.len() > self.max_word_chars && as_text(word).chars().nth(self.max_word_chars).is_some();
        let kept = out.len();
        let mut from = if too_long { None } else { self.beginning };
        let mut at = 0;
        while at < word.len() {
            let Some((len, index)) = from.and_then(|from| self.trie.longest(from, &word[at..])) else {
                out.truncate(kept);
                out.push(make(Token {
                    index: self.unk,
                    range: 0..word.len(),
                }));
                return;
            };
            out.push(make(Token {
                index,
                range: at..at + len,
            }));
            at += len;
            from = self.continuing;
        }
    }
}
