//! The cache, and its probe at every vector level. An input is pieces with `|` between them.

#![no_main]

use tokmill_fuzz::as_text;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = as_text(input);
    // Each piece comes with its prefixes, whose keys are nearly its own, and then all come again in the other role.
    let mut pieces = Vec::new();
    for is_first_round in [true, false] {
        for (nth, piece) in text.split('|').enumerate() {
            for shorter in 0..4 {
                let end = piece.floor_char_boundary(piece.len().saturating_sub(shorter));
                pieces.push((&piece[..end], (nth + shorter).is_multiple_of(2) == is_first_round));
            }
        }
    }
    #[cfg(fuzzing)]
    tokmill_core::check_probe(&pieces);
});
