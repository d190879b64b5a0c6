//! Text on its way through an engine.

use std::ops::Range;

use super::align::Aligner;
use super::emit::put_all;
use super::found::Found;
use super::repeats::{MESSAGE_LENGTHS, Recall};
use super::{Engine, Sink, Tables};
use crate::error::Result;
use crate::interrupt::checkpoint;
use crate::model::unigram::{Running, RunningLattice};
use crate::model::{Resolved, Scratch};
use crate::raw_words::RawWords;
use crate::shortcut::Shortcut;
use crate::simd::dispatch;
use crate::split::{Cutter, FULL, Taken};
use crate::view::View;

/// Breaks that may wait in one batch.
const MOST_BREAKS: usize = 2048;

/// Stands between the model and the sink. Added tokens go past it.
pub(crate) trait Screen {
    fn pass(&self, ids: &[u32], sink: Sink) -> Result<()>;
}

/// What sentencepiece carries from one piece to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Carry {
    total: Running,
    after_unknown: bool,
}

/// An added token, or the end of a text. What follows is a new text to the model. It waits in the batch too, because a
/// batch of a few pieces is slow.
#[derive(Clone, Copy)]
pub struct Break {
    pieces_before: usize,
    id: Option<u32>,
}

/// Pieces wait in the engine's batch until it is full or `finish` is called.
pub(crate) struct Run<'a, 'p> {
    engine: &'a mut Engine,
    outlet: Outlet<'a, 'p>,
    /// No whole text has come yet. Stages may cut a text into many short ones, and those must share batches.
    is_new: bool,
}

/// All that comes after the cache.
struct Outlet<'a, 'p> {
    tables: Tables<'a>,
    carry: Carry,
    sink: Sink<'a>,
    screen: Option<&'a dyn Screen>,
    aligner: Option<&'a mut Aligner<'p>>,
}

impl<'a, 'p> Run<'a, 'p> {
    #[inline]
    pub fn new(engine: &'a mut Engine, tables: Tables<'a>, carry: Carry, sink: Sink<'a>) -> Self {
        engine.batch.clear();
        engine.breaks.clear();
        let outlet = Outlet {
            tables,
            carry,
            sink,
            screen: None,
            aligner: None,
        };
        Self {
            engine,
            outlet,
            is_new: true,
        }
    }

    pub fn set_screen(&mut self, screen: &'a dyn Screen) {
        self.outlet.screen = Some(screen);
    }

    /// All text that is given from now on must be tracked.
    pub fn set_aligner(&mut self, aligner: &'a mut Aligner<'p>) {
        self.outlet.aligner = Some(aligner);
    }

    /// Text that the shortcut cuts into pieces.
    #[inline]
    pub fn text(&mut self, view: View) -> Result<()> {
        match self.outlet.tables.shortcut.cutter() {
            Some(cutter) => self.cut(view, cutter),
            None => self.word(view),
        }
    }

    /// `text`, for one that may have come before as a whole: a short line that starts the run, or a message of a chat.
    #[inline(always)]
    pub fn whole_text(&mut self, view: View) -> Result<()> {
        let is_first = std::mem::take(&mut self.is_new);
        let tables = &self.outlet.tables;
        // Its IDs are all that is kept: no offsets, and no `Carry`.
        if !tables.is_plain || self.outlet.aligner.is_some() {
            return self.text(view);
        }
        let pieces = self.engine.batch.count;
        let len = view.text.len();
        match self.engine.breaks.last() {
            None if is_first && pieces == 0 && self.outlet.screen.is_none() && tables.takes_as_line(view.text) => {
                self.engine.encode_line(view.text, tables, self.outlet.sink)
            }
            Some(last) if last.id.is_some() && last.pieces_before == pieces && MESSAGE_LENGTHS.contains(&len) => {
                self.message(view)
            }
            _ => self.text(view),
        }
    }

    #[inline(never)]
    fn message(&mut self, view: View) -> Result<()> {
        match self.engine.texts.recall(view.text) {
            Recall::New => self.text(view),
            Recall::Again(entry) => {
                self.flush()?;
                let mut ids = Vec::new();
                let mut alone = Run::new(self.engine, self.outlet.tables, Carry::default(), &mut ids);
                alone.text(view)?;
                alone.finish()?;
                self.engine.texts.keep(entry, view.text, &ids);
                self.outlet.hand_over(&ids)
            }
            Recall::Kept(ids) => {
                self.flush()?;
                self.outlet.hand_over(self.engine.texts.ids(ids))
            }
        }
    }

    /// A word that every stage has seen.
    pub fn word(&mut self, view: View) -> Result<()> {
        match self.outlet.tables.shortcut {
            _ if view.text.is_empty() => return Ok(()),
            Shortcut::WithinWords(cuts) => return self.cut(view, cuts),
            // The cache is keyed on raw text, and this word has been through the stages.
            Shortcut::Raw(..) => return self.uncached(view, None, true),
            Shortcut::None | Shortcut::LastStage(_) => {}
        }
        let word = view.text.as_bytes();
        if word.len() > FULL {
            return self.uncached(view, None, true);
        }
        if !self.engine.batch.push(word) {
            self.flush()?;
            self.engine.batch.push(word);
        }
        if let Some(aligner) = &mut self.outlet.aligner {
            aligner.queue_text(view, true);
        }
        Ok(())
    }

    /// An added token, and the text that it stands for.
    pub fn token(&mut self, id: u32, view: View) -> Result<()> {
        if let Some(aligner) = &mut self.outlet.aligner {
            aligner.queue_token(view);
        }
        self.add_break(Some(id))
    }

    /// Ends one text, so that another can follow in the same run.
    pub fn end_text(&mut self) -> Result<()> {
        self.add_break(None)
    }

    #[inline]
    pub fn finish(&mut self) -> Result<Carry> {
        self.flush()?;
        Ok(self.outlet.carry)
    }

    fn add_break(&mut self, id: Option<u32>) -> Result<()> {
        let pieces_before = self.engine.batch.count;
        self.engine.breaks.push(Break { pieces_before, id });
        if self.engine.breaks.len() < MOST_BREAKS {
            return Ok(());
        }
        checkpoint();
        self.flush()
    }

    #[inline(never)]
    fn cut(&mut self, view: View, cutter: &dyn Cutter) -> Result<()> {
        let mut at = 0;
        while at < view.text.len() {
            let rest = &view.text[at..];
            match cutter.cut(rest, &mut self.engine.batch) {
                Taken::Long(len) => {
                    let raw = self.outlet.tables.shortcut.raw_words();
                    self.uncached(view.slice(at..at + len), raw, at == 0)?;
                    at += len;
                }
                Taken::Batched(len) => {
                    if let Some(aligner) = &mut self.outlet.aligner {
                        aligner.queue_text(view.slice(at..at + len), at == 0);
                    }
                    if len < rest.len() || self.engine.batch.used() >= FULL {
                        self.flush()?;
                    }
                    at += len;
                }
            }
        }
        Ok(())
    }

    /// Finds the tokens of all that waits, and hands them over.
    #[inline(always)]
    fn flush(&mut self) -> Result<()> {
        if self.engine.batch.count == 0 && self.engine.breaks.is_empty() {
            return Ok(());
        }
        self.flush_batch()
    }

    fn flush_batch(&mut self) -> Result<()> {
        let Engine {
            batch,
            breaks,
            cache,
            resolver,
            indexes,
            lattice,
            ..
        } = &mut *self.engine;
        let outlet = &mut self.outlet;
        if batch.used() >= FULL / 2 {
            checkpoint();
        }
        let mut cache = cache.open();
        if batch.count > 0 {
            dispatch!(|simd| resolver.resolve(simd, batch, &mut cache, &outlet.tables))?;
        }
        let found = Found {
            batch,
            values: &resolver.values[..],
            spilled: &cache.spilled(&resolver.fresh.ids),
        };
        if breaks.is_empty() {
            outlet.pieces(&found, 0..batch.count, indexes, lattice)?;
        } else {
            outlet.pieces_and_breaks(&found, breaks, indexes, lattice)?;
        }
        batch.clear();
        breaks.clear();
        if let Some(aligner) = &mut outlet.aligner {
            aligner.clear_queue();
        }
        Ok(())
    }

    /// A piece that cannot go in a batch. It works in memory of its own, so that the engine does not keep what one huge
    /// piece needed.
    #[cold]
    fn uncached(&mut self, piece: View, raw: Option<&RawWords>, is_first: bool) -> Result<()> {
        self.flush()?;
        let outlet = &mut self.outlet;
        let Tables { model, vocab, .. } = outlet.tables;
        let bytes = piece.text.as_bytes();
        let total_before = outlet.carry.total;
        let mut out = Resolved::default();
        if let Some(model) = model.running() {
            let total = &mut outlet.carry.total;
            model.encode_running(bytes, total, &mut Vec::new(), &mut out.ids, |token| token.index)?;
        } else {
            model.encode_pieces(
                [bytes.into()].into_iter(),
                raw,
                vocab,
                &mut Scratch::default(),
                &mut out,
            )?;
        }
        if let Some(aligner) = &mut outlet.aligner {
            aligner.place_unqueued(piece, raw.is_some(), is_first, &out.ids, total_before)?;
        }
        outlet.deliver(&mut out.ids)
    }
}

impl Outlet<'_, '_> {
    /// Hands over the tokens of some pieces.
    #[inline(always)]
    fn pieces(
        &mut self,
        found: &Found,
        pieces: Range<usize>,
        indexes: &mut Vec<u32>,
        lattice: &mut RunningLattice,
    ) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        indexes.clear();
        match (self.tables.model.running(), &mut self.aligner) {
            (None, None) => {
                let are_final = self.tables.is_plain && self.screen.is_none();
                if are_final && let Some(ids) = self.sink.as_vec() {
                    put_all(&found.values[pieces], found.spilled, ids);
                    return Ok(());
                }
                put_all(&found.values[pieces], found.spilled, indexes);
            }
            (Some(model), None) => found.put_unaligned(model, pieces, &mut self.carry.total, indexes, lattice)?,
            (running, Some(aligner)) => {
                found.put_aligned(running, pieces, &mut self.carry.total, indexes, lattice, aligner)?;
            }
        }
        self.deliver(indexes)
    }

    #[inline(never)]
    fn pieces_and_breaks(
        &mut self,
        found: &Found,
        breaks: &[Break],
        indexes: &mut Vec<u32>,
        lattice: &mut RunningLattice,
    ) -> Result<()> {
        let mut done = 0;
        for &Break { pieces_before, id } in breaks {
            self.pieces(found, done..pieces_before, indexes, lattice)?;
            self.take_break(id)?;
            done = pieces_before;
        }
        self.pieces(found, done..found.batch.count, indexes, lattice)
    }

    fn take_break(&mut self, id: Option<u32>) -> Result<()> {
        self.carry = Carry::default();
        if let Some(aligner) = &mut self.aligner {
            aligner.place_break(id.is_some());
        }
        match id {
            Some(id) => self.sink.take(&[id]),
            None => Ok(()),
        }
    }

    /// Fuses unknowns, turns indexes into IDs and hands them over.
    #[inline(always)]
    fn deliver(&mut self, mut indexes: &mut [u32]) -> Result<()> {
        if let Some(unknown) = self.tables.fused {
            let kept = fuse(indexes, unknown, &mut self.carry.after_unknown);
            indexes = &mut indexes[..kept];
        }
        if let Some(ids) = self.tables.vocab.sparse_ids() {
            for index in indexes.iter_mut() {
                *index = ids[*index as usize];
            }
        }
        self.hand_over(indexes)
    }

    #[inline(always)]
    fn hand_over(&mut self, ids: &[u32]) -> Result<()> {
        match self.screen {
            Some(screen) => screen.pass(ids, self.sink),
            None => self.sink.take(ids),
        }
    }
}

/// Drops each unknown token that follows another, and gives how many tokens are left.
fn fuse(indexes: &mut [u32], unknown: u32, after_unknown: &mut bool) -> usize {
    let mut follows_unknown = *after_unknown;
    if let Some(&last) = indexes.last() {
        *after_unknown = last == unknown;
    }
    // Most batches have no two in a row. This test has no branch, and vectorizes.
    let has_two = indexes
        .array_windows()
        .fold(false, |any, &[a, b]| any | (a == unknown) & (b == unknown));
    if !has_two && !follows_unknown {
        return indexes.len();
    }
    let mut kept = 0;
    for at in 0..indexes.len() {
        let is_unknown = indexes[at] == unknown;
        indexes[kept] = indexes[at];
        kept += usize::from(!(is_unknown & follows_unknown));
        follows_unknown = is_unknown;
    }
    kept
}
