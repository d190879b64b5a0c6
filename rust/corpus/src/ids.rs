//! Encodes one text of any length on the caller's thread.

use tokmill_core::{Options, Tokenizer};

use crate::blocks::Blocks;
use crate::error::Result;
use crate::sections::{Sections, Uncut};

/// Gives `emit` the IDs in order, some at a time and never none.
pub fn encode_text(
    tokenizer: &Tokenizer,
    blocks: Blocks,
    options: &Options,
    mut emit: impl FnMut(&[u32]) -> Result<()>,
) -> Result<()> {
    let [before, after] = tokenizer.template().around(options.add_special_tokens);
    let mut sections = Sections::new(blocks, tokenizer, Uncut::Hold);
    let mut session = tokenizer.session();
    let mut ids = before.to_vec();
    while let Some(section) = sections.next()? {
        let mut keep = |more: &[u32]| {
            ids.extend_from_slice(more);
            Ok(())
        };
        let text = section.text.as_str().into();
        section.with_carry(|carry| tokenizer.encode_section(&mut session, text, options, carry, &mut keep))?;
        if section.is_last {
            ids.extend_from_slice(after);
        }
        for some in ids.chunks(Tokenizer::SECTION) {
            emit(some)?;
        }
        ids.clear();
    }
    Ok(())
}
