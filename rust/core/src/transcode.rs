//! Code points to UTF-8, sixteen at a time.
//!
//! Real text mixes widths at every space, which a loop that branches on the width mispredicts. Here each block's bytes
//! and lengths are worked out side by side, in code that the compiler vectorizes, and then only laid end to end.

use crate::simd::dispatch;

const BLOCK: usize = 16;

/// Writes the text to the start of `out`, which grows as needed, and gives its length.
pub fn to_utf8<U: Copy + Into<u32>>(units: &[U], out: &mut Vec<u8>) -> usize {
    let room = units.len() * (size_of::<U>() + 1).min(4) + 5 * BLOCK;
    if out.len() < room {
        *out = vec![0; room.next_power_of_two()];
    }
    dispatch!(|_simd| by_blocks(units, out))
}

#[inline(always)]
fn by_blocks<U: Copy + Into<u32>>(mut units: &[U], out: &mut [u8]) -> usize {
    let mut len = 0;
    while let Some((block, rest)) = units.split_first_chunk::<BLOCK>() {
        let codes: [u32; BLOCK] = std::array::from_fn(|at| block[at].into());
        let room: &mut [u8; 5 * BLOCK] = out[len..].first_chunk_mut().expect("a block to spare");
        if codes.iter().fold(0, |all, code| all | code) < 0x80 {
            for (byte, code) in room.iter_mut().zip(codes) {
                *byte = code as u8;
            }
            units = rest;
            len += BLOCK;
        } else if codes
            .iter()
            .fold(false, |any, &code| any | (code > 0xFFFF) | (code >> 11 == 0xD800 >> 11))
        {
            len += one_by_one(&mut units, BLOCK, &mut out[len..]);
        } else {
            let mut used = 0;
            let mut words = codes;
            for word in &mut words {
                *word = encode_basic(*word);
            }
            for word in words {
                room[used % (4 * BLOCK)..][..4].copy_from_slice(&word.to_le_bytes());
                used += (word >> 24) as usize;
            }
            units = rest;
            len += used;
        }
    }
    len + one_by_one(&mut units, BLOCK, &mut out[len..])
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
            assert_eq!(&out[..len], String::from_utf16_lossy(&units).as_bytes());
        }
    }
}
