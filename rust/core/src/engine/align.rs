//! Finds where each token of a run came from.
//!
//! The cache holds IDs alone. Nearly always their widths add up to the piece, and a running sum places them. A piece for
//! which they do not is given to the model again, which reports ranges. Either way, the spans of the piece's bytes lead
//! back to the caller's text.

use std::collections::VecDeque;
use std::ops::Range;

use super::Tables;
use super::shapes::{Shapes, count_blanks};
use crate::error::Result;
use crate::interrupt::paced;
use crate::model::unigram::Running;
use crate::model::{Model, Piece, Token, as_text};
use crate::normalize::{Normalize, Path, normalize};
use crate::pretokenize::{Stage, pretokenize};
use crate::raw_words::{RawWords, is_plain};
use crate::shortcut::Shortcut;
use crate::split::{Batch, SPAN};
use crate::view::{Buffer, Span, Spans, View};

/// Where a token came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// All the characters that it has a part of, in the text's own units.
    pub span: (u32, u32),
    pub word: u32,
    /// The blanks at each end of its spelling, if the tokenizer trims them from offsets.
    pub blanks: [u32; 2],
}

/// What `Place::word` counts.
#[derive(Clone, Copy)]
pub(crate) enum Numbering {
    /// The words that the stages give, and the added tokens.
    Words,
    /// The texts of the run, from this number on: they are words that the caller has split.
    Texts(u32),
}

pub(crate) struct Aligner<'a> {
    /// For each byte of the batch.
    spans: &'a mut Vec<Span>,
    /// Where in the batch a word starts that may be several pieces.
    word_starts: VecDeque<u16>,
    /// The added tokens that wait in the batch.
    added: VecDeque<Place>,
    /// For each piece that is about to be placed: the count of tokens up to its end, and sentencepiece's total before it.
    noted: Vec<(u32, Running)>,
    /// The stages that a raw piece has skipped, and their memory.
    normalizers: &'a [Normalize],
    stages: &'a [Stage],
    normalized: [Buffer; 2],
    staged: Vec<Buffer>,
    writer: Writer<'a>,
}

/// Places the tokens of one word, or of a part of one.
struct Writer<'a> {
    tables: Tables<'a>,
    shapes: &'a Shapes,
    places: &'a mut Vec<Place>,
    /// The current number, which starts one under the first.
    word: u32,
    counts_texts: bool,
    /// The length of `places` when its last was an unknown token that the next may fuse with.
    unknown_end: Option<usize>,
    tokens: Vec<Token>,
}

impl<'a> Aligner<'a> {
    /// Appends to `places`, one for each ID of the run. `spans` is working memory.
    pub fn new(
        tables: Tables<'a>,
        (normalizers, stages): (&'a [Normalize], &'a [Stage]),
        shapes: &'a Shapes,
        numbering: Numbering,
        spans: &'a mut Vec<Span>,
        places: &'a mut Vec<Place>,
    ) -> Self {
        spans.clear();
        let writer = Writer {
            tables,
            shapes,
            places,
            word: if let Numbering::Texts(first) = numbering {
                first
            } else {
                u32::MAX
            },
            counts_texts: matches!(numbering, Numbering::Texts(_)),
            unknown_end: None,
            tokens: Vec::new(),
        };
        Self {
            spans,
            word_starts: VecDeque::new(),
            added: VecDeque::new(),
            noted: Vec::new(),
            normalizers,
            stages,
            normalized: Default::default(),
            staged: Vec::new(),
            writer,
        }
    }

    /// Notes text that has gone into the batch. `is_first` says that it is the start of what the stages gave.
    #[inline]
    pub(super) fn queue_text(&mut self, view: View, is_first: bool) {
        if is_first && !view.text.is_empty() && self.writer.cuts_within_words() {
            self.word_starts.push_back(self.spans.len() as u16);
        }
        view.spans.append_to(view.text.len(), self.spans);
    }

    pub(super) fn queue_token(&mut self, view: View) {
        self.added.push_back(Place {
            span: view.span(),
            word: 0,
            blanks: if self.writer.shapes.trims {
                count_blanks(view.text)
            } else {
                [0; 2]
            },
        });
    }

    pub(super) fn clear_queue(&mut self) {
        self.spans.clear();
    }

    /// Places the next added token, or ends a text.
    pub(super) fn place_break(&mut self, is_token: bool) {
        let writer = &mut self.writer;
        writer.unknown_end = None;
        if is_token {
            writer.start_word();
            let place = self.added.pop_front().expect("queued with its break");
            let word = writer.word;
            writer.places.push(Place { word, ..place });
        } else if writer.counts_texts {
            writer.word += 1;
        }
    }

    /// Whether the batch holds text as the model has seen it.
    pub(super) fn may_place_together(&self) -> bool {
        self.writer.tables.shortcut.raw_words().is_none()
    }

    /// Places the tokens of some pieces by one running sum, with no branch for each piece. Says whether the widths added
    /// up. If they do for all the pieces, they do for each, since none is ever too great.
    pub(super) fn place_together(&mut self, batch: &Batch, pieces: Range<usize>, indexes: &[u32]) -> bool {
        let writer = &mut self.writer;
        let shapes = writer.shapes;
        let mut at = batch.range(pieces.start).start;
        let end = batch.range(pieces.end - 1).end;
        let width = |&index: &u32| match shapes.get(index).width {
            0 => SPAN,
            width => width.into(),
        };
        if at + indexes.iter().map(width).sum::<usize>() != end {
            return false;
        }
        let starts_here = self.word_starts.partition_point(|&start| usize::from(start) < end);
        let listed: Vec<u16> = self.word_starts.drain(..starts_here).collect();
        let word_starts = if writer.cuts_within_words() {
            &listed[..]
        } else {
            &batch.bounds[pieces]
        };
        let spans = &self.spans[..end];
        let first_word = writer.word;
        let step = u32::from(!writer.counts_texts);
        let mut started = 0;
        writer.places.extend(indexes.iter().map(move |&index| {
            let shape = shapes.get(index);
            let start = at;
            at += usize::from(shape.width);
            started += usize::from(word_starts.get(started) == Some(&(start as u16)));
            Place {
                span: (spans[start].0, spans[at - 1].1),
                word: first_word.wrapping_add(step * started as u32),
                blanks: shape.blanks.map(u32::from),
            }
        }));
        writer.word = first_word.wrapping_add(step * word_starts.len() as u32);
        true
    }

    #[inline(always)]
    pub(super) fn note_piece(&mut self, end: usize, total_before: Running) {
        self.noted.push((end as u32, total_before));
    }

    /// Places the tokens of the pieces that have been noted, which are the batch's from `first` on.
    pub(super) fn place_noted(&mut self, batch: &Batch, first: usize, indexes: &[u32]) -> Result<()> {
        let is_short_ascii = |piece: Range<usize>| Piece::within(&batch.text, piece).as_short_ascii().is_some();
        match self.writer.tables.shortcut.raw_words() {
            None => self.place_each::<false>(batch, first, indexes, |_| Some((0, 0))),
            Some(RawWords::Bert(words)) => self.place_each::<true>(batch, first, indexes, |piece| {
                let start = usize::from(batch.text[piece.start] == b' ');
                // If ASCII is not one plain word, it has a character that no token has, and the widths show that.
                let is_plain = is_short_ascii(piece.clone()) || words.is_plain_word(&batch.text[piece][start..]);
                is_plain.then_some((start, 0))
            }),
            Some(RawWords::Marked(words)) => self.place_each::<true>(batch, first, indexes, |piece| {
                let is_plain = is_short_ascii(piece.clone()) || is_plain(&batch.text[piece.clone()]);
                is_plain.then(|| words.layout(batch.text[piece.start]))
            }),
        }
    }

    /// If a piece is no more than one word, `layout` gives the bytes before that, and the bytes that the stages add to it.
    #[inline(never)]
    fn place_each<const RAW: bool>(
        &mut self,
        batch: &Batch,
        first: usize,
        indexes: &[u32],
        layout: impl Fn(Range<usize>) -> Option<(usize, usize)>,
    ) -> Result<()> {
        // Taken out, because `place_raw` needs `&mut self`.
        let mut noted = std::mem::take(&mut self.noted);
        let all_spans = std::mem::take(self.spans);
        let shapes = self.writer.shapes;
        let each_is_a_word = !self.writer.cuts_within_words();
        let mut done = 0;
        for (&(end, total), nth) in noted.iter().zip(first..) {
            let piece = batch.range(nth);
            let spans = &all_spans[piece.clone()];
            let indexes = &indexes[done..end as usize];
            done = end as usize;
            // The models that take raw pieces give every word a token.
            if RAW && indexes.is_empty() {
                continue;
            }
            let writer = &mut self.writer;
            let last_word = writer.word;
            if each_is_a_word
                || self
                    .word_starts
                    .pop_front_if(|start| usize::from(*start) == piece.start)
                    .is_some()
            {
                writer.start_word();
            }
            if let Some((skipped, added)) = layout(piece.clone())
                && place_by_widths(shapes, indexes, &spans[skipped..], added, writer.word, writer.places)
            {
                continue;
            }
            if RAW {
                writer.word = last_word;
                self.place_raw(View::tracked(as_text(&batch.text[piece]), Spans::Listed(spans)))?;
            } else {
                writer.place_slowly(&batch.text[piece], Spans::Listed(spans), indexes, total)?;
            }
        }
        noted.clear();
        self.noted = noted;
        *self.spans = all_spans;
        Ok(())
    }

    /// Places the tokens of a piece that was in no batch.
    pub(super) fn place_unqueued(
        &mut self,
        piece: View,
        is_raw: bool,
        is_first: bool,
        indexes: &[u32],
        total: Running,
    ) -> Result<()> {
        if is_raw {
            return self.place_raw(piece);
        }
        if is_first || !self.writer.cuts_within_words() {
            self.writer.start_word();
        }
        let writer = &mut self.writer;
        let mut spans = Vec::new();
        piece.spans.append_to(piece.text.len(), &mut spans);
        if place_by_widths(writer.shapes, indexes, &spans, 0, writer.word, writer.places) {
            return Ok(());
        }
        writer.place_slowly(piece.text.as_bytes(), piece.spans, indexes, total)
    }

    /// Runs the stages that a raw piece has skipped, and the model on each word.
    #[inline(never)]
    fn place_raw(&mut self, piece: View) -> Result<()> {
        let piece = match self.writer.tables.shortcut.raw_words() {
            Some(RawWords::Bert(words)) if words.normalize(piece, &mut self.normalized[0]) => self.normalized[0].view(),
            Some(RawWords::Bert(..)) => normalize(self.normalizers, piece, Path::Plain, &mut self.normalized)?,
            _ => piece,
        };
        pretokenize(self.stages, piece, &mut self.staged, &mut |word| {
            self.writer.start_word();
            self.writer
                .place_by_model(word.text.as_bytes(), word.spans, Running::default())
        })
    }
}

impl Writer<'_> {
    #[inline(always)]
    fn cuts_within_words(&self) -> bool {
        matches!(self.tables.shortcut, Shortcut::WithinWords(_))
    }

    #[inline(always)]
    fn start_word(&mut self) {
        self.word = self.word.wrapping_add(u32::from(!self.counts_texts));
    }

    /// For a piece whose tokens' widths do not add up.
    #[inline(never)]
    fn place_slowly(&mut self, piece: &[u8], spans: Spans, indexes: &[u32], total: Running) -> Result<()> {
        // A lone token is usually the unknown one. Only BPE can leave text out.
        if let (Model::WordPiece(_) | Model::Unigram(_), &[index]) = (self.tables.model, indexes) {
            self.push(index, spans.of(0..piece.len()));
            return Ok(());
        }
        self.place_by_model(piece, spans, total)
    }

    #[inline(never)]
    fn place_by_model(&mut self, piece: &[u8], spans: Spans, mut total: Running) -> Result<()> {
        let mut tokens = std::mem::take(&mut self.tokens);
        match self.tables.model.running() {
            Some(model) => model.encode_running(piece, &mut total, &mut Vec::new(), &mut tokens, |token| token)?,
            None => self.tables.model.tokens(piece, self.tables.vocab, &mut tokens)?,
        }
        for Token { index, range } in paced(tokens.drain(..)) {
            self.push(index, spans.of(range));
        }
        self.tokens = tokens;
        Ok(())
    }

    /// Adds any token, and fuses unknowns as the IDs will be.
    fn push(&mut self, index: u32, span: Span) {
        let is_fused = self.tables.fused == Some(index);
        if is_fused
            && self.unknown_end == Some(self.places.len())
            && let Some(last) = self.places.last_mut()
        {
            last.span.1 = span.1;
            return;
        }
        let spelling = self.shapes.trims.then(|| self.tables.vocab.get_str(index)).flatten();
        self.places.push(Place {
            span,
            word: self.word,
            blanks: spelling.map_or([0; 2], count_blanks),
        });
        if is_fused {
            self.unknown_end = Some(self.places.len());
        }
    }
}

/// Places the tokens of one word if their widths add up to it, and says whether they do. They cover the bytes of `spans`,
/// and before those `added` more, which stand for the same character as the first.
#[inline(always)]
fn place_by_widths(
    shapes: &Shapes,
    indexes: &[u32],
    spans: &[Span],
    added: usize,
    word: u32,
    places: &mut Vec<Place>,
) -> bool {
    let kept = places.len();
    let mut at = 0usize;
    for &index in indexes {
        let shape = shapes.get(index);
        let end = at + usize::from(shape.width);
        let (Some(first), Some(last), 1..) = (
            spans.get(at.saturating_sub(added)),
            spans.get(end.saturating_sub(added + 1)),
            shape.width,
        ) else {
            places.truncate(kept);
            return false;
        };
        places.push(Place {
            span: (first.0, last.1),
            word,
            blanks: shape.blanks.map(u32::from),
        });
        at = end;
    }
    if at != added + spans.len() {
        places.truncate(kept);
        return false;
    }
    true
}
