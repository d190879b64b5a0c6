//! The patterns that have a splitter of their own, recognised by their exact text and syntax.

use super::{Cl100k, O200k, Splitter};
use crate::spec::Syntax;

pub const GPT2: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
/// tiktoken's spelling of the same.
pub const R50K: &str = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s";
pub const CL100K: &str = concat!(
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+",
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
);
/// The same in a spelling that Oniguruma reads alike, which is how we save it.
const CL100K_PORTABLE: &str = concat!(
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|(?>\p{N}{1,3})| ?[^\s\p{L}\p{N}]++[\r\n]*+",
    r"|\s++\z|\s*[\r\n]|\s+(?!\S)|\s",
);
/// An older spelling of cl100k's, which many programs have copied.
const CL100K_OLD: &str = concat!(
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*",
    r"|\s*[\r\n]|\s+(?!\S)|\s+",
);
pub const LLAMA3: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
);
pub const QWEN: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
);
const QWEN_WITH_MARKS: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+",
);
pub const O200K: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);
const TEKKEN: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);
/// Three splits, one after the other. The third holds a real CR and LF.
pub const DEEPSEEK: [&str; 3] = [
    r"\p{N}{1,3}",
    "[\u{4E00}-\u{9FA5}\u{3040}-\u{309F}\u{30A0}-\u{30FF}]+",
    concat!(
        r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"##,
        "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
    ),
];

const LLAMA3_RULES: Cl100k = Cl100k {
    digit_group: 3,
    whole_at_end: false,
    marks_are_letters: false,
};

pub(super) const KNOWN: [(&str, Splitter); 10] = [
    (GPT2, Splitter::Gpt2),
    (R50K, Splitter::Gpt2),
    (
        CL100K,
        Splitter::Cl100k(Cl100k {
            whole_at_end: true,
            ..LLAMA3_RULES
        }),
    ),
    (
        CL100K_PORTABLE,
        Splitter::Cl100k(Cl100k {
            whole_at_end: true,
            ..LLAMA3_RULES
        }),
    ),
    (CL100K_OLD, Splitter::Cl100k(LLAMA3_RULES)),
    (LLAMA3, Splitter::Cl100k(LLAMA3_RULES)),
    (
        QWEN,
        Splitter::Cl100k(Cl100k {
            digit_group: 1,
            ..LLAMA3_RULES
        }),
    ),
    (
        QWEN_WITH_MARKS,
        Splitter::Cl100k(Cl100k {
            digit_group: 1,
            marks_are_letters: true,
            ..LLAMA3_RULES
        }),
    ),
    (
        O200K,
        Splitter::O200k(O200k {
            digit_group: 3,
            contractions: true,
        }),
    ),
    (
        TEKKEN,
        Splitter::O200k(O200k {
            digit_group: 1,
            contractions: false,
        }),
    ),
];

/// Every single pattern that has a splitter.
pub fn patterns() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().map(|&(pattern, _)| pattern)
}

/// The splitter for a pattern. Every one of them matches all of any text.
pub(crate) fn splitter_for(pattern: &str, syntax: Syntax) -> Option<Splitter> {
    // Oniguruma reads `$` and `{1,3}+` in another way.
    let means_the_same = syntax == Syntax::FancyRegex || !pattern.contains('$');
    KNOWN
        .iter()
        .find(|(known, _)| *known == pattern && means_the_same)
        .map(|&(_, splitter)| splitter)
}
