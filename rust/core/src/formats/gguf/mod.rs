//! The tokenizer in the header of a GGUF model, as llama.cpp runs it.

mod added;
mod header;
mod models;
mod splits;

use header::Header;
pub use header::{MAGIC, tokenizer_of};

use super::sentencepiece::LONGEST_PIECE;
use super::warnings::Warnings;
use crate::error::{Result, invalid, quote, unsupported};
use crate::spec::{Framing, Roles, Spec};
use crate::vocab::{Vocab, VocabBuilder};

const TEMPLATE_KEY: &str = "tokenizer.chat_template";

/// What holds for a kind of model unless the file says otherwise.
#[derive(Default)]
struct Defaults {
    roles: Roles,
    adds_bos: bool,
    adds_eos: bool,
}

pub fn read(file: &[u8], warnings: &mut Warnings) -> Result<Spec> {
    let header = Header::new(file)?;
    let Some(kind) = header.text("tokenizer.ggml.model")? else {
        return Err(invalid!(
            "this GGUF file has no tokenizer: it may be an adapter, a projector, or a part of a model other than the \
             first"
        ));
    };
    let read_model = match &*kind {
        "gpt2" => models::byte_level,
        "gemma4" => models::gemma4,
        "llama" => models::llama,
        "t5" => models::t5,
        "bert" => models::bert,
        other => return Err(unsupported!("we do not run the GGUF tokenizer model {}", quote(other))),
    };
    let vocab = read_vocab(&header)?;
    let kinds = added::kinds(&header, &vocab)?;
    let (mut spec, defaults) = read_model(&header, vocab, &kinds, warnings)?;
    spec.added = added::tokens(&header, &spec.vocab, &kinds)?;
    spec.departures.longest_first = added::order_matters(&spec.added);

    let role = |name: &str, default| role(&header, &spec.vocab, name, default);
    let roles = Roles {
        bos: role("bos", defaults.roles.bos)?,
        eos: role("eos", defaults.roles.eos)?,
        pad: role("padding", defaults.roles.pad)?,
        unk: role("unknown", defaults.roles.unk)?,
    };
    let needed = |name: &str, id: Option<u32>| id.ok_or_else(|| invalid!("it adds a {name} token, and names none"));
    let framing = if kind == "bert" {
        // The key is spelled so.
        let separator = role("seperator", Some(102))?;
        Framing::bert(needed("BOS", roles.bos)?, needed("separator", separator)?)
    } else {
        let adds_bos = header
            .flag("tokenizer.ggml.add_bos_token")?
            .unwrap_or(defaults.adds_bos)
            || kind == "gemma4";
        let adds_eos = header
            .flag("tokenizer.ggml.add_eos_token")?
            .unwrap_or(defaults.adds_eos);
        let bos = adds_bos.then(|| needed("BOS", roles.bos)).transpose()?;
        let eos = adds_eos.then(|| needed("EOS", roles.eos)).transpose()?;
        Framing::around_each(bos, eos)
    };
    Ok(Spec { roles, framing, ..spec })
}

/// Each chat template and its name. The one that has none is "default".
pub fn chat_templates(file: &[u8]) -> Result<Vec<(String, String)>> {
    let header = Header::new(file)?;
    let mut templates = Vec::new();
    for key in header.keys() {
        let name = match key.strip_prefix(TEMPLATE_KEY) {
            Some("") => Some("default"),
            rest => rest.and_then(|rest| rest.strip_prefix('.')),
        };
        if let Some(name) = name {
            templates.push((name.into(), header.text(key)?.unwrap_or_default().into()));
        }
    }
    Ok(templates)
}

/// llama.cpp passes over an ID that no token has.
fn role(header: &Header, vocab: &Vocab, name: &str, default: Option<u32>) -> Result<Option<u32>> {
    let named = header.id(&format!("tokenizer.ggml.{name}_token_id"))?;
    Ok(named.into_iter().chain(default).find(|&id| id < vocab.end()))
}

fn read_vocab(header: &Header) -> Result<Vocab> {
    let tokens = header.texts("tokenizer.ggml.tokens")?;
    let tokens = tokens.ok_or_else(|| invalid!("it lacks tokenizer.ggml.tokens"))?;
    let mut builder = VocabBuilder::default();
    for (token, id) in tokens.into_iter().zip(0..) {
        match token.len() {
            0 => builder.push(format!("[EMPTY_{id}]").as_bytes(), id)?,
            1..=LONGEST_PIECE => builder.push(token.as_bytes(), id)?,
            _ => return Err(invalid!("token {id} is over the limit of {LONGEST_PIECE} bytes")),
        }
    }
    let vocab = builder.finish()?;
    if let Some([first, second]) = vocab.first_repeat() {
        let token = quote(vocab.get(first).unwrap_or_default());
        return Err(invalid!("tokens {first} and {second} are both {token}"));
    }
    Ok(vocab)
}

/// Cuts a list to one item for each token.
fn for_each_token<T>(mut items: Vec<T>, vocab: &Vocab, name: &str) -> Result<Vec<T>> {
    if items.len() < vocab.end() as usize {
        return Err(invalid!(
            "it has {} tokens, but only {} {name}",
            vocab.end(),
            items.len()
        ));
    }
    items.truncate(vocab.end() as usize);
    Ok(items)
}
