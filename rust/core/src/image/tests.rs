use super::*;
use crate::formats::{self, Extras};
use crate::{Options, Tokenizer};

const FILES: [&str; 4] = [
    "YQ== 0\nYg== 1\nYWI= 4000000000\n",
    r#"{"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}, "normalizer": {"type": "Lowercase"}}"#,
    r#"{"model": {"vocab": [["a", -1.0], ["b", -1.0], ["ab", -1.5]]}, "decoder": {"type": "Fuse"}}"#,
    r###"{"model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "ab": 1, "##a": 2}}}"###,
];

fn compile(file: &str) -> Image {
    let mut warnings = Warnings::new();
    let mut spec = formats::open(file.as_bytes(), Extras::default(), &mut warnings).unwrap();
    if spec.rank_pattern().is_some() {
        spec = Spec::from_ranks(spec.vocab, ".+", []);
    }
    Image::compile(spec, warnings, "note".into()).unwrap()
}

fn key_of(file: &str) -> Key {
    Key::new([Digest::of(file)])
}

#[test]
fn every_model_comes_back_as_it_was() {
    for (file, ids) in FILES.into_iter().zip([[4_000_000_000, 0], [2, 0], [2, 0], [1, 2]]) {
        let compiled = compile(file);
        let bytes = compiled.to_bytes(key_of(file));
        let read = Image::from_bytes(&bytes, key_of(file)).unwrap();
        assert_eq!(read.warnings, compiled.warnings);
        assert_eq!(read.to_bytes(key_of(file)), bytes);
        let tokenizer = Tokenizer::from_tables(read.spec, read.tables).unwrap();
        assert_eq!(tokenizer.encode("aba", &Options::default()).unwrap(), ids);
    }
}

#[test]
fn an_image_is_refused_when_damaged_cut_short_or_from_another_source() {
    for file in FILES {
        let key = key_of(file);
        let good = compile(file).to_bytes(key);
        assert!(Image::from_bytes(&good, key_of("other")).is_none());
        for at in (0..64).chain((64..good.len()).step_by(good.len() / 20)) {
            let mut damaged = good.clone();
            damaged[at] ^= 0x80;
            assert!(Image::from_bytes(&damaged, key).is_none());
            assert!(Image::from_bytes(&good[..at], key).is_none());
        }
    }
}

#[test]
fn tables_that_point_past_the_vocabulary_are_refused_in_spite_of_a_right_checksum() {
    for file in FILES {
        let mut image = compile(file);
        image.spec = Spec::from_ranks(crate::Vocab::from_tokens(["a"]).unwrap(), ".+", []);
        assert!(Image::from_bytes(&image.to_bytes(key_of(file)), key_of(file)).is_none());
    }
}
