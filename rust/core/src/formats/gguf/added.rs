//! The tokens that llama.cpp searches a text for. It overrules the file for some, which it knows by name.

use aho_corasick::AhoCorasick;

use super::for_each_token;
use super::header::Header;
use crate::error::Result;
use crate::formats::sentencepiece::KINDS;
use crate::spec::{AddedToken, PieceKind};
use crate::vocab::Vocab;

/// These end a reply, and are control tokens whatever their type.
const ENDINGS: &str = "<|eot_id|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> \
    <|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> \
    <|tool_response> <｜end▁of▁sentence｜> [e~[";

/// The parts of a prompt for filling in code: the names of their keys, then their spellings. If the file has no such
/// key, the token with one of those spellings is a control token too.
const INFILLING: [(&[&str], &str); 6] = [
    (
        &["fim_pre", "prefix"],
        "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>",
    ),
    (
        &["fim_suf", "suffix"],
        "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>",
    ),
    (
        &["fim_mid", "middle"],
        "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>",
    ),
    (&["fim_pad"], "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]"),
    (&["fim_rep"], "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>"),
    (&["fim_sep"], "<|file_sep|>"),
];

/// gpt-oss's markers, which always match.
const HARMONY: &str = "<|channel|> <|message|> <|start|> <|constrain|>";

/// Each token's type, as the file gives it.
pub(super) fn kinds(header: &Header, vocab: &Vocab) -> Result<Vec<PieceKind>> {
    let Some(numbers) = header.integers("tokenizer.ggml.token_type")? else {
        return Ok(vec![PieceKind::Normal; vocab.end() as usize]);
    };
    let kind = |number: u32| *KINDS.get(number.wrapping_sub(1) as usize).unwrap_or(&PieceKind::Normal);
    for_each_token(numbers.into_iter().map(kind).collect(), vocab, "types")
}

pub(super) fn tokens(header: &Header, vocab: &Vocab, kinds: &[PieceKind]) -> Result<Vec<AddedToken>> {
    let mut added = Vec::new();
    for (kind, id) in overruled(header, vocab, kinds)?.into_iter().zip(0..) {
        if matches!(kind, PieceKind::Control | PieceKind::Unknown | PieceKind::UserDefined) {
            added.push(AddedToken {
                special: kind != PieceKind::UserDefined,
                ..AddedToken::special(vocab.get_str(id).unwrap_or_default().into(), id)
            });
        }
    }
    set_stripping(header, &mut added)?;
    Ok(added)
}

fn overruled(header: &Header, vocab: &Vocab, kinds: &[PieceKind]) -> Result<Vec<PieceKind>> {
    let mut kinds = kinds.to_vec();
    let has = |token: &str| vocab.find(token).is_some();
    let mut set = |tokens: &str, kind| {
        for id in tokens.split(' ').filter_map(|token| vocab.find(token)) {
            kinds[id as usize] = kind;
        }
    };
    for (keys, spellings) in INFILLING {
        let mut is_named = false;
        for key in keys {
            is_named |= super::role(header, vocab, key, None)?.is_some();
        }
        if !is_named && let Some(token) = spellings.split(' ').find(|token| has(token)) {
            set(token, PieceKind::Control);
        }
    }
    set(ENDINGS, PieceKind::Control);
    set(HARMONY, PieceKind::UserDefined);
    if (has("<|call|>") || has("<|calls|>")) && (has("<|return|>") || has("<|flush|>")) {
        set("<|end|>", PieceKind::UserDefined);
    }
    // In Gemma 4 it is a tag of HTML.
    if has("<|tool_response>") {
        set("</s>", PieceKind::Normal);
    }
    Ok(kinds)
}

/// The file does not say which tokens take the blanks beside them, so llama.cpp goes by the model's name.
fn set_stripping(header: &Header, added: &mut [AddedToken]) -> Result<()> {
    let mentions = |key: &str, names: &[&str]| -> Result<bool> {
        let value = header.text(key)?.unwrap_or_default().to_ascii_lowercase();
        Ok(names.iter().any(|name| value.contains(name)))
    };
    let is_jina = mentions("tokenizer.ggml.pre", &["jina-v2-de", "jina-v2-es", "jina-v2-code"])?;
    let is_like_xlm = is_jina || mentions("general.architecture", &["nomic-bert-moe", "jina-bert-v3"])?;
    let is_phi3 = mentions("general.name", &["phi-3", "phi3"])?;
    let is_modern_bert = mentions("general.name", &["modern-bert"])?;
    for token in added {
        if is_like_xlm {
            token.lstrip = token.content == "<mask>";
        } else if is_phi3 {
            token.rstrip = !matches!(&*token.content, "<unk>" | "<s>" | "<|endoftext|>");
        } else if is_modern_bert {
            token.lstrip = token.content == "[MASK]";
        }
    }
    Ok(())
}

/// Whether llama.cpp's search, which takes the longest token first, could find other tokens than one from left to right.
pub(super) fn order_matters(added: &[AddedToken]) -> bool {
    /// The test for overlaps is quadratic in a token's length.
    const LONGEST_TRIED: usize = 256;
    let is_unusual = |token: &AddedToken| token.lstrip || token.rstrip || token.content.len() > LONGEST_TRIED;
    added.iter().any(is_unusual) || special_holds_ordinary(added) || can_overlap(added)
}

/// llama.cpp looks inside a special token that is not allowed, and tokenizers does not.
fn special_holds_ordinary(added: &[AddedToken]) -> bool {
    let contents = |special: bool| {
        let tokens = added.iter().filter(move |token| token.special == special);
        tokens.map(|token| &token.content)
    };
    let Ok(ordinary) = AhoCorasick::new(contents(false)) else {
        return true;
    };
    contents(true).any(|content| ordinary.is_match(content))
}

/// Whether one token can start inside another, and end after it. Runs of one byte are found alike in either order.
fn can_overlap(added: &[AddedToken]) -> bool {
    let mut sorted: Vec<&[u8]> = added.iter().map(|token| token.content.as_bytes()).collect();
    sorted.sort_unstable();
    let is_run = |token: &[u8]| token.iter().all(|&byte| byte == token[0]);
    let is_overlapped = |token: &[u8]| {
        (1..token.len()).map(|at| &token[at..]).any(|end| {
            let later = &sorted[sorted.partition_point(|&other| other <= end)..];
            let mut starting = later.iter().take_while(|other| other.starts_with(end));
            starting.any(|other| !(is_run(token) && is_run(other)))
        })
    };
    sorted.iter().copied().any(is_overlapped)
}
