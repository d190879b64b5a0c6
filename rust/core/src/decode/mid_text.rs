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

    /// Tries a token on a flow that is at rest, and leaves it so. `out` is borrowed for the trial, and left as it was.
    #[cold]
    fn work_out(flow: &mut Flow, tokens: &Tokens, id: u32, out: &mut Vec<u8>) -> Self {
        if let Some(byte) = flow.fallback_byte(tokens, id) {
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
#[derive(Default)]
#[repr(align(32))]
struct Slot([AtomicU64; WORDS]);

impl Slot {
    #[inline(always)]
    fn load(&self) -> Entry {
        let last = self.0[WORDS - 1].load(Acquire);
        let word = |nth: usize| self.0[nth].load(Relaxed);
        Entry(bytemuck::cast([word(0), word(1), word(2), last]))
    }

    fn store(&self, entry: Entry) {
        let words: [u64; WORDS] = bytemuck::cast(entry.0);
        for (place, word) in self.0.iter().zip(words) {
            place.store(word, Release);
        }
    }
}

const PAGE_SLOTS: usize = 64;
/// Vocabularies put their common tokens first. Of the later ones, a text uses only a few in each page.
const COMMON_IDS: u32 = 1 << 15;
/// A call with fewer IDs would spend most of its time on tokens that it does not have.
const FILLS_PAGES_FROM: usize = 128;
/// The slots of consecutive IDs, which take no memory until one of them is met.
type Page = Lazy<[Slot; PAGE_SLOTS]>;

/// A slot for each ID of the vocabulary, unless the IDs are sparse. Added tokens have no part in it.
pub struct MidText(Vec<Page>);

impl MidText {
    pub fn new(vocab: &Vocab) -> Self {
        let len = match vocab.sparse_ids() {
            None => vocab.end() as usize,
            Some(_) => 0,
        };
        Self((0..len.div_ceil(PAGE_SLOTS)).map(|_| Page::new()).collect())
    }

    /// Equals `Flow::push` for each ID that is not skipped.
    pub fn extend(&self, flow: &mut Flow, tokens: &Tokens, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        // No other token may follow the last one, so it is not in mid-text.
        let Some(last) = ids.iter().rposition(|&id| !skip.skips(tokens, id)) else {
            return Ok(());
        };
        if last > 0 {
            let mut writer = Writer {
                pages: &self.0,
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
    pages: &'a [Page],
    fills_pages: bool,
    flow: &'a mut Flow,
    tokens: &'a Tokens,
    skip: Skip,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    /// Another token follows `ids`.
    fn write(&mut self, mut ids: &[u32]) -> Result<()> {
        let pages = self.pages;
        let slot_of = |id: u32| {
            let page = pages.get(id as usize / PAGE_SLOTS)?.if_built()?;
            Some(&page[id as usize % PAGE_SLOTS])
        };
        let text_of = |id: u32| slot_of(id)?.load().text();
        // Copying stops at each exception, and the processor would not look past that.
        for slot in ids.iter().filter_map(|&id| slot_of(id)) {
            prefetch(slot);
        }
        let overridden = self.tokens.overridden(self.skip.special);
        let mut block = Block::new();
        while !ids.is_empty() {
            if !self.flow.is_at_rest() {
                self.push(&ids[..1])?;
                ids = &ids[1..];
                continue;
            }
            ids = block.copy(ids, overridden, text_of, self.out);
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
            if entry.text().is_some() {
                if !run.is_empty() {
                    self.flow.push_byte_run(&run, self.out)?;
                }
                return Ok(run.len());
            }
            if entry.tag() != FALLBACK_BYTE {
                break;
            }
            run.push(entry.0[0]);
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
        let Some(page) = self.pages.get(id as usize / PAGE_SLOTS).filter(|_| !is_overridden) else {
            return Entry::new(&[], NEEDS_FLOW);
        };
        let is_in_use = page.if_built().is_some();
        let slots = page.get(|| std::array::from_fn(|_| Slot::default()));
        let slot = &slots[id as usize % PAGE_SLOTS];
        if slot.load().tag() == NOT_MET {
            self.fill(slot, id);
            // Tokens take a fraction of the time when they are worked out together, so a page's second brings in the rest.
            if self.fills_pages && is_in_use && id < COMMON_IDS {
                for (nth, slot) in slots.iter().enumerate() {
                    self.fill(slot, id - id % PAGE_SLOTS as u32 + nth as u32);
                }
            }
        }
        slot.load()
    }

    /// The flow is at rest.
    #[cold]
    fn fill(&mut self, slot: &Slot, id: u32) {
        if slot.load().tag() != NOT_MET || self.tokens.overridden(self.skip.special).contains(id) {
            return;
        }
        // An ID that the vocabulary lacks may be an added token's here, and another's in a derived tokenizer.
        slot.store(match self.tokens.vocab().get(id) {
            Some(_) => Entry::work_out(self.flow, self.tokens, id, self.out),
            None => Entry::new(&[], NEEDS_FLOW),
        });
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
