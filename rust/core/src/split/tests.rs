use std::collections::HashMap;

use fancy_regex::Regex;

use super::read::Gaps;
use super::*;
use crate::pattern::in_our_syntax;
use crate::pretokenize::{self, Stage};
use crate::simd::at_each_level;
use crate::spec::{Behavior, Pattern, PreTokenizer, Syntax};
use crate::testing::tricky_text;

const KIMI: &str = concat!(
    r"[\p{Han}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+",
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);
const NANOCHAT: &str = concat!(
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*",
    r"|\s*[\r\n]|\s+(?!\S)|\s+",
);
const PUBLISHED: [&str; 8] = [
    known::R50K,
    known::CL100K,
    known::O200K,
    KIMI,
    known::GPT2,
    known::LLAMA3,
    known::QWEN,
    NANOCHAT,
];

/// Each stage splits the pieces of the one before at the `edges` of its matches. What it does not match is kept.
fn in_turn<'t, S>(stages: &[S], text: &'t str, edges: &impl Fn(&S, &str) -> Vec<usize>) -> Vec<&'t str> {
    let Some((stage, later)) = stages.split_first() else {
        return vec![text];
    };
    let mut all = [vec![0], edges(stage, text), vec![text.len()]].concat();
    all.dedup();
    all.array_windows()
        .flat_map(|&[start, end]| in_turn(later, &text[start..end], edges))
        .collect()
}

fn by_regex<'t>(patterns: &[Regex], text: &'t str) -> Vec<&'t str> {
    in_turn(patterns, text, &|pattern, text| {
        let matches = pattern.find_iter(text).map(Result::unwrap);
        matches.flat_map(|found| [found.start(), found.end()]).collect()
    })
}

/// The edges of the matches of a pattern, from its branches, each anchored. Compiling every variant whole is too slow.
fn edges_by_branches(branches: &[&Regex], text: &str) -> Vec<usize> {
    let mut edges = Vec::new();
    let mut at = 0;
    while at < text.len() {
        if let Some(found) = branches.iter().find_map(|branch| branch.find(&text[at..]).unwrap()) {
            edges.extend([at, at + found.end()]);
            at += found.end();
        } else {
            at = text.ceil_char_boundary(at + 1);
        }
    }
    edges
}

fn isolating(pattern: &str, syntax: Syntax) -> PreTokenizer {
    PreTokenizer::Split {
        pattern: Pattern::Regex(pattern.into(), syntax),
        behavior: Behavior::Isolated,
        invert: false,
    }
}

/// The splitter, if these compile to one and nothing else.
fn compiled(specs: &[PreTokenizer]) -> Option<Splitter> {
    let takes_bytes = matches!(specs.last(), Some(PreTokenizer::ByteLevel(_)));
    match pretokenize::compile(specs, takes_bytes).ok()?[..] {
        [Stage::Known(splitter)] => Some(splitter),
        _ => None,
    }
}

fn splitter_of(chain: &[impl AsRef<str>]) -> Option<Splitter> {
    let specs = chain
        .iter()
        .map(|pattern| isolating(pattern.as_ref(), Syntax::FancyRegex));
    compiled(&Vec::from_iter(specs))
}

/// Tricky text, in which some characters give way to others that only a few patterns tell from them.
fn hard_text(rng: &mut fastrand::Rng, parts: usize) -> String {
    #[rustfmt::skip]
    const RARE: &[&str] = &[
        "々", "〇", "⺀", "\u{16FF0}", "\u{16FE2}", "㐀", "䷀", "龦", "豈", "'ſ", "\n/", "1234567", "\u{11DE0}", "'Ll",
        "語語語語語語語",
    ];
    let mut text = tricky_text(rng, parts);
    for _ in 0..rng.usize(..3) {
        let old = rng.choice(Vec::from_iter(text.chars())).unwrap();
        text = text.replace(old, rng.choice(RARE).unwrap());
    }
    text
}

fn by_cutter(mut text: &str, cut: impl Fn(&str, &mut Batch) -> Taken) -> Vec<&str> {
    let mut batch = Batch::new();
    let mut pieces = Vec::new();
    while !text.is_empty() {
        batch.clear();
        let lengths = match cut(text, &mut batch) {
            Taken::Long(len) => vec![len],
            Taken::Batched(_) => (0..batch.count).map(|piece| batch.piece(piece).len()).collect(),
        };
        for len in lengths {
            pieces.push(&text[..len]);
            text = &text[len..];
        }
    }
    pieces
}

fn check(splitter: Splitter, patterns: &[Regex], text: &str) {
    check_pieces(splitter, text, &by_regex(patterns, text));
}

fn check_pieces(splitter: Splitter, text: &str, expected: &[&str]) {
    let mut rest = text;
    for piece in expected {
        assert_eq!(
            &rest[..splitter.first_piece(rest)],
            *piece,
            "scalar {splitter:?} on {rest:?}"
        );
        rest = &rest[piece.len()..];
    }
    let cutter = splitter.cutter();
    assert_eq!(
        by_cutter(text, |text, batch| cutter.cut(text, batch)),
        expected,
        "{splitter:?}"
    );
    at_each_level!(|simd| {
        let cut = |text: &str, batch: &mut Batch| match splitter {
            Splitter::Gpt2(grammar) => cut_by_windows(grammar, simd, text, batch),
            Splitter::Cl100k(grammar) => cut_by_windows(grammar, simd, text, batch),
            Splitter::O200k(grammar) => cut_by_windows(grammar, simd, text, batch),
            Splitter::Kimi(grammar) => cut_by_windows(grammar, simd, text, batch),
            Splitter::AsciiCased(grammar) => cut_by_windows(grammar, simd, text, batch),
            Splitter::DeepSeek(grammar) => cut_by_windows(grammar, simd, text, batch),
        };
        assert_eq!(
            by_cutter(text, cut),
            expected,
            "{splitter:?} with {}",
            std::any::type_name_of_val(&simd)
        );
    });
}

/// The first five are one of each grammar.
fn all_splitters() -> impl Iterator<Item = (Splitter, Vec<Regex>)> {
    let chains = [known::DEEPSEEK.to_vec()].into_iter();
    chains.chain(PUBLISHED.map(|pattern| vec![pattern])).map(|chain| {
        let patterns = chain.iter().map(|pattern| Regex::new(pattern).unwrap());
        (splitter_of(&chain).unwrap(), patterns.collect())
    })
}

#[test]
fn every_combination_of_parameters_is_read_and_equals_the_regex() {
    let variants = variants::all();
    let mut regexes = HashMap::new();
    for branch in variants.iter().flatten().flatten() {
        let anchored = || Regex::new(&format!(r"\A(?:{branch})")).unwrap();
        regexes.entry(branch).or_insert_with(anchored);
    }
    let mut rng = fastrand::Rng::with_seed(3);
    for chain in &variants {
        let patterns = Vec::from_iter(chain.iter().map(|branches| branches.join("|")));
        let splitter = splitter_of(&patterns).unwrap_or_else(|| panic!("{patterns:?} is not read"));
        let stages = chain
            .iter()
            .map(|branches| Vec::from_iter(branches.iter().map(|branch| &regexes[branch])));
        let stages = Vec::from_iter(stages);
        for _ in 0..60 {
            let parts = rng.usize(1..70);
            let text = hard_text(&mut rng, parts);
            let expected = in_turn(&stages, &text, &|branches, text| edges_by_branches(branches, text));
            check_pieces(splitter, &text, &expected);
        }
    }
}

#[test]
fn the_end_of_a_word_is_a_cut_for_every_splitter() {
    let pieces = |splitter: Splitter, text: &str| {
        Vec::from_iter(
            by_cutter(text, |text, batch| splitter.cutter().cut(text, batch))
                .into_iter()
                .map(str::len),
        )
    };
    let mut rng = fastrand::Rng::with_seed(4);
    for chain in variants::all() {
        let splitter = splitter_of(&Vec::from_iter(chain.iter().map(|branches| branches.join("|")))).unwrap();
        for _ in 0..20 {
            let text = hard_text(&mut rng, 20);
            for (before, (at, after)) in text.chars().zip(text.char_indices().skip(1)) {
                if classes::ends_word(before, after) {
                    let sides = [pieces(splitter, &text[..at]), pieces(splitter, &text[at..])];
                    assert_eq!(
                        sides.concat(),
                        pieces(splitter, &text),
                        "{splitter:?} at {at} of {text:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_digits_stage_and_gpt2_are_one_splitter() {
    let digits = |individual_digits| PreTokenizer::Digits { individual_digits };
    let gpt2 = || isolating(known::GPT2, Syntax::Oniguruma);
    assert_eq!(compiled(&[digits(false), gpt2()]), None);
    let splitter = compiled(&[digits(true), gpt2()]).unwrap();
    let numeric = String::from_iter(('\0'..=char::MAX).filter(|c| c.is_numeric()));
    let patterns = [&format!("[{numeric}]"), known::GPT2].map(|pattern| Regex::new(pattern).unwrap());
    let around = |c| format!("a{c}{c}  {c}.{c}. {c}1");
    check(splitter, &patterns, &String::from_iter(numeric.chars().map(around)));
    let mut rng = fastrand::Rng::with_seed(5);
    for round in 0..2000 {
        check(splitter, &patterns, &hard_text(&mut rng, 1 + round % 70));
    }
    // It takes every digit of the patterns for one of the stage's.
    assert!(('\0'..=char::MAX).all(|c| c.is_numeric() || classes::class_of(c) & classes::NUMBER == 0));
}

fn edited(pattern: &str, old: &str, new: &str) -> String {
    assert!(pattern.contains(old), "{pattern} lacks {old}");
    pattern.replacen(old, new, 1)
}

#[test]
fn other_spellings_give_the_same_splitter() {
    let (llama3, o200k) = (known::LLAMA3, known::O200K);
    for (pattern, old, new) in [
        (known::GPT2, known::GPT2, known::R50K),
        (known::GPT2, r"(?!\S)|\s+", r"(?!\S)"),
        (known::GPT2, r" ?\p{L}+| ?\p{N}+", r" ?\p{N}+|[ ]?+\p{Letter}+"),
        (known::CL100K, r"\p{N}{1,3}+", r"(?>\p{N}{1,3})"),
        (known::CL100K, r"\s++$", r"\s+\z"),
        (known::QWEN, r"|\p{N}|", r"|\p{N}{1}|"),
        (llama3, r"(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"'(?i:ll|[dmst]|(?:r|v)e)"),
        (llama3, r"(?i:'s|'t|'re|'ve|'m|'ll|'d)", r"'[sSſtTmMdD]|(?i:'[rv]e|'ll)"),
        (llama3, r"[^\r\n\p{L}\p{N}]", "[^\\pN\n\\x0D\\pL]"),
        (llama3, r"\p{L}+", r"([\p{Lu}\p{Ll}\p{Lt}\p{Lm}\p{Lo}]++)"),
        (llama3, r"\p{L}+", r"(?:\p{LC}|\p{Lm}|\p{Lo}){1,}"),
        (llama3, r"\p{N}{1,3}", r"[\d\p{Nl}\p{No}]{1,3}"),
        (llama3, r"[^\s\p{L}\p{N}]", r"[\S&&\P{L}&&[^\p{N}\r\n]]"),
        (llama3, r"\s*[\r\n]+", r"\s*(?:\r|\n)"),
        (llama3, r"(?!\S)", r"(?![^\s])"),
        (o200k, r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{M}\p{L}--\p{Ll}]"),
        (o200k, r"'d)?|\p{N}", r"'d)?+|\p{N}"),
        (KIMI, r"[\p{Han}]+", r"\p{Script=Han}+"),
    ] {
        let other = edited(pattern, old, new);
        assert_eq!(
            splitter_of(&[&other]),
            Some(splitter_of(&[pattern]).unwrap()),
            "{other}"
        );
    }
}

#[test]
fn near_misses_are_left_to_the_regex_engine() {
    let (llama3, o200k) = (known::LLAMA3, known::O200K);
    for (pattern, old, new) in [
        (llama3, "|'d", ""),
        (llama3, "'d", "'d|'em"),
        (llama3, "'d", "'k"),
        (llama3, "'re", "'r|'re"),
        (llama3, "'d)", "'d)?"),
        (llama3, "(?i:'s|", "'s|(?i:"),
        (llama3, "(?i:", "(?i)(?:"),
        (llama3, r"[^\r\n", r"[^\n"),
        (llama3, r"[^\r\n", r"[^\r\né"),
        (llama3, r"]?\p{L}", r"]??\p{L}"),
        (llama3, r"]?\p{L}", r"]*\p{L}"),
        (llama3, r"\p{L}+", r"\p{L}+?"),
        (llama3, r"\p{L}+", r"\p{Alphabetic}+"),
        (llama3, r"\p{L}+", r"[\p{L}_]+"),
        (llama3, r"\p{L}+", r"[\p{L}\p{M}]+"),
        (llama3, r"\p{L}+", r"\p{L}{1,30}"),
        (llama3, r"\p{N}{1,3}", r"\d{1,3}"),
        (llama3, r"\p{N}{1,3}", r"\p{N}{2,3}"),
        (llama3, r"\p{N}{1,3}", r"\p{N}{0,3}"),
        (llama3, r"\p{N}{1,3}", r"\p{N}{1,3}?"),
        (llama3, r"\p{N}{1,3}", r" ?\p{N}{1,3}"),
        (llama3, r"\p{N}{1,3}", r"\p{N}{1,3}|\p{N}|"),
        (llama3, r"\p{N}{1,3}", r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"),
        (llama3, r"|\p{N}{1,3}", ""),
        (llama3, " ?[", r"\s?["),
        (llama3, r"[\r\n]*", r"[\r\n]?"),
        (llama3, r"[\r\n]*", r"\n*"),
        (llama3, r"\s*[", r"\s*+["),
        (llama3, r"\s*[", r"\s*?["),
        (llama3, r"\s*[", r"\s+["),
        (llama3, r"\s*[\r\n]+", r"\s*[\r\n]+|\s+$"),
        (llama3, r"\s*[\r\n]+|\s+(?!\S)", r"\s+(?!\S)|\s*[\r\n]+"),
        (llama3, r"\s+(?!", r"\s++(?!"),
        (llama3, r"(?!\S)", r"(?=\s)"),
        (llama3, r"|\s+(?!\S)", ""),
        (known::CL100K, r"\s++$", r"\s+(?m:$)"),
        (known::GPT2, "'s", "(?U)'s"),
        (known::GPT2, r"]+|\s+", r"]+|\s*[\r\n]|\s+"),
        (known::GPT2, r"]+|\s+", r"]+[\r\n]*|\s+"),
        (o200k, "]?[", "]?+["),
        (o200k, "]*[", "]*+["),
        (o200k, r"\p{Lt}", ""),
        (o200k, "(?i:", "(?:"),
        (o200k, "'d)?", "'d)"),
        (o200k, "[^", r"\p{Han}+|[^"),
        (KIMI, r"[\p{Han}]+|", ""),
        (KIMI, r"[\p{Han}]+", r"\p{scx=Han}+"),
        (KIMI, r"[\p{Han}]+", r"\p{N}{1,3}|\p{Han}+"),
        (KIMI, r"&&[^\p{Han}]", ""),
    ] {
        let other = edited(pattern, old, new);
        Regex::new(&other).unwrap();
        assert_eq!(splitter_of(&[&other]), None, "{other}");
    }
    for (nth, old, new) in [
        (0, r"\p{N}", r"\d"),
        (1, "\u{9FA5}", "\u{9FFF}"),
        (1, "]+", "]"),
        (2, "~]", "]"),
        (2, r"(?!\S)|\s+", r"(?!\S)"),
    ] {
        let mut chain = known::DEEPSEEK.map(String::from);
        chain[nth] = edited(&chain[nth], old, new);
        assert_eq!(splitter_of(&chain), None, "{chain:?}");
    }
    assert_eq!(
        splitter_of(&[r"\p{N}{1,3}", &edited(known::GPT2, r"\p{N}+", r"\p{N}")]),
        None
    );
    let with_gaps = edited(known::GPT2, r"(?!\S)|\s+", r"(?!\S)");
    assert_eq!(read::splitter(&with_gaps, Syntax::FancyRegex, Gaps::Dropped), None);
}

#[test]
fn a_pattern_is_read_in_its_own_syntax() {
    let by_oniguruma = |pattern: &str| compiled(&[isolating(pattern, Syntax::Oniguruma)]);
    // There, `{1,3}+` repeats the repeat.
    let any_digits = edited(known::CL100K, "{1,3}+", "+");
    assert_eq!(by_oniguruma(known::CL100K), Some(splitter_of(&[any_digits]).unwrap()));
    assert_eq!(by_oniguruma(known::R50K), Some(Splitter::GPT2));
    // There, `$` is the end of any line.
    assert_eq!(by_oniguruma(&edited(known::CL100K, r"\s++$", r"\s+$")), None);
    assert_eq!(by_oniguruma(&edited(known::LLAMA3, r"\p{L}+", r"\pL+")), None);
}

#[test]
fn an_edited_pattern_is_read_only_if_it_splits_as_its_regex_does() {
    const EDITS: [&str; 16] = [
        "", "", "+", "+", "?", "*", "|", "$", "^", "{1}", "s", "/", " ", r"\n", r"\s", r"\p{M}",
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    let mut read = 0;
    while read < 80 {
        let mut pattern = rng.choice(PUBLISHED).unwrap().to_string();
        let at = rng.usize(..pattern.len());
        pattern.replace_range(at..at + rng.usize(..2), rng.choice(EDITS).unwrap());
        let syntax = rng.choice([Syntax::FancyRegex, Syntax::Oniguruma]).unwrap();
        let splitter = read::splitter(&pattern, syntax, Gaps::Kept);
        let Some(splitter) = splitter.filter(|_| !PUBLISHED.contains(&&*pattern)) else {
            continue;
        };
        read += 1;
        let regex = [Regex::new(&in_our_syntax(&pattern, syntax).unwrap()).unwrap()];
        for _ in 0..100 {
            check(splitter, &regex, &hard_text(&mut rng, 20));
        }
    }
}

#[test]
fn boundaries_equal_the_regex_on_random_text() {
    for (splitter, patterns) in all_splitters() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..3000 {
            let parts = if round % 500 == 0 { 5000 } else { rng.usize(1..70) };
            check(splitter, &patterns, &hard_text(&mut rng, parts));
        }
    }
}

#[test]
fn boundaries_equal_the_regex_on_runs_longer_than_a_batch() {
    for (splitter, patterns) in all_splitters() {
        for unit in ["a", "A", " ", "\n", " \n", "7", "-", "語", "\u{301}", "\0"] {
            for len in [FULL - 1, FULL + 135, 3 * FULL] {
                check(
                    splitter,
                    &patterns,
                    &format!("so {}x {}", unit.repeat(len), unit.repeat(len)),
                );
            }
        }
    }
}

#[test]
fn boundaries_equal_the_regex_around_every_assigned_character() {
    let chars: Vec<char> = ('\0'..=char::MAX)
        .filter(|&c| c < '\u{3000}' || classes::class_of(c) != 0)
        .collect();
    for (splitter, patterns) in all_splitters().take(5) {
        for group in chars.chunks(64) {
            check(
                splitter,
                &patterns,
                &group.iter().map(|c| format!("a{c}A {c}1.{c}'{c}")).collect::<String>(),
            );
        }
    }
}

#[test]
fn a_table_cuts_exactly_where_no_token_joins_two_characters() {
    let cuts = CutTable::between_tokens(["ab", "bc", "aa", "語語"].into_iter().map(str::as_bytes));
    let long = "a".repeat(3 * FULL);
    let expected = ["abc", "ab", " ", "語語", "é", &long, "c"].repeat(3);
    assert_eq!(
        by_cutter(&expected.concat(), |text, batch| cuts.cut(text, batch)),
        expected
    );
}

#[test]
fn a_table_cuts_between_wide_characters_whose_bytes_meet_in_a_token() {
    // The two characters of each pair start with the same byte, and end with the same byte.
    let cuts = CutTable::between_tokens(["日本", "ab"].into_iter().map(str::as_bytes));
    let mut rng = fastrand::Rng::with_seed(4);
    let pieces = ["日本", "日", "旬", "ab", "é", "😀"];
    for count in [1, 30, FULL] {
        let mut expected = Vec::new();
        for _ in 0..count {
            expected.extend(["日", "旬", pieces[rng.usize(..pieces.len())], "ab", "語", "語"]);
        }
        let text = expected.concat();
        let found = by_cutter(&text, |text, batch| cuts.cut(text, batch));
        assert_eq!(found.concat(), text);
        assert_eq!(
            found.iter().filter(|piece| piece.contains("日本")).count(),
            text.matches("日本").count()
        );
        assert!(found.len() + 2 >= expected.len());
    }
}

#[test]
fn the_mark_for_a_space_is_told_from_other_characters_with_its_first_byte() {
    let tokens = [",”", "▁a", "▁▁", "x▁", "”▁"];
    let cuts = CutTable::between_tokens(tokens.into_iter().map(str::as_bytes));
    let pieces = [",", "▁a", ",”", "x▁a", "▁▁a", ",”▁a", "x▁▁a", "y"];
    for padding in 0..70 {
        // Long enough for several batches, whose ends then fall in each place of a mark.
        let expected = [vec!["y"; padding], pieces.repeat(600)].concat();
        let text = expected.concat();
        assert_eq!(by_cutter(&text, |text, batch| cuts.cut(text, batch)), expected);
    }
}
