//! The tokens that two texts start with alike.

use crate::engine::Carry;
use crate::error::Result;
use crate::text::Text;
use crate::tokenizer::{Options, Section, Tokenizer, Worker};

/// Units encoded at a time, so that texts which part early are not read to the end.
const SECTION: usize = 32 << 10;

/// One of the two texts.
struct Reader<'a, S> {
    text: Text<'a>,
    sections: S,
    carry: Carry,
    /// The framing that follows the text.
    ending: &'a [u32],
    /// Encoded, and still to be compared.
    ids: Vec<u32>,
}

impl<S: Iterator<Item = Section>> Reader<'_, S> {
    /// Leaves `ids` empty only at the end.
    fn refill(&mut self, tokenizer: &Tokenizer, worker: &mut Worker) -> Result<()> {
        while self.ids.is_empty()
            && let Some(section) = self.sections.next()
        {
            let is_last = section.end == self.text.len();
            let text = self.text.slice(section);
            tokenizer.encode_section(
                worker,
                text,
                &Options::default(),
                &mut self.carry,
                &mut |more: &[u32]| {
                    self.ids.extend_from_slice(more);
                    Ok(())
                },
            )?;
            if is_last {
                self.ids.extend_from_slice(self.ending);
            }
        }
        Ok(())
    }
}

impl Tokenizer {
    pub fn count_shared_prefix(&self, texts: [Text; 2], add_special_tokens: bool) -> Result<usize> {
        let [before, after] = self.template().around(add_special_tokens);
        let [mut a, mut b] = texts.map(|text| Reader {
            text,
            sections: self.sections(text, SECTION),
            carry: Carry::default(),
            ending: after,
            ids: Vec::new(),
        });
        let mut worker = self.session();
        let mut shared = before.len();
        loop {
            a.refill(self, &mut worker)?;
            b.refill(self, &mut worker)?;
            let alike = a.ids.iter().zip(&b.ids).take_while(|(a, b)| a == b).count();
            shared += alike;
            if alike == 0 || alike < a.ids.len().min(b.ids.len()) {
                return Ok(shared);
            }
            a.ids.drain(..alike);
            b.ids.drain(..alike);
        }
    }
}
