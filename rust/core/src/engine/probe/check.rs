//! Holds the cache and its probe to their plain meaning, for a test and for the fuzzer.

use bytemuck::Zeroable;

use super::{Group, Miss, probe_homes};
use crate::engine::cache::{Cache, INLINE_IDS, Key, LONGEST_KEY, LONGEST_SHORT_KEY, Open, Size, Value};
use crate::simd::at_each_level;
use crate::split::{Batch, SPAN};

/// Inserts each piece that is paired with `true`, and looks up each other one. No piece may get another's IDs, and the
/// probe must find just the short pieces that are in their home slots, at every level that the processor has.
pub fn check_probe(pieces: &[(&str, bool)]) {
    let mut cache = Cache::new(Size::Small);
    let mut batch = Batch::new();
    let mut short_keys = Vec::new();
    for &(piece, is_inserted) in pieces {
        let piece = piece.as_bytes();
        if piece.is_empty() || !batch.push(piece) {
            continue;
        }
        let short = Key::short(batch.sixteen_at(batch.used() - piece.len()), piece.len());
        let is_short = piece.len() <= LONGEST_SHORT_KEY;
        short_keys.push(is_short.then_some(short));
        let key = if is_short { short } else { Key::long(piece) };
        let ids = ids_for(piece);
        // Opened for each piece, so that it grows.
        let mut cache = cache.open();
        let home = cache.ask_for(key);
        if is_inserted && piece.len() <= LONGEST_KEY {
            let fresh = [&ids[..], &[0; INLINE_IDS]].concat();
            cache.insert(key, home, piece, Value::fresh(&fresh, 0..ids.len(), 0), &ids);
            continue;
        }
        let (value, is_found) = cache.get_short(short, cache.ask_for(short));
        let found = if is_short {
            is_found.then_some(value)
        } else {
            cache.get_long(key, home, piece)
        };
        assert!(is_short || !is_found);
        assert!(found.is_none_or(|value| ids_of(&cache, value) == ids));
    }
    if batch.count == 0 {
        return;
    }
    let mut cache = cache.open();
    let at_home = |nth: usize| {
        let key = short_keys[nth]?;
        (cache.slots[key.home(cache.mask)].key == key).then(|| ids_for(batch.piece(nth)))
    };
    let expected = Vec::from_iter((0..batch.count).map(at_home));
    let mut groups: Box<[Group; 2]> = bytemuck::zeroed_box();
    let mut values: Box<[Value; SPAN]> = bytemuck::zeroed_box();
    at_each_level!(|simd| {
        values[..batch.count].fill(Value::zeroed());
        let mut missed = Vec::new();
        probe_homes(simd, &mut groups, &batch, &mut cache, &mut values, |miss, cache, _| {
            let Miss { key, home, piece } = miss;
            assert!(short_keys[piece as usize].map_or(key.is_stand_in(), |own| own == key && !key.is_stand_in()));
            assert_eq!(home as usize, key.home(cache.mask));
            missed.push(piece as usize);
        });
        let is_hit = |nth: usize| !missed.contains(&nth);
        let found = (0..batch.count).map(|nth| is_hit(nth).then(|| ids_of(&cache, values[nth])));
        assert_eq!(Vec::from_iter(found), expected);
    });
}

/// Made-up IDs that depend on every byte. Some are too many for a slot.
fn ids_for(piece: &[u8]) -> Vec<u32> {
    let hash = crc32fast::hash(piece);
    (0..=hash % 7).map(|nth| hash.rotate_left(nth) >> 11).collect()
}

fn ids_of(cache: &Open, value: Value) -> Vec<u32> {
    match value.inline().get(..value.kind()) {
        Some(ids) => ids.to_vec(),
        None => cache.spilled(&[]).all_of(&value).to_vec(),
    }
}
