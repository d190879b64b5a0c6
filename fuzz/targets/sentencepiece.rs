//! SentencePiece models, with their character maps. An input is a file and a text.

#![no_main]

use std::ops::Range;

use fastrand::Rng;
use tokmill_core::formats::sentencepiece;
use tokmill_fuzz::{check_file, mutate, mutate_file, two_parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (file, text) = two_parts(input);
    check_file(sentencepiece::read(file), text);
});

libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_file((input, size, max_size), seed, |file, rng| change(file, 0, rng))
});

struct Field {
    tag: usize,
    whole: Range<usize>,
    value: Range<usize>,
}

const LENGTH_DELIMITED: usize = 2;

/// Changes one field of a message or of one inside it, and keeps the lengths around it right.
fn change(message: &[u8], depth: usize, rng: &mut Rng) -> Option<Vec<u8>> {
    let fields = fields(message)?;
    // The pieces are many and come first, and would otherwise get nearly all the changes.
    let skipped = if depth == 0 && rng.bool() {
        fields.len().saturating_sub(3)
    } else {
        0
    };
    let Field { tag, whole, value } = rng.choice(&fields[skipped..])?;
    let mut value = message[value.clone()].to_vec();
    match tag & 7 {
        LENGTH_DELIMITED if depth == 0 => value = change(&value, 1, rng)?,
        // In a character map, only the trie's few used units matter, and its size must hold.
        LENGTH_DELIMITED if value.len() > 256 => {
            let used = rng.choice(Vec::from_iter((0..value.len()).filter(|&at| value[at] != 0)))?;
            value[used.saturating_sub(rng.usize(..2))] ^= if rng.bool() { 1 << rng.u8(..8) } else { rng.u8(..) };
        }
        LENGTH_DELIMITED => mutate(&mut value),
        0 => value = vec![rng.u8(..7)],
        _ => {
            value = rng
                .choice([0.0, -0.0, -1.0, -20.0 * rng.clone().f32(), f32::MAX, f32::MIN])?
                .to_le_bytes()
                .into()
        }
    }
    let length = if tag & 7 == LENGTH_DELIMITED {
        varint(value.len())
    } else {
        Vec::new()
    };
    let rest = if depth == 0 && rng.u8(..4) == 0 {
        whole.start
    } else {
        whole.end
    };
    Some(
        [
            &message[..whole.start],
            &varint(*tag),
            &length,
            &value,
            &message[rest..],
        ]
        .concat(),
    )
}

fn fields(message: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    let mut at = 0;
    while at < message.len() {
        let start = at;
        let tag = read_varint(message, &mut at)?;
        let len = match tag & 7 {
            0 => 1,
            LENGTH_DELIMITED => read_varint(message, &mut at)?,
            5 => 4,
            _ => return None,
        };
        fields.push(Field {
            tag,
            whole: start..at + len,
            value: at..at + len,
        });
        at += len;
    }
    (at == message.len()).then_some(fields)
}

/// Two bytes are enough for the inputs' tags and lengths.
fn read_varint(message: &[u8], at: &mut usize) -> Option<usize> {
    let (number, len) = match *message.get(*at..)? {
        [low @ ..0x80, ..] => (low.into(), 1),
        [low, high @ ..0x80, ..] => (usize::from(low & 0x7F) | usize::from(high) << 7, 2),
        _ => return None,
    };
    *at += len;
    Some(number)
}

fn varint(number: usize) -> Vec<u8> {
    if number < 0x80 {
        vec![number as u8]
    } else {
        vec![number as u8 | 0x80, (number >> 7) as u8]
    }
}
