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
use crate::model::{Model, Token, as_text};
use crate::normalize::{Normalize, Path, normalize};
use crate::pretokenize::{Stage, pretokenize};
use crate::raw_words::RawWords;
use crate::shortcut::Shortcut;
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
    word_starts: VecDeque<usize>,
    /// The added tokens that wait in the batch.
    added: VecDeque<Place>,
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
            self.word_starts.push_back(self.spans.len());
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

    /// Places the tokens of the next piece of the batch. `total` is sentencepiece's, before the piece.
    #[inline(always)]
    pub(super) fn place_queued(
        &mut self,
        text: &[u8],
        piece: Range<usize>,
        indexes: &[u32],
        total: Running,
    ) -> Result<()> {
        let bytes = &text[piece.clone()];
        let spans = Spans::Listed(&self.spans[piece.clone()]);
        let writer = &mut self.writer;
        let Some(raw) = writer.tables.shortcut.raw_words() else {
            if !writer.cuts_within_words() || self.word_starts.pop_front_if(|start| *start == piece.start).is_some() {
                writer.start_word();
            }
            return writer.place(bytes, spans, indexes, total);
        };
        if writer.place_plain_word(raw, bytes, spans, indexes) {
            return Ok(());
        }
        // Taken out for the call, which borrows all else.
        let listed = std::mem::take(self.spans);
        let result = self.place_raw(raw, View::tracked(as_text(bytes), Spans::Listed(&listed[piece])));
        *self.spans = listed;
        result
    }

    /// Places the tokens of a piece that was in no batch.
    pub(super) fn place_unqueued(
        &mut self,
        piece: View,
        raw: Option<&RawWords>,
        is_first: bool,
        indexes: &[u32],
        total: Running,
    ) -> Result<()> {
        if let Some(raw) = raw {
            return self.place_raw(raw, piece);
        }
        if is_first || !self.writer.cuts_within_words() {
            self.writer.start_word();
        }
        self.writer.place(piece.text.as_bytes(), piece.spans, indexes, total)
    }

    /// Runs the stages that a raw piece has skipped, and the model on each word.
    #[inline(never)]
    fn place_raw(&mut self, raw: &RawWords, piece: View) -> Result<()> {
        let piece = match raw {
            RawWords::Marked(_) => piece,
            RawWords::Bert(words) if words.normalize(piece, &mut self.normalized[0]) => self.normalized[0].view(),
            RawWords::Bert(_) => normalize(self.normalizers, piece, Path::Plain, &mut self.normalized)?,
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

    #[inline(always)]
    fn place(&mut self, piece: &[u8], spans: Spans, indexes: &[u32], total: Running) -> Result<()> {
        if self.place_by_widths(piece.len(), spans, 0, indexes) {
            return Ok(());
        }
        self.place_by_model(piece, spans, total)
    }

    /// Places a raw piece that is no more than one word, laid out as its tokens are. Says whether it was.
    #[inline(always)]
    fn place_plain_word(&mut self, raw: &RawWords, piece: &[u8], spans: Spans, indexes: &[u32]) -> bool {
        // These models give every word a token.
        if indexes.is_empty() {
            return true;
        }
        let layout = match raw {
            RawWords::Bert(words) => {
                let start = usize::from(piece[0] == b' ');
                words.is_plain_word(&piece[start..]).then_some((start, 0))
            }
            RawWords::Marked(words) => words.plain_word(piece),
        };
        let Some((start, added)) = layout else {
            return false;
        };
        let last_word = self.word;
        self.start_word();
        let is_placed = self.place_by_widths(piece.len() - start, spans.slice(start..piece.len()), added, indexes);
        if !is_placed {
            self.word = last_word;
        }
        is_placed
    }

    /// Says whether the tokens could be placed without the model. They cover `len` bytes, and before those `added` more,
    /// which stand for the same character as the first.
    #[inline(always)]
    fn place_by_widths(&mut self, len: usize, spans: Spans, added: usize, indexes: &[u32]) -> bool {
        let kept = self.places.len();
        let mut at = 0usize;
        for &index in indexes {
            let shape = self.shapes.get(index);
            let end = at + usize::from(shape.width);
            if shape.width == 0 || end > added + len {
                self.places.truncate(kept);
                return self.place_alone(spans.of(0..len), indexes);
            }
            let bytes = at.saturating_sub(added)..(end - 1).saturating_sub(added) + 1;
            self.places.push(Place {
                span: spans.of(bytes),
                word: self.word,
                blanks: shape.blanks.map(u32::from),
            });
            at = end;
        }
        if at < added + len {
            self.places.truncate(kept);
        }
        at == added + len
    }

    /// Places a piece's only token, usually the unknown one, over all of it. Only BPE can leave text out.
    #[inline(never)]
    fn place_alone(&mut self, span: Span, indexes: &[u32]) -> bool {
        match (self.tables.model, indexes) {
            (Model::WordPiece(_) | Model::Unigram(_), &[index]) => self.push(index, span),
            _ => return false,
        }
        true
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
