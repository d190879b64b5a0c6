//! Post-processors, all of which come down to a `Framing`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::stages;
use crate::error::{Result, invalid, quote, unsupported};
use crate::spec::{ByteLevel, Frame, Framing, Part, Trim};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Processor {
    ByteLevel(ByteLevel),
    BertProcessing {
        cls: (String, u32),
        sep: (String, u32),
    },
    RobertaProcessing {
        cls: (String, u32),
        sep: (String, u32),
        #[serde(flatten)]
        offsets: ByteLevel,
    },
    TemplateProcessing {
        single: Vec<Item>,
        pair: Vec<Item>,
        #[serde(default)]
        special_tokens: BTreeMap<String, Named>,
    },
}

#[derive(Deserialize)]
struct Named {
    ids: Vec<u32>,
}

#[derive(Deserialize)]
enum Item {
    Sequence {
        id: Side,
        type_id: u32,
    },
    SpecialToken {
        id: String,
        type_id: u32,
    },
    /// Version 2.0.
    #[serde(untagged)]
    Flat {
        seq: Option<Side>,
        #[serde(default)]
        ids: Vec<u32>,
        #[serde(default)]
        type_id: u32,
    },
}

#[derive(Clone, Copy, Deserialize)]
enum Side {
    A,
    B,
}

fn frames(items: &[Item], named: &BTreeMap<String, Named>, texts: &[Part]) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    for item in items {
        let (side, ids, type_id) = match item {
            Item::Sequence { id, type_id } => (Some(*id), &[][..], type_id),
            Item::SpecialToken { id, type_id } => (
                None,
                &named
                    .get(id)
                    .ok_or_else(|| invalid!("the template names {}, and gives it no ID", quote(id)))?
                    .ids[..],
                type_id,
            ),
            Item::Flat { seq, ids, type_id } => (*seq, &ids[..], type_id),
        };
        let text = side.map(|side| {
            if matches!(side, Side::A) {
                Part::First
            } else {
                Part::Second
            }
        });
        frames.extend(
            text.into_iter()
                .chain(ids.iter().map(|&id| Part::Token(id)))
                .map(|part| part.typed(*type_id)),
        );
    }
    let used = || {
        frames
            .iter()
            .map(|frame| frame.part)
            .filter(|part| !matches!(part, Part::Token(_)))
    };
    if used().count() != texts.len() || !texts.iter().all(|&text| used().any(|part| part == text)) {
        return Err(unsupported!("we run a template only if it uses each text once"));
    }
    Ok(frames)
}

pub(super) fn read(value: Value) -> Result<Framing> {
    let trim = |options: ByteLevel| {
        options.trim_offsets.then_some(Trim {
            keep_prefix_space: options.add_prefix_space,
        })
    };
    let (mut framings, mut trims) = (Vec::new(), Vec::new());
    for processor in stages::read(value, "processors")? {
        match processor {
            Processor::ByteLevel(options) => trims.extend(trim(options)),
            Processor::BertProcessing { cls, sep } => framings.push(Framing::bert(cls.1, sep.1)),
            Processor::RobertaProcessing { cls, sep, offsets } => {
                let (cls, sep) = (Part::Token(cls.1), Part::Token(sep.1));
                let pair = [cls, Part::First, sep, sep, Part::Second, sep].map(|part| part.typed(0));
                framings.push(Framing {
                    single: pair[..3].into(),
                    pair: pair.into(),
                    trims: Vec::new(),
                });
                trims.extend(trim(offsets));
            }
            Processor::TemplateProcessing {
                single,
                pair,
                special_tokens,
            } => framings.push(Framing {
                single: frames(&single, &special_tokens, &[Part::First])?,
                // Many files never meant for pairs have a template for them that makes no sense.
                pair: frames(&pair, &special_tokens, &[Part::First, Part::Second]).unwrap_or_default(),
                trims: Vec::new(),
            }),
        }
    }
    match framings.len() {
        0 | 1 => Ok(Framing {
            trims,
            ..framings.pop().unwrap_or_default()
        }),
        _ => Err(unsupported!(
            "we do not run a Sequence with two post-processors that add tokens"
        )),
    }
}

/// `name` spells a token.
pub(super) fn write(framing: &Framing, name: impl Fn(u32) -> String) -> Value {
    let trimmer = |trim: &Trim| json!({"type": "ByteLevel", "add_prefix_space": trim.keep_prefix_space, "trim_offsets": true, "use_regex": true});
    let mut processors: Vec<Value> = framing.trims.iter().map(trimmer).collect();
    if (Framing {
        trims: Vec::new(),
        ..framing.clone()
    }) != Framing::default()
    {
        let mut named = BTreeMap::new();
        let mut item = |&Frame { part, type_id }: &Frame| match part {
            Part::First => json!({"Sequence": {"id": "A", "type_id": type_id}}),
            Part::Second => json!({"Sequence": {"id": "B", "type_id": type_id}}),
            Part::Token(id) => {
                named.insert(name(id), json!({"id": name(id), "ids": [id], "tokens": [name(id)]}));
                json!({"SpecialToken": {"id": name(id), "type_id": type_id}})
            }
        };
        let [single, pair] =
            [&framing.single, &framing.pair].map(|frames| Vec::from_iter(frames.iter().map(&mut item)));
        processors.push(json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": named}));
    }
    stages::write(&processors, "processors")
}
