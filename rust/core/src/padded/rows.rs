//! Writes the rows: framing, windows of tokens, and padding.

use super::Layout;
use super::window::{Side, Windows};
use crate::engine::Place;
use crate::error::{Result, invalid};
use crate::interrupt::Pace;
use crate::spec::{Frame, Part};
use crate::table::large_vec;
use crate::tokenizer::{Aligned, Template};

#[derive(Clone, Copy, Debug)]
pub struct Padding {
    /// With `None`, that of the longest row.
    pub width: Option<usize>,
    pub side: Side,
    pub id: u32,
}

/// The tables that are wanted, beyond the three that always are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Columns {
    pub offsets: bool,
    pub special_mask: bool,
    /// And sequence IDs.
    pub word_ids: bool,
}

impl Columns {
    pub(super) fn needs_places(self) -> bool {
        self.offsets || self.word_ids
    }
}

/// Tables, row by row. One that was not asked for is empty.
pub struct Padded {
    pub width: usize,
    /// For each row, the index of the text or pair that it is from.
    pub samples: Vec<i64>,
    pub ids: Vec<i64>,
    pub mask: Vec<i64>,
    pub type_ids: Vec<i64>,
    pub special_mask: Vec<i64>,
    pub offsets: Vec<[i64; 2]>,
    /// Both are -1 for framing and padding.
    pub word_ids: Vec<i64>,
    pub sequence_ids: Vec<i64>,
}

/// The tokens of some samples.
#[derive(Default)]
pub(super) struct Task {
    pub tokens: Aligned,
    pub samples: Vec<Sample>,
}

/// A text or a pair. The second text's tokens follow the first's, and a single text has an empty second.
pub(super) struct Sample {
    pub start: usize,
    pub windows: [Windows; 2],
}

impl Sample {
    fn row_count(&self) -> usize {
        self.windows[0].count.saturating_mul(self.windows[1].count)
    }

    /// The window of each text in each row. In tokenizers' order the first row has both first windows. Then the text that
    /// is `leading` in the template moves on, and last the other moves beside its first window.
    fn rows(&self, leading: usize) -> impl Iterator<Item = [usize; 2]> {
        let others = self.windows[1 - leading].count;
        let numbers = [0].into_iter().chain(others..self.row_count()).chain(1..others);
        numbers.map(move |number| {
            let mut row = [number / others, number % others];
            row.rotate_left(leading);
            row
        })
    }

    fn text_len(&self, row: [usize; 2]) -> usize {
        self.windows[0].get(row[0]).len() + self.windows[1].get(row[1]).len()
    }
}

pub(super) fn write(tasks: &[Task], frames: &[Frame], template: &Template, layout: &Layout) -> Result<Padded> {
    let is_token = |frame: &&Frame| matches!(frame.part, Part::Token(_));
    let framing = frames.iter().filter(is_token).count();
    let first_text = frames.iter().find(|frame| !is_token(frame));
    let leading = usize::from(first_text.is_some_and(|frame| frame.part == Part::Second));
    let samples = || {
        tasks
            .iter()
            .flat_map(|task| task.samples.iter().map(move |sample| (&task.tokens, sample)))
    };

    let mut width = layout.padding.width.unwrap_or(0);
    let mut row_count = 0usize;
    for (index, (_, sample)) in samples().enumerate() {
        let len = framing + sample.text_len([0, 0]);
        if len > width && layout.padding.width.is_some() {
            return Err(invalid!("it has {len} tokens, max_length is {width}, and truncation is off").in_text(index));
        }
        width = width.max(len);
        row_count = row_count.saturating_add(sample.row_count());
    }

    let mut writer = Writer {
        out: Padded::with_room(row_count, width, layout.columns)?,
        columns: layout.columns,
        template,
    };
    let mut pace = Pace::default();
    for (index, (tokens, sample)) in samples().enumerate() {
        for row in sample.rows(leading) {
            pace.skip(1 + width);
            writer.out.samples.push(index as i64);
            let spare = width - framing - sample.text_len(row);
            let on_left = if layout.padding.side == Side::Left { spare } else { 0 };
            writer.put_fixed(layout.padding.id, on_left, 0, 0);
            for &frame in frames {
                if let Part::Token(id) = frame.part {
                    writer.put_fixed(id, 1, 1, frame.type_id);
                    continue;
                }
                let sequence = usize::from(frame.part == Part::Second);
                let start = sample.start + sequence * sample.windows[0].len;
                let window = sample.windows[sequence].get(row[sequence]);
                let window = start + window.start..start + window.end;
                let type_id = match row[sequence] {
                    0 => frame.type_id,
                    _ => template.overflow_type_id(frame, layout.options.add_special_tokens),
                };
                let places = tokens.places.get(window.clone()).unwrap_or_default();
                writer.put_text(&tokens.ids[window], places, sequence, type_id);
            }
            writer.put_fixed(layout.padding.id, spare - on_left, 0, 0);
        }
    }
    Ok(writer.out)
}

impl Padded {
    fn with_room(rows: usize, width: usize, columns: Columns) -> Result<Self> {
        fn table<T>(len: usize, is_wanted: bool) -> Option<Vec<T>> {
            let len = if is_wanted { len } else { 0 };
            Some(large_vec(len)).filter(|table| table.capacity() >= len)
        }
        let cells = rows.saturating_mul(width);
        let reserve = || {
            Some(Self {
                width,
                samples: table(rows, true)?,
                ids: table(cells, true)?,
                mask: table(cells, true)?,
                type_ids: table(cells, true)?,
                special_mask: table(cells, columns.special_mask)?,
                offsets: table(cells, columns.offsets)?,
                word_ids: table(cells, columns.word_ids)?,
                sequence_ids: table(cells, columns.word_ids)?,
            })
        };
        reserve().ok_or_else(|| invalid!("there is no memory for {rows} rows of {width} tokens"))
    }
}

struct Writer<'a> {
    out: Padded,
    columns: Columns,
    template: &'a Template,
}

impl Writer<'_> {
    /// Framing or padding: `count` of a token that stands for no text.
    fn put_fixed(&mut self, id: u32, count: usize, mask: i64, type_id: u32) {
        let out = &mut self.out;
        let end = out.ids.len() + count;
        out.ids.resize(end, id.into());
        out.mask.resize(end, mask);
        out.type_ids.resize(end, type_id.into());
        if self.columns.special_mask {
            out.special_mask.resize(end, 1);
        }
        if self.columns.offsets {
            out.offsets.resize(end, [0, 0]);
        }
        if self.columns.word_ids {
            out.word_ids.resize(end, -1);
            out.sequence_ids.resize(end, -1);
        }
    }

    fn put_text(&mut self, ids: &[u32], places: &[Place], sequence: usize, type_id: u32) {
        let out = &mut self.out;
        out.ids.extend(ids.iter().map(|&id| i64::from(id)));
        let end = out.ids.len();
        out.mask.resize(end, 1);
        out.type_ids.resize(end, type_id.into());
        if self.columns.special_mask {
            out.special_mask.resize(end, 0);
        }
        if self.columns.offsets {
            out.offsets.extend(places.iter().enumerate().map(|(nth, place)| {
                let (start, end) = self.template.offsets(place, nth == 0);
                [i64::from(start), i64::from(end)]
            }));
        }
        if self.columns.word_ids {
            out.word_ids.extend(places.iter().map(|place| i64::from(place.word)));
            out.sequence_ids.resize(end, sequence as i64);
        }
    }
}
