//! Mistral's `tekken.json`: ranks and a pattern, with the special tokens numbered first.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashSet;
use serde::Deserialize;

use super::json::parse;
use super::roles::conventional_roles;
use super::warnings::{Warnings, warn_of_missing_bytes};
use crate::error::{Result, invalid, quote};
use crate::spec::Spec;
use crate::vocab::{Vocab, VocabBuilder};

/// The special tokens of files that list none.
const DEFAULT_SPECIAL: &str = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] \
    [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] \
    [/SYSTEM_PROMPT] [TOOL_CONTENT]";
const MAX_SPECIAL: u32 = 100_000;

#[derive(Deserialize)]
struct File {
    config: Config,
    vocab: Vec<Token>,
    special_tokens: Option<Vec<Special>>,
}

#[derive(Deserialize)]
struct Config {
    pattern: String,
    default_vocab_size: u32,
    default_num_special_tokens: u32,
}

#[derive(Deserialize)]
struct Token {
    rank: u32,
    token_bytes: String,
}

#[derive(Deserialize)]
struct Special {
    rank: u32,
    token_str: String,
}

pub(super) fn read(json: &str, warnings: &mut Warnings) -> Result<Spec> {
    let File {
        config,
        vocab,
        special_tokens,
    } = parse(json)?;
    let size = config.default_vocab_size;
    let special_count = config.default_num_special_tokens;
    if special_count > MAX_SPECIAL {
        return Err(invalid!(
            "it claims {special_count} special tokens, which is over the limit of {MAX_SPECIAL}"
        ));
    }
    let used = size
        .checked_sub(special_count)
        .and_then(|used| vocab.get(..used as usize))
        .ok_or_else(|| {
            invalid!(
                "it claims {size} tokens, {special_count} of them special, but lists {}",
                vocab.len()
            )
        })?;
    let ranks = read_ranks(used, special_count)?;
    warn_of_missing_bytes(&ranks, warnings);
    let names = special_names(special_tokens, special_count)?;
    let mut spec = Spec::from_ranks(ranks, &config.pattern, names.into_iter().zip(0..));
    spec.roles = conventional_roles(&spec);
    Ok(spec)
}

fn read_ranks(tokens: &[Token], first_id: u32) -> Result<Vocab> {
    let mut builder = VocabBuilder::default();
    for (token, rank) in tokens.iter().zip(0..) {
        match BASE64_STANDARD.decode(&token.token_bytes) {
            Ok(bytes) if token.rank == rank => builder.push(&bytes, first_id + rank)?,
            _ => return Err(invalid!("vocab entry {rank} is out of order or not base64")),
        }
    }
    let ranks = builder.finish()?;
    match ranks.first_repeat().and_then(|[index, _]| ranks.get(index)) {
        Some(token) => Err(invalid!("the token {} is in the vocabulary twice", quote(token))),
        None => Ok(ranks),
    }
}

/// In order of ID. Those that the file does not name are numbered.
fn special_names(listed: Option<Vec<Special>>, count: u32) -> Result<Vec<String>> {
    let by_default = || {
        DEFAULT_SPECIAL
            .split(' ')
            .zip(0..)
            .map(|(name, rank)| Special {
                rank,
                token_str: name.into(),
            })
            .collect()
    };
    let mut names = vec![None; count as usize];
    let mut seen = HashSet::default();
    for Special { rank, token_str } in listed.unwrap_or_else(by_default) {
        let name = names
            .get_mut(rank as usize)
            .ok_or_else(|| invalid!("special token {rank} is past the {count} that it claims"))?;
        if name.is_some() || seen.contains(&token_str) {
            return Err(invalid!(
                "the special token {} or its rank {rank} is there twice",
                quote(token_str)
            ));
        }
        seen.insert(token_str.clone());
        *name = Some(token_str);
    }
    Ok(names
        .into_iter()
        .zip(0..)
        .map(|(name, id)| name.unwrap_or_else(|| format!("<SPECIAL_{id}>")))
        .collect())
}
