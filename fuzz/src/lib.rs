//! What the targets share: how an input becomes text, and what every tokenizer must do with it.

use tokmill_core::decode::StreamDecoder;
use tokmill_core::{Carry, Error, Options, Result, Skip, Spec, Specials, Tokenizer};

/// Between the parts of an input, such as a file and a text to encode with it.
pub const SEPARATOR: &[u8] = b"\n====\n";

/// The parts before and after the first separator.
pub fn two_parts(input: &[u8]) -> (&[u8], &[u8]) {
    match input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        Some(at) => (&input[..at], &input[at + SEPARATOR.len()..]),
        None => (input, &[]),
    }
}

/// UTF-8 stands for itself. Any other byte stands for a fragment that some stage treats specially, or for a run, so
/// that one mutation reaches what would take many.
pub fn as_text(input: &[u8]) -> String {
    #[rustfmt::skip]
    const FRAGMENTS: &[&str] = &[
        "é", "É", "ǅ", "ſ", "ß", "İ", "Σ", "я", "Я", "ʰ", "語", "の", "ー", "・", "\u{3040}", "\u{3099}", "한", "\u{1100}",
        "\u{1161}", "𠀀", "𝐀", "ﬁ", "Ａ", "\u{301}", "\u{323}", "\u{93E}", "\u{FE0F}", "234", "²", "٣", "𝟗", "'s", "'S",
        "'re", "'LL", "'vE", "'d", "  ", "\r\n", "\u{85}", "\u{A0}", "\u{3000}", "’", "。", "😀", "\u{200D}", "\u{FEFF}",
        "\u{FFFD}", "\u{10FFFF}", "▁", "Ġ", " the", "<s>", "</s>", "<unk>", "[MASK]", "<|endoftext|>",
    ];
    let mut text = String::new();
    for chunk in input.utf8_chunks() {
        text += chunk.valid();
        for &byte in chunk.invalid() {
            match byte {
                0xF8.. => text.extend(text.chars().last().map(|c| c.to_string().repeat(1 << (byte - 0xF8)))),
                _ => text += FRAGMENTS[usize::from(byte) % FRAGMENTS.len()],
            }
        }
    }
    text
}

/// A file may be refused, but one that is read and compiled must work: on `text`, and on its own tokens.
pub fn check_file(spec: Result<Spec>, text: &[u8]) {
    let Ok(tokenizer) = spec.and_then(Tokenizer::new) else {
        return;
    };
    let vocab = &tokenizer.spec().vocab;
    let added = &tokenizer.spec().added;
    let last = vocab.end().saturating_sub(40)..vocab.end();
    let mut ids: Vec<u32> = last.map(|index| vocab.id_of(index)).collect();
    ids.extend(added.iter().rev().take(10).map(|token| token.id));
    let tokens = ids
        .iter()
        .filter_map(|&id| tokenizer.tokens().bytes(id))
        .collect::<Vec<_>>()
        .concat();
    for text in [as_text(text), String::from_utf8_lossy(&tokens).into()] {
        let options = Options {
            allowed: Specials::All,
            add_special_tokens: true,
            ..Options::default()
        };
        check_encoding(&tokenizer, &text, &options);
        check_encoding(&tokenizer, &text, &Options::default());
    }
    check_decoding(&tokenizer, &ids);
}

/// The fast path gives the IDs of the plain one, whole and in sections, and the same places.
pub fn check_encoding(tokenizer: &Tokenizer, text: &str, options: &Options) {
    let aligned = tokenizer.align_plainly(text.into(), options).ok();
    assert_eq!(
        tokenizer.align(&mut tokenizer.session(), text.into(), options).ok(),
        aligned,
        "places, fast against plain, on {text:?}"
    );
    let [before, after] = tokenizer.template().around(options.add_special_tokens);
    let plain = aligned.map(|aligned| [before, &aligned.ids, after].concat());
    assert_eq!(
        tokenizer.encode(text, options).ok(),
        plain,
        "fast against plain, on {text:?}"
    );
    let Some(ids) = plain else { return };
    if !options.add_special_tokens {
        assert_eq!(
            by_sections(tokenizer, text, options),
            ids,
            "sections against the whole, on {text:?}"
        );
    }
    let decoded = tokenizer.decoding().decode(&ids, Skip::default());
    assert!(!matches!(decoded, Err(Error::UnknownId(_))), "its own IDs, {ids:?}");
    check_decoding(tokenizer, &ids);
}

fn by_sections(tokenizer: &Tokenizer, text: &str, options: &Options) -> Vec<u32> {
    let mut worker = tokenizer.session();
    let mut carry = Carry::default();
    let mut ids = Vec::new();
    let mut sink = |more: &[u32]| {
        ids.extend_from_slice(more);
        Ok(())
    };
    for section in tokenizer.sections(text.into(), 1 + text.len() / 3) {
        tokenizer
            .encode_section(&mut worker, text[section].into(), options, &mut carry, &mut sink)
            .unwrap();
    }
    ids
}

/// Decoding one ID at a time gives the text of decoding them all.
pub fn check_decoding(tokenizer: &Tokenizer, ids: &[u32]) {
    let skip = Skip {
        special: ids.len().is_multiple_of(2),
        unknown: true,
    };
    let streamed = || -> Result<String> {
        let mut decoder = StreamDecoder::new(tokenizer.decoding(), &[], skip)?;
        let mut text = String::new();
        for &id in ids {
            text += &decoder.push(id)?;
        }
        Ok(text + &decoder.flush()?)
    };
    assert_eq!(
        streamed().ok(),
        tokenizer.decoding().decode(ids, skip).ok(),
        "stream against whole, on {ids:?}"
    );
}

/// Reads a file of any format, as `from_file` does.
pub fn read_file(file: &[u8], vocab_json: Option<&[u8]>) -> Result<Spec> {
    use tokmill_core::formats::{self, Extras, Format};
    let mut extras = Extras::default();
    let format = Format::of_content(file)?;
    if format.has_vocab_json() {
        extras.vocab = vocab_json.map(formats::vocab_json::read).transpose()?;
    }
    if format == Format::WordPiece {
        extras.lowercase = Some(file.len().is_multiple_of(2));
    }
    let spec = formats::open(file, extras, &mut Vec::new())?;
    if format != Format::Ranks {
        return Ok(spec);
    }
    let special = [("<|endoftext|>".into(), 1000)];
    Ok(Spec::from_ranks(spec.vocab, tokmill_core::split::known::O200K, special))
}

/// Changes some bytes as libFuzzer changes a whole input.
pub fn mutate(bytes: &mut Vec<u8>) {
    let size = bytes.len();
    bytes.resize(size + 24, 0);
    let size = libfuzzer_sys::fuzzer_mutate(bytes, size, size + 24);
    bytes.truncate(size);
}

/// The body of a custom mutator. `change` keeps the structure of the input's file, and gives `None` if it has none.
/// One input in four gets libFuzzer's own mutations, which break structure and reach the text.
pub fn mutate_file(
    (input, size, max_size): (&mut [u8], usize, usize),
    seed: u32,
    change: impl FnOnce(&[u8], &mut fastrand::Rng) -> Option<Vec<u8>>,
) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let (file, text) = two_parts(&input[..size]);
    let changed = if rng.u8(..4) > 0 { change(file, &mut rng) } else { None };
    match changed
        .map(|file| [&file, SEPARATOR, text].concat())
        .filter(|changed| changed.len() <= max_size)
    {
        Some(changed) => {
            input[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(input, size, max_size),
    }
}
