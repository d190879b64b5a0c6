//! Code points to UTF-8, sixteen at a time.
//!
//! Real text mixes widths at every space, which a loop that branches on the width mispredicts. Here each block's bytes
//! and lengths are worked out side by side, in code that the compiler vectorizes, and then only laid end to end.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use crate::simd::{Joined, Simd, dispatch};

const BLOCK: usize = 16;

/// Writes the text to the start of `out`, which grows as needed, and gives its length.
pub fn to_utf8<U: Pod + Into<u32>>(units: &[U], out: &mut Vec<u8>) -> usize {
    let room = units.len() * (size_of::<U>() + 1).min(4) + size_of::<Joined>();
    if out.len() < room {
        *out = vec![0; room.next_power_of_two()];
    }
    dispatch!(|simd| by_blocks(simd, units, out))
}

#[inline(always)]
fn by_blocks<U: Pod + Into<u32>>(simd: impl Simd, mut units: &[U], out: &mut [u8]) -> usize {
    let mut len = 0;
    while let Some((block, rest)) = units.split_first_chunk() {
        if let Some(used) = put_block(simd, block, &mut out[len..]) {
            units = rest;
            len += used;
        } else {
            len += one_by_one(&mut units, BLOCK, &mut out[len..]);
        }
    }
    // The last block is filled up with zeros, each of which makes one byte too many.
    let mut last = [0; 64];
    simd.put_short(cast_slice(units), &mut last);
    let last: [U; BLOCK] = pod_read_unaligned(&last[..BLOCK * size_of::<U>()]);
    match put_block(simd, &last, &mut out[len..]) {
        Some(used) => len + used - (BLOCK - units.len()),
        None => len + one_by_one(&mut units, BLOCK, &mut out[len..]),
    }
}

/// Gives the number of bytes written. `None` for a block with a surrogate, or a character from U+10000 on.
#[inline(always)]
fn put_block<U: Pod + Into<u32>>(simd: impl Simd, block: &[U; BLOCK], out: &mut [u8]) -> Option<usize> {
    let mut codes = simd.widen(block);
    let room: &mut Joined = out.first_chunk_mut().expect("a block to spare");
    if simd.put_ascii(codes, room) {
        return Some(BLOCK);
    }
    let is_rare = |code: u32| (code > 0xFFFF) | (code >> 11 == 0xD800 >> 11);
    if codes.iter().fold(false, |any, &code| any | is_rare(code)) {
        return None;
    }
    for code in &mut codes {
        *code = encode_basic(*code);
    }
    Some(simd.join(codes, room))
}

/// The bytes of a character under U+10000, lowest first, with their number in the top byte.
#[inline(always)]
fn encode_basic(code: u32) -> u32 {
    let two = 0x0200_80C0 | code >> 6 | (code & 0x3F) << 8;
    let three = 0x0380_80E0 | code >> 12 | (code & 0xFC0) << 2 | (code & 0x3F) << 16;
    if code < 0x80 {
        0x0100_0000 | code
    } else if code < 0x800 {
        two
    } else {
        three
    }
}

/// The plain way, for up to `most` characters. It joins a pair of surrogates, and makes any other U+FFFD.
fn one_by_one<U: Copy + Into<u32>>(units: &mut &[U], most: usize, out: &mut [u8]) -> usize {
    let mut len = 0;
    for _ in 0..most {
        let Some(mut code) = units.split_off_first().map(|&unit| unit.into()) else {
            break;
        };
        if let (0xD800..0xDC00, Some(low @ 0xDC00..0xE000)) = (code, units.first().map(|&unit| unit.into())) {
            code = 0x1_0000 + ((code & 0x3FF) << 10 | low & 0x3FF);
            *units = &units[1..];
        }
        len += char::from_u32(code)
            .unwrap_or(char::REPLACEMENT_CHARACTER)
            .encode_utf8(&mut out[len..])
            .len();
    }
    len
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::at_each_level;

    #[test]
    fn equals_the_standard_librarys_lossy_reading_of_utf16() {
        let mut rng = fastrand::Rng::with_seed(7);
        let mut out = Vec::new();
        for _ in 0..5000 {
            let highest = [0x7F, 0x100, 0x900, 0xD7FF, 0xFFFF][rng.usize(..5)];
            let units: Vec<u16> = (0..rng.usize(..80))
                .map(|_| rng.u16(..=highest) >> (8 * rng.u8(..2)))
                .collect();
            let len = to_utf8(&units, &mut out);
            let expected = String::from_utf16_lossy(&units);
            assert_eq!(&out[..len], expected.as_bytes());
            at_each_level!(|simd| {
                out.fill(0);
                let len = by_blocks(simd, &units, &mut out);
                assert_eq!(&out[..len], expected.as_bytes());
            });
        }
    }
}
