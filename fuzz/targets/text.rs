//! The fast paths, against their plain twins. An input is a choice of check, a choice of tokenizer, and a text.
//!
//! The vector code runs at the level that `TOKMILL_SIMD` names. If the processor lacks that, nothing is run.

#![no_main]

#[path = "../../rust/core/src/split/variants.rs"]
mod variants;

use std::sync::{LazyLock, OnceLock};

use fancy_regex::Regex;
use tokmill_core::spec::{Behavior, Bpe, ByteLevel, Model, Pattern, PreTokenizer, Syntax};
use tokmill_core::split::known;
use tokmill_core::{Options, Spec, Specials, Text, Tokenizer, Vocab, byte_alphabet, formats};
use tokmill_fuzz::{as_text, check_decoding, check_encoding, read_file};

libfuzzer_sys::fuzz_target!(init: exit_if_level_is_absent(), |input: &[u8]| {
    let &[check, choice, ref rest @ ..] = input else { return };
    let tokenizer = &TOKENIZERS[usize::from(choice) % TOKENIZERS.len()];
    match check % 8 {
        0..3 => splitter(u16::from_le_bytes([choice, check / 8])).check(&as_text(rest), check % 8 == 0),
        3 | 4 => check_encoding(tokenizer, &as_text(rest), &Options::default()),
        5 => check_encoding(
            tokenizer,
            &as_text(rest),
            &Options {
                allowed: Specials::All,
                ..Options::default()
            },
        ),
        6 => {
            // Most vocabularies have their bytes and special tokens first.
            let id = |&[low, high]: &[u8; 2]| {
                u32::from_le_bytes([low, high, 0, 0]) % (tokenizer.tokens().max_id() + 2).min(512)
            };
            check_decoding(tokenizer, &Vec::from_iter(rest.as_chunks().0.iter().map(id)));
        }
        _ => check_transcoding(rest),
    }
});

fn exit_if_level_is_absent() {
    if let Ok(asked) = std::env::var("TOKMILL_SIMD")
        && asked != tokmill_core::simd_level()
    {
        eprintln!("this processor has no {asked}");
        std::process::exit(0);
    }
}

/// GPT-2, and every file in `corpus/tokenizers`.
static TOKENIZERS: LazyLock<Vec<Tokenizer>> = LazyLock::new(|| {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/tokenizers")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let gpt2 = Spec::from_ranks(
        formats::gpt2::ranks(true).unwrap(),
        known::CL100K,
        [("<|endoftext|>".into(), 50256)],
    );
    let files = paths
        .iter()
        .map(|path| read_file(&std::fs::read(path).unwrap(), None).unwrap());
    [gpt2]
        .into_iter()
        .chain(files)
        .map(|spec| Tokenizer::new(spec).unwrap())
        .collect()
});

/// Every combination of parameters, compiled when it is first chosen.
static SPLITTERS: LazyLock<Vec<(Vec<String>, OnceLock<Splitter>)>> = LazyLock::new(|| {
    let patterns = |chain: &Vec<variants::Branches>| chain.iter().map(|branches| branches.join("|")).collect();
    let chains = variants::all();
    chains.iter().map(|chain| (patterns(chain), OnceLock::new())).collect()
});

fn splitter(choice: u16) -> &'static Splitter {
    let (patterns, splitter) = &SPLITTERS[usize::from(choice) % SPLITTERS.len()];
    splitter.get_or_init(|| Splitter::new(patterns))
}

/// Fast patterns, and a tokenizer that shows where it splits by them: each byte is a token, and a piece's last byte
/// has a suffix, and so an ID from 256 on.
struct Splitter {
    patterns: Vec<Regex>,
    tokenizer: Tokenizer,
}

impl Splitter {
    fn new(patterns: &[String]) -> Self {
        let letters = |suffix| (0..=255).map(move |byte| format!("{}{suffix}", byte_alphabet::letter(byte)));
        let vocab = Vocab::from_tokens(letters("").chain(letters("</w>"))).unwrap();
        let mut spec = Spec::new(
            vocab,
            Model::Bpe(Bpe {
                suffix: "</w>".into(),
                ..Bpe::default()
            }),
        );
        for pattern in patterns {
            let pattern = Pattern::Regex(pattern.into(), Syntax::FancyRegex);
            spec.pre_tokenizers.push(PreTokenizer::Split {
                pattern,
                behavior: Behavior::Isolated,
                invert: false,
            });
        }
        spec.pre_tokenizers.push(PreTokenizer::ByteLevel(ByteLevel::default()));
        let patterns = patterns.iter().map(|pattern| Regex::new(pattern).unwrap()).collect();
        Self {
            patterns,
            tokenizer: Tokenizer::new(spec).unwrap(),
        }
    }

    fn check(&self, text: &str, across_batches: bool) {
        const BATCH: usize = 8192;
        let padding = if across_batches {
            BATCH.saturating_sub(text.len() / 2)
        } else {
            0
        };
        let text = &("a".repeat(padding) + text);
        let expected = by_regex(&self.patterns, text);
        let pieces = |ids: Vec<u32>| {
            let mut pieces = Vec::new();
            let mut start = 0;
            for piece in ids.split_inclusive(|&id| id >= 256) {
                pieces.push(&text[start..start + piece.len()]);
                start += piece.len();
            }
            pieces
        };
        let options = Options::default();
        assert_eq!(
            pieces(self.tokenizer.encode(text.as_str(), &options).unwrap()),
            expected,
            "by windows"
        );
        if !across_batches {
            let scalar = self
                .tokenizer
                .align_plainly(text.as_str().into(), &options)
                .unwrap()
                .ids;
            assert_eq!(pieces(scalar), expected, "scalar");
        }
    }
}

/// Each pattern splits the pieces of the one before, and what it does not match is kept.
fn by_regex<'t>(patterns: &[Regex], text: &'t str) -> Vec<&'t str> {
    let Some((pattern, later)) = patterns.split_first() else {
        return vec![text];
    };
    let edges = pattern
        .find_iter(text)
        .flat_map(|found| found.map(|found| [found.start(), found.end()]).unwrap());
    let mut edges: Vec<usize> = [0].into_iter().chain(edges).chain([text.len()]).collect();
    edges.dedup();
    edges
        .array_windows()
        .flat_map(|&[start, end]| by_regex(later, &text[start..end]))
        .collect()
}

fn check_transcoding(bytes: &[u8]) {
    assert_eq!(
        Text::Latin1(bytes).to_string_lossy(),
        String::from_iter(bytes.iter().map(|&byte| char::from(byte)))
    );
    let text = as_text(bytes);
    let raw: Vec<u16> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&unit| u16::from_le_bytes(unit))
        .collect();
    for units in [raw, text.encode_utf16().collect()] {
        let expected = String::from_utf16_lossy(&units);
        assert_eq!(Text::Ucs2(&units).to_string_lossy(), expected);
        assert_eq!(
            Text::Ucs4(&Vec::from_iter(units.iter().map(|&unit| unit.into()))).to_string_lossy(),
            expected
        );
    }
    assert_eq!(
        Text::Ucs4(&Vec::from_iter(text.chars().map(u32::from))).to_string_lossy(),
        text
    );
}
