//! The tokens that two texts start with alike.

use crate::engine::Carry;
use crate::error::Result;
use crate::interrupt;
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer};

/// Units encoded at a time, so that texts which part early are not read to the end.
const SECTION: usize = 32 << 10;

impl Tokenizer {
    pub fn count_shared_prefix(&self, texts: [Text; 2], add_special_tokens: bool) -> Result<usize> {
        let [before, after] = if add_special_tokens {
            self.framing()
        } else {
            [&[][..]; 2]
        };
        let (mut worker, mut shared) = (self.session(), before.len());
        // For each text: the IDs that are still to be compared, and where more come from.
        let mut sides = texts.map(|text| (Vec::new(), text, self.sections(text, SECTION), Carry::default()));
        loop {
            for (ids, text, sections, carry) in &mut sides {
                while ids.is_empty()
                    && let Some(section) = sections.next()
                {
                    let is_last = section.end == text.len();
                    self.encode_section(
                        &mut worker,
                        text.slice(section),
                        &Options::default(),
                        carry,
                        &mut |more| {
                            ids.extend_from_slice(more);
                            interrupt::check()
                        },
                    )?;
                    ids.extend(if is_last { after } else { &[] });
                }
            }
            let [(a, ..), (b, ..)] = &mut sides;
            let alike = a.iter().zip(&*b).take_while(|(a, b)| a == b).count();
            shared += alike;
            if alike == 0 || alike < a.len().min(b.len()) {
                return Ok(shared);
            }
            a.drain(..alike);
            b.drain(..alike);
        }
    }
}
