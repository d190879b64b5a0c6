//! Tokenizer files, to and from a `Spec`. Messages name the line or the part, and the caller adds the file.

pub mod gpt2;
pub mod huggingface;
pub mod merges;
pub mod ranks;
pub mod sentencepiece;
mod tekken;
pub mod wordpiece;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::byte_alphabet;
use crate::error::{Result, invalid};
use crate::spec::{Model, Roles, Spec};
use crate::vocab::Vocab;

/// Doubts about a file that loads all the same, as its reference would load it.
pub type Warnings = Vec<String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Merges,
    Ranks,
    SentencePiece,
    WordPiece,
}

/// Tells a file's format from its start.
pub fn detect(file: &[u8]) -> Result<Format> {
    let head = &file[..file.len().min(4096)];
    // The first piece of a protocol buffer, and the tag of its score or type.
    if head.starts_with(b"\n") && head.iter().take(80).any(|byte| matches!(byte, 0x15 | 0x18)) {
        return Ok(Format::SentencePiece);
    }
    let head = encoding_rs::UTF_8.decode(head).0;
    let start = head.trim_start();
    refuse_impostors(start)?;
    let lines: Vec<&str> = filled_lines(start).map(|(_, line)| line).take(9).collect();
    let most = |test: &dyn Fn(&str) -> bool| 2 * lines.iter().filter(|line| test(line)).count() > lines.len();
    let fields = |line: &str| line.split_ascii_whitespace().count();
    if start
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
    {
        Ok(Format::Json)
    } else if start.starts_with("#version") {
        Ok(Format::Merges)
    } else if most(&|line| ranks::parse_line(line, &mut Vec::new()).is_some()) {
        Ok(Format::Ranks)
    } else if most(&|line| fields(line) == 2) {
        Ok(Format::Merges)
    } else if most(&|line| fields(line) == 1 && !line.contains('\0')) {
        Ok(Format::WordPiece)
    } else {
        Err(invalid!(
            "this is not a tokenizer.json, tekken.json, SentencePiece model, rank file, merges.txt or vocab.txt"
        ))
    }
}

/// Reads a `tokenizer.json` or a `tekken.json`.
pub fn read_json(file: &[u8], warnings: &mut Warnings) -> Result<Spec> {
    let json = as_text(file)?;
    huggingface::read(&json, warnings).or_else(|error| {
        let Ok(fields) = serde_json::from_str::<BTreeMap<Cow<str>, &RawValue>>(&json) else { return Err(error) };
        let is_object = |name: &str| fields.get(name).is_some_and(|value| value.get().starts_with('{'));
        match (is_object("model"), is_object("config")) {
            (true, _) => Err(error),
            (_, true) => tekken::read(&json, warnings),
            _ => Err(invalid!("this JSON has no \"model\", so it is not a tokenizer.json; a vocab.json goes to from_merges with its merges.txt")),
        }
    })
}

/// What a failed download or checkout leaves in a file's place.
fn refuse_impostors(start: &str) -> Result<()> {
    let starts_with = |opening: &str| {
        start
            .get(..opening.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    if start.is_empty() {
        Err(invalid!("the file is empty"))
    } else if starts_with("version https://git-lfs") {
        Err(invalid!(
            "this is a Git LFS pointer and not the file itself: run `git lfs pull`"
        ))
    } else if ["<!doctype", "<html", "<?xml"].into_iter().any(starts_with) {
        Err(invalid!("this is an HTML or XML page, probably from a failed download"))
    } else {
        Ok(())
    }
}

fn as_text(file: &[u8]) -> Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(file) {
        (text, _, false) => refuse_impostors(text.trim_start()).map(|()| text),
        (text, ..) => Err(invalid!(
            "line {}: this is not UTF-8",
            text.split('\u{FFFD}').next().unwrap_or_default().split('\n').count()
        )),
    }
}

/// The lines that are not blank, each with its number.
fn filled_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim_ascii().is_empty())
}

fn warn_of_missing_bytes(has_token: impl Fn(u8) -> bool, outcome: &str, warnings: &mut Warnings) {
    let in_utf8 = (0..0xC0).chain(0xC2..0xF5);
    let missing: Vec<String> = in_utf8
        .filter(|&byte| !has_token(byte))
        .map(|byte| format!("{byte:#04x}"))
        .collect();
    if !missing.is_empty() {
        let more = if missing.len() > 8 { ", ..." } else { "" };
        warnings.push(format!(
            "a byte with no token {outcome}, and these have none: {}{more}",
            missing[..missing.len().min(8)].join(", ")
        ));
    }
}

fn warn_of_missing_letters(vocab: &Vocab, warnings: &mut Warnings) {
    warn_of_missing_bytes(
        |byte| vocab.find(byte_alphabet::spell(&[byte])).is_some(),
        "is dropped from the text",
        warnings,
    );
}

/// The roles of special tokens with well-known names, for files that assign none.
pub fn conventional_roles(spec: &Spec) -> Roles {
    let first_of = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| spec.added.iter().find(|token| token.special && token.content == *name))
            .map(|token| token.id)
    };
    let unk = match &spec.model {
        Model::Bpe(model) => model.unk,
        Model::WordPiece(model) => Some(model.unk),
        Model::Unigram(model) => model.unk,
        Model::Ranks | Model::SentencePiece(_) => None,
    };
    Roles {
        bos: first_of(&[
            "<s>",
            "<bos>",
            "<|begin_of_text|>",
            "<|startoftext|>",
            "<｜begin▁of▁sentence｜>",
        ]),
        eos: first_of(&[
            "</s>",
            "<eos>",
            "<|end_of_text|>",
            "<|endoftext|>",
            "<｜end▁of▁sentence｜>",
        ]),
        pad: first_of(&[
            "<pad>",
            "[PAD]",
            "<|finetune_right_pad_id|>",
            "<|finetune_right_pad|>",
            "<｜▁pad▁｜>",
        ]),
        unk: unk
            .map(|index| spec.vocab.id_of(index))
            .or_else(|| first_of(&["<unk>", "[UNK]"])),
    }
}
