//! Reads one text in sections that encode to the IDs of the whole.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};

use tokmill_core::Error::Stopped;
use tokmill_core::parallel::NAP;
use tokmill_core::{Carry, Tokenizer, interrupt};

use crate::blocks::Blocks;
use crate::error::{Result, invalid};
use crate::input::MAX_ROW;

/// Bytes at the end of what has been read, in which a cut is looked for first.
const TAIL: usize = 16 << 10;
/// Characters with no cut, after which `Uncut::EndAtLine` ends a section.
const MOST_UNCUT: usize = 1 << 24;

/// What to do with a long text that has no cut.
#[derive(Clone, Copy)]
pub enum Uncut {
    Hold,
    /// Once it is over `MAX_ROW`.
    Refuse,
    /// End the section after a line, although that may change the tokens there.
    EndAtLine,
}

pub struct Section {
    pub name: PathBuf,
    pub text: String,
    pub is_first: bool,
    pub is_last: bool,
    /// The character of the whole text that comes before `text`.
    pub previous: Option<char>,
    /// Bytes left out before `text`: a cut may take a space, which the tokenizer puts back.
    pub left_out: usize,
    /// Only for a model that carries a score from each section to the next.
    from_previous: Option<Receiver<Carry>>,
    to_next: Option<Sender<Carry>>,
}

impl Section {
    /// Runs `encode` with what the section before this one carries over, and hands that on.
    pub fn with_carry(&self, encode: impl FnOnce(&mut Carry) -> tokmill_core::Result<()>) -> tokmill_core::Result<()> {
        let mut carry = self.wait_for_carry()?;
        encode(&mut carry)?;
        if let Some(next) = &self.to_next {
            // The next section is gone only if the run is ending.
            next.send(carry).ok();
        }
        Ok(())
    }

    fn wait_for_carry(&self) -> tokmill_core::Result<Carry> {
        let Some(previous) = &self.from_previous else {
            return Ok(Carry::default());
        };
        loop {
            match previous.recv_timeout(NAP) {
                Ok(carry) => return Ok(carry),
                Err(RecvTimeoutError::Timeout) => interrupt::check()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Stopped),
            }
        }
    }
}

/// A text has at least one section. An error ends it.
pub struct Sections<'t> {
    pub blocks: Blocks,
    tokenizer: &'t Tokenizer,
    uncut: Uncut,
    /// The section that is next, with the part of its text that has been read. `None` once the text has ended.
    next: Option<Section>,
}

impl<'t> Sections<'t> {
    pub fn new(blocks: Blocks, tokenizer: &'t Tokenizer, uncut: Uncut) -> Self {
        let first = Section {
            name: blocks.stream.name.clone(),
            text: String::new(),
            is_first: true,
            is_last: true,
            previous: None,
            left_out: 0,
            from_previous: None,
            to_next: None,
        };
        Self {
            blocks,
            tokenizer,
            uncut,
            next: Some(first),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.next.is_none()
    }

    pub fn next(&mut self) -> Result<Option<Section>> {
        let Some(mut section) = self.next.take() else {
            return Ok(None);
        };
        let Some(cut) = self.read_to_cut(&mut section.text)? else {
            return Ok(Some(section));
        };
        let mut next = Section {
            name: section.name.clone(),
            text: section.text[cut.end..].to_owned(),
            is_first: false,
            is_last: true,
            previous: section.text[..cut.end].chars().next_back(),
            left_out: cut.len(),
            from_previous: None,
            to_next: None,
        };
        if !self.tokenizer.sections_are_independent() {
            let (sender, receiver) = channel();
            section.to_next = Some(sender);
            next.from_previous = Some(receiver);
        }
        section.text.truncate(cut.start);
        section.is_last = false;
        self.next = Some(next);
        Ok(Some(section))
    }

    /// Adds blocks to `text` until one has a cut. `None` if the input ends first.
    fn read_to_cut(&mut self, text: &mut String) -> Result<Option<Range<usize>>> {
        let mut characters = text.chars().count();
        loop {
            let searched = text.len();
            if !self.blocks.read_into(text)? {
                return Ok(None);
            }
            let cut_near = |end: usize| self.tokenizer.next_cut(text.as_str().into(), end.saturating_sub(TAIL));
            if let Some(cut) = cut_near(text.len()).or_else(|| cut_near(searched)) {
                return Ok(Some(cut));
            }
            characters += text[searched..].chars().count();
            match self.uncut {
                Uncut::Refuse if text.len() > MAX_ROW => {
                    let name = self.blocks.stream.name.display();
                    return Err(invalid(format!(
                        "{name} has 1 GiB of text that this tokenizer cannot cut: split the file"
                    )));
                }
                Uncut::EndAtLine if characters > MOST_UNCUT => {
                    let end = text.rfind('\n').map_or(text.len(), |at| at + 1);
                    return Ok(Some(end..end));
                }
                _ => {}
            }
        }
    }
}
