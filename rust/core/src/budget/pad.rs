//! Texts, or pairs of them, as rows of one width. Framing and truncation are those of tokenizers.

use crate::error::{Result, invalid, unsupported};
use crate::interrupt;
use crate::spec::{Frame, Part};
use crate::text::Text;
use crate::tokenizer::{Flat, Options, Tokenizer};

#[derive(Clone, Copy, Debug)]
pub struct Padding {
    /// Longer rows lose the end of their text.
    pub max_length: Option<usize>,
    /// Rows are at least this wide, and as wide as the longest.
    pub min_width: usize,
    pub on_left: bool,
    pub id: u32,
}

/// Three tables, row by row.
pub struct Padded {
    pub width: usize,
    pub ids: Vec<i64>,
    pub mask: Vec<i64>,
    pub type_ids: Vec<i64>,
}

/// The tokens kept of each text: the longer gives way first, and keeps the odd token.
fn share([first, second]: [usize; 2], room: usize) -> [usize; 2] {
    let shorter = first.min(second).min(room / 2);
    let longer = first.max(second).min(room - shorter);
    if first > second {
        [longer, shorter]
    } else {
        [shorter, longer]
    }
}

fn ids_of(flat: &Flat, row: usize) -> &[u32] {
    &flat.ids[flat.offsets[row]..flat.offsets[row + 1]]
}

impl Tokenizer {
    pub fn encode_padded(
        &self,
        texts: &[Text],
        pairs: Option<&[Text]>,
        options: &Options,
        padding: Padding,
        threads: usize,
    ) -> Result<Padded> {
        let frames = self.frames(pairs.is_some(), options.add_special_tokens)?;
        if let Some(pairs) = pairs.filter(|pairs| pairs.len() != texts.len()) {
            return Err(invalid!(
                "there are {} texts and {} pairs: each text needs one",
                texts.len(),
                pairs.len()
            ));
        }
        let framing = frames
            .iter()
            .filter(|frame| matches!(frame.part, Part::Token(_)))
            .count();
        let max_length = padding.max_length.unwrap_or(usize::MAX);
        let room = max_length
            .checked_sub(framing)
            .ok_or_else(|| invalid!("max_length is {max_length}, and the special tokens alone take {framing}"))?;

        let bare = Options {
            add_special_tokens: false,
            ..options.clone()
        };
        let firsts = self.encode_batch(texts, &bare, threads)?;
        let seconds = pairs
            .map(|pairs| self.encode_batch(pairs, &bare, threads))
            .transpose()?;
        let kept = |row: usize| {
            let both = [
                ids_of(&firsts, row),
                seconds.as_ref().map_or(&[][..], |seconds| ids_of(seconds, row)),
            ];
            let [first, second] = share(both.map(<[u32]>::len), room);
            [&both[0][..first], &both[1][..second]]
        };
        let length = |[first, second]: [&[u32]; 2]| framing + first.len() + second.len();
        let width = (0..texts.len())
            .map(kept)
            .map(length)
            .fold(padding.min_width, usize::max);

        let table = || {
            let mut table = Vec::new();
            let reserved = table.try_reserve_exact(texts.len().saturating_mul(width));
            reserved
                .map(|()| table)
                .map_err(|_| invalid!("there is no memory for {} rows of {width} tokens", texts.len()))
        };
        let mut out = Padded {
            width,
            ids: table()?,
            mask: table()?,
            type_ids: table()?,
        };
        for both in (0..texts.len()).map(kept) {
            let spare = width - length(both);
            let left = if padding.on_left { spare } else { 0 };
            out.extend(std::iter::repeat_n(padding.id, left), 0, 0);
            for frame in &frames {
                let ids = match &frame.part {
                    Part::Token(id) => std::slice::from_ref(id),
                    Part::First => both[0],
                    Part::Second => both[1],
                };
                out.extend(ids.iter().copied(), 1, frame.type_id);
            }
            out.extend(std::iter::repeat_n(padding.id, spare - left), 0, 0);
            interrupt::check()?;
        }
        Ok(out)
    }

    fn frames(&self, paired: bool, add_special_tokens: bool) -> Result<Vec<Frame>> {
        let frames = if paired {
            &self.spec.framing.pair
        } else {
            &self.spec.framing.single
        };
        if frames.is_empty() {
            return Err(unsupported!(
                "this tokenizer has no usable template for a pair of texts"
            ));
        }
        Ok(frames
            .iter()
            .copied()
            .filter(|frame| add_special_tokens || !matches!(frame.part, Part::Token(_)))
            .collect())
    }
}

impl Padded {
    fn extend(&mut self, ids: impl Iterator<Item = u32>, mask: i64, type_id: u32) {
        self.ids.extend(ids.map(i64::from));
        self.mask.resize(self.ids.len(), mask);
        self.type_ids.resize(self.ids.len(), type_id.into());
    }
}
