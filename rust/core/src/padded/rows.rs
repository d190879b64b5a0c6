//! Writes the rows of a batch as tables.

use super::samples::{Filler, Padding, Passage, Samples, Stretch};
use crate::error::{Result, invalid};
use crate::interrupt::Pace;
use crate::table::large_vec;
use crate::tokenizer::Template;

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

pub(super) fn write(samples: &Samples, template: &Template, padding: Padding, columns: Columns) -> Result<Padded> {
    let mut width = padding.width.unwrap_or(0);
    let mut row_count = 0usize;
    for sample in 0..samples.count() {
        let len = samples.width(sample);
        if len > width && padding.width.is_some() {
            return Err(invalid!("it has {len} tokens, max_length is {width}, and truncation is off").in_text(sample));
        }
        width = width.max(len);
        row_count = row_count.saturating_add(samples.row_count(sample));
    }
    let padding = Padding {
        width: Some(width),
        ..padding
    };

    let mut writer = Writer {
        out: Padded::with_room(row_count, width, columns)?,
        columns,
    };
    let mut pace = Pace::default();
    for sample in 0..samples.count() {
        for number in [0].into_iter().chain(samples.overflow(sample, 0)) {
            pace.skip(1 + width);
            writer.out.samples.push(sample as i64);
            for stretch in samples.row(sample, number, padding, template).stretches() {
                match stretch {
                    Stretch::Filler(filler) => writer.put_filler(filler),
                    Stretch::Passage(passage) => writer.put_passage(passage),
                }
            }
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

struct Writer {
    out: Padded,
    columns: Columns,
}

impl Writer {
    fn put_filler(&mut self, filler: Filler) {
        let out = &mut self.out;
        let end = out.ids.len() + filler.count;
        out.ids.resize(end, filler.id.into());
        out.mask.resize(end, (!filler.is_padding).into());
        out.type_ids.resize(end, filler.type_id.into());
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

    fn put_passage(&mut self, passage: Passage) {
        let out = &mut self.out;
        out.ids.extend(passage.ids.iter().map(|&id| i64::from(id)));
        let end = out.ids.len();
        out.mask.resize(end, 1);
        out.type_ids.resize(end, passage.type_id.into());
        if self.columns.special_mask {
            out.special_mask.resize(end, 0);
        }
        if self.columns.offsets {
            let widen = |(start, end)| [i64::from(start), i64::from(end)];
            out.offsets.extend(passage.offsets().map(widen));
        }
        if self.columns.word_ids {
            out.word_ids
                .extend(passage.places.iter().map(|place| i64::from(place.word)));
            out.sequence_ids.resize(end, passage.sequence as i64);
        }
    }
}
