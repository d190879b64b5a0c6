//! What each token becomes in the middle of a text, so that decoding is a copy.
//!
//! A `Flow` is *at rest* when it is past the text's start and holds nothing back. There is only one such state. So if a
//! token takes a flow from rest to rest, it writes the same text every time. The flow itself works that text out, when
//! the token or its neighbours are first met: no call pays for a part of the vocabulary that it does not use.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use smallvec::SmallVec;

use super::block::Block;
use super::flow::Flow;
use super::handover::End;
use super::skip::Skip;
use crate::error::Result;
use crate::lazy::Lazy;
use crate::simd::prefetch;
use crate::tokens::Tokens;
use crate::vocab::Vocab;

const WORDS: usize = 4;
const WIDTH: usize = 8 * WORDS;

/// A token's text, and in the last byte a tag: one more than the text's length, or one of the three below.
#[derive(Clone, Copy)]
struct Entry([u8; WIDTH]);

const NOT_MET: u8 = 0;
/// The entry's first byte is a fallback byte, whose text depends on the bytes beside it.
const FALLBACK_BYTE: u8 = 0xFE;
/// The text is too long, or the flow holds some of it back.
const NEEDS_FLOW: u8 = 0xFF;

impl Entry {
    fn new(bytes: &[u8], tag: u8) -> Self {
        let mut entry = [0; WIDTH];
        entry[..bytes.len()].copy_from_slice(bytes);
        entry[WIDTH - 1] = tag;
        Self(entry)
    }

    #[inline(always)]
    fn tag(self) -> u8 {
        self.0[WIDTH - 1]
    }

    #[inline(always)]
    fn text(self) -> Option<([u8; WIDTH], usize)> {
        let len = usize::from(self.tag().wrapping_sub(1));
        (len < WIDTH).then_some((self.0, len))
    }

    /// A fallback byte of ASCII, as its own text and a mark after that. The text holds if all of its run is ASCII.
    fn ascii_byte(byte: u8) -> Self {
        let len = 1;
        Self::new(&[byte, FALLBACK_BYTE], len + 1)
    }

    /// The byte that it stands for, if it is a fallback byte of either kind.
    #[inline(always)]
    fn byte(self) -> Option<u8> {
        let is_ascii_byte = matches!(self.text(), Some(([_, FALLBACK_BYTE, ..], 1)));
        (is_ascii_byte || self.tag() == FALLBACK_BYTE).then_some(self.0[0])
    }

    /// Tries a token on a flow that is at rest, and leaves it so. `out` is borrowed for the trial, and left as it was.
    #[cold]
    fn work_out(flow: &mut Flow, tokens: &Tokens, id: u32, out: &mut Vec<u8>) -> Self {
        if let Some(byte) = flow.fallback_byte(tokens, id) {
            // Such as a line's end in Llama's vocabulary, which has no other token for it.
            if byte.is_ascii() && flow.keeps_ascii_runs() {
                return Self::ascii_byte(byte);
            }
            return Self::new(&[byte], FALLBACK_BYTE);
        }
        let start = out.len();
        let outcome = flow.push(tokens, id, out).and_then(|()| flow.end(End::Token, out));
        let text = &out[start..];
        let entry = if outcome.is_ok() && flow.is_at_rest() && text.len() < WIDTH {
            Self::new(text, text.len() as u8 + 1)
        } else {
            Self::new(&[], NEEDS_FLOW)
        };
        out.truncate(start);
        flow.put_at_rest();
        entry
    }
}

/// An `Entry` that threads share. Any two that store one store the same bytes, and the word with the tag goes last.
type Slot = [AtomicU64; WORDS];

impl Entry {
    #[inline(always)]
    fn load(slot: &Slot) -> Self {
        let last = slot[WORDS - 1].load(Acquire);
        let word = |nth: usize| slot[nth].load(Relaxed);
        Self(bytemuck::cast([word(0), word(1), word(2), last]))
    }

    fn store(self, slot: &Slot) {
        let words: [u64; WORDS] = bytemuck::cast(self.0);
        for (place, word) in slot.iter().zip(words) {
            place.store(word, Release);
        }
    }
}

/// The slots of so many consecutive IDs are a page.
const PAGE_SLOTS: usize = 64;
/// Vocabularies put their common tokens first. Of the later ones, a text uses only a few in each page.
const COMMON_IDS: u32 = 1 << 15;
/// A call with fewer IDs would spend most of its time on tokens that it does not have.
const FILLS_PAGES_FROM: usize = 128;

/// A slot for each ID of the vocabulary, unless the IDs are sparse. Added tokens have no part in it.
pub struct MidText {
    len: usize,
    /// Zeros take no memory until they are written to.
    words: Lazy<Box<[AtomicU64]>>,
}

impl MidText {
    pub fn new(vocab: &Vocab) -> Self {
        let len = match vocab.sparse_ids() {
            None => vocab.end() as usize,
            Some(_) => 0,
        };
        Self {
            len,
            words: Lazy::new(),
        }
    }

    fn slots(&self) -> &[Slot] {
        // Aligned here, because the allocator would write the zeros of an aligned block.
        let words = self.words.get(|| bytemuck::zeroed_slice_box((self.len + 1) * WORDS));
        &words[words.as_ptr().align_offset(WIDTH)..].as_chunks().0[..self.len]
    }

    /// Equals `Flow::push` for each ID that is not skipped.
    pub fn extend(&self, flow: &mut Flow, tokens: &Tokens, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        // No other token may follow the last one, so it is not in mid-text.
        let Some(last) = ids.iter().rposition(|&id| !skip.skips(tokens, id)) else {
            return Ok(());
        };
        if last > 0 {
            let mut writer = Writer {
                slots: self.slots(),
                fills_pages: ids.len() >= FILLS_PAGES_FROM,
                flow,
                tokens,
                skip,
                out,
            };
            writer.write(&ids[..last])?;
        }
        flow.push(tokens, ids[last], out)
    }
}

struct Writer<'a> {
    slots: &'a [Slot],
    fills_pages: bool,
    flow: &'a mut Flow,
    tokens: &'a Tokens,
    skip: Skip,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    /// Another token follows `ids`.
    fn write(&mut self, mut ids: &[u32]) -> Result<()> {
        let slots = self.slots;
        let entry_of = move |id: u32| slots.get(id as usize).map(Entry::load);
        // Copying waits for each slot in turn, and the processor looks only a few IDs ahead.
        for &id in ids {
            prefetch(slots.as_ptr().wrapping_add(id as usize));
        }
        let overridden = self.tokens.overridden(self.skip.special);
        let mut block = Block::new();
        while !ids.is_empty() {
            if !self.flow.is_at_rest() {
                self.push(&ids[..1])?;
                ids = &ids[1..];
                continue;
            }
            let rest = block.copy(ids, overridden, move |id| entry_of(id)?.text(), self.out);
            let copied = ids.len() - rest.len();
            // A run of fallback bytes may go on from where copying stopped, so its start is taken back.
            let is_byte = |&&id: &&u32| entry_of(id).and_then(Entry::byte).is_some();
            let bytes = ids[..copied].iter().rev().take_while(is_byte).count();
            self.out.truncate(self.out.len() - bytes);
            ids = &ids[copied - bytes..];
            let written = self.write_exception(ids)?;
            ids = &ids[written..];
        }
        Ok(())
    }

    /// Deals with the ID at which copying stopped, and says how many IDs it has written. The flow is at rest.
    fn write_exception(&mut self, ids: &[u32]) -> Result<usize> {
        let mut run = SmallVec::<[u8; 32]>::new();
        for &id in ids {
            let entry = self.entry(id);
            if let Some(byte) = entry.byte() {
                run.push(byte);
                continue;
            }
            if entry.text().is_none() {
                break;
            }
            if !run.is_empty() {
                self.flow.push_byte_run(&run, self.out)?;
            }
            return Ok(run.len());
        }
        // The run may go on past a skipped ID or the end of `ids`, so the flow has to hold it.
        let count = run.len().max(1).min(ids.len());
        self.push(&ids[..count])?;
        Ok(count)
    }

    /// The flow is at rest.
    #[inline]
    fn entry(&mut self, id: u32) -> Entry {
        let is_overridden = self.tokens.overridden(self.skip.special).contains(id);
        let slots = self.slots;
        let Some(slot) = slots.get(id as usize).filter(|_| !is_overridden) else {
            return Entry::new(&[], NEEDS_FLOW);
        };
        let is_met = |slot: &Slot| Entry::load(slot).tag() != NOT_MET;
        if !is_met(slot) {
            // Tokens take a fraction of the time when they are worked out together, so a page's second brings in the rest.
            let first = id - id % PAGE_SLOTS as u32;
            let page = slots[first as usize..].iter().take(PAGE_SLOTS);
            if self.fills_pages && id < COMMON_IDS && page.clone().any(is_met) {
                for (slot, id) in page.zip(first..) {
                    self.fill(slot, id);
                }
            }
            self.fill(slot, id);
        }
        Entry::load(slot)
    }

    /// The flow is at rest.
    #[cold]
    fn fill(&mut self, slot: &Slot, id: u32) {
        if Entry::load(slot).tag() != NOT_MET || self.tokens.overridden(self.skip.special).contains(id) {
            return;
        }
        // An ID that the vocabulary lacks may be an added token's here, and another's in a derived tokenizer.
        let entry = match self.tokens.vocab().get(id) {
            Some(_) => Entry::work_out(self.flow, self.tokens, id, self.out),
            None => Entry::new(&[], NEEDS_FLOW),
        };
        entry.store(slot);
    }

    fn push(&mut self, ids: &[u32]) -> Result<()> {
        for &id in ids {
            if !self.skip.skips(self.tokens, id) {
                self.flow.push(self.tokens, id, self.out)?;
                self.flow.end(End::Token, self.out)?;
            }
        }
        Ok(())
    }
}
