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

impl Side {
    fn part(self) -> Part {
        match self {
            Self::A => Part::First,
            Self::B => Part::Second,
        }
    }
}

/// `texts` are the parts that the template must use, once each.
fn frames(items: &[Item], named: &BTreeMap<String, Named>, texts: &[Part]) -> Result<Vec<Frame>> {
    let mut frames = Vec::new();
    for item in items {
        match item {
            Item::Sequence { id, type_id } => frames.push(id.part().typed(*type_id)),
            Item::SpecialToken { id: name, type_id } => {
                let Some(Named { ids }) = named.get(name) else {
                    return Err(invalid!("the template names {}, and gives it no ID", quote(name)));
                };
                frames.extend(ids.iter().map(|&id| Part::Token(id).typed(*type_id)));
            }
            Item::Flat { seq, ids, type_id } => {
                if let Some(side) = seq {
                    frames.push(side.part().typed(*type_id));
                }
                frames.extend(ids.iter().map(|&id| Part::Token(id).typed(*type_id)));
            }
        }
    }
    let parts = frames.iter().map(|frame| frame.part);
    let used: Vec<Part> = parts.filter(|part| !matches!(part, Part::Token(_))).collect();
    if used.len() != texts.len() || !texts.iter().all(|text| used.contains(text)) {
        return Err(unsupported!("we run a template only if it uses each text once"));
    }
    Ok(frames)
}

pub(in crate::formats) fn read(value: Value) -> Result<Framing> {
    let trim = |options: ByteLevel| {
        options.trim_offsets.then_some(Trim {
            keep_prefix_space: options.add_prefix_space,
        })
    };
    let mut framings = Vec::new();
    let mut trims = Vec::new();
    for processor in stages::read(value, "processors")? {
        match processor {
            Processor::ByteLevel(options) => trims.extend(trim(options)),
            Processor::BertProcessing { cls, sep } => framings.push(Framing::bert(cls.1, sep.1)),
            Processor::RobertaProcessing { cls, sep, offsets } => {
                let cls = Part::Token(cls.1);
                let sep = Part::Token(sep.1);
                let pair = [cls, Part::First, sep, sep, Part::Second, sep].map(|part| part.typed(0));
                framings.push(Framing {
                    single: pair[..3].into(),
                    pair: pair.into(),
                    trims: Vec::new(),
                    is_roberta: true,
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
                ..Framing::default()
            }),
        }
    }
    if framings.len() > 1 {
        return Err(unsupported!(
            "we do not run a Sequence with two post-processors that add tokens"
        ));
    }
    let framing = framings.pop().unwrap_or_default();
    Ok(Framing { trims, ..framing })
}

/// `name` spells a token.
pub(in crate::formats) fn write(framing: &Framing, name: impl Fn(u32) -> String) -> Value {
    let mut processors = Vec::new();
    for trim in &framing.trims {
        processors.push(json!({
            "type": "ByteLevel",
            "add_prefix_space": trim.keep_prefix_space,
            "trim_offsets": true,
            "use_regex": true,
        }));
    }
    let plain = Framing::default();
    if framing.is_roberta {
        let [cls, sep] = framing.around().map(|ids| json!([name(ids[0]), ids[0]]));
        processors.push(json!({
            "type": "RobertaProcessing",
            "sep": sep,
            "cls": cls,
            "trim_offsets": false,
            "add_prefix_space": false,
        }));
    } else if framing.single != plain.single || framing.pair != plain.pair {
        processors.push(template(framing, name));
    }
    stages::write(&processors, "processors")
}

fn template(framing: &Framing, name: impl Fn(u32) -> String) -> Value {
    let item = |&Frame { part, type_id }: &Frame| match part {
        Part::First => json!({"Sequence": {"id": "A", "type_id": type_id}}),
        Part::Second => json!({"Sequence": {"id": "B", "type_id": type_id}}),
        Part::Token(id) => json!({"SpecialToken": {"id": name(id), "type_id": type_id}}),
    };
    let single: Vec<Value> = framing.single.iter().map(item).collect();
    let pair: Vec<Value> = framing.pair.iter().map(item).collect();
    let mut named = BTreeMap::new();
    for frame in framing.single.iter().chain(&framing.pair) {
        if let Part::Token(id) = frame.part {
            named.insert(name(id), json!({"id": name(id), "ids": [id], "tokens": [name(id)]}));
        }
    }
    json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": named})
}
