//! Chains of decoders, against a plain twin that turns one list of strings into the next, as tokenizers does.
//!
//! An input is a count, that many choices of decoder, and choices of tokens.

#![no_main]

use std::sync::LazyLock;

use tokmill_core::byte_alphabet::{fallback_byte, fallback_piece, unspell_or_copy};
use tokmill_core::spec::{AddedToken, ByteLevel, Decoder, Metaspace, Model, Pattern, PrependScheme, WordPiece};
use tokmill_core::{Skip, Spec, Tokenizer, Vocab};
use tokmill_fuzz::check_decoding;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    "<s>", "", "a", "▁", "▁a", "a▁", " ", "  a ", "a</w>", "</w>", "a</w>b</w>", "##a", "##", ".", "n't", "' ", "do not", "Ġ",
    "Ġa", "Ã", "©", "é", "\u{FFFD}", "<0x4", "1>", "<0xa9>", "▁bbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", "▁bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
];
const BYTES: &[u8] = b"\n a\xC3\xA9\xE2\x96\x81\xF0\x9F\x98\x80\xFF";

/// The first is special. So is the last, which is not in the model's vocabulary.
static TOKENS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let words = WORDS.iter().map(|&word| word.into());
    let bytes = BYTES.iter().map(|&byte| fallback_piece(byte));
    words.chain(bytes).chain(["</s>".into()]).collect()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((count, rest)) = input.split_first() else {
        return;
    };
    let Some((choices, tokens)) = rest.split_at_checked(usize::from(count % 6)) else {
        return;
    };
    let decoders: Vec<Decoder> = choices.iter().map(|&choice| decoder(choice)).collect();
    // One more than the last ID is an unknown one.
    let ids: Vec<u32> = tokens
        .iter()
        .map(|&choice| u32::from(choice) % (TOKENS.len() as u32 + 1))
        .collect();
    let Ok(tokenizer) = Tokenizer::new(spec(decoders.clone())) else {
        return;
    };
    for special in [false, true] {
        let kept = ids.iter().filter_map(|&id| TOKENS.get(id as usize).cloned());
        let kept = kept.filter(|token| !(special && ["<s>", "</s>"].contains(&token.as_str())));
        let expected = decoders.iter().fold(kept.collect(), apply).concat();
        let skip = Skip { special, unknown: true };
        let text = tokenizer.decoding().decode(&ids, skip).unwrap();
        assert_eq!(text, expected, "{decoders:?} on {ids:?}");
    }
    check_decoding(&tokenizer, &ids);
});

fn spec(decoders: Vec<Decoder>) -> Spec {
    let last = TOKENS.len() - 1;
    let model = Model::WordPiece(WordPiece {
        whole_words: false,
        unk: 0,
        prefix: String::new(),
        max_word_chars: 0,
    });
    Spec {
        added: [0, last]
            .map(|id| AddedToken::special(TOKENS[id].clone(), id as u32))
            .into(),
        decoders: Some(decoders),
        ..Spec::new(Vocab::from_tokens(&TOKENS[..last]).unwrap(), model)
    }
}

/// The low bits choose the kind, and the high ones its options.
fn decoder(choice: u8) -> Decoder {
    let options = usize::from(choice / 8);
    let letter = [' ', '▁', 'a', '\u{FFFD}'][options % 4];
    match choice % 8 {
        0 => Decoder::Fuse,
        1 => Decoder::ByteFallback,
        2 => Decoder::ByteLevel(ByteLevel::default()),
        3 => Decoder::Metaspace(Metaspace {
            replacement: letter,
            prepend_scheme: [PrependScheme::Always, PrependScheme::Never][options / 16],
            split: true,
        }),
        4 => Decoder::WordPiece {
            prefix: ["##", "a", "", "▁"][options % 4].into(),
            cleanup: options < 16,
        },
        5 => Decoder::BPEDecoder {
            suffix: ["</w>", "a", "", " "][options % 4].into(),
        },
        6 => Decoder::Strip {
            content: letter,
            start: options / 4 % 3,
            stop: options / 12,
        },
        _ => Decoder::Replace {
            pattern: Pattern::String(["▁", "a", " a", "", "\u{FFFD}", "0A", "  ", "é"][options % 8].into()),
            content: [" ", "", "<0xC3>", "a▁"][options / 8].into(),
        },
    }
}

fn apply(tokens: Vec<String>, decoder: &Decoder) -> Vec<String> {
    match decoder {
        Decoder::Fuse => vec![tokens.concat()],
        Decoder::ByteLevel(_) => {
            let mut bytes = Vec::new();
            for token in &tokens {
                unspell_or_copy(token, &mut bytes);
            }
            vec![String::from_utf8_lossy(&bytes).into()]
        }
        Decoder::ByteFallback => {
            let byte = |token: &String| fallback_byte(token.as_bytes());
            let mut joined = Vec::new();
            for run in tokens.chunk_by(|a, b| byte(a).is_some() && byte(b).is_some()) {
                match run.iter().map(byte).collect::<Option<_>>().map(String::from_utf8) {
                    None => joined.extend_from_slice(run),
                    Some(Ok(text)) => joined.push(text),
                    Some(Err(_)) => joined.extend(vec!["\u{FFFD}".to_string(); run.len()]),
                }
            }
            joined
        }
        _ => (0..tokens.len())
            .map(|nth| rewrite(decoder, &tokens[nth], nth == 0, nth + 1 == tokens.len()))
            .collect(),
    }
}

fn rewrite(decoder: &Decoder, token: &str, is_first: bool, is_last: bool) -> String {
    match decoder {
        Decoder::Metaspace(options) => {
            let is_dropped = is_first && options.prepend_scheme != PrependScheme::Never;
            token.replace(options.replacement, if is_dropped { "" } else { " " })
        }
        Decoder::WordPiece { prefix, cleanup } => {
            let mut token = match token.strip_prefix(prefix) {
                _ if is_first => token.into(),
                Some(rest) => rest.into(),
                None => format!(" {token}"),
            };
            if *cleanup {
                for old in [
                    " .", " ?", " !", " ,", " ' ", " n't", " 'm", " do not", " 's", " 've", " 're",
                ] {
                    token = token.replace(old, if old == " do not" { " don't" } else { old.trim() });
                }
            }
            token
        }
        Decoder::BPEDecoder { suffix } => token.replace(suffix, if is_last { "" } else { " " }),
        &Decoder::Strip { content, start, stop } => {
            let token = (0..start).fold(token, |token, _| token.strip_prefix(content).unwrap_or(token));
            let token = (0..stop).fold(token, |token, _| token.strip_suffix(content).unwrap_or(token));
            token.into()
        }
        Decoder::Replace {
            pattern: Pattern::String(old),
            content,
        } if !token.is_empty() => token.replace(old, content),
        _ => token.into(),
    }
}
