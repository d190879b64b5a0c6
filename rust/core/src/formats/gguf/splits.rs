//! What `tokenizer.ggml.pre` stands for. A GGUF file holds no split pattern, but only this name for one.
//!
//! Each pattern is what llama.cpp runs, which is not always the one that the model was trained with.

use crate::error::{Result, quote, unsupported};
use crate::spec::{Behavior, ByteLevel, Pattern, PreTokenizer, Syntax};
use crate::split::known::{DEEPSEEK, GPT2};

/// Contractions in either case. Unlike `(?i:'s)`, this does not match the long s.
macro_rules! contractions {
    () => {
        r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
    };
}

/// The branches for words, then the pattern for digits, then the class of punctuation and what may follow it.
macro_rules! pattern {
    ($words:expr, $digits:expr, $others:expr) => {
        concat!($words, "|", $digits, "| ?", $others, r"|\s*[\r\n]+|\s+(?!\S)|\s+")
    };
}

macro_rules! plain_words {
    ($digits:literal, $others:literal) => {
        pattern!(concat!(contractions!(), r"|[^\r\n\p{L}\p{N}]?\p{L}+"), $digits, $others)
    };
}

/// o200k's words. To llama.cpp only ASCII letters have a case, and a mark is no letter.
macro_rules! cased_words {
    ($ending:expr, $digits:literal) => {
        pattern!(
            concat!(
                r"[^\r\n\p{L}\p{N}]?[\p{L}&&[^a-z]]*[\p{L}&&[^A-Z]]+",
                $ending,
                r"|[^\r\n\p{L}\p{N}]?[\p{L}&&[^a-z]]+[\p{L}&&[^A-Z]]*",
                $ending
            ),
            $digits,
            r"[^\s\p{L}\p{N}]+[\r\n/]*"
        )
    };
}

/// The blocks of ideographs that llama.cpp takes for the Han script.
macro_rules! han {
    () => {
        r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}\x{2F800}-\x{2FA1F}"
    };
}

const LLAMA3: &str = plain_words!(r"\p{N}{1,3}", r"[^\s\p{L}\p{N}]+[\r\n]*");
const QWEN2: &str = plain_words!(r"\p{N}", r"[^\s\p{L}\p{N}]+[\r\n]*");
const SEED: &str = plain_words!(r"\p{N}", r"[^\s\p{L}\p{N}]+");
const QWEN35: &str = pattern!(
    concat!(contractions!(), r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+"),
    r"\p{N}",
    r"[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
);
const GPT4O: &str = cased_words!(concat!(contractions!(), "?"), r"\p{N}{1,3}");
const TEKKEN: &str = cased_words!("", r"\p{N}");
const KIMI: &str = pattern!(
    concat!(
        "[",
        han!(),
        r"]+|[^\r\n\p{L}\p{N}]?[\p{L}&&[^",
        han!(),
        "]]+",
        contractions!(),
        "?"
    ),
    r"\p{N}{1,3}",
    r"[^\s\p{L}\p{N}]+[\r\n]*"
);
const BLOOM: &str = r" ?[^(\s|.,!?…。，、।۔،)]+";
const THREE_DIGITS: &str = "[0-9]{3}";
/// llama.cpp turns each blank beyond ASCII into an ASCII one before it runs a pattern, so no range holds those.
const DEEPSEEK_EASTERN: &str = r"[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}&&\S]+";
const DEEPSEEK_PUNCTUATION: &str = r"\s?[!-/:-~！-／：-～‘-‟、。]+";
const DEEPSEEK_WORDS: &str = concat!(
    r"\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293}\x{295}-\x{2AF}",
    r"\x{370}-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C}\x{38E}-\x{3A1}\x{3A3}-\x{3F5}",
    r"\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5}\x{13A0}-\x{13F5}\x{13F8}-\x{13FD}",
    r"\x{1C90}-\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B}\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15}",
    r"\x{1F18}-\x{1F1D}\x{1F20}-\x{1F45}\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}",
    r"\x{1F80}-\x{1FB4}\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB}",
    r"\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115}\x{2119}-\x{211D}",
    r"\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139}\x{213C}-\x{213F}\x{2145}-\x{2149}\x{214E}",
    r"\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4}\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}",
    r"\x{A680}-\x{A69B}\x{A722}-\x{A76F}\x{A771}-\x{A787}\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}",
    r"\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}",
    r"\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+",
);

#[derive(Clone, Copy)]
pub(super) struct Family {
    /// Separated by spaces.
    names: &'static str,
    /// Each splits the parts that the one before gave, and keeps what it does not match.
    patterns: &'static [&'static str],
    pub ignores_merges: bool,
    pub adds_bos: bool,
    /// Whether there is a default for the BOS token.
    pub has_bos: bool,
}

const fn named(names: &'static str, patterns: &'static [&'static str]) -> Family {
    Family {
        names,
        patterns,
        ignores_merges: false,
        adds_bos: false,
        has_bos: true,
    }
}

const FAMILIES: &[Family] = &[
    named("default", &[r"[\p{P}$+<=>\^\~|]+", GPT2, r"\p{N}+", THREE_DIGITS]),
    named("falcon", &[r"[\p{P}$+<=>\^\~|`]+", GPT2, THREE_DIGITS]),
    named(
        "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat mellum modern-bert exaone4 a.x-4.0 roberta-bpe \
         jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code",
        &[GPT2],
    ),
    named(
        "starcoder refact command-r smollm codeshell exaone minerva-7b",
        &[r"\p{N}", GPT2],
    ),
    Family {
        ignores_merges: true,
        adds_bos: true,
        ..named(
            "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano",
            &[LLAMA3],
        )
    },
    named("dbrx smaug-bpe", &[LLAMA3]),
    Family {
        has_bos: false,
        ..named("chatglm-bpe", &[LLAMA3])
    },
    Family {
        ignores_merges: true,
        has_bos: false,
        ..named("glm4 glm5", &[LLAMA3])
    },
    named(
        "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2 bailingmoe bailingmoe2 \
         llada-moe",
        &[QWEN2],
    ),
    named("qwen35", &[QWEN35]),
    named("seed-coder", &[SEED]),
    named("gpt-4o llama4 kanana2 minimax-m2", &[GPT4O]),
    Family {
        ignores_merges: true,
        adds_bos: true,
        ..named("tekken", &[TEKKEN])
    },
    named("kimi-k2", &[KIMI]),
    named("deepseek-v3 hunyuan-dense joyai-llm", &DEEPSEEK),
    named(
        "deepseek-llm",
        &[
            r"[\r\n]",
            DEEPSEEK_WORDS,
            DEEPSEEK_PUNCTUATION,
            r"\s+\z",
            DEEPSEEK_EASTERN,
            r"\p{N}+",
        ],
    ),
    named(
        "deepseek-coder",
        &[r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", DEEPSEEK_EASTERN, r"\p{N}"],
    ),
    named("bloom poro-chat gpt3-finnish", &[BLOOM]),
    named("viking", &[BLOOM, r"\p{N}"]),
];

/// `name` is empty in the oldest files.
pub(super) fn family(name: &str) -> Result<Family> {
    let name = if name.is_empty() { "default" } else { name };
    let has_name = |family: &&Family| family.names.split(' ').any(|known| known == name);
    FAMILIES.iter().find(has_name).copied().ok_or_else(|| {
        unsupported!(
            "we do not run the GGUF pre-tokenizer {}: use the model's tokenizer.json",
            quote(name)
        )
    })
}

impl Family {
    pub fn stages(self) -> Vec<PreTokenizer> {
        let use_regex = self.patterns.last() == Some(&GPT2);
        let split = |&pattern: &&str| PreTokenizer::Split {
            pattern: Pattern::Regex(pattern.into(), Syntax::FancyRegex),
            behavior: Behavior::Isolated,
            invert: false,
        };
        let before = &self.patterns[..self.patterns.len() - usize::from(use_regex)];
        let byte_level = PreTokenizer::ByteLevel(ByteLevel {
            use_regex,
            ..ByteLevel::default()
        });
        before.iter().map(split).chain([byte_level]).collect()
    }
}
