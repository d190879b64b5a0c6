//! Each operation, at every level that the processor has, against the same done a byte at a time.

use super::*;

const ROUNDS: usize = 3000;

fn random_block(rng: &mut fastrand::Rng) -> [u8; 64] {
    std::array::from_fn(|_| rng.u8(..))
}

fn mask_of(block: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
    (0..64).map(|at| u64::from(test(block[at])) << at).sum()
}

#[test]
fn every_level_finds_the_bytes_in_a_range() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..ROUNDS {
        let block = random_block(&mut rng);
        let low = rng.u8(..127);
        let high = rng.u8(low..127);
        for (low, high) in [(low, high), (low + 129, high + 129)] {
            let expected = mask_of(&block, |byte| (low..=high).contains(&byte));
            at_each_level!(|simd| assert_eq!(simd.between(&block, low, high), expected));
        }
        let expected = mask_of(&block, |byte| byte == low);
        at_each_level!(|simd| assert_eq!(simd.equal(&block, low), expected));
    }
}

#[test]
fn every_level_finds_the_bytes_with_each_bit() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..ROUNDS {
        let block = random_block(&mut rng);
        let expected = eight(|bit| mask_of(&block, |byte| byte >> bit & 1 == 1));
        at_each_level!(|simd| {
            assert_eq!(eight(|bit| simd.flagged(&block, 1 << bit)), expected);
            assert_eq!(simd.all_flagged(&block), expected);
        });
    }
}

#[test]
fn every_level_finds_the_members_of_sets() {
    const SETS: AsciiSets = AsciiSets::new([
        &[0..=0],
        &[127..=127],
        &[63..=64],
        &[1..=127],
        &[],
        &[b'0'..=b'9', b'A'..=b'F', b'a'..=b'f'],
        &[0..=63],
        &[b'A'..=b'z', b' '..=b' '],
    ]);
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..ROUNDS {
        let block = random_block(&mut rng);
        let is_in = |set: usize, byte: u8| SETS.ranges[set].iter().any(|range| range.contains(&byte));
        let expected = eight(|set| mask_of(&block, |byte| is_in(set, byte)));
        at_each_level!(|simd| assert_eq!(simd.members(&block, &SETS), expected));
    }
}

#[test]
fn every_level_lists_the_bits_of_a_mask() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..ROUNDS {
        let density = rng.u8(..=128);
        let mask = mask_of(&random_block(&mut rng), |byte| byte / 2 < density);
        let start = rng.u16(..20_000);
        let expected = Vec::from_iter((0..64).filter(|at| mask >> at & 1 == 1).map(|at| start + at));
        at_each_level!(|simd| {
            let mut positions = [0; _];
            simd.positions(mask, start, &mut positions);
            assert_eq!(positions[..expected.len()], expected);
        });
    }
}

#[test]
fn every_level_keeps_the_words_under_a_limit() {
    let mut rng = fastrand::Rng::with_seed(8);
    for _ in 0..ROUNDS {
        let words: [u32; 8] = std::array::from_fn(|_| rng.u32(..1 << 31));
        let limit = words[rng.usize(..8)].max(1) - 1 + rng.u32(..2);
        let lanes = Vec::from_iter((0..8).filter(|&lane| words[lane] < limit));
        at_each_level!(|simd| {
            let mut out = [0; 8];
            let kept = simd.keep_under(words, limit, &mut out);
            assert_eq!(kept, lanes.iter().map(|lane| 1 << lane).sum::<u8>());
            assert!(lanes.iter().zip(out).all(|(&lane, word)| words[lane] == word));
        });
    }
}

#[test]
fn every_level_copies_a_short_text() {
    let block = random_block(&mut fastrand::Rng::with_seed(7));
    for len in 0..64 {
        let expected = std::array::from_fn(|at| if at < len { block[at] } else { 0 });
        at_each_level!(|simd| {
            let mut out = [0; 64];
            simd.put_short(&block[..len], &mut out);
            assert_eq!(out, expected);
        });
    }
}

#[test]
fn every_level_puts_codes_only_if_all_are_ascii() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..ROUNDS {
        let mut codes: [u32; 16] = std::array::from_fn(|_| rng.u32(..0x80));
        codes[rng.usize(..16)] |= 1 << rng.u32(..21);
        let expected = codes.iter().all(|&code| code < 0x80).then_some(codes);
        at_each_level!(|simd| {
            let mut out = [0; _];
            let found = simd
                .put_ascii(codes, &mut out)
                .then(|| std::array::from_fn(|at| out[at].into()));
            assert_eq!(found, expected);
        });
    }
}

#[test]
fn every_level_widens_units_of_each_size() {
    let codes: [u32; 16] = std::array::from_fn(|at| 0xF1E2_D3C4u32.rotate_left(at as u32));
    at_each_level!(|simd| {
        assert_eq!(simd.widen(&codes), codes);
        assert_eq!(
            simd.widen(&codes.map(|code| code as u16)),
            codes.map(|code| code & 0xFFFF)
        );
        assert_eq!(simd.widen(&codes.map(|code| code as u8)), codes.map(|code| code & 0xFF));
    });
}

#[test]
fn every_level_joins_the_bytes_of_words() {
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..ROUNDS {
        let shortest = rng.u32(1..=3);
        let words: [u32; 16] = std::array::from_fn(|_| rng.u32(shortest..=3) << 24 | rng.u32(..1 << 24));
        let bytes_of = |word: &u32| word.to_le_bytes().into_iter().take((word >> 24) as usize);
        let expected = Vec::from_iter(words.iter().flat_map(bytes_of));
        at_each_level!(|simd| {
            let mut joined = [0; _];
            let len = simd.join(words, &mut joined);
            assert_eq!(joined[..len], expected);
        });
    }
}

/// Or else the tests above would pass without running any NEON code.
#[cfg(target_arch = "aarch64")]
#[test]
fn aarch64_uses_neon() {
    assert_eq!(simd_level(), "neon");
}
