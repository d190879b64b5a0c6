//! Texts or pairs that have been encoded, and the rows that they make: framing, windows of tokens, and padding.

use std::ops::Range;

use super::window::{Side, Windows};
use crate::engine::Place;
use crate::spec::{Frame, Part};
use crate::tokenizer::{Aligned, Template};

#[derive(Clone, Copy, Debug)]
pub struct Padding {
    /// With `None`, that of the longest row.
    pub width: Option<usize>,
    pub side: Side,
    pub id: u32,
    pub type_id: u32,
}

impl Padding {
    /// It leaves every row as long as it is.
    pub const NONE: Self = Self {
        width: Some(0),
        side: Side::Right,
        id: 0,
        type_id: 0,
    };
}

/// A text or a pair. The second text's tokens follow the first's, and a single text has an empty second.
pub(super) struct Sample {
    /// Which of `Samples::tokens` has its tokens, and where they start.
    pub task: usize,
    pub start: usize,
    pub windows: [Windows; 2],
}

/// The samples of a batch. Their rows are numbered by window: first by that of the text which leads in the template,
/// then by that of the other. So row 0 is what truncation keeps.
pub struct Samples {
    pub(super) tokens: Vec<Aligned>,
    pub(super) samples: Vec<Sample>,
    pub(super) frames: Vec<Frame>,
    pub(super) add_special_tokens: bool,
}

pub(super) fn count_framing(frames: &[Frame]) -> usize {
    let is_token = |frame: &&Frame| matches!(frame.part, Part::Token(_));
    frames.iter().filter(is_token).count()
}

impl Samples {
    pub fn count(&self) -> usize {
        self.samples.len()
    }

    /// The length of a sample's row 0 with no padding. No other row of it is longer.
    pub fn width(&self, sample: usize) -> usize {
        let [first, second] = self.samples[sample].windows;
        count_framing(&self.frames) + first.get(0).len() + second.get(0).len()
    }

    /// Whether truncation leaves no token of some text that has one.
    pub fn drops_a_text(&self) -> bool {
        let mut all = self.samples.iter().flat_map(|sample| sample.windows);
        all.any(|windows| windows.len > 0 && windows.get(0).is_empty())
    }

    /// Which text comes first in the template.
    fn leading(&self) -> usize {
        let first_text = self.frames.iter().find(|frame| !matches!(frame.part, Part::Token(_)));
        usize::from(first_text.is_some_and(|frame| frame.part == Part::Second))
    }

    /// The number of windows over the text that does not lead.
    fn others(&self, sample: usize) -> usize {
        self.samples[sample].windows[1 - self.leading()].count
    }

    pub fn row_count(&self, sample: usize) -> usize {
        let [first, second] = self.samples[sample].windows;
        first.count.saturating_mul(second.count)
    }

    /// The rows that tokenizers lists as a row's overflow, in its order: those in which a text that is at its first
    /// window has moved on, and the other text has stayed or done the same.
    pub fn overflow(&self, sample: usize, number: usize) -> impl Iterator<Item = usize> + use<> {
        let others = self.others(sample);
        let end = self.row_count(sample);
        let (leader_moves, other_moves) = match (number / others, number % others) {
            (0, 0) => ((others..end).step_by(1), 1..others),
            (0, _) => ((number + others..end).step_by(others), 0..0),
            (_, 0) => ((0..0).step_by(1), number + 1..number + others),
            _ => ((0..0).step_by(1), 0..0),
        };
        leader_moves.chain(other_moves)
    }

    /// `padding` has a width, and a longer row stays longer. `template` is that of the tokenizer that made these.
    pub fn row<'a>(&'a self, sample: usize, number: usize, padding: Padding, template: &'a Template) -> Row<'a> {
        let others = self.others(sample);
        let mut nths = [number / others, number % others];
        nths.rotate_left(self.leading());
        Row {
            samples: self,
            sample: &self.samples[sample],
            nths,
            padding,
            template,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    samples: &'a Samples,
    sample: &'a Sample,
    /// Which window of each text it has.
    nths: [usize; 2],
    padding: Padding,
    template: &'a Template,
}

/// A part of a row.
pub(super) enum Stretch<'a> {
    Filler(Filler),
    Passage(Passage<'a>),
}

/// Framing or padding: some copies of a token that stands for no text.
#[derive(Clone, Copy)]
pub(super) struct Filler {
    pub id: u32,
    pub count: usize,
    pub type_id: u32,
    pub is_padding: bool,
}

/// A window of one text's tokens.
#[derive(Clone, Copy)]
pub(super) struct Passage<'a> {
    pub ids: &'a [u32],
    /// Empty unless the layout needs them.
    pub places: &'a [Place],
    pub sequence: usize,
    pub type_id: u32,
    template: &'a Template,
}

impl Passage<'_> {
    #[inline]
    pub fn offsets(self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.places.len()).map(move |nth| self.offsets_of(nth))
    }

    #[inline]
    pub fn offsets_of(self, nth: usize) -> (u32, u32) {
        self.template.offsets(&self.places[nth], nth == 0)
    }
}

impl<'a> Row<'a> {
    /// Which of a text's tokens the row has. It counts from the text's start only if the truncation `overflows`.
    pub(super) fn window(self, sequence: usize) -> Range<usize> {
        self.sample.windows[sequence].get(self.nths[sequence])
    }

    fn unpadded_width(self) -> usize {
        count_framing(&self.samples.frames) + self.window(0).len() + self.window(1).len()
    }

    pub fn width(self) -> usize {
        self.unpadded_width().max(self.padding.width.unwrap_or(0))
    }

    pub(super) fn stretches(self) -> impl Iterator<Item = Stretch<'a>> {
        let spare = self.width() - self.unpadded_width();
        let pad = |side: Side| {
            Stretch::Filler(Filler {
                id: self.padding.id,
                count: if side == self.padding.side { spare } else { 0 },
                type_id: self.padding.type_id,
                is_padding: true,
            })
        };
        let framed = self.samples.frames.iter().map(move |&frame| match frame.part {
            Part::Token(id) => Stretch::Filler(Filler {
                id,
                count: 1,
                type_id: frame.type_id,
                is_padding: false,
            }),
            _ => Stretch::Passage(self.passage(frame)),
        });
        [pad(Side::Left)].into_iter().chain(framed).chain([pad(Side::Right)])
    }

    fn passage(self, frame: Frame) -> Passage<'a> {
        let sequence = usize::from(frame.part == Part::Second);
        let tokens = &self.samples.tokens[self.sample.task];
        let start = self.sample.start + sequence * self.sample.windows[0].len;
        let window = self.window(sequence);
        let window = start + window.start..start + window.end;
        Passage {
            places: tokens.places.get(window.clone()).unwrap_or_default(),
            ids: &tokens.ids[window],
            sequence,
            type_id: match self.nths[sequence] {
                0 => frame.type_id,
                _ => self.template.overflow_type_id(frame, self.samples.add_special_tokens),
            },
            template: self.template,
        }
    }
}
