//! The decoders of `tokenizer.json`, for tokens that come one at a time.
//!
//! In tokenizers each decoder turns a list of strings into another. Here each is a stage that hands the next whatever no
//! later token can change, and the last writes into the result. After a decoder that fuses the list into one token,
//! what is handed on is a *fragment* of that token.

use super::byte_run::spoil;
use super::handover::End;
use super::limits;
use super::rewrite::Rewrite;
use super::stage::Stage;
use crate::byte_alphabet::fallback_byte;
use crate::error::Result;
use crate::spec::{Decoder, Pattern};

#[derive(Clone)]
pub struct Chain(Vec<Stage>);

impl Chain {
    pub fn new(decoders: &[Decoder]) -> Result<Self> {
        limits::check(decoders)?;
        let mut stages = Vec::new();
        let mut is_fused = false;
        for (nth, decoder) in decoders.iter().enumerate() {
            if is_fused && !works_on_fragments(decoder) {
                stages.push(Stage::Gather(String::new()));
                is_fused = false;
            }
            let is_final = decoders[nth + 1..].iter().all(|later| *later == Decoder::Fuse);
            stages.extend(Stage::new(decoder, is_fused, is_final)?);
            is_fused |= matches!(decoder, Decoder::Fuse | Decoder::ByteLevel(_));
        }
        Ok(Self(stages))
    }

    pub fn joining_with_spaces() -> Self {
        Self(vec![Stage::rewriting(Rewrite::JoinWithSpaces, false)])
    }

    pub fn push(&mut self, token: &str, out: &mut Vec<u8>) -> Result<()> {
        feed(&mut self.0, token, out)
    }

    pub fn end(&mut self, end: End, out: &mut Vec<u8>) -> Result<()> {
        let mut later = &mut self.0[..];
        while let Some(stage) = later.split_off_first_mut() {
            stage.end(end, &mut |token| feed(later, token, out))?;
        }
        Ok(())
    }

    pub fn defers_tokens(&self) -> bool {
        self.0
            .iter()
            .any(|stage| matches!(stage, Stage::Suffix { .. } | Stage::Gather(_)))
    }

    #[inline]
    pub fn is_at_rest(&self) -> bool {
        self.0.iter().all(Stage::is_at_rest)
    }

    pub fn put_at_rest(&mut self) {
        for stage in &mut self.0 {
            stage.put_at_rest();
        }
    }

    /// The byte that `token` is to the first `ByteFallback` in mid-text, if only rewrites come before that.
    pub fn fallback_byte<'a>(&'a mut self, mut token: &'a str) -> Option<u8> {
        let fallback = self.first_fallback()?;
        for stage in &mut self.0[..fallback] {
            let Stage::EachToken { rewrite, scratch, .. } = stage else {
                return None;
            };
            token = rewrite.apply(token, false, scratch).ok()?;
        }
        fallback_byte(token.as_bytes())
    }

    fn first_fallback(&self) -> Option<usize> {
        self.0.iter().position(|stage| matches!(stage, Stage::ByteFallback(_)))
    }

    pub fn keeps_ascii_runs(&self) -> bool {
        (self.first_fallback()).is_some_and(|fallback| self.0[fallback + 1..].iter().all(Stage::is_spent))
    }

    /// `run` is a whole run of `fallback_byte`s, and another token follows it.
    pub fn push_byte_run(&mut self, run: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let fallback = self.first_fallback().expect("the stage that reads such bytes");
        let later = &mut self.0[fallback + 1..];
        match str::from_utf8(run) {
            Ok(text) => feed(later, text, out)?,
            Err(_) => spoil(run.len(), &mut |token| feed(later, token, out))?,
        }
        if self.is_at_rest() {
            return Ok(());
        }
        self.end(End::Token, out)
    }
}

fn works_on_fragments(decoder: &Decoder) -> bool {
    match decoder {
        Decoder::Fuse | Decoder::Strip { .. } | Decoder::Metaspace(_) => true,
        Decoder::Replace { pattern, .. } => matches!(pattern, Pattern::String(old) if old.chars().count() == 1),
        _ => false,
    }
}

fn feed(stages: &mut [Stage], token: &str, out: &mut Vec<u8>) -> Result<()> {
    let Some((stage, later)) = stages.split_first_mut() else {
        out.extend_from_slice(token.as_bytes());
        return Ok(());
    };
    stage.push(token, &mut |token| feed(later, token, out))
}
