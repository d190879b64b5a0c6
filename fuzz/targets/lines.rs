//! Format detection and the files made of lines. An input is a file, a text, and perhaps a `vocab.json`.

#![no_main]

use tokmill_core::formats::ranks;
use tokmill_fuzz::{check_file, read_file, two_parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (file, rest) = two_parts(input);
    let (text, vocab_json) = two_parts(rest);
    check_file(read_file(file, Some(vocab_json).filter(|json| !json.is_empty())), text);

    // `load_tiktoken_bpe` reads ranks with no detection.
    if let Ok(read) = ranks::read(file, &mut Vec::new()) {
        let again = ranks::read(ranks::write(&read).as_bytes(), &mut Vec::new()).unwrap();
        assert!(read.iter().eq(again.iter()) && read.max_id() == again.max_id());
    }
});
