//! Lays the tokens of a batch's pieces end to end.

use super::cache::{INLINE_IDS, Open, Value};
use crate::split::SPAN;

/// Twice what the pieces of a batch can need, written inline.
const ROOM: usize = 2 * INLINE_IDS * SPAN;

const GROUP: usize = 16;

/// Where the tokens are of the values that do not hold their own.
#[derive(Clone, Copy)]
pub struct Spilled<'a> {
    pub cache: &'a Open<'a>,
    pub fresh: &'a [u32],
}

/// Each method writes from `count` on, and gives the new count. There is always room after that for every piece of a
/// batch to be written inline.
pub struct Indexes(pub Vec<u32>);

impl Indexes {
    pub fn new() -> Self {
        Self(vec![0; 2 * ROOM])
    }

    /// Writes from the start.
    #[inline(never)]
    pub fn put_all(&mut self, values: &[Value], spilled: Spilled) -> usize {
        let (groups, rest) = values.as_chunks::<GROUP>();
        let mut count = 0;
        for group in groups {
            count = self.put_group(group, spilled, count);
        }
        self.put_group(rest, spilled, count)
    }

    /// Writes up to `GROUP` values as if each held its own tokens, and again if one does not.
    #[inline(always)]
    fn put_group(&mut self, group: &[Value], spilled: Spilled, count: usize) -> usize {
        // A kind is a byte, so this window needs no bounds checks.
        const WINDOW: usize = GROUP << 8;
        let room: &mut [u32; WINDOW + INLINE_IDS] =
            self.0[count..].first_chunk_mut().expect("`append` keeps this room");
        let mut used = 0;
        for value in group {
            room[used % WINDOW..][..INLINE_IDS].copy_from_slice(&value.inline());
            used += value.kind();
        }
        // A kind that is no count is more than all of a group's counts together.
        if used <= GROUP * INLINE_IDS {
            return count + used;
        }
        self.put_each(group, spilled, count)
    }

    #[inline(never)]
    fn put_each(&mut self, values: &[Value], spilled: Spilled, mut count: usize) -> usize {
        for &value in values {
            count = self.put(value, spilled, count);
        }
        count
    }

    /// Writes values for as long as they hold their own tokens and have at least this tolerance. Also gives how many.
    #[inline(always)]
    pub fn put_tolerant(&mut self, values: &[Value], tolerance: u8, mut count: usize) -> (usize, usize) {
        let indexes = &mut self.0[..];
        for (taken, value) in values.iter().enumerate() {
            if (value.kind() > INLINE_IDS) | (value.tolerance() < tolerance) {
                return (taken, count);
            }
            indexes[count..count + INLINE_IDS].copy_from_slice(&value.inline());
            count += value.kind();
        }
        (values.len(), count)
    }

    #[inline(always)]
    pub fn put(&mut self, value: Value, spilled: Spilled, count: usize) -> usize {
        if value.kind() > INLINE_IDS {
            return self.append(spilled.cache.spilled(value, spilled.fresh), count);
        }
        self.0[count..count + INLINE_IDS].copy_from_slice(&value.inline());
        count + value.kind()
    }

    #[inline(always)]
    pub fn append(&mut self, more: &[u32], count: usize) -> usize {
        let end = count + more.len();
        if self.0.len() < end + ROOM {
            self.0.resize(2 * end + ROOM, 0);
        }
        self.0[count..end].copy_from_slice(more);
        end
    }
}
