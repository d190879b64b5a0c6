//! Users' patterns, against the engines of the references. An input is a letter for the check, a pattern and a text.

#![no_main]

use tokmill_core::spec::{Behavior, Model, Pattern, PreTokenizer, Syntax, WordPiece};
use tokmill_core::{Options, Spec, Tokenizer, Vocab, convert, formats};
use tokmill_fuzz::{as_text, mutate_file, two_parts};

type Spans = Vec<(usize, usize)>;

/// Ends every text, so that a new pattern has something to match at once.
const TEXT: &str =
    "aa ss ß SS ſt k\u{212A} é²_-1{2}{,}{1,a} ]^&~#<a>\u{200D}\t\u{85}語〇⺀ It'S 12345./\r\n\n  aaas\n ";
const SYNTAX: &str = r"a a s k é \x20 - ] } , . ^ $ & && ~ # | | * + ? *? +? ?? ++ *+ ?+ { {2} {0} {1,2} {2,1} {,2} {2,} {,}
    ( ) (?: (?= (?! (?> (?<= (?<! (?i: (?i) (?x) (?m) () (a|) (?:s) (?:a*) (?=a) (?>a?) [ [^ [a-z] [^a] [\w] [\S] [[:alpha:]]
    \1 \A \z \Z \b \B \G \K \R \h \w \W \s \S \d \D \n \< \- \x41 \x9 \x{e9} \u00e9 \p{L} \P{Lu} \p{^N} \pL \p{Han}
    |\s+(?!\S)|\s+ |\s+(?!\S)|\s";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((check, (pattern, text))) = input.split_first().map(|(check, rest)| (check, two_parts(rest))) else {
        return;
    };
    // A long text would only show that some patterns take quadratic time.
    let text = String::from_iter(as_text(text).chars().take(100)) + TEXT;
    let Ok(pattern) = str::from_utf8(pattern) else { return };
    let (found, expected) = match check {
        b'f' => (ours(pattern, Syntax::FancyRegex, &text), by_fancy_regex(pattern, &text)),
        b'o' => (ours(pattern, Syntax::Oniguruma, &text), by_oniguruma(pattern, &text)),
        b's' => {
            let Some(saved) = as_saved(pattern) else { return };
            (by_oniguruma(&saved, &text), by_fancy_regex(pattern, &text))
        }
        _ => return,
    };
    // Either side may refuse a pattern, or give up on a text.
    if let (Some(found), Some(expected)) = (found, expected) {
        assert_eq!(found, expected, "check {}: {pattern:?} on {text:?}", char::from(*check));
    }
});

libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_file((input, size, max_size), seed, |file, rng| {
        // A short pattern is quick to compile, and hides no difference behind another alternative.
        let mut file = if rng.bool() {
            vec![rng.choice(*b"foos")?]
        } else {
            file.to_vec()
        };
        for _ in 0..rng.usize(1..6) {
            let at = rng.choice(1..file.len() + 1)?;
            file.splice(at..at, rng.choice(Vec::from_iter(SYNTAX.split_whitespace()))?.bytes());
        }
        Some(file)
    })
});

/// The pieces between the edges of the matches.
fn pieces(matches: Spans, text: &str) -> Spans {
    let mut edges: Vec<usize> = [0]
        .into_iter()
        .chain(matches.into_iter().flat_map(<[usize; 2]>::from))
        .collect();
    edges.push(text.len());
    edges.dedup();
    edges.array_windows().map(|&[start, end]| (start, end)).collect()
}

/// With no token but the unknown one, each piece is one token.
fn ours(pattern: &str, syntax: Syntax, text: &str) -> Option<Spans> {
    let model = Model::WordPiece(WordPiece {
        whole_words: false,
        unk: 0,
        prefix: String::new(),
        max_word_chars: 0,
    });
    let pattern = Pattern::Regex(pattern.into(), syntax);
    let spec = Spec {
        pre_tokenizers: vec![PreTokenizer::Split {
            pattern,
            behavior: Behavior::Isolated,
            invert: false,
        }],
        ..Spec::new(Vocab::from_tokens(["[UNK]"]).unwrap(), model)
    };
    let tokens = Tokenizer::new(spec)
        .ok()?
        .align_plainly(text.into(), &Options::default())
        .ok()?;
    let spans = tokens.places.iter().map(|place| place.span);
    Some(spans.map(|(start, end)| (start as usize, end as usize)).collect())
}

fn by_fancy_regex(pattern: &str, text: &str) -> Option<Spans> {
    let regex = fancy_regex::Regex::new(pattern).ok()?;
    let matches = regex
        .find_iter(text)
        .map(|found| found.ok().map(|found| (found.start(), found.end())));
    Some(pieces(matches.collect::<Option<_>>()?, text))
}

/// `find_iter`, which tokenizers calls, but with a limit that is an error and not a panic.
fn by_oniguruma(pattern: &str, text: &str) -> Option<Spans> {
    let regex = onig::Regex::new(pattern).ok()?;
    let mut matches = Spans::new();
    let mut at = 0;
    while at <= text.len() {
        let mut region = onig::Region::new();
        let mut limit = onig::MatchParam::default();
        limit.set_retry_limit_in_match(10_000);
        let options = onig::SearchOptions::SEARCH_OPTION_NONE;
        if regex
            .search_with_param(text, at, text.len(), options, Some(&mut region), limit)
            .ok()?
            .is_none()
        {
            break;
        }
        let (start, end) = region.pos(0)?;
        if start == end && matches.last().is_some_and(|last| last.1 == end) {
            at += text[at..].chars().next().map_or(1, char::len_utf8);
        } else {
            matches.push((start, end));
            at = end;
        }
    }
    Some(pieces(matches, text))
}

/// The pattern of a rank table, as it is written to a `tokenizer.json`.
fn as_saved(pattern: &str) -> Option<String> {
    let ranks = Vocab::from_tokens((0..=255).map(|byte| [byte])).unwrap();
    let file = convert::tokenizer_json(&Tokenizer::new(Spec::from_ranks(ranks, pattern, [])).ok()?).ok()?;
    match formats::open(&file, formats::Extras::default(), &mut Vec::new())
        .unwrap()
        .pre_tokenizers
        .swap_remove(0)
    {
        PreTokenizer::Split {
            pattern: Pattern::Regex(saved, _),
            ..
        } => Some(saved),
        _ => None,
    }
}
