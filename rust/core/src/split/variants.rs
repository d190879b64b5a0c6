//! A pattern for each combination of the splitters' parameters, for the tests and the fuzzers.

use super::known::DEEPSEEK;

/// A pattern, as its branches.
pub type Branches = Vec<String>;

const CONTRACTIONS: [&str; 4] = [
    "",
    "(?:'s|'t|'re|'ve|'m|'ll|'d)",
    "(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])",
    "(?:'(?i:[sdmt]|ll|ve|re))",
];
const DIGITS: [&str; 5] = [r"\p{N}", r"\p{N}{1,2}", r"\p{N}{1,3}", r"\p{N}{1,5}", r"\p{N}+"];
const TAILS: [&str; 3] = ["", r"[\r\n]*", r"[\r\n/]*"];
const LINES: [&str; 3] = ["", r"\s*[\r\n]+", r"\s+$|\s*[\r\n]"];
const PREFIX: &str = r"[^\r\n\p{L}\p{N}]?";
const OTHER: &str = r" ?[^\s\p{L}\p{N}]+";

/// Each is a chain of patterns, of which each splits the pieces of the one before.
pub fn all() -> Vec<Vec<Branches>> {
    let mut chains = Vec::new();
    for digits in DIGITS {
        let alone = |pattern: &str| vec![pattern.to_string()];
        chains.push(vec![alone(digits), alone(DEEPSEEK[1]), alone(DEEPSEEK[2])]);
        for contractions in CONTRACTIONS {
            let gpt2 = |digits: &str| pattern(&[contractions, r" ?\p{L}+", digits, OTHER]);
            chains.push(vec![gpt2(digits)]);
            chains.push(vec![gpt2(&format!(" ?{digits}"))]);
            chains.push(vec![alone(digits), gpt2(r" ?\p{N}+")]);
            for tail in TAILS {
                for lines in LINES {
                    chains.extend(with_prefixes(contractions, digits, tail, lines).map(|pattern| vec![pattern]));
                }
            }
        }
    }
    chains
}

fn with_prefixes(contractions: &str, digits: &str, tail: &str, lines: &str) -> [Branches; 4] {
    let cl100k = |mark: &str| {
        let word = format!(r"{PREFIX}[\p{{L}}{mark}]+");
        let other = format!(r" ?[^\s\p{{L}}{mark}\p{{N}}]+{tail}");
        pattern(&[contractions, &word, digits, &other, lines])
    };
    let o200k = |han: &str, but_han: &str| {
        let capital = format!(r"[\p{{Lu}}\p{{Lt}}\p{{Lm}}\p{{Lo}}\p{{M}}{but_han}]");
        let small = format!(r"[\p{{Ll}}\p{{Lm}}\p{{Lo}}\p{{M}}{but_han}]");
        let optional = if contractions.is_empty() { "" } else { "?" };
        let first = format!("{PREFIX}{capital}*{small}+{contractions}{optional}");
        let second = format!("{PREFIX}{capital}+{small}*{contractions}{optional}");
        pattern(&[han, &first, &second, digits, &format!("{OTHER}{tail}"), lines])
    };
    [
        cl100k(""),
        cl100k(r"\p{M}"),
        o200k("", ""),
        o200k(r"[\p{Han}]+", r"&&[^\p{Han}]"),
    ]
}

fn pattern(first: &[&str]) -> Branches {
    let all = first.iter().chain(&[r"\s+(?!\S)", r"\s+"]);
    all.filter(|branch| !branch.is_empty())
        .map(|&branch| branch.into())
        .collect()
}
