//! Decodes IDs as they come. The parts, joined, are what `Decoding::decode` gives.

use std::borrow::Cow;

use super::flow::Flow;
use super::handover::End;
use super::utf8::{Invalid, into_text, release, shared_len};
use super::{Decoding, Skip, by_strides};
use crate::error::{Error, Result};
use crate::tokens::Tokens;

/// The most bytes of a character that is not finished.
const MAX_UNFINISHED: usize = 3;

pub struct StreamDecoder {
    tokens: Tokens,
    skip: Skip,
    state: State,
}

enum State {
    Bytes {
        unfinished: Vec<u8>,
    },
    Text {
        flow: Flow,
        /// The text of the prompt's tokens that the flow has deferred. It is dropped when the flow writes it.
        from_prompt: String,
    },
}

impl StreamDecoder {
    /// The text goes on from `prompt`, and repeats no character that the prompt has in full.
    pub fn new(decoding: &Decoding, prompt: &[u32], skip: Skip) -> Result<Self> {
        let tokens = decoding.tokens.clone();
        let mut written = Vec::new();
        let Some(decoder) = &decoding.text else {
            by_strides(prompt, |ids| {
                decoding.copy_bytes(ids, skip, &mut written)?;
                written.drain(..written.len().saturating_sub(MAX_UNFINISHED));
                Ok(())
            })?;
            let mut unfinished = written.to_vec();
            release(&mut unfinished, Invalid::EachSequence, false, |_| {});
            let state = State::Bytes { unfinished };
            return Ok(Self { tokens, skip, state });
        };
        let mut flow = decoder.flow.clone();
        by_strides(prompt, |ids| {
            written.clear();
            decoder.mid_text.extend(&mut flow, &tokens, ids, skip, &mut written)
        })?;
        let mut deferred = Vec::new();
        if flow.defers_tokens() {
            flow.clone().end(End::Text, &mut deferred)?;
        } else {
            flow.end(End::Prompt, &mut written)?;
        }
        let from_prompt = into_text(deferred);
        let state = State::Text { flow, from_prompt };
        Ok(Self { tokens, skip, state })
    }

    /// The text that `id` completes. An unknown ID changes nothing.
    pub fn push(&mut self, id: u32) -> Result<Cow<'_, str>> {
        if self.skip.skips(&self.tokens, id) {
            return Ok("".into());
        }
        match &mut self.state {
            State::Bytes { unfinished } => {
                let bytes = self.tokens.bytes(id).ok_or(Error::UnknownId(id))?;
                if unfinished.is_empty()
                    && let Ok(text) = str::from_utf8(bytes)
                {
                    return Ok(text.into());
                }
                unfinished.extend_from_slice(bytes);
                Ok(released(unfinished, false).into())
            }
            State::Text { flow, from_prompt } => {
                let mut written = Vec::new();
                flow.push(&self.tokens, id, &mut written)?;
                Ok(past_prompt(written, from_prompt).into())
            }
        }
    }

    /// The text that was held back, now that no more is to come.
    pub fn flush(&mut self) -> Result<String> {
        match &mut self.state {
            State::Bytes { unfinished } => Ok(released(unfinished, true)),
            State::Text { flow, from_prompt } => {
                let mut written = Vec::new();
                flow.end(End::Text, &mut written)?;
                Ok(past_prompt(written, from_prompt))
            }
        }
    }
}

fn released(bytes: &mut Vec<u8>, is_end: bool) -> String {
    let mut text = String::new();
    release(bytes, Invalid::EachSequence, is_end, |part| text.push_str(part));
    text
}

/// Takes from `written` and `from_prompt` what both start with. Once they differ, no more text is the prompt's.
fn past_prompt(written: Vec<u8>, from_prompt: &mut String) -> String {
    let mut text = into_text(written);
    if from_prompt.is_empty() || text.is_empty() {
        return text;
    }
    let repeated = shared_len(&text, from_prompt);
    text.drain(..repeated);
    if text.is_empty() {
        from_prompt.drain(..repeated);
    } else {
        *from_prompt = String::new();
    }
    text
}
