use fancy_regex::Regex;

use super::*;
use crate::simd::at_each_level;
use crate::testing::tricky_text;

/// Each pattern in turn splits the pieces of the one before, and what it does not match is kept.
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
        .windows(2)
        .flat_map(|edge| by_regex(later, &text[edge[0]..edge[1]]))
        .collect()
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
    let expected = by_regex(patterns, text);
    let mut rest = text;
    for piece in &expected {
        assert_eq!(
            &rest[..splitter.first_piece(rest)],
            *piece,
            "scalar {splitter:?} on {rest:?}"
        );
        rest = &rest[piece.len()..];
    }
    at_each_level!(|simd| {
        let cut = |text: &str, batch: &mut Batch| splitter.cut_with(simd, text, batch);
        assert_eq!(
            by_cutter(text, cut),
            expected,
            "{splitter:?} with {}",
            std::any::type_name_of_val(&simd)
        );
    });
}

fn all_splitters() -> impl Iterator<Item = (Splitter, Vec<Regex>)> {
    let single = known::KNOWN
        .into_iter()
        .map(|(pattern, splitter)| (splitter, vec![pattern]));
    single
        .chain([(Splitter::DeepSeek, known::DEEPSEEK.to_vec())])
        .map(|(splitter, patterns)| (splitter, patterns.into_iter().map(|p| Regex::new(p).unwrap()).collect()))
}

#[test]
fn boundaries_equal_the_regex_on_random_text() {
    for (splitter, patterns) in all_splitters() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..6000 {
            let parts = if round % 500 == 0 { 5000 } else { rng.usize(1..70) };
            check(splitter, &patterns, &tricky_text(&mut rng, parts));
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
    let one_of_each_grammar = [known::R50K, known::CL100K, known::O200K, known::DEEPSEEK[0]];
    for (splitter, patterns) in all_splitters().filter(|(_, p)| one_of_each_grammar.contains(&p[0].as_str())) {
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
