//! GGUF headers. An input is a file and a text.

#![no_main]

use fastrand::Rng;
use tokmill_core::formats::gguf;
use tokmill_fuzz::{check_file, mutate, mutate_file, two_parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (model, text) = two_parts(input);
    let whole = gguf::read(model, &mut Vec::new());
    let Ok(file) = gguf::tokenizer_of(model) else {
        assert!(whole.is_err());
        return;
    };
    let spec = gguf::read(&file, &mut Vec::new());
    assert_eq!(spec.is_ok(), whole.is_ok());
    if let (Ok(spec), Ok(whole)) = (&spec, &whole) {
        assert!(spec.vocab.iter().eq(whole.vocab.iter()) && spec.added == whole.added && spec.roles == whole.roles);
    }
    assert_eq!(gguf::chat_templates(&file).ok(), gguf::chat_templates(model).ok());
    check_file(spec, text);
});

libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_file((input, size, max_size), seed, change)
});

/// Changes what looks like one string, and keeps its length right.
fn change(file: &[u8], rng: &mut Rng) -> Option<Vec<u8>> {
    let string_at = |at: usize| {
        let (len, rest) = file[at..].split_first_chunk()?;
        let string = rest.get(..u64::from_le_bytes(*len).try_into().ok()?)?;
        // The fallback bytes are many, and would otherwise get nearly all the changes.
        (!string.is_empty() && !string.contains(&0) && !string.starts_with(b"<0x")).then_some((at, string))
    };
    let (at, old) = rng.choice(Vec::from_iter((0..file.len()).filter_map(string_at)))?;
    let mut new = old.to_vec();
    mutate(&mut new);
    let len = (new.len() as u64).to_le_bytes();
    Some([&file[..at], &len, &new, &file[at + len.len() + old.len()..]].concat())
}
