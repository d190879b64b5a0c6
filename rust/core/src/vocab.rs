//! Tokens in one flat arena.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::array::Array;
use crate::error::{Result, invalid, quote};
use crate::lazy::Lazy;
use crate::stored::{every, stored};

/// The most tokens in a vocabulary: an index must fit 21 bits, with room for symbols that are not tokens.
pub const MAX_TOKENS: usize = 2_000_000;
/// The arena ends in this many spare bytes, so that a short token can be copied without looking at its length.
pub(crate) const SLACK: usize = 16;
const UNUSED: [u32; 2] = [0, u32::MAX];

/// Byte strings by *index*. An index is the token's ID, unless the IDs are too sparse to size a table by: then it is
/// the ID's place in order. Models work in indexes alone. A clone shares the tokens.
#[derive(Clone, Debug, Default)]
pub struct Vocab {
    pub(crate) arena: Array<u8>,
    /// Start and length, or `UNUSED`.
    pub(crate) spans: Array<[u32; 2]>,
    sparse_ids: Option<Array<u32>>,
    lookup: Arc<Lazy<Lookup>>,
}
stored!(Vocab { arena, spans, sparse_ids } without { lookup });

#[derive(Debug)]
struct Lookup {
    hasher: foldhash::fast::RandomState,
    indexes: HashTable<u32>,
    first_repeat: Option<[u32; 2]>,
}

impl Vocab {
    /// Numbers the tokens from 0.
    pub fn from_tokens<T: AsRef<[u8]>>(tokens: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut builder = VocabBuilder::default();
        for (token, id) in tokens.into_iter().zip(0..) {
            builder.push(token.as_ref(), id)?;
        }
        builder.finish()
    }

    /// Whether what an image holds could have been a vocabulary.
    pub(crate) fn is_in_range(&self) -> bool {
        let Some(room) = self
            .arena
            .len()
            .checked_sub(SLACK)
            .and_then(|room| u32::try_from(room).ok())
        else {
            return false;
        };
        let fits = |[start, len]: [u32; 2]| (start <= room) & (len <= room.wrapping_sub(start));
        let is_unused = |[start, len]: [u32; 2]| (start == UNUSED[0]) & (len == UNUSED[1]);
        let has_each_id = |ids: &Array<u32>| ids.len() == self.spans.len() && ids.is_sorted();
        (1..=MAX_TOKENS).contains(&self.spans.len())
            && every(&self.spans, |span| is_unused(span) | fits(span))
            && self.sparse_ids.iter().all(has_each_id)
    }

    /// The same indexes, with the tokens that `write` appends in their place.
    pub(crate) fn respell(&self, mut write: impl FnMut(u32, &[u8], &mut Vec<u8>)) -> Self {
        let mut arena = Vec::with_capacity(self.arena.len());
        let mut spans = vec![UNUSED; self.spans.len()];
        for (index, token) in self.iter() {
            let start = arena.len();
            write(index, token, &mut arena);
            spans[index as usize] = [start as u32, (arena.len() - start) as u32];
        }
        arena.extend([0; SLACK]);
        Self {
            arena: arena.into(),
            spans: spans.into(),
            sparse_ids: self.sparse_ids.clone(),
            lookup: Arc::default(),
        }
    }

    /// A copy with more tokens, at the next indexes. For a vocabulary whose indexes are its IDs.
    pub(crate) fn appended(&self, tokens: &[&[u8]]) -> Result<Self> {
        let added_len: usize = tokens.iter().map(|token| token.len()).sum();
        check_size(self.spans.len() + tokens.len(), self.arena.len() + added_len)?;
        let mut arena = Vec::with_capacity(self.arena.len() + added_len);
        arena.extend_from_slice(&self.arena[..self.arena.len() - SLACK]);
        let mut spans = Vec::with_capacity(self.spans.len() + tokens.len());
        spans.extend_from_slice(&self.spans);
        for token in tokens {
            spans.push([arena.len() as u32, token.len() as u32]);
            arena.extend_from_slice(token);
        }
        arena.extend([0; SLACK]);
        Ok(Self {
            arena: arena.into(),
            spans: spans.into(),
            ..Self::default()
        })
    }

    /// One more than the highest index.
    pub fn end(&self) -> u32 {
        self.spans.len() as u32
    }

    pub fn count(&self) -> usize {
        self.spans.iter().filter(|&&span| span != UNUSED).count()
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&[u8]> {
        let &[start, len] = self.spans.get(index as usize).filter(|&&span| span != UNUSED)?;
        self.arena.get(start as usize..)?.get(..len as usize)
    }

    /// The token, in a vocabulary of text.
    pub fn get_str(&self, index: u32) -> Option<&str> {
        str::from_utf8(self.get(index)?).ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &[u8])> {
        (0..self.end()).filter_map(|index| Some((index, self.get(index)?)))
    }

    /// The index of a token; the highest, if it is there twice.
    #[inline]
    pub fn find(&self, token: impl AsRef<[u8]>) -> Option<u32> {
        let token = token.as_ref();
        let lookup = self.lookup();
        lookup
            .indexes
            .find(lookup.hasher.hash_one(token), |&index| self.get(index) == Some(token))
            .copied()
    }

    /// `find` for each. If the table for that is not built yet, a few tokens are found sooner by one pass without it.
    pub fn find_each<T: AsRef<[u8]>>(&self, tokens: &[T]) -> Vec<Option<u32>> {
        const FEW: usize = 16;
        if tokens.len() > FEW || self.lookup.is_built() {
            return tokens.iter().map(|token| self.find(token)).collect();
        }
        let mut found = vec![None; tokens.len()];
        for (index, candidate) in self.iter() {
            for (token, found) in tokens.iter().zip(&mut found) {
                if token.as_ref().last() == candidate.last() && token.as_ref() == candidate {
                    *found = Some(index);
                }
            }
        }
        found
    }

    /// Both indexes of the first token that is there twice.
    pub fn first_repeat(&self) -> Option<[u32; 2]> {
        self.lookup().first_repeat
    }

    #[inline]
    pub fn id_of(&self, index: u32) -> u32 {
        self.sparse_ids.as_ref().map_or(index, |ids| ids[index as usize])
    }

    pub fn index_of(&self, id: u32) -> Option<u32> {
        match &self.sparse_ids {
            None => self.get(id).map(|_| id),
            Some(ids) => ids.binary_search(&id).ok().map(|index| index as u32),
        }
    }

    pub fn max_id(&self) -> Option<u32> {
        self.end().checked_sub(1).map(|index| self.id_of(index))
    }

    pub(crate) fn sparse_ids(&self) -> Option<&[u32]> {
        self.sparse_ids.as_deref()
    }

    #[inline]
    fn lookup(&self) -> &Lookup {
        self.lookup.get(|| {
            let hasher = foldhash::fast::RandomState::default();
            let mut indexes = HashTable::with_capacity(self.spans.len());
            let mut first_repeat = None;
            let rehash = |&index: &u32| hasher.hash_one(self.get(index).unwrap_or_default());
            for (index, token) in self.iter() {
                match indexes.entry(hasher.hash_one(token), |&other| self.get(other) == Some(token), rehash) {
                    Entry::Vacant(entry) => drop(entry.insert(index)),
                    Entry::Occupied(mut entry) => {
                        let earlier = std::mem::replace(entry.get_mut(), index);
                        first_repeat.get_or_insert([earlier, index]);
                    }
                }
            }
            Lookup {
                hasher,
                indexes,
                first_repeat,
            }
        })
    }
}

#[inline]
fn check_size(tokens: usize, bytes: usize) -> Result<()> {
    if tokens > MAX_TOKENS || bytes > 1 << 30 {
        return Err(invalid!(
            "the vocabulary is over the limit of {MAX_TOKENS} tokens or 1 GiB"
        ));
    }
    Ok(())
}

/// Collects tokens with any IDs, in any order.
#[derive(Default)]
pub struct VocabBuilder {
    arena: Vec<u8>,
    /// In the order that they were pushed.
    spans: Vec<[u32; 2]>,
    ids: Vec<u32>,
}

impl VocabBuilder {
    pub fn push(&mut self, token: &[u8], id: u32) -> Result<()> {
        check_size(self.ids.len() + 1, self.arena.len() + token.len())?;
        self.spans.push([self.arena.len() as u32, token.len() as u32]);
        self.ids.push(id);
        self.arena.extend_from_slice(token);
        Ok(())
    }

    pub fn finish(self) -> Result<Vocab> {
        self.finish_located(|_| String::new())
    }

    /// `locate` gives the start of a message about the `n`th token pushed, such as `line 12: `.
    pub(crate) fn finish_located(mut self, locate: impl Fn(usize) -> String) -> Result<Vocab> {
        let ids = || self.ids.iter().copied();
        let end = ids().max().ok_or_else(|| invalid!("the vocabulary is empty"))? as usize + 1;
        self.arena.extend([0; SLACK]);
        if end == self.ids.len() && ids().eq(0..end as u32) {
            return Ok(Vocab {
                arena: self.arena.into(),
                spans: self.spans.into(),
                ..Vocab::default()
            });
        }
        let sparse_ids = (end > MAX_TOKENS.min(4 * self.ids.len() + (1 << 16))).then(|| {
            let mut sorted: Vec<u32> = ids().collect();
            sorted.sort_unstable();
            sorted
        });
        let mut spans = vec![UNUSED; sparse_ids.as_ref().map_or(end, Vec::len)];
        for (nth, (id, &span)) in ids().zip(&self.spans).enumerate() {
            let index = sparse_ids
                .as_ref()
                .map_or(id as usize, |ids| ids.partition_point(|&other| other < id));
            let taken = std::mem::replace(&mut spans[index], span);
            if taken != UNUSED {
                let [first, second] = [taken, span].map(|[at, len]| quote(&self.arena[at as usize..][..len as usize]));
                return Err(invalid!(
                    "{}the ID {id} is given to both {first} and {second}",
                    locate(nth)
                ));
            }
        }
        Ok(Vocab {
            arena: self.arena.into(),
            spans: spans.into(),
            sparse_ids: sparse_ids.map(Array::from),
            lookup: Arc::default(),
        })
    }
}
