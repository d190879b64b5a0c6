//! Which of a text's tokens are in each row: truncation, and the windows over what it drops.

use std::ops::Range;

use crate::error::{Result, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

/// Which text of a pair loses tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    LongestFirst,
    OnlyFirst,
    OnlySecond,
}

#[derive(Clone, Copy, Debug)]
pub struct Truncation {
    /// Of a row, framing included.
    pub max_length: usize,
    pub strategy: Strategy,
    /// The end from which tokens are dropped.
    pub side: Side,
    /// The dropped tokens come in further rows.
    pub overflows: bool,
    /// The tokens that each of those repeats of the one before.
    pub stride: usize,
}

impl Truncation {
    /// The tokens that are left for text in a row. tokenizers holds the stride to the room of a single text.
    pub(super) fn room(self, framing: usize, single_framing: usize) -> Result<usize> {
        let Self { max_length, stride, .. } = self;
        let Some(room) = max_length.checked_sub(framing) else {
            return Err(invalid!(
                "max_length is {max_length}, and the special tokens alone take {framing}"
            ));
        };
        if stride > max_length.saturating_sub(single_framing) {
            return Err(invalid!(
                "stride is {stride}, and must be under the {room} tokens that max_length={max_length} leaves for text"
            ));
        }
        Ok(room)
    }

    /// How many tokens of each text a row holds. A length over `room` need not be exact, so `is_first_longer` is asked
    /// if that matters.
    pub(super) fn share(
        self,
        lens: [usize; 2],
        is_pair: bool,
        room: usize,
        is_first_longer: impl FnOnce() -> Result<bool>,
    ) -> Result<[usize; 2]> {
        let [first, second] = lens;
        if first + second <= room || room == 0 {
            return Ok(lens.map(|len| len.min(room)));
        }
        let what_is_left = |fixed: usize, strategy: &str, other: &str| {
            let left = room.checked_sub(fixed).filter(|&left| left > 0);
            left.ok_or_else(|| {
                invalid!(
                    "truncation={strategy:?} cannot make it fit: the {other} text alone fills the {room} tokens that \
                     max_length={} leaves for text",
                    self.max_length
                )
            })
        };
        match self.strategy {
            Strategy::OnlyFirst => Ok([what_is_left(second, "only_first", "second")?, second]),
            Strategy::OnlySecond if is_pair => Ok([first, what_is_left(first, "only_second", "first")?]),
            Strategy::OnlySecond => Err(invalid!(
                "it is over max_length={}, and truncation=\"only_second\" has no second text to cut",
                self.max_length
            )),
            Strategy::LongestFirst => {
                let shorter = first.min(second).min(room / 2);
                let longer = room - shorter;
                if shorter == longer || is_first_longer()? {
                    Ok([longer, shorter])
                } else {
                    Ok([shorter, longer])
                }
            }
        }
    }

    /// The windows of `size` tokens over a text of `len`.
    pub(super) fn windows(self, len: usize, size: usize) -> Result<Windows> {
        let stride = self.stride;
        if len <= size {
            return Ok(Windows::whole(len));
        }
        if size == 0 && self.overflows {
            return Err(invalid!(
                "max_length={} leaves it no token in a row, so no window can move over it",
                self.max_length
            ));
        }
        if size > 0 && stride >= size {
            return Err(invalid!(
                "stride is {stride}, and must be under the {size} tokens of it that fit in a row, or the window cannot move"
            ));
        }
        let step = size.saturating_sub(stride);
        Ok(Windows {
            count: if self.overflows {
                1 + (len - size).div_ceil(step)
            } else {
                1
            },
            side: self.side,
            len,
            size,
            step,
        })
    }
}

/// Parts of one text's tokens. The first is at the end that truncation keeps, and the last may be short.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub count: usize,
    /// Of the text.
    pub len: usize,
    size: usize,
    step: usize,
    side: Side,
}

impl Windows {
    pub fn whole(len: usize) -> Self {
        Self {
            count: 1,
            len,
            size: len,
            step: 0,
            side: Side::Right,
        }
    }

    pub fn get(self, nth: usize) -> Range<usize> {
        let near = nth * self.step;
        let far = self.len.min(near + self.size);
        match self.side {
            Side::Right => near..far,
            Side::Left => self.len - far..self.len - near,
        }
    }
}
