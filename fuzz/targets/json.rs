//! `tokenizer.json` and `tekken.json`. An input is a file and a text.

#![no_main]

use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};
use tokmill_fuzz::{as_text, check_file, mutate, mutate_file, read_file, two_parts};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (file, text) = two_parts(input);
    check_file(read_file(file, None), text);
});

libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_file((input, size, max_size), seed, |file, rng| {
        let mut file: Value = serde_json::from_slice(file).ok()?;
        if rng.u8(..4) == 0 {
            add_stage(&mut file, rng)?
        } else {
            change(&mut file, rng)
        }
        Some(file.to_string().into())
    })
});

/// Each kind of stage, the name of its list in a `Sequence`, and an example of each of its types.
static STAGES: LazyLock<Vec<(String, String, Vec<Value>)>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../stages.json")).unwrap());

fn add_stage(file: &mut Value, rng: &mut Rng) -> Option<()> {
    let (kind, list, examples) = rng.choice(&*STAGES)?;
    let slot = file.get_mut(kind)?;
    let example = rng.choice(examples)?.clone();
    match slot.get_mut(list).and_then(Value::as_array_mut) {
        Some(members) if members.len() < 4 => members.insert(rng.usize(..=members.len()), example),
        _ if rng.bool() => *slot = example,
        _ => *slot = json!({"type": "Sequence", list: [slot.take(), example]}),
    }
    Some(())
}

/// Changes one value somewhere inside, mostly to another of its type.
fn change(value: &mut Value, rng: &mut Rng) {
    match value {
        _ if rng.u8(..32) == 0 => *value = json!([null, true, 0, -1, 1e308, "", [], {}])[rng.usize(..8)].take(),
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => {
            *value =
                json!([rng.u8(..4), rng.u8(..), rng.u32(..), u32::MAX, u64::MAX, -rng.f64()])[rng.usize(..6)].take()
        }
        Value::Null => *value = "".into(),
        Value::String(text) => change_text(text, rng),
        Value::Array(items) if !items.is_empty() => {
            let nth = rng.usize(..items.len());
            let other = rng.usize(..items.len());
            match rng.u8(..8) {
                0 => drop(items.remove(nth)),
                1 => items.swap(nth, other),
                2 => items.push(items[nth].clone()),
                _ => change(&mut items[nth], rng),
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            let [mut key, other] = [(); 2].map(|()| rng.choice(fields.keys()).cloned().unwrap_or_default());
            match rng.u8(..16) {
                0 => drop(fields.remove(&key)),
                // In a vocabulary, these make a new token.
                1 => drop(fields.insert(key + &other, rng.u16(..).into())),
                2 => {
                    change_text(&mut key, rng);
                    fields.insert(key, rng.u16(..).into());
                }
                _ => change(&mut fields[&key], rng),
            }
        }
        _ => {}
    }
}

fn change_text(text: &mut String, rng: &mut Rng) {
    let mut bytes = if rng.u8(..8) == 0 {
        Vec::new()
    } else {
        std::mem::take(text).into_bytes()
    };
    if rng.u8(..16) > 0 {
        mutate(&mut bytes);
    }
    *text = as_text(&bytes);
}
