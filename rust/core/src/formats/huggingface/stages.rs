//! Normalizers, pre-tokenizers and decoders, in every spelling that they have had.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::error::{Result, invalid, quote, unsupported};
use crate::spec::{Behavior, ByteLevel, Metaspace, Pattern, PreTokenizer, PrependScheme, Syntax};
use crate::split::known::GPT2;

/// The oldest files name no types. A stage is then known by one of its fields.
const TELLTALES: [(&str, &str); 7] = [
    ("normalizers", "Sequence"),
    ("pretokenizers", "Sequence"),
    ("clean_text", "BertNormalizer"),
    ("strip_left", "Strip"),
    ("precompiled_charsmap", "Precompiled"),
    ("cls", "BertProcessing"),
    ("single", "TemplateProcessing"),
];

/// The stages of one kind, in order. A `Sequence` keeps its members under `list`.
pub(super) fn read<T: DeserializeOwned>(mut value: Value, list: &str) -> Result<Vec<T>> {
    if value.is_null() {
        return Ok(Vec::new());
    }
    let told = || {
        TELLTALES
            .iter()
            .find(|(field, _)| value.get(field).is_some())
            .map(|&(_, kind)| kind)
    };
    let kind = value["type"]
        .as_str()
        .or_else(told)
        .ok_or_else(|| invalid!("{} has no type", quote(value.to_string())))?
        .to_owned();
    if kind == "Sequence" {
        let Value::Array(members) = value[list].take() else {
            return Err(invalid!("a Sequence has no list of {list}"));
        };
        let mut stages = Vec::new();
        for member in members {
            stages.extend(read::<T>(member, list)?);
        }
        return Ok(stages);
    }
    if kind == "Metaspace" && value["add_prefix_space"] == false {
        value["prepend_scheme"] = json!(PrependScheme::Never);
    }
    value["type"] = json!(kind);
    serde_json::from_value(value)
        .map(|stage| vec![stage])
        .map_err(|error| match error.to_string() {
            message if message.starts_with(&format!("unknown variant `{kind}`")) => {
                unsupported!("we do not run {}", quote(kind))
            }
            message => invalid!("{kind}: {message}"),
        })
}

pub(super) fn write<T: Serialize>(stages: &[T], list: &str) -> Value {
    match stages {
        [] => Value::Null,
        [stage] => json!(stage),
        _ => json!({"type": "Sequence", list: stages}),
    }
}

#[derive(Serialize, Deserialize)]
enum PatternJson {
    String(String),
    Regex(RegexJson),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum RegexJson {
    Oniguruma(String),
    WithSyntax { pattern: String, syntax: Syntax },
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match PatternJson::deserialize(deserializer)? {
            PatternJson::String(literal) => Self::String(literal),
            PatternJson::Regex(RegexJson::Oniguruma(pattern)) => Self::Regex(pattern, Syntax::Oniguruma),
            PatternJson::Regex(RegexJson::WithSyntax { pattern, syntax }) => Self::Regex(pattern, syntax),
        })
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = match self.clone() {
            Self::String(literal) => PatternJson::String(literal),
            Self::Regex(pattern, Syntax::Oniguruma) => PatternJson::Regex(RegexJson::Oniguruma(pattern)),
            Self::Regex(pattern, syntax) => PatternJson::Regex(RegexJson::WithSyntax { pattern, syntax }),
        };
        json.serialize(serializer)
    }
}

/// Version 2.0's stage between the normalizer and the pre-tokenizer.
#[derive(Deserialize)]
#[serde(tag = "type")]
enum PieceNormalizer {
    Metaspace {
        replacement: char,
        prepend: PrependScheme,
        whitespace_match: Blanks,
    },
    PrefixSpace,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Blanks {
    OnlySpace,
    AnyUnicode,
}

fn is_gpt2_split(stage: &PreTokenizer) -> bool {
    match stage {
        PreTokenizer::Split {
            pattern: Pattern::Regex(source, _),
            behavior: Behavior::Isolated,
            ..
        } => source == GPT2,
        _ => false,
    }
}

/// Says with version 1.0's pre-tokenizers what version 2.0 says in three places.
pub(super) fn from_version_2(
    piece_normalizer: Value,
    mut stages: Vec<PreTokenizer>,
    byte_level: bool,
) -> Result<Vec<PreTokenizer>> {
    let first = read::<PieceNormalizer>(piece_normalizer, "")?.pop();
    let add_prefix_space = matches!(first, Some(PieceNormalizer::PrefixSpace));
    if byte_level {
        let use_regex = stages.last().is_some_and(is_gpt2_split);
        if use_regex {
            stages.pop();
        }
        stages.push(PreTokenizer::ByteLevel(ByteLevel {
            add_prefix_space,
            trim_offsets: false,
            use_regex,
        }));
    }
    match first {
        Some(PieceNormalizer::PrefixSpace) if !byte_level || stages.len() > 1 => {
            return Err(unsupported!(
                "we run PrefixSpace only straight before GPT-2's byte-level split"
            ));
        }
        Some(PieceNormalizer::Metaspace {
            replacement,
            prepend,
            whitespace_match,
        }) => {
            let at_marks = PreTokenizer::Split {
                pattern: Pattern::String(replacement.into()),
                behavior: Behavior::MergedWithNext,
                invert: false,
            };
            let split = stages.first() == Some(&at_marks);
            let marking = PreTokenizer::Metaspace(Metaspace {
                replacement,
                prepend_scheme: prepend,
                split,
            });
            if split {
                stages[0] = marking;
            } else {
                stages.insert(0, marking);
            }
            if whitespace_match == Blanks::AnyUnicode {
                if !split || prepend != PrependScheme::Always {
                    return Err(unsupported!(
                        "we run Metaspace on any_unicode only if it always prepends, and is split at its marks"
                    ));
                }
                stages.insert(0, PreTokenizer::WhitespaceSplit);
            }
        }
        _ => {}
    }
    Ok(stages)
}
