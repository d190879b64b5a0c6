//! The compiled tables in the cache. An input is a list of edits to a good image, whose checksum is then made right.
//!
//! Such an image may give wrong IDs. It may not cause a panic or a hang, or give an ID that has no token.

#![no_main]

use std::sync::LazyLock;

use tokmill_core::image::{Digest, Image, Key};
use tokmill_core::split::known::O200K;
use tokmill_core::{Options, Skip, Spec, Tokenizer, Vocab};

const WORDS: &str = " t|he| th| the|in|ing|aa|aaaa|é|я|яя|語|語語|xyz|  |a token longer than sixteen bytes";

struct Good {
    /// Without its checksum.
    image: Vec<u8>,
    /// The offsets near a byte that is not zero. The rest is a table of characters that no text here has.
    places: Vec<usize>,
    text: String,
}

fn key() -> Key {
    Key::new([Digest::of("source")])
}

fn describe(ranks: Vocab) -> Spec {
    Spec::from_ranks(ranks, O200K, [])
}

static GOOD: LazyLock<Good> = LazyLock::new(|| {
    let bytes = (0..0xF0).map(|byte| vec![byte]).chain([b"\xE8\xAA".into()]);
    let ranks = Vocab::from_tokens(bytes.chain(WORDS.split('|').map(Vec::from))).unwrap();
    let compiled = Image::compile(describe(ranks), Vec::new(), String::new()).unwrap();
    let mut image = compiled.to_bytes(key());
    image.truncate(image.len() - 4);
    let places = (0..image.len())
        .filter(|&at| image[at.saturating_sub(7)..=at].iter().any(|&byte| byte != 0))
        .collect();
    Good {
        image,
        places,
        text: format!("{} {} aéяя語語語 {}", WORDS.replace('|', ""), WORDS, "aя".repeat(150)),
    }
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut image = GOOD.image.clone();
    for &[how, low, high, value] in input.as_chunks().0 {
        let nth = usize::from(u16::from_le_bytes([low, high]));
        let at = GOOD.places[nth % GOOD.places.len()].min(image.len() - 1);
        match how % 8 {
            0 => drop(image.splice(at..at, [value; 4])),
            1 => drop(image.drain(at..image.len().min(at + 4 * usize::from(value)))),
            2 => image[at] = image[at].wrapping_add(value),
            _ => image[at] = value,
        }
    }
    image.extend(crc32fast::hash(&image).to_le_bytes());
    let Some(Image { spec, tables, .. }) = Image::from_bytes(&image, key()) else {
        return;
    };
    let tokenizer = Tokenizer::from_tables(describe(spec.vocab), tables).unwrap();
    let options = Options::default();
    let plain = tokenizer
        .align_plainly(GOOD.text.as_str().into(), &options)
        .unwrap_or_default();
    let mut ids = tokenizer.encode(GOOD.text.as_str(), &options).unwrap_or_default();
    ids.extend(plain.ids);
    ids.extend(tokenizer.spec().vocab.iter().map(|(id, _)| id));
    tokenizer.decoding().decode(&ids, Skip::default()).unwrap();
    tokenizer.merges();
});
