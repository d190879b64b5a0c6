//! The one place that tells a file's format: by its content to read it, and by its name to write it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::amendments::Amendments;
use super::text::{as_text, filled_lines, refuse_impostors};
use super::warnings::Warnings;
use super::wordpiece::Config;
use super::{gguf, huggingface, merges, ranks, sentencepiece, tekken, wordpiece};
use crate::error::{Result, invalid};
use crate::spec::{Dialect, Spec};
use crate::vocab::Vocab;

/// How many bytes, and of those how many lines, decide the format of a text file.
const HEAD_BYTES: usize = 4096;
const HEAD_LINES: usize = 9;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For reading only.
    Gguf,
    /// `tokenizer.json`, or for reading also `tekken.json`.
    Json,
    Merges,
    Ranks,
    SentencePiece,
    WordPiece,
}

/// The first that fits a name decides.
const ENDINGS: [(&str, Format); 6] = [
    ("merges.txt", Format::Merges),
    ("vocab.json", Format::Merges),
    ("vocab.txt", Format::WordPiece),
    (".json", Format::Json),
    (".tiktoken", Format::Ranks),
    (".model", Format::SentencePiece),
];

impl Format {
    /// The format that a file with this name is saved in.
    pub fn for_name(name: &str) -> Result<Self> {
        let lowercase = name.to_lowercase();
        match ENDINGS.iter().find(|(ending, _)| lowercase.ends_with(ending)) {
            Some(&(_, format)) => Ok(format),
            None => Err(invalid!(
                "{name} names no format: give a folder, or a name that ends in one of {}",
                ENDINGS.map(|(ending, _)| ending).join(", ")
            )),
        }
    }

    /// The format of a file, from its start.
    pub fn of_content(file: &[u8]) -> Result<Self> {
        // The version follows, which has bytes that no text does.
        if file
            .strip_prefix(gguf::MAGIC)
            .is_some_and(|rest| rest.iter().take(4).any(|&byte| byte == 0))
        {
            return Ok(Self::Gguf);
        }
        if sentencepiece::starts_with_a_piece(file) {
            return Ok(Self::SentencePiece);
        }
        let head = encoding_rs::UTF_8.decode(&file[..file.len().min(HEAD_BYTES)]).0;
        let head = head.trim_start();
        refuse_impostors(head)?;
        let lines: Vec<&str> = filled_lines(head).map(|(_, line)| line).take(HEAD_LINES).collect();
        let most_lines = |test: &dyn Fn(&str) -> bool| 2 * lines.iter().filter(|line| test(line)).count() > lines.len();
        let fields = |line: &str| line.split_ascii_whitespace().count();
        let after_brace = head.strip_prefix('{').unwrap_or_default();
        if after_brace.trim_start().starts_with(['"', '}']) {
            Ok(Self::Json)
        } else if head.starts_with("#version") {
            Ok(Self::Merges)
        } else if most_lines(&|line| ranks::parse_line(line, &mut Vec::new()).is_some()) {
            Ok(Self::Ranks)
        } else if most_lines(&|line| fields(line) == 2) {
            Ok(Self::Merges)
        } else if most_lines(&|line| fields(line) == 1 && !line.contains('\0')) {
            Ok(Self::WordPiece)
        } else {
            Err(invalid!(
                "this is not a tokenizer.json, tekken.json, SentencePiece model, GGUF model, rank file, merges.txt or \
                 vocab.txt"
            ))
        }
    }

    /// Whether the IDs are in a second file, `vocab.json`.
    pub fn has_vocab_json(self) -> bool {
        self == Self::Merges
    }
}

/// What some formats leave unsaid.
#[derive(Default)]
pub struct Extras {
    /// The `vocab.json` beside a `merges.txt`.
    pub vocab: Option<Vocab>,
    /// The `tokenizer_config.json` beside a `vocab.txt`.
    pub config: Config,
    /// The caller's word on whether a `vocab.txt` is lower case.
    pub lowercase: Option<bool>,
    /// What the config says, if the caller named a model's folder and not one file.
    pub amendments: Amendments,
}

/// Reads a file of any format. A rank file holds no pattern, so its `Spec` has an empty one.
pub fn open(file: &[u8], extras: Extras, warnings: &mut Warnings) -> Result<Spec> {
    let format = Format::of_content(file)?;
    if format != Format::WordPiece && extras.lowercase.is_some() {
        return Err(invalid!(
            "it is not a WordPiece vocab.txt, so lowercase= does not apply"
        ));
    }
    let mut spec = match format {
        Format::Gguf => gguf::read(file, warnings),
        Format::Json => read_json(file, warnings),
        Format::Merges => merges::read(file, extras.vocab, extras.amendments.suffix(), warnings),
        Format::Ranks => Ok(Spec::from_ranks(ranks::read(file, warnings)?, "", [])),
        Format::SentencePiece => sentencepiece::read(file),
        Format::WordPiece => wordpiece::read(file, &extras.config, extras.lowercase, warnings),
    }?;
    // transformers reads no rank table as we do, so its config says nothing about one.
    if spec.dialect() != Dialect::Tiktoken {
        extras.amendments.apply(&mut spec, warnings)?;
    }
    Ok(spec)
}

/// `tokenizer.json` is far the commoner, so it is read at once, and the keys are looked at only if that fails.
fn read_json(file: &[u8], warnings: &mut Warnings) -> Result<Spec> {
    let json = as_text(file)?;
    let error = match huggingface::read(&json, warnings) {
        Ok(spec) => return Ok(spec),
        Err(error) => error,
    };
    let Ok(fields) = serde_json::from_str::<BTreeMap<Cow<str>, &RawValue>>(&json) else {
        return Err(error);
    };
    let has_object = |name: &str| fields.get(name).is_some_and(|value| value.get().starts_with('{'));
    if has_object("model") {
        Err(error)
    } else if has_object("config") {
        tekken::read(&json, warnings)
    } else {
        Err(invalid!(
            "this JSON has no \"model\", so it is not a tokenizer.json; a vocab.json goes to from_merges with its \
             merges.txt"
        ))
    }
}
